"""Alignments that a graph describes: general DTW, CTC, sequence alignment, and their second derivatives."""
