"""The public NumPy-style functions: their signatures and docstrings."""
