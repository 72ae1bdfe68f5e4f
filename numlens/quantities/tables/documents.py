"""JSON and JSONL to groups of records, and records with keys to rows."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any

from numlens.errors import InputError
from numlens.quantities.spelling import tidy
from numlens.quantities.tables.rows import (
    KEYS,
    MAX_COLUMNS,
    MAX_FILLED_ROWS,
    MAX_LINES,
    Group,
    Row,
    SkippedRow,
    StoredNumber,
    check_rows,
    filled_rows,
    quantity_in,
)

_JSON_START = re.compile(r"""\s*(?:(?://|#).*\n\s*+)*+(?:\{\s*["'}]|\[\s*(?:[\[{"\]]|-?[\d.]+\s*,))""")
_MAX_DEPTH = 20


def looks_like_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_groups(text: str) -> Iterator[Group]:
    """Every table in one document, named by the keys that lead to it; or a record on each line."""
    try:
        document = _parsed(text)
    except ValueError as error:
        yield _json_lines(text, error)
        return
    yield from _groups(document, ())


def _parsed(text: str) -> Any:
    """Numbers keep their digits: 9.10 is not 9.1 to a model."""
    try:
        return json.loads(text, parse_float=StoredNumber, parse_int=StoredNumber, parse_constant=str, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _json_lines(text: str, as_a_whole: ValueError) -> Group:
    lines = io.StringIO(text, newline=None).read().split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    check_rows(len(filled), MAX_LINES)
    records = []
    damaged = []
    for number, line in filled:
        try:
            records.append((number, _parsed(line)))
        except ValueError as error:
            cause = f"This line is not valid JSON: {getattr(error, 'msg', error)}. Put one whole record on each line."
            damaged.append(SkippedRow(number, tidy(line[:400]), cause))
    if 2 * sum(isinstance(record, dict | list) for _, record in records) < len(filled) or lines[0].strip() == "[":
        raise InputError(f"The table is not valid JSON: {as_a_whole}. Mend it, or save it as CSV.")
    return Group(record_rows(records), damaged=damaged)


def _groups(node: Any, path: tuple[str, ...]) -> Iterator[Group]:
    if not _holds_tables(node, len(path)):
        yield Group(record_rows(enumerate(_records(node), 1)), tidy("/".join(path)))
        return
    for key, value in node.items():
        if isinstance(value, dict | list):
            yield from _groups(value, (*path, key))


def _holds_tables(node: Any, depth: int) -> bool:
    """Whether an object's values are tables, and not the columns, rows or cells of one."""
    if not isinstance(node, dict) or _is_split(node) or depth > _MAX_DEPTH:
        return False
    lists = [value for value in node.values() if isinstance(value, list) and value]
    if any(isinstance(values[0], dict | list) for values in lists):
        return True
    # Lists of whole questions are tables, unless they stand beside other columns, such as their answers.
    whole = [values for values in lists if _is_whole_pair(values[0])]
    if whole and (len(whole) == len(lists) or not _all_are(list, node)):
        return True
    objects = (value for value in node.values() if isinstance(value, dict))
    return any(_all_are(list, inner) or _all_are(dict, inner) or _holds_tables(inner, depth + 1) for inner in objects)


def _is_whole_pair(value: Any) -> bool:
    return isinstance(value, str) and len(re.findall(r"\d[\d.,]*", value)) > 1 and not quantity_in(value)


def _all_are(kind: type, node: dict[str, Any]) -> bool:
    return len(node) > 1 and all(isinstance(value, kind) for value in node.values())


def _is_split(node: dict[str, Any]) -> bool:
    return isinstance(node.get("columns"), list) and isinstance(node.get("data"), list)


def _records(node: Any) -> list[Any]:
    """One table's records, from a list of them or from any of pandas's layouts."""
    if not isinstance(node, dict):
        return node if isinstance(node, list) else [node]
    if _is_split(node):
        return [dict(zip(map(str, node["columns"]), row, strict=False)) for row in node["data"] if type(row) is list]
    if _all_are(list, node):
        return [dict(zip(node, row, strict=True)) for row in zip_longest(*node.values())]
    if not _all_are(dict, node):
        return [node]
    labels = dict.fromkeys(label for value in node.values() for label in value)
    if "unit" in labels and len(labels) == 2:
        return [node]
    if all(map(str.isdigit, labels)) or {"first", "second"} <= node.keys():
        return [{name: column.get(label) for name, column in node.items()} for label in labels]
    return list(node.values())


def record_rows(records: Iterable[tuple[int, Any]]) -> list[Row]:
    """Records with keys get a header of them. Lists are rows as they stand."""
    records = list(records)
    check_rows(len(records), MAX_FILLED_ROWS)
    if not any(isinstance(record, dict) for _, record in records):
        listed = ((number, record if isinstance(record, list) else [record]) for number, record in records)
        return list(filled_rows((number, [cell for _, cell in _flat(record)]) for number, record in listed))
    flat = [(number, dict(_flat(record))) for number, record in records]
    keys = list(dict.fromkeys(key for _, record in flat for key in record))[:MAX_COLUMNS]
    rows = ((number, [record.get(key, "") for key in keys]) for number, record in flat)
    return [*filled_rows([(KEYS, keys)]), *filled_rows(rows)]


def _flat(value: Any, key: str = "", depth: int = 4) -> Iterator[tuple[str, str]]:
    """Nested values under joined keys: "first value", "options 2"."""
    if isinstance(value, dict) and key and _is_scored_options(key, value):
        yield from _scored_options(key, value)
    elif isinstance(value, dict | list) and depth:
        inner = value.items() if isinstance(value, dict) else enumerate(value, 1)
        for name, each in islice(inner, MAX_COLUMNS):
            yield from _flat(each, f"{key} {name}".strip(), depth - 1)
    elif isinstance(value, float):
        yield key, StoredNumber(plain_number(Decimal(f"{value:.15g}"))) if math.isfinite(value) else ""
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        yield key, StoredNumber(value)
    elif isinstance(value, bytes):
        yield key, value.decode(errors="replace")
    elif isinstance(value, str):
        yield key, value
    else:
        yield key, "" if value is None or not depth else str(value)


def _is_scored_options(key: str, value: dict[str, Any]) -> bool:
    """As in BIG-bench's `"target_scores": {"3 km": 1, "200 m": 0}`, whose keys are the data."""
    if not all(score is None or isinstance(score, StoredNumber | int | float) for score in value.values()):
        return False
    return key == "target_scores" or all(quantity_in(name) and not name.isdigit() for name in value)


def _scored_options(key: str, scored: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The options as columns, and under the key itself the one that scores best."""
    scores = {option: float(score) for option, score in scored.items() if score is not None}
    for number, option in enumerate(scores, 1):
        yield f"option {number}", option
    top = max(scores.values(), default=0)
    best = [option for option, score in scores.items() if score == top]
    yield key, best[0] if len(best) == 1 else ""


def plain_number(number: Decimal) -> str:
    number = number.normalize()
    return f"{number:f}" if -10 < number.adjusted() < 20 else f"{number:e}"
