"""Delimited text to records."""

import csv
import io
import re
from collections.abc import Iterator

from numlens.quantities.tables.limits import MAX_COLUMNS, MAX_LINES, check_rows

# A comma comes last because it also stands inside numbers.
_DELIMITERS = ("\t", ";", "|", ", ", ",")
_DECLARED = re.compile(r'"?sep=([,;:|\t])"?[,;\t]*\n', re.IGNORECASE)
_LIST_MARKER = re.compile(r" *(?:[-*•–]|\d+[.)]) +")
_MAX_LINES_IN_A_CELL = 50


def split_lines(text: str) -> tuple[list[str], tuple[str, ...]]:
    """The text's lines, and the delimiters that it may use, the likeliest first."""
    text = io.StringIO(text.removeprefix("\ufeff"), newline=None).read()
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


def records(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    position = 0
    while position < len(lines):
        line = lines[position]
        record, used = _quoted(lines, position, delimiter) if '"' in line else (None, 1)
        yield record or line.split(delimiter, MAX_COLUMNS)
        position += used


def _quoted(lines: list[str], start: int, delimiter: str) -> tuple[list[str] | None, int]:
    """A record with quotes, and how many lines it took.

    An unclosed quote gives no record, so that it spoils its own row and does not swallow those below.
    """
    window = (line + "\n" for line in lines[start : start + _MAX_LINES_IN_A_CELL])
    reader = csv.reader(window, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, 1
