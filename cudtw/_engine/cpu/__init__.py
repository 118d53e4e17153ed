"""The CPU engine. Only `engine`, `plan`, `blocks` and `path_sizes` can be imported without Numba."""
