"""Edits to a model's activations: a file for each kind, with its random control."""
