"""Rows to pairs. A row that cannot be used is listed with its cause, and the rest are kept."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from bs4 import UnicodeDammit

from numlens.errors import InputError
from numlens.quantities.pairs import distinct, read_pair
from numlens.quantities.records import Pair
from numlens.quantities.spelling import tidy
from numlens.quantities.stated import OVERRULED, stated_pair
from numlens.quantities.tables import formats
from numlens.quantities.tables.headings import unit_in
from numlens.quantities.tables.layouts import Layout, find_layout, stated_layout
from numlens.quantities.tables.questions import Template
from numlens.quantities.tables.rows import (
    KEYS,
    MAX_HEADING_ROWS,
    MAX_ROWS,
    Row,
    SkippedRow,
    check_bytes,
    check_rows,
    delimited_rows,
    split_at_versus,
    split_lines,
    take_column,
)
from numlens.quantities.tables.totals import Totals

SUFFIXES = ("csv", "tsv", "txt", "xlsx", "json", "jsonl", "ndjson", "parquet")

_SAMPLE_ROWS = MAX_HEADING_ROWS + 100
_ZIP, _OLD_OFFICE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_AMBIGUOUS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![.,]?\d)")
_DECIMAL_MARK = re.compile(r"([.,])(?:\d{1,2}|\d{4,})(?![.,]?\d)|(?<![\d.,])0([.,])\d")
# What a chat or a README puts around a table.
_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
_DITTO = re.compile(r"""-? ?(?:["“”„″〃]|''|,,) ?-?|ditto|do\.|idem""", re.IGNORECASE)

_Read = Callable[[Row, str, str], Pair]


@dataclass(frozen=True)
class PairTable:
    pairs: list[Pair]
    rows: list[int]
    """Each pair's row number, as a spreadsheet shows it. In JSON and Parquet, its record's; in JSONL, its line's."""
    skipped: list[SkippedRow]
    notes: tuple[str, ...]
    groups: list[str] = field(default_factory=list)
    """Each pair's sheet or list, where the pairs come from several."""


@dataclass(frozen=True)
class _Told:
    """What the user says of a table."""

    template: Template | None
    truth: str  # the heading of a column of true answers; empty for none

    @classmethod
    def of(cls, template: str | None, truth: str | None) -> "_Told":
        return cls(Template(template) if template and template.strip() else None, tidy(truth or ""))


def read_pairs_text(text: str, *, template: str | None = None, truth: str | None = None) -> PairTable:
    """Pasted cells, JSON, or lines such as "110 cm vs 1.2 m". `InputError` if too large or without a pair.

    For a table of whole questions, `template` is their wording: "Which is larger, {q1} or {q2}?". `truth` is
    the heading of a column that names the larger; the two texts then need not be quantities.
    """
    check_bytes(len(text))
    text, told = _FENCE.sub("", text.removeprefix("\ufeff")), _Told.of(template, truth)
    if formats.looks_like_json(text):
        return _from_sheets(formats.json_sheets(text), told, "The table")
    lines, delimiters = split_lines(text)
    delimiter = _best_delimiter(lines, delimiters, told)
    rows = islice(delimited_rows(lines, delimiter), MAX_ROWS + MAX_HEADING_ROWS + 1)
    return _usable(_table(list(rows), delimiter, told))


def read_pairs_file(data: bytes, name: str, *, template: str | None = None, truth: str | None = None) -> PairTable:
    """A CSV, TSV, xlsx, JSON, JSONL or Parquet file. Its content tells which; `name` is for messages.

    `template` and `truth` are as for `read_pairs_text`.
    """
    check_bytes(len(data))
    if data.startswith(_ZIP):
        return _from_sheets(formats.workbook_sheets(data, name), _Told.of(template, truth), f"“{name}”")
    if data.startswith(_PARQUET):
        return _from_sheets([formats.parquet_sheet(data, name)], _Told.of(template, truth), f"“{name}”")
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"“{name}” is an old xls workbook or has a password. Save it as plain xlsx or CSV.")
    # A fixed order, after any byte-order mark: statistical detectors garble short files with a ° or a µ.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    try:
        return read_pairs_text(text or "", template=template, truth=truth)
    except InputError:
        if text and "\0" in text:
            raise InputError(f"“{name}” is not a table. Save it as CSV (UTF-8), xlsx, JSON or Parquet.") from None
        raise


def _from_sheets(sheets: Iterable[formats.Sheet], told: _Told, name: str) -> PairTable:
    """The first that holds pairs."""
    failures = []
    for sheet in sheets:
        check_rows(len(sheet.rows), MAX_ROWS + MAX_HEADING_ROWS)
        try:
            table = _usable(_table(sheet.rows, None, told))
        except InputError as error:
            failures += [error] if sheet.rows else []
            continue
        skipped = sorted(table.skipped + sheet.damaged, key=lambda each: each.row)
        origin = (f"The pairs come from {sheet.origin}.",) if sheet.origin else ()
        return replace(table, skipped=skipped, notes=origin + table.notes)
    raise failures[0] if failures else InputError(f"{name} is empty. Put one pair in each row.")


