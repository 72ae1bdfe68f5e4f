"""Tables on their way out: to JSON, to spreadsheets and to papers."""

import csv
import re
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


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs tabular with two decimals. No cell is read as markup."""
    rows = table.drop(columns="link", errors="ignore").replace(r"\s+", " ", regex=True)
    text: str = rows.to_latex(index=False, escape=True, na_rep="", float_format="{:z.2f}".format)
    return re.sub(r"(?m)^(?=[\[*])", "{}", text)  # the end of the row above would take these as its own
