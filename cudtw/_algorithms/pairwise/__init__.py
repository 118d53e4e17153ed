"""All pairs of two collections, a block at a time."""
