"""Which columns hold the two quantities: as the user or the header says, or else by the cells."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

from numlens.errors import InputError
from numlens.quantities.number_words import scale_of
from numlens.quantities.readings import readings
from numlens.quantities.spelling import simplify
from numlens.quantities.tables.choices import AmbiguousTable, Choices
from numlens.quantities.tables.headings import (
    AMOUNTS,
    Stated,
    heading,
    is_known_unit,
    is_value,
    settled,
    stated_by,
    stated_by_title,
    unit_in,
    words_of,
)
from numlens.quantities.tables.questions import asks_about_numbers, needs_template
from numlens.quantities.tables.rows import KEYS, MAX_COLUMNS, MAX_HEADING_ROWS, Group, Row, quantity_in

_IDENTIFIERS = ("id", "no", "no.", "nr", "#", "row", "index", "idx", "pair")
_QUESTIONS = {"question", "prompt", "query", "problem"}
_VERDICTS = {"answer", "label", "truth", "gold", "correct", "target", "output", "prediction", "solution"}
_ANSWERS = {"first", "second", "tie", "none", "a", "b"}
_NO_COLUMNS = (
    "No two columns of quantities were found. Put one pair on each line, such as 110 cm, 1.2 m, or give a question "
    "template."
)
NO_HEADER = Row(KEYS, ())
_NUMBER = re.compile(r"(\D*\d(?:[-+.,'/^×xeE* ]*\d)*)\.?(.*)")


@dataclass(frozen=True)
class Side:
    """Where one quantity is. Its unit may be in the same cell, in a column of its own, or in the header."""

    column: int
    unit_column: int | None = None
    stated: Stated = field(default_factory=Stated)

    def text(self, row: Row) -> str:
        cell = row.cell(self.column)
        unit = row.cell(self.unit_column) or self.stated.unit
        if not cell or not (unit or self.stated):
            return cell
        measure = quantity_in(cell)
        stated = unit_in(unit)
        if measure and measure.symbol:
            same = stated and stated.symbol == measure.symbol
            # A cell with its own unit is whole, but "$5" is how a sheet shows 5 in any column of money.
            scaled = (measure.is_money and same) or (measure.dimension and not self.stated.unit)
            cell = self._scaled(cell) if scaled else cell
            return cell if same or unit in ("", self.stated.unit) else f"{cell} {unit}"
        return f"{self._scaled(cell) if measure else cell} {unit}".strip()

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
    header: Row
    width: int
    named: bool
    """Whether the user or a header named the columns."""

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.second

    def stating(self, left: Stated, right: Stated) -> "Layout":
        return replace(self, first=replace(self.first, stated=left), second=replace(self.second, stated=right))

    def below(self, row: Row) -> "Layout | None":
        """The layout under a further header, a row of units, or a title with a unit. None for any other row."""
        cells = [row.cell(side.column) for side in self.sides]
        if any(map(is_value, cells)) or any(map(quantity_in, cells)):
            return None
        sides = named_sides(row)
        if sides and not (all(cells) and {side.column for side in sides}.isdisjoint(s.column for s in self.sides)):
            return replace(self, first=sides[0], second=sides[1], width=len(row.cells))
        filled = [cell for cell in row.cells if cell]
        stated = stated_by_title(filled[0]) if len(filled) == 1 else None
        if stated:
            return self.stating(stated, stated)
        left, right = stated_by(*cells)
        # An empty heading leaves its column as it was.
        kept = left if cells[0] else self.first.stated, right if cells[1] else self.second.stated
        return self.stating(*kept) if left or right else None


def find_header(rows: list[Row], choices: Choices) -> int | None:
    """The header's index, where the user or its own words tell it: -1 for no header, and None if it is still open."""
    if rows[0].number == KEYS or choices.header == 0:
        return 0 if rows[0].number == KEYS else -1
    if choices.header:
        numbers = [row.number for row in rows[:MAX_HEADING_ROWS]]
        if choices.header not in numbers:
            raise InputError(f"Row {choices.header} is empty or too far down to be the header. Choose another row.")
        return numbers.index(choices.header)
    names = [name for name in (choices.truth, *choices.columns) if name and not _is_column_number(name)]
    for index, row in enumerate(rows[:MAX_HEADING_ROWS]):
        if names and names[0].casefold() in map(str.casefold, row.cells):
            return index
        sides = None if names else named_sides(row)
        if sides:
            # Pairs above it belong to a table of their own, and this is a second header.
            return None if any(_holds_pair(above, sides) for above in rows[:index]) else index
    if names:
        raise InputError(f"No column is headed “{names[0][:40]}”. Add a header row, or give the column's number.")
    return None


