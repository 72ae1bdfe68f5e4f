"""Which columns hold the two quantities: by the header where it says so, or else by the cells."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from numlens.errors import InputError
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.readings import readings
from numlens.quantities.spelling import simplify
from numlens.quantities.tables.limits import MAX_HEADING_ROWS
from numlens.quantities.tables.rows import Row
from numlens.quantities.units import Measure, find_measure

_SIDES = dict.fromkeys(("first", "1st", "1", "a", "left", "x"), 0) | dict.fromkeys(
    ("second", "2nd", "2", "b", "right", "y"), 1
)
# In order of preference: a download may hold both "first" and "first_value".
_AMOUNTS = ("", "quantity", "q", "qty", "text", "option", "number", "numeral", "num", "n", "value", "amount")
_UNITS = ("unit", "units", "u", "uom")
_IDENTIFIERS = ("id", "no", "no.", "nr", "#", "row", "index", "pair")
_ANSWERS = {"first", "second", "tie", "none", "a", "b"}
_NO_COLUMNS = "No two columns of quantities were found. Put one pair on each line, such as 110 cm, 1.2 m."
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]$")
_TOKEN = re.compile(r"1st|2nd|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]")


@dataclass(frozen=True)
class Side:
    """Where one quantity is. Its unit may be in the same cell, in a column of its own, or in the header."""

    column: int
    unit_column: int | None = None
    header_unit: str = ""

    def text(self, row: Row) -> str:
        cell = row.cell(self.column)
        unit = (row.cell(self.unit_column) if self.unit_column is not None else "") or self.header_unit
        if not cell or not unit:
            return cell
        own, stated = _measure(cell), _unit(unit)
        if own and own.symbol and (unit == self.header_unit or (stated and stated.symbol == own.symbol)):
            return cell
        return f"{cell} {unit}"


@dataclass(frozen=True)
class Layout:
    first: Side
    second: Side
    start: int
    """The index of the first row below the title and header."""
    width: int
    named: bool
    """Whether a header named the columns."""


def find_layout(rows: list[Row]) -> Layout:
    """`rows` are the table's first. `InputError` where the quantities' columns cannot be told."""
    for index, row in enumerate(rows[:MAX_HEADING_ROWS]):
        if sides := _named_sides(row):
            return Layout(*sides, start=index + 1, width=len(row.cells), named=True)
    return _inferred(rows)


def _measure(cell: str) -> Measure | None:
    """The unit of a cell that holds a quantity."""
    try:
        return readings(cell)[0].measure if 0 < len(cell) <= MAX_CHARACTERS else None
    except InputError:
        return None


def _unit(cell: str) -> Measure | None:
    return find_measure(simplify(cell)) if 0 < len(cell) <= MAX_CHARACTERS else None


def _is_known_unit(cell: str) -> bool:
    measure = _unit(cell)
    return bool(measure and measure.symbol and not measure.noun)


def _heading(cell: str) -> tuple[int | None, str] | None:
    """The side that a header cell names, if any, and its role: "Unit B" gives (1, "unit")."""
    if len(cell) > MAX_CHARACTERS or cell.isdigit():
        return None
    words = [word.lower() for word in _TOKEN.findall(_BRACKETS.sub("", cell))]
    sides = [_SIDES[word] for word in words if word in _SIDES]
    roles = [word for word in words if word not in _SIDES]
    if not words or len(sides) > 1 or any(word not in _AMOUNTS + _UNITS for word in roles):
        return None
    role = "unit" if set(roles) & set(_UNITS) else roles[-1] if roles else ""
    return (sides[0] if sides else None), role


def _named_sides(row: Row) -> tuple[Side, Side] | None:
    headings = {column: found for column, cell in enumerate(row.cells) if (found := _heading(cell))}
    columns = []
    for side in (0, 1):
        # "first" beats "a" and "x", which other columns may be called as well.
        ranked = [
            (_AMOUNTS.index(role), len(row.cells[column]) == 1, column)
            for column, (named, role) in headings.items()
            if named == side and role != "unit"
        ]
        if not ranked:
            return None
        columns.append(min(ranked)[2])
    # A row of data can hold the words "first" and "second" too, as answers.
    if sum(bool(_measure(cell)) for column, cell in enumerate(row.cells) if column not in headings) > 1:
        return None
    units = {column: named for column, (named, role) in headings.items() if role == "unit"}
    first, second = (
        Side(column, _unit_column(side, columns, units), _bracketed_unit(row.cells[column]))
        for side, column in enumerate(columns)
    )
    return first, second


def _unit_column(side: int, columns: list[int], units: dict[int, int | None]) -> int | None:
    own = [column for column, named in units.items() if named == side]
    shared = [column for column, named in units.items() if named is None]
    if own or len(shared) == 1:
        return (own or shared)[0]
    return shared[sorted(columns).index(columns[side])] if shared else None


def _bracketed_unit(cell: str) -> str:
    match = _BRACKETS.search(cell[:MAX_CHARACTERS])
    unit = match[1].strip().removeprefix("in ") if match else ""
    return unit if _is_known_unit(unit) else ""


def _inferred(rows: list[Row]) -> Layout:
    measures = [{column: found for column, cell in enumerate(row.cells) if (found := _measure(cell))} for row in rows]
    counts = Counter(column for found in measures for column in found)
    columns = sorted(column for column, count in counts.items() if 2 * count > max(counts.values()))
    filled = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(columns) < 2:
        # With few rows, one bad cell can hide a column. It is reported with its row.
        columns = filled if len(filled) == 2 else sorted(counts)
    if len(columns) < 2 or not counts:
        raise InputError(_NO_COLUMNS)
    start = next(index for index, found in enumerate(measures) if any(column in found for column in columns))
    header, body = rows[start - 1] if start else None, rows[start:]
    with_units = Counter(column for found in measures for column, each in found.items() if each.symbol)
    bare = [column for column in columns if 2 * with_units[column] < counts[column]]
    first, second = _sides(_without_extras(columns, bare, header, body), bare, body)
    if header:
        first, second = _with_header_units(first, second, header)
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    return Layout(first, second, start, width, named=False)


def _without_extras(columns: list[int], bare: list[int], header: Row | None, body: list[Row]) -> list[int]:
    labelled = header is not None and header.cell(columns[0]).casefold() in _IDENTIFIERS
    if labelled or (len(columns) > 2 and _counts_up(columns[0], body)):
        columns = columns[1:]
    if len(columns) < 2:
        raise InputError(_NO_COLUMNS)
    # Bare numbers after two quantities are scores or weights. Before them, they may be a split "4,500 kg".
    if len(columns) > 2 and [column in bare for column in columns] == [False] * 2 + [True] * (len(columns) - 2):
        columns = columns[:2]
    if len(columns) > 2:
        raise InputError(
            "More than two columns hold numbers. Add a header row that names two of them first and second,"
            " and put quotes around any quantity with a comma in it."
        )
    return columns


def _counts_up(column: int, body: list[Row]) -> bool:
    cells = [row.cell(column) for row in body]
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,9}", cell)]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return bool(steps) and 2 * steps.count(1) > len(steps)


def _sides(columns: list[int], bare: list[int], body: list[Row]) -> tuple[Side, Side]:
    """Bare numbers take their units from the columns beside or after them."""
    first, second = columns
    if first in bare and second in bare:
        if second > first + 1 and _holds_units(first + 1, body) and _holds_units(second + 1, body):
            return Side(first, first + 1), Side(second, second + 1)
        if _holds_known_units(second + 1, body):
            own = _holds_known_units(second + 2, body)
            return Side(first, second + 1), Side(second, second + 1 + own)
    one, other = (
        Side(column, column + 1 if column in bare and _holds_known_units(column + 1, body) else None)
        for column in columns
    )
    return one, other


def _holds_units(column: int, body: list[Row]) -> bool:
    cells = [cell for row in body if (cell := row.cell(column))]
    return 2 * sum(bool(_unit(cell)) for cell in cells) > len(cells)


def _holds_known_units(column: int, body: list[Row]) -> bool:
    cells = [cell for row in body if (cell := row.cell(column))]
    # After two numbers, "second" names the larger sooner than a unit of time.
    answers = all(cell.casefold() in _ANSWERS for cell in cells)
    return not answers and 2 * sum(map(_is_known_unit, cells)) > len(cells)


def _with_header_units(first: Side, second: Side, header: Row) -> tuple[Side, Side]:
    """Units from headings such as "Height (cm)", or "length_cm" beside "length_m"."""
    cells = [header.cell(side.column) for side in (first, second)]
    units = [_bracketed_unit(cell) for cell in cells]
    if not any(units):
        endings = [re.split("[ _]", cell)[-1] for cell in cells]
        kinds = {measure.kind for ending in endings if (measure := _unit(ending))}
        if len(kinds) == 1 and all(map(_is_known_unit, endings)):
            units = endings
    return replace(first, header_unit=units[0]), replace(second, header_unit=units[1])
