"""Rows to pairs. A row that cannot be used is listed with its cause, and the rest are kept."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from bs4 import UnicodeDammit

from numlens.errors import InputError
from numlens.quantities.pairs import read_pair
from numlens.quantities.records import Pair
from numlens.quantities.tables import delimited
from numlens.quantities.tables.layouts import Layout, find_layout
from numlens.quantities.tables.limits import MAX_HEADING_ROWS, MAX_ROWS, check_bytes, check_rows
from numlens.quantities.tables.rows import Row, filled_rows

_SAMPLE_ROWS = MAX_HEADING_ROWS + 100
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_AMBIGUOUS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![.,]?\d)")
_DECIMAL_MARK = re.compile(r"([.,])(?:\d{1,2}|\d{4,})(?![.,]?\d)|(?<![\d.,])0([.,])\d")


@dataclass(frozen=True)
class SkippedRow:
    row: int
    text: str
    cause: str


@dataclass(frozen=True)
class PairTable:
    pairs: list[Pair]
    rows: list[int]
    """Each pair's row number, as a spreadsheet shows it."""
    skipped: list[SkippedRow]
    notes: tuple[str, ...]


def read_pairs_text(text: str) -> PairTable:
    """Pasted cells, or lines such as "110 cm vs 1.2 m". `InputError` if too large or without a pair."""
    check_bytes(len(text))
    lines, delimiters = delimited.split_lines(text)
    delimiter = _best_delimiter(lines, delimiters)
    rows = islice(filled_rows(delimited.records(lines, delimiter)), MAX_ROWS + MAX_HEADING_ROWS + 1)
    return _usable(_table(list(rows), delimiter))


def read_pairs_file(data: bytes, name: str) -> PairTable:
    """A CSV, TSV or xlsx file. Its content tells which; `name` is for messages."""
    check_bytes(len(data))
    if data.startswith(_ZIP):
        return _from_workbook(data, name)
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"“{name}” is an old xls workbook or has a password. Save it as plain xlsx or CSV.")
    # A fixed order, after any byte-order mark: statistical detectors garble short files with a ° or a µ.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    try:
        return read_pairs_text(text or "")
    except InputError:
        if text and "\0" in text:
            raise InputError(f"“{name}” is not a table. Save it as CSV (UTF-8), TSV or xlsx.") from None
        raise


def _from_workbook(data: bytes, name: str) -> PairTable:
    # openpyxl takes a few tenths of a second to import, which pasted text need not wait for.
    from numlens.quantities.tables.workbooks import sheets

    failures = []
    for title, rows in sheets(data, name):
        check_rows(len(rows), MAX_ROWS + MAX_HEADING_ROWS)
        try:
            table = _usable(_table(rows, None))
        except InputError as error:
            failures += [error] if rows else []
            continue
        return replace(table, notes=(f"The pairs come from the sheet “{title}”.", *table.notes))
    raise failures[0] if failures else InputError(f"“{name}” is empty. Put one pair in each row.")


def _best_delimiter(lines: list[str], delimiters: tuple[str, ...]) -> str:
    """The likeliest delimiter that reads nearly as many of the first rows as any other."""
    scores = dict.fromkeys(delimiters, 0.0)
    for delimiter in delimiters:
        sample = list(islice(filled_rows(delimited.records(lines, delimiter)), _SAMPLE_ROWS))
        # Where none gives a pair, the one that splits rows gives the most telling message.
        scores[delimiter] = sum(len(row.cells) > 1 for row in sample) / (10 * _SAMPLE_ROWS)
        with suppress(InputError):
            table = _table(sample, delimiter)
            scores[delimiter] += len(table.pairs)
    best = max(scores.values())
    return next(delimiter for delimiter in delimiters if scores[delimiter] >= 0.6 * best)


def _table(rows: list[Row], delimiter: str | None) -> PairTable:
    """A workbook has no delimiter."""
    if not rows:
        raise InputError("The table is empty. Put one pair on each line, such as 110 cm, 1.2 m.")
    check_rows(len(rows), MAX_ROWS + MAX_HEADING_ROWS)
    layout = find_layout(rows[:_SAMPLE_ROWS])
    body = rows[layout.start :]
    check_rows(len(body))
    decimal_comma = _writes_decimal_commas(body, layout)
    pairs, numbers, skipped = [], [], []
    for row in body:
        first, second = layout.first.text(row), layout.second.text(row)
        try:
            pair = read_pair(first, second)
            if delimiter == ",":
                _check_unsplit(row, pair, layout)
            if decimal_comma:
                _check_unambiguous(row, layout)
            if first == second:
                raise InputError("Both quantities are the same text. Change one of them.")
        except InputError as error:
            skipped.append(SkippedRow(row.number, " | ".join(row.cells)[:400], str(error)))
        else:
            pairs.append(pair)
            numbers.append(row.number)
    return PairTable(pairs, numbers, skipped, _layout_notes(layout, rows) + _pair_notes(pairs, numbers))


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
    if above := [row.number for row in rows[: layout.start - layout.named]]:
        notes.append(f"Left out as a title or header: {_listed(above)}.")
    for name, side in (("first", layout.first), ("second", layout.second)):
        if side.header_unit:
            notes.append(f"Bare numbers in the {name} quantity's column take its heading's unit, {side.header_unit}.")
        if side.unit_column is not None and not layout.named:
            notes.append(f"The {name} quantity's unit comes from column {side.unit_column + 1}.")
    return tuple(notes)


def _pair_notes(pairs: list[Pair], numbers: list[int]) -> tuple[str, ...]:
    """What would otherwise stay hidden in the notes of single pairs."""
    untrue, grouped = [], []
    for pair, number in zip(pairs, numbers, strict=True):
        if pair.truth == "none":
            untrue.append(number)
        if any(match[1] == "," for match in _AMBIGUOUS.finditer(f"{pair.first.text} {pair.second.text}")):
            grouped.append(number)
    notes = [
        (grouped, "A comma before three digits is read as separating thousands"),
        (untrue, "The two quantities cannot be compared, so there is no true answer"),
    ]
    return tuple(f"{note}: {_listed(found)}." for found, note in notes if found)


def _listed(numbers: list[int]) -> str:
    shown = ", ".join(map(str, numbers[:5]))
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"row{'s' * (len(numbers) > 1)} {shown}{more}"
