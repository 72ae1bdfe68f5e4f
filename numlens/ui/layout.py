"""A long view on a page: in its own order, with figures two abreast and most tables folded away."""

from collections.abc import Collection, Mapping
from itertools import groupby, takewhile

import streamlit as st

from numlens.ui.text import literal, show
from numlens.views.view import Chart, Note, Table, View, label

#: By a figure's or table's name: its heading, and how to read it.
Guides = Mapping[str, tuple[str, str]]


def _guided(part: Chart | Table, guides: Guides, heading: bool = True) -> None:
    title, guide = guides.get(part.name, ("", ""))
    if title and heading:
        st.subheader(literal(title), anchor=False)
    if isinstance(part, Table):
        fine = dict.fromkeys(part.rows.select_dtypes("float"), st.column_config.NumberColumn(format="%.4f"))
        show(part, column_config=fine, placeholder="")
    else:
        show(part)
    if guide:
        st.caption(guide)


def _two_abreast(charts: list[Chart], guides: Guides) -> None:
    for start in range(0, len(charts), 2):
        cells = st.columns(min(2, len(charts)), gap="large")
        for cell, chart in zip(cells, charts[start : start + 2], strict=False):
            with cell:
                _guided(chart, guides)


def _folded(tables: list[Table], guides: Guides) -> None:
    titles = []
    for table in tables:
        title, _ = guides.get(table.name, ("", ""))
        titles.append(title or label(table.name.removeprefix("scale-")))
    with st.expander("Tables"):
        for tab, table in zip(st.tabs(titles), tables, strict=True):
            with tab:
                _guided(table, guides, heading=False)


def draw(view: View, guides: Guides, open_tables: Collection[str] = ()) -> None:
    """A table that has a figure's name leaves the guide to the figure."""
    folded = [part for part in view.parts if isinstance(part, Table) and part.name not in open_tables]
    table_guides = {name: guide for name, guide in guides.items() if name not in view.figures}
    notices = list(takewhile(lambda part: isinstance(part, Note), view.parts))
    with st.container():  # one slot however many there are, so that a new finding takes the old one's place
        show(View(view.title, notices))

    rest = [part for part in view.parts[len(notices) :] if part not in folded]
    for are_charts, group in groupby(rest, lambda part: isinstance(part, Chart)):
        if are_charts:
            _two_abreast([part for part in group if isinstance(part, Chart)], guides)
            continue
        for part in group:
            if isinstance(part, Table):
                _guided(part, table_guides)
            else:
                show(part)
    if folded:
        _folded(folded, table_guides)