def _best_delimiter(lines: list[str], delimiters: tuple[str, ...], told: _Told) -> str:
    """The likeliest delimiter that reads nearly as many of the first rows as any other."""
    scores = dict.fromkeys(delimiters, 0.0)
    for delimiter in delimiters:
        sample = list(islice(delimited_rows(lines, delimiter), _SAMPLE_ROWS))
        # Where none gives a pair, the one that splits rows gives the most telling message.
        scores[delimiter] = sum(len(split_at_versus(row).cells) > 1 for row in sample) / (10 * _SAMPLE_ROWS)
        with suppress(InputError):
            scores[delimiter] += len(_table(sample, delimiter, told).pairs)
    # A template finds its pairs with most delimiters, so only the splitting tells them apart.
    enough = max(scores.values()) * (1 if told.template else 0.6)
    return next(delimiter for delimiter in delimiters if scores[delimiter] >= enough)


def _table(rows: list[Row], delimiter: str | None, told: _Told) -> PairTable:
    """Only text has a delimiter."""
    if not rows:
        raise InputError("The table is empty. Put one pair on each line, such as 110 cm, 1.2 m.")
    check_rows(len(rows), MAX_ROWS + MAX_HEADING_ROWS)
    rows, truths = take_column(rows, told.truth) if told.truth else (rows, None)
    read = partial(_pair, truths)
    if told.template:
        table = _from_questions(rows, delimiter, told.template, read)
    else:
        rows = [split_at_versus(row) for row in rows]
        layout = find_layout(rows[:_SAMPLE_ROWS]) if truths is None else stated_layout(rows, min(truths))
        table = _from_columns(rows, delimiter, layout, read)
    return replace(table, notes=table.notes + _pair_notes(table.pairs, table.rows))


def _pair(truths: dict[int, str] | None, row: Row, first: str, second: str) -> Pair:
    if truths is not None:
        return stated_pair(first, second, truths.get(row.number, ""))
    return distinct(read_pair(first, second))


def _from_questions(rows: list[Row], delimiter: str | None, template: Template, read: _Read) -> PairTable:
    table, above = PairTable([], [], [], ()), []
    for row in rows:
        if row.number == KEYS:
            continue
        # Without quotes, the comma in a question cuts it into cells.
        texts = template.pair_in([*row.cells, delimiter.join(row.cells)] if delimiter else row.cells)
        if not (texts or table.pairs or table.skipped or re.search(r"\b\d|\?", " ".join(row.cells))):
            above.append(row.number)
            continue
        try:
            if texts is None:
                raise InputError("It does not fit the question template. Write the template as the question is worded.")
            table.pairs.append(read(row, *texts))
            table.rows.append(row.number)
        except InputError as error:
            table.skipped.append(row.skipped(error))
    check_rows(len(table.pairs) + len(table.skipped))
    return replace(table, notes=_notes({"Left out as a title or header": above}))


def _from_columns(rows: list[Row], delimiter: str | None, layout: Layout, read: _Read) -> PairTable:
    body = rows[layout.start :]
    check_rows(len(body))
    table, notes = PairTable([], [], [], ()), list(_layout_notes(layout, rows))
    decimal_comma, totals = _writes_decimal_commas(body, layout), Totals(body, layout)
    above, headers, dittos = None, [], []
    for typed in body:
        row = typed
        try:
            row = _without_dittos(typed, above, layout)
            totals.check_label(row)
            pair = read(row, layout.first.text(row), layout.second.text(row))
            if delimiter == ",":
                _check_unsplit(row, pair, layout)
            if decimal_comma:
                _check_unambiguous(row, layout)
            if pair.cues or not pair.stated:
                totals.check_sum(row, pair)
        except InputError as error:
            if changed := layout.below(row):
                notes += _stated_notes(changed, f" below row {row.number}")
                headers.append(row.number)
                layout, above = changed, None
                totals.start_part()
                continue
            table.skipped.append(typed.skipped(error))
        else:
            table.pairs.append(pair)
            table.rows.append(row.number)
            dittos += [row.number] * (row != typed)
        above = row
    found = {
        "Read as a further header": headers,
        "A ditto mark is read as the cell above it": dittos,
        "Kept, though it is the sum of the rows above": totals.unlabelled,
    }
    return replace(table, notes=(*notes, *_notes(found)))


