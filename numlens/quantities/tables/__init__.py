"""A user's own pairs, pasted or uploaded, to pairs and a list of the rows that could not be used."""

from numlens.quantities.tables.reading import SUFFIXES, PairTable, read_pairs_file, read_pairs_text
from numlens.quantities.tables.rows import MAX_BYTES, MAX_ROWS, SkippedRow

__all__ = ["MAX_BYTES", "MAX_ROWS", "SUFFIXES", "PairTable", "SkippedRow", "read_pairs_file", "read_pairs_text"]
