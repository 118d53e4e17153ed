"""The signature kernel and what is built on it. The public functions are in the modules whose names end in `_api`."""
