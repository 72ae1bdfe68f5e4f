"""A file or a pasted text to one table of pairs, from all of its groups."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

from bs4 import UnicodeDammit

from numlens.errors import InputError
from numlens.quantities.records import Pair, Truth
from numlens.quantities.stated import OVERRULED, UNREAD, stated_pair
from numlens.quantities.tables import documents, formats
from numlens.quantities.tables.choices import DELIMITERS, AmbiguousTable, Choices, TableOptions
from numlens.quantities.tables.delimited import delimited_group, split_lines
from numlens.quantities.tables.entries import Entry, GroupReader, some
from numlens.quantities.tables.layouts import side_by_side
from numlens.quantities.tables.rows import (
    MAX_FILLED_ROWS,
    SAMPLE_ROWS,
    Group,
    SkippedRow,
    check_bytes,
    check_rows,
    quantity_in,
    split_at_versus,
)
from numlens.quantities.tables.table import PairTable
from numlens.quantities.tables.truths import read_truths

SUFFIXES = ("csv", "tsv", "txt", "xlsx", "json", "jsonl", "ndjson", "parquet")

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1"
# What a chat or a README puts around a table.
_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
_MOST_PAIR_NOTES = 8


def read_pairs_text(text: str, **options: Unpack[TableOptions]) -> PairTable:
    """Pasted cells, JSON, or lines such as "110 cm vs 1.2 m". See `TableOptions` for the keywords.

    `InputError` if it is too large or holds no pair, and `AmbiguousTable` if an option has to say how it is meant.
    """
    check_bytes(len(text))
    return _from_text(text, Choices.of(options), "The table")


def read_pairs_file(data: bytes, name: str, **options: Unpack[TableOptions]) -> PairTable:
    """A CSV, TSV, xlsx, JSON, JSONL or Parquet file. Its content tells which; `name` is for messages.

    The keywords and errors are those of `read_pairs_text`.
    """
    check_bytes(len(data))
    choices = Choices.of(options)
    name = f"“{name}”"
    if data.startswith(_ZIP):
        return _from_groups(formats.workbook_groups(data, name, choices), choices, name, "an xlsx workbook")
    if data.startswith(_PARQUET):
        return _from_groups([formats.parquet_group(data, name)], choices, name, "Parquet")
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"{name} is an old xls workbook or has a password. Save it as plain xlsx or CSV.")
    text, encoding = _decoded(data, choices.encoding)
    try:
        return _from_text(text, choices, name, f", in {encoding}")
    except InputError:
        if "\0" in text:
            raise InputError(f"{name} is not a table. Save it as CSV (UTF-8), xlsx, JSON or Parquet.") from None
        raise


def _decoded(data: bytes, encoding: str) -> tuple[str, str]:
    if not encoding:
        # A fixed order, after any byte-order mark: statistical detectors garble short files with a ° or a µ.
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    try:
        return data.decode(encoding, errors="replace"), encoding
    except (LookupError, ValueError):
        raise InputError(f"“{encoding[:40]}” is no encoding. Give one such as utf-8 or windows-1252.") from None


def _from_text(text: str, choices: Choices, name: str, encoding: str = "") -> PairTable:
    text = _FENCE.sub("", text.removeprefix("\ufeff"))
    if documents.looks_like_json(text) and not choices.delimiter:
        return _from_groups(documents.json_groups(text), choices, name, f"JSON{encoding}")
    lines, delimiters = split_lines(text)
    delimiter = choices.delimiter or _best_delimiter(lines, delimiters, choices)
    group = delimited_group(lines, delimiter, MAX_FILLED_ROWS + 1)
    mark = next((word for word, each in DELIMITERS.items() if each == delimiter[0]), f"“{delimiter}”")
    splits = any(len(row.cells) > 1 for row in group.rows)
    return _from_groups([group], choices, name, f"{mark}-separated text{encoding}" if splits else f"lines{encoding}")


def _best_delimiter(lines: list[str], delimiters: tuple[str, ...], choices: Choices) -> str:
    """The likeliest delimiter that reads nearly as many of the first rows as any other."""
    scores = {}
    for delimiter in delimiters:
        sample = delimited_group(lines, delimiter, SAMPLE_ROWS)
        # Where none gives a pair, the one that splits rows gives the most telling message.
        scores[delimiter] = sum(len(split_at_versus(row).cells) > 1 for row in sample.rows) / (10 * SAMPLE_ROWS)
        try:
            scores[delimiter] += len(GroupReader(sample, choices).entries) if sample.rows else 0
        except AmbiguousTable:
            scores[delimiter] += sum(sum(bool(quantity_in(cell)) for cell in row.cells) > 1 for row in sample.rows)
        except InputError:
            continue
    # A template finds its pairs with most delimiters, so only the splitting tells them apart.
    enough = max(scores.values()) * (1 if choices.template else 0.6)
    return next(delimiter for delimiter in delimiters if scores[delimiter] >= enough)


def _from_groups(groups: Iterable[Group], choices: Choices, name: str, kind: str) -> PairTable:
    readers, left_out = _read_groups(groups, choices, name)
    entries = [entry for reader in readers for entry in reader.entries]
    truths: list[Truth | None] = [None] * len(entries)
    source = "The truths are NumLens's own readings of the quantities."
    if choices.truth:
        truths, source = read_truths(entries, readers[0].truth_heading, choices)
    read_as = (f"It is read as {kind}.", *dict.fromkeys(reader.columns for reader in readers if reader.columns), source)

    table = PairTable([], [], [], (), read_as=read_as)
    notes: dict[str, list[int]] = defaultdict(list)
    spans = []
    offset = 0
    stated = iter(truths)
    for reader in readers:
        skipped = list(reader.skipped)
        for entry in reader.entries:
            try:
                table.pairs.append(_pair(entry, next(stated), choices))
                table.rows.append(offset + entry.row.number)
                table.cells.append(reader.cells_of(entry.row))
            except InputError as error:
                skipped.append(entry.row.skipped(error))
        table.skipped.extend(replace(row, row=offset + row.row) for row in sorted(skipped, key=lambda row: row.row))
        for note, numbers in reader.notes.items():
            notes[note] += [offset + number for number in numbers]
        if len(readers) > 1:
            table.groups.extend([reader.group.name] * (len(table.pairs) - len(table.groups)))
        last = max(row.number for row in reader.group.rows)
        last = max([last, *(row.row for row in skipped)])
        spans.append(f"“{reader.group.name[:60]}” (rows {offset + 1} to {offset + last})")
        offset += last
    if not table.pairs:
        raise _no_pairs(table.skipped)

    origin = []
    if len(readers) > 1:
        origin = [f"The pairs come from {len(readers):,} groups, with their rows numbered on: {some(spans)}."]
    elif readers[0].group.name:
        origin = [f"The pairs come from “{readers[0].group.name[:60]}”."]
    return replace(table, notes=(*origin, *left_out, *_sentences(notes), *_pair_notes(table)))


def _read_groups(groups: Iterable[Group], choices: Choices, name: str) -> tuple[list[GroupReader], list[str]]:
    """Those that hold pairs, and a note on the others."""
    readers = []
    failures = []
    names = []
    count = 0
    causes: dict[str, list[str]] = defaultdict(list)
    for group in (block for whole in groups for block in ([whole] if choices.columns else side_by_side(whole))):
        names.append(group.name)
        check_rows(len(group.rows), MAX_FILLED_ROWS)
        if choices.groups and not choices.wants(group.name):
            causes["You did not choose it."].append(group.name)
        elif group.hidden and not choices.groups:
            causes["It is hidden. Choose it as a group to read it."].append(group.name)
        elif group.rows:
            try:
                readers.append(_reader(group, choices))
            except InputError as error:
                failures.append(error)
                causes[getattr(error, "question", str(error))].append(group.name)
                continue
            count += len(readers[-1].entries) + len(readers[-1].skipped)
            check_rows(count)
    for wanted in choices.groups:
        if not any(replace(choices, groups=(wanted,)).wants(each) for each in names):
            raise InputError(f"{name} has no group “{wanted[:40]}”. It has: {some(filter(None, names), 12) or 'none'}.")
    questions = [error for error in failures if isinstance(error, AmbiguousTable)]
    for question in questions:
        if question.option != "columns" or choices.groups or not readers:
            raise question
    if not readers:
        raise (
            failures[0]
            if failures
            else InputError(f"{name} is empty. Put one pair in each row, such as 110 cm, 1.2 m.")
        )

    main = max(readers, key=lambda reader: (reader.named, len(reader.entries)))
    kept = []
    for reader in readers:
        if choices.groups or reader.named or reader.header.cells == main.header.cells or _has_units(reader):
            kept.append(reader)
        else:
            causes["Nothing marks its numbers as pairs. Choose it as a group to read it."].append(reader.group.name)
    return kept, [f"Left out: {some(f'“{each[:60]}”' for each in left)}. {cause}" for cause, left in causes.items()]


def _reader(group: Group, choices: Choices) -> GroupReader:
    reader = GroupReader(group, choices)
    if not reader.entries:
        raise _no_pairs(reader.skipped)
    return reader


def _has_units(reader: GroupReader) -> bool:
    """One record on its own is sooner a document's metadata."""
    pairs = [entry.pair for entry in reader.entries if entry.pair and entry.pair.truth != "none"]
    return any(pair.first.unit for pair in pairs) and (len(pairs) > 1 or not reader.header.cells)