def find_column(header: Row, name: str) -> int:
    """By its heading, or else by its number from 1."""
    headings = [cell.casefold() for cell in header.cells]
    if name.casefold() in headings:
        return headings.index(name.casefold())
    if _is_column_number(name):
        return int(name) - 1
    raise InputError(f"No column is headed “{name[:40]}”. The header has: {', '.join(header.cells)[:200]}.")


def _is_column_number(name: str) -> bool:
    return bool(re.fullmatch("[1-9][0-9]{0,2}", name)) and int(name) <= MAX_COLUMNS


def column_name(header: Row, column: int) -> str:
    return f"“{header.cell(column)[:40]}”" if header.cell(column) else f"column {column + 1}"


def find_layout(rows: list[Row], at: int | None, choices: Choices) -> Layout:
    """`rows` are the table's first, without any column of truths, and `at` is as `find_header` gives it."""
    if at is None and choices.truth:
        at = -1
    header = rows[at] if at is not None and at >= 0 else NO_HEADER
    if choices.columns:
        return _chosen(rows, at, [find_column(header, name) for name in choices.columns])
    sides = named_sides(header)
    if at is not None and sides:
        _check_no_more_options(header, sides, rows[at + 1 :])
        return Layout(*sides, at + 1, header, len(header.cells), named=True)
    if at is None or not choices.truth:
        return _inferred(rows, at)
    # Beside a column of truths, the texts need not be quantities, so the cells cannot tell their columns.
    cells = (header if at >= 0 else rows[0]).cells
    columns = [column for column, cell in enumerate(cells) if cell and cell.casefold() not in _IDENTIFIERS]
    question = question_column(header, rows[at + 1 :])
    columns = [column for column in columns if column != question]
    if question is not None and len(columns) < 2:
        raise template_needed(header, rows[at + 1 :], question)
    if len(columns) < 2:
        raise InputError(_NO_COLUMNS)
    if len(columns) > 2:
        raise _which_columns("No header names the two columns of the pair first and second.", header, columns)
    return _chosen(rows, at, columns)


def side_by_side(group: Group) -> list[Group]:
    """A group for each time that the header names the pair's columns, as in first,second,,first,second."""
    header = next(filter(named_sides, group.rows[:MAX_HEADING_ROWS]), NO_HEADER)
    sides = named_sides(header)
    if sides is None:
        return [group]
    names = [words_of(re.split(r"[(\[]", cell)[0]) for cell in header.cells]
    left, right = sorted(side.column for side in sides)
    starts = [0]
    for column in range(right + 1, len(names)):
        if names[column] == names[left] and names[right] in names[column:]:
            gap = max((index for index in range(starts[-1] + 1, column) if not header.cells[index]), default=0)
            # Without a gap, each block has as many columns before its pair as the first has.
            starts.append(gap + 1 if gap > starts[-1] + right - left else column - left)
    if len(starts) == 1:
        return [group]
    blocks: list[Group] = []
    for start, end in pairwise([*starts, MAX_COLUMNS]):
        rows = (replace(row, cells=("",) * start + row.cells[start:end]) for row in group.rows)
        name = "/".join(filter(None, [group.name, f"block {len(blocks) + 1}"]))
        blocks.append(replace(group, rows=[row for row in rows if any(row.cells)], name=name))
    return blocks


