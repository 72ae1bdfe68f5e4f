"""One group's rows to the two texts of each. A row that cannot be used is listed with its cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from numlens.errors import InputError
from numlens.prose import listed
from numlens.quantities.numerals import TWO_VALUED, decimal_mark
from numlens.quantities.pairs import distinct, read_pair
from numlens.quantities.records import Pair
from numlens.quantities.tables import layouts
from numlens.quantities.tables.choices import DECIMALS, AmbiguousTable, Choices
from numlens.quantities.tables.layouts import NO_HEADER, Layout, column_name
from numlens.quantities.tables.questions import Template
from numlens.quantities.tables.rows import KEYS, SAMPLE_ROWS, Group, Row, check_rows, split_at_versus
from numlens.quantities.tables.totals import summary_rows

_DITTO = re.compile(r"""-? ?(?:["“”„″〃]|''|,,) ?-?|ditto|do\.|idem""", re.IGNORECASE)
_ORDINALS = ("first", "second")
#: Begins the note on the columns that give neither the pair nor its truth.
UNREAD_COLUMNS = "Columns that are left out"


@dataclass(frozen=True, slots=True)
class Entry:
    """A row's pair, before any column of truths is applied to it."""

    row: Row
    texts: tuple[str, str]
    pair: Pair | None
    """As NumLens reads it. None for texts that are no quantities, which only a column of truths allows."""
    label: str
    """Its cell in the column of truths."""
    question: str
    headings: tuple[str, str]
    reordered: bool
    """Whether the user chose other columns than those that the header calls first and second."""


class GroupReader:
    """Reads a group when it is made. `InputError` where its columns cannot be told."""

    def __init__(self, group: Group, choices: Choices) -> None:
        self.group = group
        self.entries: list[Entry] = []
        self.skipped = list(group.damaged)
        #: Each note with the rows that it is about, if any.
        self.notes: dict[str, list[int]] = defaultdict(list)
        self.columns = ""
        self.named = True

        self._choices = choices
        self._decimal = "."
        self._decimal_is_open = False
        self._headings = ("", "")
        self._reordered = False

        rows = group.rows if choices.template else [split_at_versus(row) for row in group.rows]
        at = layouts.find_header(rows, choices)
        self.header = rows[at] if at is not None and at >= 0 else NO_HEADER
        self._truth = layouts.find_column(self.header, choices.truth) if choices.truth else None
        self.truth_heading = self.header.cell(self._truth)
        if choices.template:
            self._read_questions(rows, at, choices.template)
        else:
            sample = [row.without(self._truth) for row in rows[:SAMPLE_ROWS]]
            self._read_columns(rows, layouts.find_layout(sample, at, choices))
        self._note_rows("A quoted cell runs over several lines", group.several_lines)

    def cells_of(self, row: Row) -> dict[str, str]:
        """A row's filled cells by heading. A column without a heading of its own goes by its number."""
        cells = {}
        for column, cell in enumerate(row.cells):
            heading = self.header.cell(column)
            if not heading or heading in self.header.cells[:column]:
                heading = f"column {column + 1}"
            if cell:
                cells[heading] = cell
        return cells

    def _read_questions(self, rows: list[Row], at: int | None, template: Template) -> None:
        start = 0 if at is None else at + 1
        chosen = [layouts.find_column(self.header, name) for name in self._choices.columns]
        cuts = [(row, *self._cut(row, template, chosen)) for row in rows[start:]]
        self._settle_decimal(*([cut[side] for _, _, cut in cuts if cut] for side in (0, 1)))
        above = [row.number for row in rows[: max(start - 1, 0)]]
        for row, _, cut in cuts:
            is_title = at is None and not (cut or self.entries or self.skipped)
            if is_title and not re.search(r"\b\d|\?", " ".join(row.cells)):
                above.append(row.number)
                self.header = row
                continue
            try:
                if cut is None:
                    raise InputError(
                        "It does not fit the question template. Write the template as the question is worded."
                    )
                self.entries.append(self._entry(row, cut[:2], cut[2], self._decimal))
            except InputError as error:
                self._skip(row, error)
        check_rows(len(self.entries) + len(self.skipped))
        self._note_rows("Left out as a title or header", above)
        used = {column for _, column, cut in cuts if cut}
        columns = sorted(column for column in used if column is not None)
        if columns and None not in used:
            names = listed([column_name(self.header, column) for column in columns])
            self.columns = f"The template cuts each pair out of {names}."
            self._note_unread(rows[start:], used)

    def _cut(self, row: Row, template: Template, chosen: list[int]) -> tuple[int | None, tuple[str, str, str] | None]:
        """The first column that fits the template, and what it gives."""
        cells = row.without(self._truth).cells
        for column in chosen or range(len(cells)):
            cut = None if column == self._truth else template.cut(row.cell(column))
            if cut:
                return column, cut
        if chosen or not self.group.delimiter:
            return None, None
        # Without quotes, the comma in a question cuts it into cells.
        return None, template.cut(self.group.delimiter.join(filter(None, cells)))

    def _read_columns(self, rows: list[Row], layout: Layout) -> None:
        body = rows[layout.start :]
        check_rows(len(body))
        self._describe(layout, rows)
        self._settle_decimal(*(_typed(body, side.column) for side in layout.sides))
        question = layouts.question_column(layout.header, body[:SAMPLE_ROWS])
        used = {column for side in layout.sides for column in (side.column, side.unit_column)}
        summaries = summary_rows(body, layout)
        for row in body:
            may_be_header = row.cell(self._truth) in ("", self.truth_heading)
            changed = layout.below(row) if may_be_header else None
            if changed:
                self.notes["Read as a further header"].append(row.number)
                self._note_headings(changed, " below a further header")
                layout = changed
                continue
            try:
                if row.number in summaries:
                    raise InputError("This row is a total or summary of others. If it is a pair, change its label.")
                _check_no_ditto(row, body[0], layout)
                self.entries.append(self._column_entry(row, layout, question))
            except InputError as error:
                self._skip(row, error)
        if body and not self.entries and question is not None:
            raise layouts.template_needed(layout.header, body, question)
        self._note_unread(body, used)

    def _column_entry(self, row: Row, layout: Layout, question: int | None) -> Entry:
        columns = [side.column for side in layout.sides]
        two_valued = {column in row.stored_numbers for column in columns if TWO_VALUED.search(row.cell(column))}
        if len(two_valued) > 1 and self._decimal == ",":
            raise InputError("It has a number with a decimal point beside a text with a decimal comma. Retype one.")
        texts = layout.first.text(row), layout.second.text(row)
        entry = self._entry(row, texts, row.cell(question), "." if True in two_valued else self._decimal)
        if self.group.delimiter == "," and (len(row.cells) > layout.width or _lacks_truth(entry)):
            _check_unsplit(row, layout)
        return entry

    def _entry(self, row: Row, texts: tuple[str, str], question: str, decimal: str) -> Entry:
        for text in (*texts, *self._headings):
            _check_encoding(text)
        try:
            pair = distinct(read_pair(*texts, decimal=decimal))
        except InputError:
            if self._truth is None:
                raise
            pair = None
        if pair and self._decimal_is_open and read_pair(*texts).truth != read_pair(*texts, decimal=",").truth:
            raise AmbiguousTable(
                f"The table writes both decimal points and decimal commas, and which is larger in row {row.number}, "
                f"“{texts[0]}” or “{texts[1]}”, depends on it. What is its decimal mark?",
                "decimal",
                DECIMALS,
            )
        return Entry(row, texts, pair, row.cell(self._truth), question, self._headings, self._reordered)

    def _skip(self, row: Row, error: InputError) -> None:
        if isinstance(error, AmbiguousTable):
            raise error
        self.skipped.append(row.skipped(error))

    def _settle_decimal(self, firsts: list[str], seconds: list[str]) -> None:
        """Numerals such as 1,5 and 1.250.000 tell how 12.000 is meant. Without any, the mark is a point."""
        if self._choices.decimal:
            self._decimal = self._choices.decimal
            return
        columns = [Counter(map(decimal_mark, cells)) for cells in (firsts, seconds)]
        marks = columns[0] + columns[1]
        if marks[","] > marks["."]:
            self._decimal = ","
        is_contested = any(0 < column[","] >= column["."] for column in columns)
        self._decimal_is_open = is_contested and marks["."] > 0 and self._truth is None

    def _describe(self, layout: Layout, rows: list[Row]) -> None:
        self.header = layout.header
        self.named = layout.named
        columns = [side.column for side in layout.sides]
        self._headings = layout.header.cell(columns[0]), layout.header.cell(columns[1])
        usual = layouts.named_sides(layout.header)
        self._reordered = bool(usual and [side.column for side in usual] != columns)
        first, second = (self._side_name(side) for side in layout.sides)
        self.columns = f"The first quantity is in {first}, and the second in {second}."
        if not layout.named and (layout.start or layout.width > 2):
            used = f"columns {columns[0] + 1} and {columns[1] + 1}"
            self._note(f"No header names the columns first and second, so {used} are used.")
        titles = rows[: max(layout.start - 1, 0) if layout.named else layout.start]
        self._note_rows("Left out as a title or header", [row.number for row in titles if row.number != KEYS])
        self._note_headings(layout)

    def _side_name(self, side: layouts.Side) -> str:
        name = column_name(self.header, side.column)
        return (
            name
            if side.unit_column is None
            else f"{name} with its unit in {column_name(self.header, side.unit_column)}"
        )

    def _note_headings(self, layout: Layout, where: str = "") -> None:
        for name, side in zip(_ORDINALS, layout.sides, strict=True):
            if side.stated:
                self._note(
                    f"Bare numbers in the {name} quantity's column{where} take its heading's unit, {side.stated}."
                )
            if side.stated.unread:
                self._note(
                    f"“{side.stated.unread}” in the {name} quantity's heading is no known unit, and is not applied."
                )

    def _note_unread(self, body: list[Row], used: set[int | None]) -> None:
        filled = {column for row in body for column, cell in enumerate(row.cells) if cell}
        unread = [column_name(self.header, column) for column in sorted(filled - used - {self._truth})]
        if unread:
            self._note(f"{UNREAD_COLUMNS}: {some(unread, 12)}.")

    def _note(self, sentence: str) -> None:
        self.notes.setdefault(sentence, [])

    def _note_rows(self, note: str, numbers: list[int]) -> None:
        if numbers:
            self.notes[note] += numbers


def some(names: Iterable[object], most: int = 5) -> str:
    """As in "2, 3, 5 and 40 more"."""
    texts = list(map(str, names))
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def _typed(body: list[Row], column: int) -> list[str]:
    return [row.cell(column) for row in body if column not in row.stored_numbers]


def _lacks_truth(entry: Entry) -> bool:
    return entry.pair is not None and entry.pair.truth == "none" and not entry.label


def _check_encoding(text: str) -> None:
    """One stray byte makes a whole UTF-8 file pass for Windows-1252, in which each µ becomes Âµ."""
    if text.isascii():
        return
    if "\ufffd" in text or not text.encode("windows-1252", "ignore").decode("utf-8", "ignore").isascii():
        raise InputError(f"“{text[:40]}” is garbled. Choose the file's encoding, such as utf-8, or retype it.")


def _check_no_ditto(row: Row, top: Row, layout: Layout) -> None:
    """The top row has nothing to repeat, so a column of units that opens with " is in inches."""
    for side in layout.sides:
        for column in (side.column, side.unit_column):
            cell = row.cell(column)
            if _DITTO.fullmatch(cell) and cell != top.cell(column):
                raise InputError(f"Its {cell} may be a ditto mark. Write the value or the unit out.")


def _check_unsplit(row: Row, layout: Layout) -> None:
    """An unquoted "4,500 kg" falls into two cells, each of which still reads as a quantity."""
    for column in (layout.first.column, layout.second.column):
        before = row.cell(column)
        after = row.cell(column + 1)
        if before[-1:].isdigit() and "." not in before and after[:1].isdigit():
            raise InputError(
                f"The comma in “{before},{after}” may belong to a number."
                " Put quotes around each quantity, or separate the columns with semicolons."
            )
