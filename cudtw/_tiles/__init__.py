"""All pairs of two collections, a tile at a time."""
