"""Sizes of a sweep."""

#: Multiples of the 18 bins, but for "paper": the published 20,000 + 1,000 + 5,000, which also covers the
#: 5,000 behaviour items and, on a grid of metric lengths, 200 items a cell.
PRESETS = {"quick": 72, "standard": 1800, "paper": 26_000}
#: The wrong answers that a study of thinking takes.
THINKING_PAIRS = 60
