"""A cost that a user writes as an expression."""
