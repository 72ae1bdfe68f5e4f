"""Which strategy a model favours, and what training on one does to it."""
