"""Text, tables and figures on a page. What a user typed stays text in all of them."""

import html
import re
from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from numlens.export import to_csv

_SHOWN_ROWS = 2000


def literal(text: str) -> str:
    """Markdown that shows exactly this text. A word joiner keeps addresses and :names: from being recognised."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text).replace("\n", " ")
    return re.sub(r"(?<=\\[:@])(?=\S)|(?<=www)(?=\\\.)", "\u2060", escaped)


def finding(sentence: str) -> None:
    st.html(f'<p class="nl-finding" role="status">{html.escape(sentence)}</p>')


def table(rows: pd.DataFrame, name: str, **options: Any) -> None:
    """A table, with its download."""
    numbers = {column: st.column_config.NumberColumn(format="%.2f") for column in rows.select_dtypes("float")}
    st.dataframe(
        rows.head(_SHOWN_ROWS), hide_index=True, column_config=numbers | options.pop("column_config", {}), **options
    )
    label = "Download CSV" if len(rows) <= _SHOWN_ROWS else f"Download all {len(rows):,} rows as CSV"
    st.download_button(
        label, partial(to_csv, rows), f"{name}.csv", "text/csv", key=f"csv-{name}", type="tertiary", on_click="ignore"
    )


def chart(figure: go.Figure, name: str, **options: Any) -> Any:
    """A figure, with the button that saves it as an image."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"filename": name, "scale": 3},
    }
    return st.plotly_chart(figure, key=f"chart-{name}", config=config, **options)
