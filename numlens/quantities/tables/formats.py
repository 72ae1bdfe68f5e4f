"""xlsx workbooks and Parquet files to rows, by openpyxl and Arrow."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from typing import Any

from numlens.errors import InputError
from numlens.quantities.spelling import tidy
from numlens.quantities.tables.choices import Choices
from numlens.quantities.tables.documents import plain_number, record_rows
from numlens.quantities.tables.rows import (
    MAX_COLUMNS,
    MAX_FILLED_ROWS,
    MAX_LINES,
    Group,
    Row,
    StoredNumber,
    check_rows,
    filled_rows,
)

_MAX_UNPACKED_BYTES = 100 * 2**20
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|([$€£¥₹°])|\[[^\]]*\]|[_*].')
_THOUSANDS_DROPPED = re.compile(r"[0#](,+)(?![0#,])")


# Its warnings are about styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module="openpyxl")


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


def workbook_groups(data: bytes, name: str, choices: Choices) -> Iterator[Group]:
    """Every sheet. One that is hidden, or that the user did not choose, comes without its rows."""
    # openpyxl takes a few tenths of a second to import, which pasted text need not wait for.
    import openpyxl

    with _parsing(f"{name} is damaged or is not an xlsx workbook. Save it as xlsx or CSV."):
        workbook = openpyxl.load_workbook(_unpacked(data), read_only=True, data_only=True, keep_links=False)
        for sheet in workbook.worksheets:
            title = tidy(sheet.title)
            hidden = sheet.sheet_state != "visible"
            wanted = choices.wants(title) if choices.groups else not hidden
            yield Group(_rows(sheet) if wanted else [], title, hidden)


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
                check_rows(sum(b"</v>" in row or b"</is>" in row for row in rows), MAX_FILLED_ROWS)
            copy.writestr(member.filename, content)
    return buffer


def _rows(sheet: Any) -> list[Row]:
    # Some programs declare a wrong extent, which would cut the rows short.
    sheet.reset_dimensions()
    records = ([_shown(cell) for cell in row[:MAX_COLUMNS]] for row in islice(sheet.iter_rows(), MAX_LINES))
    return list(islice(filled_rows(enumerate(records, 1)), MAX_FILLED_ROWS + 1))


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    return StoredNumber(_formatted(value, (cell.number_format or "").split(";")[0]))


def _formatted(value: float, pattern: str) -> str:
    """With its format's unit and trailing zeros: 0.5 as 50%, 110 as 110 cm, 9.1 as 9.10. It is never rounded."""
    unit = "".join("".join(groups) for groups in _FORMAT_TOKEN.findall(pattern)).strip()
    code = _FORMAT_TOKEN.sub("", pattern)
    # Spreadsheets keep 15 digits, which also hides the binary error in a sum such as 0.1 + 0.2.
    number = Decimal(f"{value:.15g}")
    if "%" in code:
        return _padded(number.scaleb(2), code) + "%"
    dropped = _THOUSANDS_DROPPED.search(code)
    if unit and dropped:
        number = number.scaleb(-3 * len(dropped[1]))
    digits = _padded(number, code)
    return unit + digits if unit in tuple("$€£¥₹") else f"{digits} {unit}".strip()


def _padded(number: Decimal, code: str) -> str:
    decimals = re.search(r"\.(0+)", code)
    if decimals is None:
        return plain_number(number)
    places = len(decimals[1])
    shown = f"{float(number):.{places}E}" if "E" in code.upper() else f"{number:.{places}f}"
    return shown if Decimal(shown) == number else plain_number(number)


def parquet_group(data: bytes, name: str) -> Group:
    import pyarrow as pa
    from pyarrow import parquet

    def floats_as(kind: Any, target: Any) -> Any:
        if pa.types.is_struct(kind):
            return pa.struct([each.with_type(floats_as(each.type, target)) for each in kind])
        if pa.types.is_list(kind):
            return pa.list_(floats_as(kind.value_type, target))
        return target if pa.types.is_float32(kind) else kind

    with _parsing(f"{name} is damaged or is not a Parquet file. Download or save it again."):
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_rows(file.metadata.num_rows)
        _check_unpacked(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        columns = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]
        records = []
        size = 0
        # In small batches, since a value that many rows share is stored once and unpacked for each.
        for batch in file.iter_batches(batch_size=64, columns=columns[:MAX_COLUMNS]):
            size += batch.nbytes
            _check_unpacked(size)
            # By way of text, a 32-bit 1.2 stays 1.2 and does not become 1.2000000476837158.
            stored = pa.struct(list(batch.schema))
            for target in (pa.string(), pa.float64()):
                batch = batch.cast(pa.schema(list(floats_as(stored, target))))
            records += batch.to_pylist()
    return Group(record_rows(enumerate(records, 1)))
