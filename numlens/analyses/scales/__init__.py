"""How a model lays out the levels of a rating scale. Only running a model needs torch."""
