"""The rows of a table, whichever kind of file they came from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from numlens.quantities.spelling import tidy
from numlens.quantities.tables.limits import MAX_COLUMNS

_VERSUS = re.compile(r" (?:vs\.?|versus|v\.?s\.|or|against) ", re.IGNORECASE)
_RULE = re.compile(r"[-:=]{3,}")
# Two ways to stop a spreadsheet from converting a cell: a leading apostrophe, and ="text".
_PROTECTED = re.compile(r"""'(.+)|="(.*)\"""")


class StoredNumber(str):
    """A workbook's numeric cell as text. Its point is a decimal point, whatever the workbook's language."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it: from 1, counting empty rows."""
    cells: tuple[str, ...]
    stored_numbers: tuple[int, ...]
    """The columns that held a `StoredNumber`."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def filled_rows(records: Iterable[list[str]]) -> Iterator[Row]:
    """Number the records and drop empty or ruled ones. A lone "110 cm vs 1.2 m" becomes two cells."""
    for number, record in enumerate(records, 1):
        cells = [_unprotected(tidy(cell)) for cell in record[:MAX_COLUMNS]]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not any(cells[:-1]):
            cells[-1:] = _VERSUS.split(cells[-1], maxsplit=1)
        if cells and not _RULE.fullmatch("".join(cells)):
            stored = (column for column, cell in enumerate(record[:MAX_COLUMNS]) if type(cell) is StoredNumber)
            yield Row(number, tuple(cells), tuple(stored))


def _unprotected(cell: str) -> str:
    match = _PROTECTED.fullmatch(cell)
    return (match[1] or match[2]) if match else cell
