"""Differentiation, described for any framework. A binding only moves arrays, and hands these rules to its own."""
