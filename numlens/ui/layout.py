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


def draw(view: View, guides: Guides, open_tables: Collection[str] = ()) -> None:
    """A table that has a figure's name leaves the guide to the figure."""
    folded = [part for part in view.parts if isinstance(part, Table) and part.name not in open_tables]
    own = {name: guide for name, guide in guides.items() if name not in view.figures}
    notices = list(takewhile(lambda part: isinstance(part, Note), view.parts))
    with st.container():  # one slot however many there are, so that a new finding takes the old one's place
        show(View(view.title, notices))
    rest = (part for part in view.parts[len(notices) :] if part not in folded)
    for _, group in groupby(rest, lambda part: type(part) is Chart):
        for i, part in enumerate(parts := list(group)):
            if isinstance(part, Chart):
                if i % 2 == 0:
                    cells = st.columns(min(2, len(parts)), gap="large")
                with cells[i % 2]:
                    _guided(part, guides)
            elif isinstance(part, Table):
                _guided(part, own)
            else:
                show(part)
    if folded:
        with st.expander("Tables"):
            names = [own.get(one.name, ("",))[0] or label(one.name.removeprefix("scale-")) for one in folded]
            for tab, table in zip(st.tabs(names), folded, strict=True):
                with tab:
                    _guided(table, own, heading=False)
