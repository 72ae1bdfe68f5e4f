"""Which columns hold the two quantities: by the header where it says so, or else by the cells."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

from numlens.errors import InputError
from numlens.quantities.number_words import scale_of
from numlens.quantities.readings import readings
from numlens.quantities.spelling import simplify
from numlens.quantities.tables.headings import (
    AMOUNTS,
    Stated,
    heading,
    is_known_unit,
    settled,
    stated_by,
    stated_by_title,
    unit_in,
    words_of,
)
from numlens.quantities.tables.questions import asks_about_numbers, needs_template
from numlens.quantities.tables.rows import KEYS, MAX_HEADING_ROWS, Row, quantity_in

_IDENTIFIERS = ("id", "no", "no.", "nr", "#", "row", "index", "idx", "pair")
_QUESTIONS = {"question", "prompt", "query", "problem"}
_VERDICTS = {"answer", "label", "truth", "gold", "correct", "target", "output", "prediction", "solution"}
_ANSWERS = {"first", "second", "tie", "none", "a", "b"}
_NO_COLUMNS = "No two columns of quantities were found. Put one pair on each line, such as 110 cm, 1.2 m."
_NUMBER = re.compile(r"(\D*\d(?:[-+.,'/^×xeE* ]*\d)*)\.?(.*)")


@dataclass(frozen=True)
class Side:
    """Where one quantity is. Its unit may be in the same cell, in a column of its own, or in the header."""

    column: int
    unit_column: int | None = None
    stated: Stated = field(default_factory=Stated)

    def text(self, row: Row) -> str:
        cell = row.cell(self.column)
        unit = (row.cell(self.unit_column) if self.unit_column is not None else "") or self.stated.unit
        if not cell or not (unit or self.stated):
            return cell
        own, stated = quantity_in(cell), unit_in(unit)
        if own and own.symbol:
            same = stated and stated.symbol == own.symbol
            # A cell with its own unit is whole, but "$5" is how a sheet shows 5 in any column of money.
            scaled = (own.is_money and same) or (own.dimension and not self.stated.unit)
            cell = self._scaled(cell) if scaled else cell
            return cell if same or unit in ("", self.stated.unit) else f"{cell} {unit}"
        return f"{self._scaled(cell) if own else cell} {unit}".strip()

    def _scaled(self, cell: str) -> str:
        """A quantity with the heading's scale after its number, unless it has a scale of its own."""
        text = simplify(cell)
        if not self.stated.power or any(map(scale_of, text.split())):
            return cell
        match = _NUMBER.fullmatch(text)
        if match is None or not match[2]:
            return f"{cell} {self.stated.scale}"
        # In "5k" and "6 ft 9 in", what follows the number changes it.
        if not quantity_in(match[1]) or readings(match[1])[0].numeral != readings(text)[0].numeral:
            return cell
        return f"{match[1]} {self.stated.scale} {match[2].strip()}"


@dataclass(frozen=True)
class Layout:
    first: Side
    second: Side
    start: int
    """The index of the first row below the title and header."""
    width: int
    named: bool
    """Whether a header named the columns."""

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.second

    def stating(self, one: Stated, other: Stated) -> "Layout":
        return replace(self, first=replace(self.first, stated=one), second=replace(self.second, stated=other))

    def below(self, row: Row) -> "Layout | None":
        """The layout under a further header, a row of units, or a title with a unit. None for any other row."""
        cells = [row.cell(side.column) for side in self.sides]
        if any(map(quantity_in, cells)):
            return None
        sides = _named_sides(row)
        if sides and not (all(cells) and {side.column for side in sides}.isdisjoint(s.column for s in self.sides)):
            return replace(self, first=sides[0], second=sides[1], width=len(row.cells))
        filled = [cell for cell in row.cells if cell]
        if len(filled) == 1 and (stated := stated_by_title(filled[0])):
            return self.stating(stated, stated)
        one, other = stated_by(*cells)
        # An empty heading leaves its column as it was.
        kept = one if cells[0] else self.first.stated, other if cells[1] else self.second.stated
        return self.stating(*kept) if one or other else None


def find_layout(rows: list[Row]) -> Layout:
    """`rows` are the table's first. `InputError` where the quantities' columns cannot be told."""
    for index, row in enumerate(rows[:MAX_HEADING_ROWS]):
        if sides := _named_sides(row):
            # Pairs above it belong to a table of their own, and this is a second header.
            if any(_holds_pair(each, sides) for each in rows[:index]):
                return _inferred(rows[:index])
            return Layout(*sides, start=index + 1, width=len(row.cells), named=True)
    return _inferred(rows)


def stated_layout(rows: list[Row], header: int) -> Layout:
    """For texts that need not be quantities, under the row of this number: the named columns, or the only two."""
    index, row = next((index, row) for index, row in enumerate(rows) if row.number == header)
    if sides := _named_sides(row):
        return Layout(*sides, start=index + 1, width=len(row.cells), named=True)
    columns = [column for column, cell in enumerate(row.cells) if cell and cell.casefold() not in _IDENTIFIERS]
    if len(columns) != 2:
        raise InputError("Beside a column of truths, name the two columns of the pair first and second.")
    layout = Layout(Side(columns[0]), Side(columns[1]), index + 1, len(row.cells), named=True)
    return layout.stating(*stated_by(*map(row.cell, columns)))


