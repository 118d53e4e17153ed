"""Tools that are written once, for any measure."""
