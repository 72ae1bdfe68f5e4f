"""Tables on their way out: to JSON and to spreadsheets."""

import csv
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def records(table: pd.DataFrame) -> list[Any]:
    """Rows as dicts, with None for a missing value: JSON has no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def to_csv(table: pd.DataFrame) -> bytes:
    """CSV that a spreadsheet opens as UTF-8, with no cell that it would run as a formula.

    Text is quoted, so that it stays one cell where the spreadsheet also splits at semicolons.
    """
    safe = table.map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
