"""An xlsx workbook to records, with the units that its number formats show."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl

from numlens.errors import InputError
from numlens.quantities.tables.limits import MAX_COLUMNS, MAX_HEADING_ROWS, MAX_LINES, MAX_ROWS, check_rows
from numlens.quantities.tables.rows import Row, StoredNumber, filled_rows

_MAX_UNPACKED_BYTES = 100 * 2**20
_MAX_FILLED = MAX_ROWS + MAX_HEADING_ROWS
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|([$€£¥₹°])|\[[^\]]*\]|[_*].')
_THOUSANDS_DROPPED = re.compile(r"[0#](,+)(?![0#,])")


# Its warnings are about styles and extensions that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module="openpyxl")


def sheets(data: bytes, name: str) -> Iterator[tuple[str, list[Row]]]:
    """Each visible sheet's title and rows."""
    try:
        workbook = openpyxl.load_workbook(_unpacked(data), read_only=True, data_only=True, keep_links=False)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet)
    except InputError:
        raise
    except Exception as error:
        # A damaged workbook fails in the zip, the XML or openpyxl itself, each with errors of its own.
        message = f"“{name}” is damaged or is not an xlsx workbook. Save it as xlsx or CSV."
        raise InputError(message) from error


def _unpacked(data: bytes) -> io.BytesIO:
    """An uncompressed copy, made within the limits, so that openpyxl never inflates anything itself."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(buffer, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            limit = _MAX_UNPACKED_BYTES >> 20
            raise InputError(f"The workbook unpacks to more than {limit} MB. Save only the pairs, as CSV.")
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
    return list(islice(filled_rows(records), _MAX_FILLED + 1))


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