def _holds_pair(row: Row, sides: tuple[Side, Side]) -> bool:
    one, other = (quantity_in(row.cell(side.column)) for side in sides)
    return bool(one and other and not (one.noun or other.noun))


def _named_sides(row: Row) -> tuple[Side, Side] | None:
    headings = {column: found for column, cell in enumerate(row.cells) if (found := heading(cell))}
    columns = []
    for side in (0, 1):
        # "first" beats "a" and "x", which other columns may be called as well.
        ranked = [
            (found.has_tail, AMOUNTS.index(found.role), len(row.cells[column]) == 1, column)
            for column, found in headings.items()
            if found.side == side and found.role != "unit" and not (found.has_tail and quantity_in(row.cells[column]))
        ]
        if not ranked:
            return None
        columns.append(min(ranked)[-1])
    # A row of data can hold the words "first" and "second" too, as answers.
    others = [cell for column, cell in enumerate(row.cells) if column not in headings]
    if row.number != KEYS and sum(bool(quantity_in(cell)) for cell in others) > 1:
        return None
    units = {column: found.side for column, found in headings.items() if found.role == "unit"}
    stated = settled(*(headings[column].stated for column in columns))
    first, second = (Side(columns[side], _unit_column(side, columns, units), stated[side]) for side in (0, 1))
    return first, second


def _unit_column(side: int, columns: list[int], units: dict[int, int | None]) -> int | None:
    own = [column for column, named in units.items() if named == side]
    shared = [column for column, named in units.items() if named is None]
    if own or len(shared) == 1:
        return (own or shared)[0]
    return shared[sorted(columns).index(columns[side])] if shared else None


def _inferred(rows: list[Row]) -> Layout:
    measures = [
        {column: found for column, cell in enumerate(row.cells) if row.number != KEYS and (found := quantity_in(cell))}
        for row in rows
    ]
    counts = Counter(column for found in measures for column in found)
    columns = sorted(column for column, count in counts.items() if 2 * count > max(counts.values()))
    filled = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(columns) < 2:
        # With few rows, one bad cell can hide a column. It is reported with its row.
        columns = filled if len(filled) == 2 else sorted(counts)
    starts = (index for index, found in enumerate(measures) if any(column in found for column in columns))
    start = next(starts, min(1, len(rows) - 1))
    header, body = rows[start - 1] if start else Row(KEYS, (), ()), rows[start:]
    with_units = Counter(column for found in measures for column, each in found.items() if each.symbol)
    bare = [column for column in columns if 2 * with_units[column] < counts[column]]
    columns = _without_extras(columns, bare, header, body, _question_column(header, body))
    if len(columns) < 2 or not counts:
        raise InputError(_NO_COLUMNS)
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    layout = Layout(*_sides(columns, bare, body), start, width, named=False)
    return layout.stating(*stated_by(*(header.cell(column) for column in columns)))


def _question_column(header: Row, body: list[Row]) -> int | None:
    for column in range(max(len(row.cells) for row in body)):
        cells = [row.cell(column) for row in body]
        named = _QUESTIONS.intersection(words_of(header.cell(column)))
        asks = [cell for cell in cells if asks_about_numbers(cell) or (named and " " in cell and not quantity_in(cell))]
        if 2 * len(asks) > len(cells):
            return column
    return None


def _without_extras(
    columns: list[int], bare: list[int], header: Row, body: list[Row], question: int | None
) -> list[int]:
    labelled = bool(columns) and header.cell(columns[0]).casefold() in _IDENTIFIERS
    if labelled or (len(columns) > 2 and _counts_up(columns[0], body)):
        columns = columns[1:]
    # "Actual" against "target" is a pair, but beside a question or a third column a target is its answer.
    verdicts = _VERDICTS if question is not None or len(columns) > 2 else {"label"}
    columns = [column for column in columns if verdicts.isdisjoint(words_of(header.cell(column)))]
    # Bare numbers after two quantities are scores or weights. Before them, they may be a split "4,500 kg".
    if len(columns) > 2 and [column in bare for column in columns] == [False] * 2 + [True] * (len(columns) - 2):
        columns = columns[:2]
    if question is not None and not _are_options(columns, question, body):
        name = header.cell(question)
        asked = next(row.cell(question) for row in body if row.cell(question))
        raise needs_template(
            f"The column “{name[:40]}”" if name and not asks_about_numbers(name) else "The table", asked
        )
    if len(columns) > 2:
        raise InputError(
            "More than two columns hold numbers. Add a header row that names two of them first and second,"
            " and put quotes around any quantity with a comma in it."
        )
    return columns


def _are_options(columns: list[int], question: int, body: list[Row]) -> bool:
    """Whether two columns hold what the questions ask about. A question that has numbers must then have theirs."""

    def fits(row: Row) -> bool:
        asked = row.cell(question)
        found = (re.search(rf"(?<![\w.]){re.escape(row.cell(column))}(?!\w|\.\d)", asked) for column in columns)
        return not re.search(r"\d", asked) or all(found)

    return len(columns) == 2 and question not in columns and 2 * sum(map(fits, body)) > len(body)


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
    return 2 * sum(bool(unit_in(cell)) for cell in cells) > len(cells)


def _holds_known_units(column: int, body: list[Row]) -> bool:
    cells = [cell for row in body if (cell := row.cell(column))]
    # After two numbers, "second" names the larger sooner than a unit of time.
    answers = all(cell.casefold() in _ANSWERS for cell in cells)
    return not answers and 2 * sum(map(is_known_unit, cells)) > len(cells)
