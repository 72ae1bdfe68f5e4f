"""One pair's story, a screen at a time."""
