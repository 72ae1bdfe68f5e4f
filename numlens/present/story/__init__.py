"""The tour: one pair's story, a step at a time."""