def _which_columns(cause: str, header: Row, columns: list[int]) -> AmbiguousTable:
    def name(column: int) -> str:
        cell = header.cell(column)
        usable = cell and "," not in cell and '"' not in cell and find_column(header, cell) == column
        return cell if usable else str(column + 1)

    answers = (f"{name(left)},{name(right)}" for left, right in combinations(columns[:4], 2))
    return AmbiguousTable(f"{cause} Which two columns hold the pair?", "columns", answers)


def _check_no_more_options(header: Row, sides: tuple[Side, Side], body: list[Row]) -> None:
    """A and B are no pair where the header goes on with C, and C holds what they hold."""
    first = sides[0].column
    further = []
    for column, cell in enumerate(header.cells):
        named = heading(cell)
        if named and (named.side or 0) > 1 and _is_sibling(cell, header.cell(first)):
            further.append(column)
    filled = [(row.cell(first), row.cell(column)) for row in body for column in further if row.cell(column)]
    if any(bool(quantity_in(first_cell)) == bool(quantity_in(further_cell)) for first_cell, further_cell in filled):
        columns = [first, sides[1].column, *further]
        raise _which_columns("The table has more than two options, and NumLens compares two.", header, columns)


def _is_sibling(cell: str, first: str) -> bool:
    """As "C" is of "A", "option 3" of "option 1" and "third" of "first"; but not "c" of "first"."""
    series = ({"a", "c", "d"}, {"1", "3", "4"}, {"first", "third", "fourth"})
    words, first_words = (set(words_of(re.split(r"[(\[]", text)[0])) for text in (cell, first))
    return any(words ^ first_words <= each for each in series)


def _chosen(rows: list[Row], at: int | None, columns: list[int]) -> Layout:
    if columns[0] == columns[1]:
        raise InputError("The pair's two columns are the same one. Choose two.")
    start = _first_values(rows, columns) if at is None else at + 1
    header = rows[start - 1] if start else NO_HEADER
    body = rows[start:]
    units = _unit_headings(header)
    sides = {side.column: side for side in _sides(sorted(columns), _bare(columns, body), body)}
    for column in columns:
        named = heading(header.cell(column))
        its_units = [unit for unit, side in units.items() if side == (named and named.side)]
        if len(its_units) == 1 or list(units.values()) == [None]:
            sides[column] = Side(column, (its_units or list(units))[0])
    layout = Layout(sides[columns[0]], sides[columns[1]], start, header, _width(header, body), named=True)
    return layout.stating(*stated_by(*map(header.cell, columns)))


def _holds_pair(row: Row, sides: tuple[Side, Side]) -> bool:
    left, right = (quantity_in(row.cell(side.column)) for side in sides)
    return bool(left and right and not (left.noun or right.noun))


def named_sides(row: Row) -> tuple[Side, Side] | None:
    headings = {column: named for column, named in enumerate(map(heading, row.cells)) if named}
    columns = []
    for side in (0, 1):
        # "first" beats "a" and "x", which other columns may be called as well.
        ranked = [
            (named.has_tail, AMOUNTS.index(named.role), len(row.cells[column]) == 1, column)
            for column, named in headings.items()
            if named.side == side and named.role != "unit" and not (named.has_tail and quantity_in(row.cells[column]))
        ]
        if not ranked:
            return None
        columns.append(min(ranked)[-1])
    # A row of data can hold the words "first" and "second" too, as answers.
    others = [cell for column, cell in enumerate(row.cells) if column not in headings]
    if row.number != KEYS and sum(bool(quantity_in(cell)) for cell in others) > 1:
        return None
    units = _unit_headings(row)
    stated = settled(*(headings[column].stated for column in columns))
    first, second = (Side(columns[side], _unit_column(side, columns, units), stated[side]) for side in (0, 1))
    return first, second


def _unit_headings(header: Row) -> dict[int, int | None]:
    """The columns of units, each with the side that its heading names."""
    headings = enumerate(map(heading, header.cells))
    return {column: named.side for column, named in headings if named and named.role == "unit"}


def _unit_column(side: int, columns: list[int], units: dict[int, int | None]) -> int | None:
    its_units = [column for column, named in units.items() if named == side]
    shared = [column for column, named in units.items() if named is None]
    if its_units or len(shared) == 1:
        return (its_units or shared)[0]
    return shared[sorted(columns).index(columns[side])] if shared else None


