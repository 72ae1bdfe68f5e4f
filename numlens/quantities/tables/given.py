"""Pairs in any form that a study takes, as one `PairTable`, and the groups into which they fall."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from numlens.errors import InputError
from numlens.quantities.generate import third
from numlens.quantities.pairs import distinct, read_pair
from numlens.quantities.records import Pair
from numlens.quantities.tables.choices import TableOptions
from numlens.quantities.tables.entries import some
from numlens.quantities.tables.reading import read_pairs_file, read_pairs_text
from numlens.quantities.tables.rows import MAX_BYTES, MAX_ROWS, SkippedRow, check_rows
from numlens.quantities.tables.table import PairTable

#: A table's path, a table that was read, a DataFrame, or a list of pairs or of records.
GivenPairs = str | PathLike[str] | PairTable | Iterable[Any]

#: What any pairs can be grouped by: which cue decides the true answer.
DECIDES = "decides"
#: The group of a pair whose cell is empty.
NO_VALUE = "(empty)"


def as_table(given: GivenPairs, **options: Unpack[TableOptions]) -> PairTable:
    """The `options` say how to read a file, a DataFrame or records."""
    if isinstance(given, PairTable):
        return given
    if isinstance(given, str | PathLike):
        return read_pairs_file(_file_bytes(given), Path(given).name, **options)
    if hasattr(given, "to_json"):  # a DataFrame, known without importing pandas
        return _from_frame(given, options)
    if not isinstance(given, Iterable):
        raise InputError("Give the pairs as a table's path, a DataFrame, or a list such as [('110 cm', '1.2 m')].")
    items = list(islice(given, MAX_ROWS + 1))
    check_rows(len(items))
    if items and isinstance(items[0], Mapping):
        return read_pairs_text(json.dumps(items, default=str), **options)
    return _from_list(items)


def _file_bytes(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", "it is no valid name")
        raise InputError(f"{str(path)[:200]} cannot be read: {cause}. Check the path.") from error


def _from_frame(frame: Any, options: TableOptions) -> PairTable:
    check_rows(len(frame))
    if not frame.columns.is_unique:
        raise InputError("Two columns of the DataFrame have one name. Rename one of them.")
    records = frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records")
    return read_pairs_text(json.dumps(records, default=str), **options)


def _as_pair(item: object) -> Pair:
    if isinstance(item, Pair):
        return distinct(item)
    if isinstance(item, str) or not isinstance(item, Iterable) or len(texts := list(item)) != 2:
        raise InputError("A pair is two quantities, as in ('110 cm', '1.2 m').")
    return distinct(read_pair(str(texts[0]), str(texts[1])))


def _from_list(items: list[Any]) -> PairTable:
    table = PairTable([], [], [], ())
    for row, item in enumerate(items, 1):
        try:
            table.pairs.append(_as_pair(item))
            table.rows.append(row)
        except InputError as error:
            text = " | ".join(map(str, item)) if isinstance(item, list | tuple) else str(item)
            table.skipped.append(SkippedRow(row, text, str(error)))
    if not table.pairs:
        raise InputError(table.skipped[0].cause if table.skipped else "There are no pairs to run.")
    return table


def deciding_cue(pair: Pair) -> str:
    """ "cues agree", "unit decides" or "number decides"; and else "tie", "no truth" or "no cues"."""
    if pair.truth == "tie":
        return "tie"
    if pair.truth == "none":
        return "no truth"
    if pair.cues is None:
        return "no cues"
    return third(pair.cues.number, pair.cues.unit)


def find_heading(name: str, headings: Iterable[str]) -> str | None:
    """The heading that is spelled so or, failing that, so in another case."""
    headings = list(headings)
    if name in headings:
        return name
    return next((heading for heading in headings if heading.casefold() == name.strip().casefold()), None)


def unknown_column(name: str, headings: Iterable[str]) -> InputError:
    offered = some(dict.fromkeys([DECIDES, *headings]), 20)
    return InputError(f"The pairs have no column “{name[:40]}” to group by. Choose from: {offered}.")


def group_labels(table: PairTable, by: str) -> list[str]:
    """Each pair's group: its cell in one of the table's own columns or, for "decides", the cue that decides it."""
    columns = table.columns
    heading = find_heading(by, columns)
    if heading is not None:
        return [cell or NO_VALUE for cell in columns[heading]]
    if find_heading(by, [DECIDES]):
        return [deciding_cue(pair) for pair in table.pairs]
    raise unknown_column(by, columns)
