"""Finding queries in a recording: as matches of any length, or as windows of their own length."""
