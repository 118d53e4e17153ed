"""The types and checks that every layer shares."""
