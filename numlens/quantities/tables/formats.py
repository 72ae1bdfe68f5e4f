"""Files that store numbers as numbers, to rows: xlsx workbooks, and the JSON, JSONL and Parquet of data sets."""

import io
import json
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any

from numlens.errors import InputError
from numlens.quantities.tables.rows import (
    KEYS,
    MAX_COLUMNS,
    MAX_HEADING_ROWS,
    MAX_LINES,
    MAX_ROWS,
    Row,
    SkippedRow,
    StoredNumber,
    check_rows,
    filled_rows,
)

_MAX_UNPACKED_BYTES = 100 * 2**20
_MAX_FILLED = MAX_ROWS + MAX_HEADING_ROWS
_JSON_START = re.compile(r"""\s*(?:(?://|#).*\n\s*+)*+(?:\{\s*["'}]|\[\s*(?:[\[{"\]]|-?[\d.]+\s*,))""")
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|([$€£¥₹°])|\[[^\]]*\]|[_*].')
_THOUSANDS_DROPPED = re.compile(r"[0#](,+)(?![0#,])")


# Its warnings are about styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module="openpyxl")


@dataclass(frozen=True)
class Sheet:
    """One of the tables in a file."""

    rows: list[Row]
    origin: str = ""
    """Which one, where the file can hold several."""
    damaged: list[SkippedRow] = field(default_factory=list)


