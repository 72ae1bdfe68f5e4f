"""How much one table may hold."""

from numlens.errors import InputError

MAX_BYTES = 20 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 256
# A spreadsheet's own limit. It bounds the empty rows, which do not count towards MAX_ROWS.
MAX_LINES = 2**20
# Rows of title and header that may stand above the pairs.
MAX_HEADING_ROWS = 50


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"The table is larger than {MAX_BYTES >> 20} MB. Split it into smaller files.")


def check_rows(count: int, allowed: int = MAX_ROWS) -> None:
    if count > allowed:
        raise InputError(f"The table has more than {MAX_ROWS:,} rows. Split it into smaller files.")