def _pair(entry: Entry, truth: Truth | None, choices: Choices) -> Pair:
    if entry.pair and not choices.truth:
        return entry.pair
    pair = stated_pair(*entry.texts, truth or "none", entry.pair.decimal if entry.pair else ".")
    if truth is None:
        what = f"“{entry.label[:40]}” does not say" if entry.label else "The truth is empty, and so does not say"
        raise InputError(
            f"{what} which is larger. Write first, second, tie or the pair's own text, or give the labels."
        )
    return pair


def _no_pairs(skipped: list[SkippedRow]) -> InputError:
    if not skipped:
        return InputError("The table has a header but no rows. Put one pair in each row below it.")
    return InputError(f"No row holds a usable pair. Row {skipped[0].row}: {skipped[0].cause}")


def _pair_notes(table: PairTable) -> list[str]:
    """The notes that Compare gives on single pairs, each once, with its rows."""
    overruled = []
    untrue = []
    notes: dict[str, list[int]] = defaultdict(list)
    for pair, number in zip(table.pairs, table.rows, strict=True):
        if OVERRULED in pair.notes:
            overruled.append(number)
        elif pair.truth == "none":
            untrue.append(number)
        elif UNREAD not in pair.notes:
            for note in pair.notes:
                notes[note.removesuffix(".")].append(number)
    common = sorted(notes, key=lambda note: -len(notes[note]))
    rare = sorted({number for note in common[_MOST_PAIR_NOTES:] for number in notes[note]})
    rows_by_note = {
        "The truth is as you state it, though NumLens reads the quantities otherwise": overruled,
        "The two quantities cannot be compared, so there is no true answer": untrue,
        **{note: notes[note] for note in common[:_MOST_PAIR_NOTES]},
        "Further notes stand beside their pairs": rare,
    }
    return _sentences({note: numbers for note, numbers in rows_by_note.items() if numbers})


def _sentences(rows_by_note: dict[str, list[int]]) -> list[str]:
    sentences = []
    for note, numbers in rows_by_note.items():
        rows = "rows" if len(numbers) > 1 else "row"
        sentences.append(f"{note}: {rows} {some(numbers)}." if numbers else note)
    return sentences
