"""What each measure computes: its options, its rule and its cost."""
