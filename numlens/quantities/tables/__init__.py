"""A user's own pairs, pasted or uploaded, to pairs and an account of all that was assumed or left out."""

from numlens.quantities.tables.choices import AmbiguousTable, TableOptions
from numlens.quantities.tables.reading import SUFFIXES, read_pairs_file, read_pairs_text
from numlens.quantities.tables.rows import MAX_BYTES, MAX_ROWS, SkippedRow
from numlens.quantities.tables.table import PairTable

__all__ = [
    "MAX_BYTES",
    "MAX_ROWS",
    "SUFFIXES",
    "AmbiguousTable",
    "PairTable",
    "SkippedRow",
    "TableOptions",
    "read_pairs_file",
    "read_pairs_text",
]
