"""Arithmetic as a bag of heuristics, and the greater-than task as an outside check."""
