"""The CPU engine. Only `engine`, `plan` and `blocks` can be imported without Numba."""
