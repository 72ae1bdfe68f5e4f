"""The sizes of a sweep, and of the studies that are built on one. Commands read them without importing pandas."""

from typing import Annotated

from numlens.core.limits import Limit
from numlens.quantities.tables.rows import MAX_ROWS

Pairs = Annotated[int, Limit(1, MAX_ROWS, "A study has from {low} to {high} pairs")]
Seed = Annotated[int, Limit(0, 10**9, "A seed is a whole number from {low} to {high}")]

#: Multiples of the 18 bins, but for "paper": the published 20,000 + 1,000 + 5,000, which also covers the
#: 5,000 behaviour items and, on a grid of metric lengths, 200 items a cell.
PRESETS = {"quick": 72, "standard": 1800, "paper": 26_000}

#: The wrong answers that a study of thinking takes.
THINKING_PAIRS = 60

#: The chosen pairs that a search for stumpers tries on the model.
Tries = Annotated[int, Limit(1, 500, "Try from {low} to {high} pairs")]
STUMP_TRIES = 24