def _without_dittos(row: Row, above: Row | None, layout: Layout) -> Row:
    cells = list(row.cells)
    for side in layout.sides:
        for column in (side.column, side.unit_column):
            if column is None or above is None or not _DITTO.fullmatch(row.cell(column)):
                continue
            unit = unit_in(above.cell(column)) if column == side.unit_column else None
            if unit and unit.kind == "length" and unit.symbol != "in" and unit_in(row.cell(column)):
                raise InputError(f"Its {row.cell(column)} can mean inches or {unit.plural}, as above. Write the unit.")
            inches = column == side.unit_column and not unit and unit_in(row.cell(column))
            cells[column] = row.cell(column) if inches else above.cell(column)
    return replace(row, cells=tuple(cells))


def _usable(table: PairTable) -> PairTable:
    if table.pairs:
        return table
    if not table.skipped:
        raise InputError("The table has a header but no rows. Put one pair in each row below it.")
    raise InputError(f"No row holds a usable pair. Row {table.skipped[0].row}: {table.skipped[0].cause}")


def _check_unsplit(row: Row, pair: Pair, layout: Layout) -> None:
    """An unquoted "4,500 kg" falls into two cells, each of which still reads as a quantity."""
    if len(row.cells) <= layout.width and pair.truth != "none":
        return
    for column in (layout.first.column, layout.second.column):
        before, after = row.cell(column), row.cell(column + 1)
        if before[-1:].isdigit() and "." not in before and after[:1].isdigit():
            raise InputError(
                f"The comma in “{before},{after}” may belong to a number."
                " Put quotes around each quantity, or separate the columns with semicolons."
            )


def _writes_decimal_commas(body: list[Row], layout: Layout) -> bool:
    columns = (layout.first.column, layout.second.column)
    typed = (row.cell(column) for row in body for column in columns if column not in row.stored_numbers)
    marks = [match[1] or match[2] for cell in typed if (match := _DECIMAL_MARK.search(cell))]
    return marks.count(",") > marks.count(".")


def _check_unambiguous(row: Row, layout: Layout) -> None:
    """Alone, "1,250" is read as 1250 and "1.250" as 1.25. Among decimal commas, both are probably wrong."""
    for column in (layout.first.column, layout.second.column):
        if column not in row.stored_numbers and (match := _AMBIGUOUS.search(row.cell(column))):
            whole, tail = match[0].split(match[1])
            decimals = tail[:2] if tail.endswith("0") else tail + "0"
            raise InputError(
                f"“{match[0]}” is ambiguous in a table with decimal commas."
                f" Write {whole}{tail} for the whole number, or {whole},{decimals} for the decimal."
            )


def _layout_notes(layout: Layout, rows: list[Row]) -> tuple[str, ...]:
    notes = []
    if not layout.named and (layout.start or layout.width > 2):
        one, other = layout.first.column + 1, layout.second.column + 1
        notes.append(f"No header names the columns first and second, so columns {one} and {other} are used.")
    above = [row.number for row in rows[: layout.start - layout.named] if row.number != KEYS]
    notes += _notes({"Left out as a title or header": above})
    for name, side in zip(("first", "second"), layout.sides, strict=True):
        if side.unit_column is not None and not layout.named:
            notes.append(f"The {name} quantity's unit comes from column {side.unit_column + 1}.")
    return (*notes, *_stated_notes(layout))


def _stated_notes(layout: Layout, where: str = "") -> Iterator[str]:
    for name, side in zip(("first", "second"), layout.sides, strict=True):
        if side.stated:
            yield f"Bare numbers in the {name} quantity's column{where} take its heading's unit, {side.stated}."
        if side.stated.unread:
            yield f"“{side.stated.unread}” in the {name} quantity's heading is no known unit, and is not applied."


def _pair_notes(pairs: list[Pair], numbers: list[int]) -> tuple[str, ...]:
    """What would otherwise stay hidden in the notes of single pairs."""
    untrue, grouped = [], []
    for pair, number in zip(pairs, numbers, strict=True):
        if pair.truth == "none":
            untrue.append(number)
        if any(match[1] == "," for match in _AMBIGUOUS.finditer(f"{pair.first.text} {pair.second.text}")):
            grouped.append(number)
    found = {
        "A comma before three digits is read as separating thousands": grouped,
        "The truth is as you state it, though NumLens reads the quantities otherwise": [
            number for pair, number in zip(pairs, numbers, strict=True) if OVERRULED in pair.notes
        ],
        "The two quantities cannot be compared, so there is no true answer": untrue,
    }
    return _notes(found)


def _notes(rows_by_note: dict[str, list[int]]) -> tuple[str, ...]:
    return tuple(f"{note}: {_listed(numbers)}." for note, numbers in rows_by_note.items() if numbers)


def _listed(numbers: list[int]) -> str:
    shown = ", ".join(map(str, numbers[:5]))
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"row{'s' * (len(numbers) > 1)} {shown}{more}"
