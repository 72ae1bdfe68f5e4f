"""A user's own pairs, pasted or uploaded, to pairs and a list of the rows that could not be used."""

from numlens.quantities.tables.limits import MAX_BYTES, MAX_ROWS
from numlens.quantities.tables.reading import PairTable, SkippedRow, read_pairs_file, read_pairs_text

__all__ = ["MAX_BYTES", "MAX_ROWS", "PairTable", "SkippedRow", "read_pairs_file", "read_pairs_text"]
