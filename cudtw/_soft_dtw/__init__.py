"""Soft-DTW on NumPy and CuPy arrays, and its barycenters."""
