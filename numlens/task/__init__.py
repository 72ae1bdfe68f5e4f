"""The question that is put to a model, and how its answers are read."""
