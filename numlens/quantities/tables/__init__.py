"""A user's own pairs, pasted or uploaded, to pairs and an account of all that was assumed or left out."""

from numlens.quantities.tables.choices import AmbiguousTable, TableOptions
from numlens.quantities.tables.given import DECIDES, GivenPairs, as_table, deciding_cue, group_labels
from numlens.quantities.tables.reading import SUFFIXES, read_pairs_file, read_pairs_text
from numlens.quantities.tables.rows import MAX_BYTES, MAX_ROWS, SkippedRow
from numlens.quantities.tables.table import PairTable

__all__ = [
    "DECIDES",
    "MAX_BYTES",
    "MAX_ROWS",
    "SUFFIXES",
    "AmbiguousTable",
    "GivenPairs",
    "PairTable",
    "SkippedRow",
    "TableOptions",
    "as_table",
    "deciding_cue",
    "group_labels",
    "read_pairs_file",
    "read_pairs_text",
]
