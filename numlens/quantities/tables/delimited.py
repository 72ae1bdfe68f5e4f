"""CSV and pasted text to rows, by the `csv` module."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from numlens.errors import InputError
from numlens.quantities.spelling import tidy
from numlens.quantities.tables.rows import MAX_LINES, VERSUS, Group, check_rows, filled_rows, quantity_in

# A comma comes last because it also stands inside numbers.
_DELIMITERS = ("\t", ";", "|", ", ", ",")
_DECLARED = re.compile(r'"?sep=([,;:|\t])"?[,;\t]*\n', re.IGNORECASE)
_LIST_MARKER = re.compile(r" *(?:[-*•–]|\d+[.)]) +")


def split_lines(text: str) -> tuple[list[str], tuple[str, ...]]:
    """The text's lines, and the delimiters that it may use, the likeliest first."""
    text = io.StringIO(text, newline=None).read()
    check_rows(text.count("\n"), MAX_LINES)
    declared = _DECLARED.match(text)
    if declared:
        # A spreadsheet hides this line, so it takes no row number.
        return text[declared.end() :].split("\n"), (declared[1],)
    lines = text.split("\n")
    filled = [line for line in lines if line.strip()]
    # In a pasted list, "- 110 cm" is no negative length.
    if len(filled) > 1 and all(_LIST_MARKER.match(line) for line in filled):
        lines = [_LIST_MARKER.sub("", line, count=1) if line.strip() else line for line in lines]
    spaced = '"' not in text and all(", " in line for line in filled if "," in line)
    return lines, tuple(each for each in _DELIMITERS if spaced or each != ", ")


def delimited_group(lines: list[str], delimiter: str, most_rows: int) -> Group:
    several_lines: list[int] = []

    def numbered() -> Iterator[tuple[int, list[str]]]:
        for number, record in enumerate(_records(lines, delimiter), 1):
            if any("\n" in cell for cell in record):
                several_lines.append(number)
            yield number, record

    rows = list(islice(filled_rows(numbered()), most_rows))
    return Group(rows, delimiter=delimiter, several_lines=several_lines)


def _records(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """A line with a stray quote is read on its own, so that it does not swallow the lines below it."""
    if delimiter == ", ":
        yield from (line.split(delimiter) for line in lines)
        return
    start = 0
    while start < len(lines):
        following = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            record = next(reader)
        except csv.Error:
            record = None
        if record is None or _are_pairs(lines[start : start + reader.line_num], delimiter):
            yield _line_alone(lines[start], delimiter)
            start += 1
        else:
            yield record
            start += reader.line_num


def _line_alone(line: str, delimiter: str) -> list[str]:
    if line.count('"') == 1:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(
            f"The line “{line[:40]}…” is not CSV: {error}. Shorten it, or save the table as xlsx."
        ) from None


def _are_pairs(lines: list[str], delimiter: str) -> bool:
    """Whether the first and the last of a record's lines each hold a pair, as they do between two stray quotes."""
    if len(lines) == 1:
        return False
    columns = []
    for line in (lines[0], lines[-1]):
        cells = [part for cell in _line_alone(line, delimiter) for part in VERSUS.split(tidy(cell), maxsplit=1)]
        columns.append({column for column, cell in enumerate(cells) if quantity_in(cell)})
    return len(columns[0] & columns[1]) > 1
