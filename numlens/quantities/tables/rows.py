"""The rows of a table, how many there may be, and how delimited text is cut into them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from numlens.errors import InputError
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.readings import readings
from numlens.quantities.spelling import tidy
from numlens.quantities.tables.questions import asks_about_numbers
from numlens.quantities.units import Measure

MAX_BYTES = 20 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 256
# A spreadsheet's own limit. It bounds the empty rows, which do not count towards MAX_ROWS.
MAX_LINES = 2**20
# Rows of title and header that may stand above the pairs.
MAX_HEADING_ROWS = 50
# The number of a row that holds a data set's keys, and so stands on no line of its own.
KEYS = 0

# A comma comes last because it also stands inside numbers.
_DELIMITERS = ("\t", ";", "|", ", ", ",")
_DECLARED = re.compile(r'"?sep=([,;:|\t])"?[,;\t]*\n', re.IGNORECASE)
_LIST_MARKER = re.compile(r" *(?:[-*•–]|\d+[.)]) +")
_MAX_LINES_IN_A_CELL = 50
_VERSUS = re.compile(r" (?:vs\.?|versus|v\.?s\.|or|against) ", re.IGNORECASE)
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
    stored_numbers: tuple[int, ...]
    """The columns that held a `StoredNumber`."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def skipped(self, cause: object) -> "SkippedRow":
        return SkippedRow(self.number, " | ".join(self.cells)[:400], str(cause))


@dataclass(frozen=True)
class SkippedRow:
    row: int
    text: str
    cause: str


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
    return Row(row.number, (*before, *_VERSUS.split(last, maxsplit=1)), row.stored_numbers)


def take_column(rows: list[Row], heading: str) -> tuple[list[Row], dict[int, str]]:
    """The rows without the column of this heading, and by row number its cells from the heading down."""
    for start, row in enumerate(rows[:MAX_HEADING_ROWS]):
        if heading.casefold() in (cells := [cell.casefold() for cell in row.cells]):
            at = cells.index(heading.casefold())
            rest = [
                Row(
                    one.number,
                    one.cells[:at] + one.cells[at + 1 :] or ("",),
                    tuple(column - (column > at) for column in one.stored_numbers if column != at),
                )
                for one in rows[start:]
            ]
            return rows[:start] + rest, {one.number: one.cell(at) for one in rows[start:]}
    raise InputError(
        f"No column is headed “{heading[:40]}”. Add a header row such as first, second, {heading[:40]}, or ask for no "
        "column of truths."
    )


def _unprotected(cell: str) -> str:
    match = _PROTECTED.fullmatch(cell)
    return (match[1] or match[2]) if match else cell


def split_lines(text: str) -> tuple[list[str], tuple[str, ...]]:
    """The text's lines, and the delimiters that it may use, the likeliest first."""
    text = io.StringIO(text, newline=None).read()
    check_rows(text.count("\n"), MAX_LINES)
    if declared := _DECLARED.match(text):
        # A spreadsheet hides this line, so it takes no row number.
        return text[declared.end() :].split("\n"), (declared[1],)
    lines = text.split("\n")
    filled = [line for line in lines if line.strip()]
    # In a pasted list, "- 110 cm" is no negative length.
    if len(filled) > 1 and all(_LIST_MARKER.match(line) for line in filled):
        lines = [_LIST_MARKER.sub("", line, count=1) if line.strip() else line for line in lines]
    spaced = '"' not in text and all(", " in line for line in filled if "," in line)
    return lines, tuple(each for each in _DELIMITERS if spaced or each != ", ")


def delimited_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    return filled_rows(enumerate(_records(lines, delimiter), 1))


def _records(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    position, record = 0, [""]
    while position < len(lines):
        record, used = _cells(lines[position], delimiter, len(record)), 1
        if any(cell.lstrip().startswith('"') for cell in record) and (joined := _spanning(lines, position, delimiter)):
            record, used = joined
        yield record
        position += used


def _cells(line: str, delimiter: str, width: int) -> list[str]:
    """One line on its own. A quote that does not enclose a whole cell is text: an inch mark, a ditto or a slip."""
    plain = line.split(delimiter, MAX_COLUMNS)
    if '"' not in line:
        return plain
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?:^|{mark})(?: *"((?:[^"]|"")*+)" *(?={mark}|$)|([^{mark}]*))')
    # The leading space keeps an empty first cell from being matched at the same place as the second.
    cells = [bare or quoted.replace('""', '"') for quoted, bare in cell.findall(" " + line)]
    # Two ditto marks also enclose what lies between them. The `width` of the row above tells which is meant.
    dittos = all(each.strip() == '"' for each in plain if '"' in each)
    return plain if dittos and len(cells) != width else cells


def _spanning(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int] | None:
    """A record with a line break in a quoted cell, and how many lines it took.

    Two stray quotes look just like that, and would swallow the rows between them. So lines that are rows in their
    own right are never joined.
    """
    window = lines[start : start + _MAX_LINES_IN_A_CELL]
    reader = csv.reader((line + "\n" for line in window), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        record = next(reader)
    except csv.Error:
        return None
    first, *later = (_cells(line, delimiter, 0) for line in window[: reader.line_num])
    if not later or any(_are_rows(first, cells, len(record)) for cells in later):
        return None
    return record, reader.line_num


def _are_rows(first: list[str], later: list[str], width: int) -> bool:
    """Whether two lines hold a pair or a question in the same columns, or are rows of their record's width."""
    whole = (one for one, other in zip(first, later, strict=False) if asks_about_numbers(other))
    if any(asks_about_numbers(cell) and not cell.lstrip().startswith('"') for cell in whole) and len(first) == width:
        return True
    above, below = _quantity_columns(first), _quantity_columns(later)
    if len(above & below) > 1:
        return True
    # Numbers that are no quantities are a question's, whose commas may give its line any width.
    question = not above and any(map(str.isdigit, "".join(first)))
    alike = (above <= below or below <= above) and len(above | below) > 1
    return len(first) == len(later) == width and alike and not question


def _quantity_columns(cells: list[str]) -> set[int]:
    parts = (part for cell in cells for part in _VERSUS.split(tidy(cell), maxsplit=1))
    return {column for column, part in enumerate(parts) if quantity_in(part)}
