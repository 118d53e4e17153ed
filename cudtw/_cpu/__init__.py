"""The CPU engine. Only `engine` and `plan` can be imported without Numba."""
