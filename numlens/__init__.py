"""NumLens: a microscope for how language models handle numbers."""
