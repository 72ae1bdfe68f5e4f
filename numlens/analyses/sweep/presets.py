"""Sizes of a sweep."""

from typing import Annotated

from numlens.core.limits import Limit
from numlens.quantities.tables.rows import MAX_ROWS

Pairs = Annotated[int, Limit(1, MAX_ROWS, "A sweep has from {low} to {high} pairs")]

#: Multiples of the 18 bins, but for "paper": the published 20,000 + 1,000 + 5,000, which also covers the
#: 5,000 behaviour items and, on a grid of metric lengths, 200 items a cell.
PRESETS = {"quick": 72, "standard": 1800, "paper": 26_000}
#: The wrong answers that a study of thinking takes.
THINKING_PAIRS = 60
