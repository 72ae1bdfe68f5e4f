"""The rows of a table, and how many there may be."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from numlens.errors import InputError
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.readings import readings
from numlens.quantities.spelling import tidy
from numlens.quantities.units import Measure

MAX_BYTES = 20 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 256
# A spreadsheet's own limit. It bounds the empty rows, which do not count towards MAX_ROWS.
MAX_LINES = 2**20
# Rows of title and header that may stand above the pairs.
MAX_HEADING_ROWS = 50
MAX_FILLED_ROWS = MAX_ROWS + MAX_HEADING_ROWS
# The rows from which a table's delimiter and columns are told.
SAMPLE_ROWS = MAX_HEADING_ROWS + 100
# The number of a row that holds a data set's keys, and so stands on no line of its own.
KEYS = 0

VERSUS = re.compile(r" (?:vs\.?|versus|v\.?s\.|or|against) ", re.IGNORECASE)
_RULE = re.compile(r"[-:=]{3,}")
# Two ways to stop a spreadsheet from converting a cell: a leading apostrophe, and ="text".
_PROTECTED = re.compile(r"""'(?!'$)(.+)|="(.*)\"""")


class StoredNumber(str):
    """A file's numeric value as text. Its point is a decimal point, whatever the file's language."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it: from 1, counting empty rows."""
    cells: tuple[str, ...]
    stored_numbers: tuple[int, ...] = ()
    """The columns that held a `StoredNumber`."""

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def without(self, *columns: int | None) -> "Row":
        """With these cells empty, so that the others keep their places."""
        return replace(self, cells=tuple("" if column in columns else cell for column, cell in enumerate(self.cells)))

    def skipped(self, cause: object) -> "SkippedRow":
        return SkippedRow(self.number, " | ".join(self.cells)[:400], str(cause))


@dataclass(frozen=True)
class SkippedRow:
    row: int
    text: str
    cause: str


@dataclass(frozen=True)
class Group:
    """One of the tables in a file: a sheet, a list in a JSON document, or a block of columns."""

    rows: list[Row]
    name: str = ""
    hidden: bool = False
    delimiter: str = ""
    damaged: list[SkippedRow] = field(default_factory=list)
    several_lines: list[int] = field(default_factory=list)
    """The rows of delimited text in which a quoted cell runs over several lines."""


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"The table is larger than {MAX_BYTES >> 20} MB. Split it into smaller files.")


def check_rows(count: int, allowed: int = MAX_ROWS) -> None:
    if count > allowed:
        raise InputError(f"The table has more than {MAX_ROWS:,} rows. Split it into smaller files.")


def quantity_in(cell: str) -> Measure | None:
    """The unit of a cell that holds a quantity."""
    try:
        return readings(cell)[0].measure if 0 < len(cell) <= MAX_CHARACTERS else None
    except InputError:
        return None


def filled_rows(records: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    """Numbered records, without the empty and the ruled ones."""
    for number, record in records:
        cells = [_unprotected(tidy(cell)) for cell in record[:MAX_COLUMNS]]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _RULE.fullmatch("".join(cells)):
            stored = (column for column, cell in enumerate(record[:MAX_COLUMNS]) if type(cell) is StoredNumber)
            yield Row(number, tuple(cells), tuple(stored))


def split_at_versus(row: Row) -> Row:
    """A lone "110 cm vs 1.2 m" becomes two cells. A question stays whole."""
    *before, last = row.cells
    if any(before) or "?" in last:
        return row
    return Row(row.number, (*before, *VERSUS.split(last, maxsplit=1)), row.stored_numbers)


def _unprotected(cell: str) -> str:
    match = _PROTECTED.fullmatch(cell)
    return (match[1] or match[2]) if match else cell