def _inferred(rows: list[Row], at: int | None) -> Layout:
    below = rows if at is None else rows[at + 1 :]
    if not below:
        raise InputError(_NO_COLUMNS)
    counts = Counter(column for row in below for column, cell in enumerate(row.cells) if quantity_in(cell))
    columns = sorted(column for column, count in counts.items() if 2 * count > max(counts.values()))
    filled = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(columns) < 2:
        # With few rows, one bad cell can hide a column. It is reported with its row.
        columns = filled if len(filled) == 2 else sorted(counts)
    start = _first_values(rows, columns) if at is None else at + 1
    header = rows[start - 1] if start else NO_HEADER
    body = rows[start:]
    bare = _bare(columns, body)
    columns = _without_extras(columns, bare, header, body, question_column(header, body))
    if len(columns) < 2 or not counts:
        raise InputError(_NO_COLUMNS)
    layout = Layout(*_sides(columns, bare, body), start, header, _width(NO_HEADER, body), named=False)
    return layout.stating(*stated_by(*(header.cell(column) for column in columns)))


def _first_values(rows: list[Row], columns: list[int]) -> int:
    """The index of the first row of data. A row of values that cannot be read is data too, and no header."""
    for index, row in enumerate(rows):
        cells = [row.cell(column) for column in columns]
        if any(map(quantity_in, cells)) or (len(cells) > 1 and all(map(is_value, cells))):
            return index
    return min(1, len(rows) - 1)


def _width(header: Row, body: list[Row]) -> int:
    return Counter(len(row.cells) for row in body).most_common(1)[0][0] if body else len(header.cells)


def _bare(columns: list[int], body: list[Row]) -> list[int]:
    """The columns most of whose quantities have no unit."""
    bare = []
    for column in columns:
        measures = list(filter(None, map(quantity_in, _filled_cells(column, body))))
        if 2 * sum(bool(measure.symbol) for measure in measures) < len(measures):
            bare.append(column)
    return bare


def question_column(header: Row, body: list[Row]) -> int | None:
    for column in range(max((len(row.cells) for row in body), default=0)):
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
        raise template_needed(header, body, question)
    if len(columns) > 2:
        cause = "More than two columns hold numbers, or a quantity with a comma in it lacks its quotes."
        raise _which_columns(cause, header, columns)
    return columns


def template_needed(header: Row, body: list[Row], question: int) -> InputError:
    name = header.cell(question)
    asked = next(row.cell(question) for row in body if row.cell(question))
    return needs_template(f"The column “{name[:40]}”" if name and not asks_about_numbers(name) else "The table", asked)


def _are_options(columns: list[int], question: int, body: list[Row]) -> bool:
    """Whether two columns hold what the questions ask about. A question that has numbers must then have theirs."""

    def fits(row: Row) -> bool:
        asked = row.cell(question)
        mentioned = (re.search(rf"(?<![\w.]){re.escape(row.cell(column))}(?!\w|\.\d)", asked) for column in columns)
        return not re.search(r"\d", asked) or all(mentioned)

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
            second_units = second + 2 if _holds_known_units(second + 2, body) else second + 1
            return Side(first, second + 1), Side(second, second_units)
    left, right = (
        Side(column, column + 1 if column in bare and _holds_known_units(column + 1, body) else None)
        for column in columns
    )
    return left, right


def _filled_cells(column: int, body: list[Row]) -> list[str]:
    return [row.cell(column) for row in body if row.cell(column)]


def _holds_units(column: int, body: list[Row]) -> bool:
    cells = _filled_cells(column, body)
    return 2 * sum(bool(unit_in(cell)) for cell in cells) > len(cells)


def _holds_known_units(column: int, body: list[Row]) -> bool:
    cells = _filled_cells(column, body)
    # After two numbers, "second" names the larger sooner than a unit of time.
    answers = all(cell.casefold() in _ANSWERS for cell in cells)
    return not answers and 2 * sum(map(is_known_unit, cells)) > len(cells)