@contextmanager
def _parsing(message: str) -> Iterator[None]:
    """A damaged file fails in the zip, the XML, openpyxl or Arrow, each with errors of its own."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(message) from error


def _check_unpacked(size: int) -> None:
    if size > _MAX_UNPACKED_BYTES:
        raise InputError(f"The file unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MB. Save only the pairs, as CSV.")


def workbook_sheets(data: bytes, name: str) -> Iterator[Sheet]:
    """The visible sheets."""
    # openpyxl takes a few tenths of a second to import, which pasted text need not wait for.
    import openpyxl

    with _parsing(f"“{name}” is damaged or is not an xlsx workbook. Save it as xlsx or CSV."):
        workbook = openpyxl.load_workbook(_unpacked(data), read_only=True, data_only=True, keep_links=False)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield Sheet(_rows(sheet), f"the sheet “{sheet.title}”")


def _unpacked(data: bytes) -> io.BytesIO:
    """An uncompressed copy, made within the limits, so that openpyxl never inflates anything itself."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(buffer, "w") as copy:
        _check_unpacked(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as stream:
                content = stream.read(member.file_size)
            if member.filename.startswith("xl/worksheets/"):
                # Parsing 100,000 rows takes seconds; counting them in the raw XML does not.
                rows = content.split(b"</row>", MAX_LINES)
                check_rows(sum(b"</v>" in row or b"</is>" in row for row in rows), _MAX_FILLED)
            copy.writestr(member.filename, content)
    return buffer


def _rows(sheet: Any) -> list[Row]:
    # Some programs declare a wrong extent, which would cut the rows short.
    sheet.reset_dimensions()
    records = ([_shown(cell) for cell in row[:MAX_COLUMNS]] for row in islice(sheet.iter_rows(), MAX_LINES))
    return list(islice(filled_rows(enumerate(records, 1)), _MAX_FILLED + 1))


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    return StoredNumber(_formatted(value, (cell.number_format or "").split(";")[0]))


def _formatted(value: float, pattern: str) -> str:
    """A format can hold the unit: 0.5 is shown as 50%, and 110 as 110 cm. Its rounding is not applied."""
    unit = "".join("".join(groups) for groups in _FORMAT_TOKEN.findall(pattern)).strip()
    code = _FORMAT_TOKEN.sub("", pattern)
    # Spreadsheets keep 15 digits, which also hides the binary error in a sum such as 0.1 + 0.2.
    number = Decimal(f"{value:.15g}")
    if "%" in code:
        return _plain(number.scaleb(2)) + "%"
    if unit and (dropped := _THOUSANDS_DROPPED.search(code)):
        number = number.scaleb(-3 * len(dropped[1]))
    return unit + _plain(number) if unit in tuple("$€£¥₹") else f"{_plain(number)} {unit}".strip()


def _plain(number: Decimal) -> str:
    number = number.normalize()
    return f"{number:f}" if -10 < number.adjusted() < 20 else f"{number:e}"


def parquet_sheet(data: bytes, name: str) -> Sheet:
    import pyarrow as pa
    from pyarrow import parquet

    def floats_as(kind: Any, target: Any) -> Any:
        if pa.types.is_struct(kind):
            return pa.struct([each.with_type(floats_as(each.type, target)) for each in kind])
        if pa.types.is_list(kind):
            return pa.list_(floats_as(kind.value_type, target))
        return target if pa.types.is_float32(kind) else kind

    with _parsing(f"“{name}” is damaged or is not a Parquet file. Download or save it again."):
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_rows(file.metadata.num_rows)
        _check_unpacked(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        columns = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]
        records, size = [], 0
        # In small batches, since a value that many rows share is stored once and unpacked for each.
        for batch in file.iter_batches(batch_size=64, columns=columns[:MAX_COLUMNS]):
            _check_unpacked(size := size + batch.nbytes)
            # By way of text, a 32-bit 1.2 stays 1.2 and does not become 1.2000000476837158.
            stored = pa.struct(list(batch.schema))
            for target in (pa.string(), pa.float64()):
                batch = batch.cast(pa.schema(list(floats_as(stored, target))))
            records += batch.to_pylist()
    return Sheet(_record_rows(enumerate(records, 1)))


def looks_like_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_sheets(text: str) -> Iterator[Sheet]:
    """One document's lists of records, or a record on each line."""
    try:
        document = _parsed(text)
    except ValueError as error:
        yield _json_lines(text, error)
        return
    for key, records in _record_lists(document):
        yield Sheet(_record_rows(enumerate(records, 1)), key and f"“{key}”")


def _parsed(text: str) -> Any:
    """Numbers keep their digits: 9.10 is not 9.1 to a model."""
    try:
        return json.loads(text, parse_float=StoredNumber, parse_int=StoredNumber, parse_constant=str, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _json_lines(text: str, as_a_whole: ValueError) -> Sheet:
    lines = io.StringIO(text, newline=None).read().split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    check_rows(len(filled), MAX_LINES)
    records, damaged = [], []
    for number, line in filled:
        try:
            records.append((number, _parsed(line)))
        except ValueError as error:
            cause = f"This line is not valid JSON: {getattr(error, 'msg', error)}. Put one whole record on each line."
            damaged.append(SkippedRow(number, line[:400], cause))
    if 2 * sum(isinstance(record, dict | list) for _, record in records) < len(filled) or lines[0].strip() == "[":
        raise InputError(f"The table is not valid JSON: {as_a_whole}. Mend it, or save it as CSV.")
    return Sheet(_record_rows(records), damaged=damaged)


def _record_lists(document: Any, key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The ways in which a document may hold a table, the likeliest first, each with the key that it stands under."""
    if not isinstance(document, dict):
        yield key, document if isinstance(document, list) else [document]
        return
    values = list(document.values())
    if isinstance(names := document.get("columns"), list) and isinstance(document.get("data"), list):
        yield key, [dict(zip(map(str, names), row, strict=False)) for row in document["data"] if isinstance(row, list)]
    if len(values) > 1 and all(isinstance(value, dict) for value in values):
        # pandas writes either level as the rows, under their numbers.
        by_column = all(label.isdigit() for value in values for label in value)
        labels = dict.fromkeys(label for value in values for label in value)
        yield key, [{name: of.get(label) for name, of in document.items()} for label in labels] if by_column else values
    if len(values) > 1 and all(isinstance(value, list) and not _holds_records(value) for value in values):
        yield key, [dict(zip(document, row, strict=True)) for row in zip_longest(*values)]
    lists = {name: value for name, value in document.items() if isinstance(value, list) and _holds_records(value)}
    yield from lists.items()
    if not lists:
        yield key, [document]
    for name, value in document.items() if not key else ():
        if isinstance(value, dict | list) and name not in lists:
            yield from _record_lists(value, name)


def _holds_records(values: list[Any]) -> bool:
    return any(isinstance(value, dict | list) for value in values)


def _record_rows(records: Iterable[tuple[int, Any]]) -> list[Row]:
    """Records with keys get a header of them. Lists are rows as they stand."""
    records = list(records)
    check_rows(len(records), _MAX_FILLED)
    if not any(isinstance(record, dict) for _, record in records):
        listed = ((number, record if isinstance(record, list) else [record]) for number, record in records)
        return list(filled_rows((number, [cell for _, cell in _flat(record)]) for number, record in listed))
    flat = [(number, dict(_flat(record))) for number, record in records]
    keys = list(dict.fromkeys(key for _, record in flat for key in record))[:MAX_COLUMNS]
    rows = ((number, [record.get(key, "") for key in keys]) for number, record in flat)
    return [*filled_rows([(KEYS, keys)]), *filled_rows(rows)]


def _flat(value: Any, key: str = "", depth: int = 4) -> Iterator[tuple[str, str]]:
    """Nested values under joined keys: "first value", "options 2". Only a list of two can pass for the two sides."""
    if isinstance(value, dict | list) and depth:
        item = "" if len(value) == 2 else "item "
        inner = value.items() if isinstance(value, dict) else ((f"{item}{i}", each) for i, each in enumerate(value, 1))
        for name, each in islice(inner, MAX_COLUMNS):
            yield from _flat(each, f"{key} {name}".strip(), depth - 1)
    elif isinstance(value, float):
        yield key, StoredNumber(_formatted(value, "")) if math.isfinite(value) else ""
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        yield key, StoredNumber(value)
    elif isinstance(value, bytes):
        yield key, value.decode(errors="replace")
    else:
        yield key, value if isinstance(value, str) else "" if value is None or not depth else str(value)
