"""Text, tables and figures on a page. What a user typed stays text in all of them.

Each is also noted in the page's `View`, from which exports and slides are built when they are asked for.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from itertools import takewhile
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from numlens.core import latex
from numlens.core.export import to_csv
from numlens.ui.state import arrivals
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Part, Readings, Table, View

#: Where the session keeps what a figure is saved as.
IMAGE_FORMAT = "nl-image-format"
_SHOWN_ROWS = 2000

_view: ContextVar[View | None] = ContextVar("view", default=None)


@contextmanager
def collecting(view: View) -> Iterator[None]:
    token = _view.set(view)
    try:
        yield
    finally:
        _view.reset(token)


def collected() -> View:
    """The view that is being drawn."""
    view = _view.get()
    assert view
    return view


def _note(part: Part, replaces: str = "") -> None:
    """Add a part to the page's view, in place of the figure that it `replaces` if that is there."""
    view = _view.get()
    if view is None:
        return
    for index, earlier in enumerate(view.parts):
        if isinstance(earlier, Chart) and earlier.name == replaces:
            view.parts[index] = part
            return
    view.parts.append(part)


def literal(text: str) -> str:
    """Markdown that shows exactly this text. A word joiner keeps addresses and :names: from being recognised."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text).replace("\n", " ")
    return re.sub(r"(?<=\\[:@])(?=\S)|(?<=www)(?=\\\.)", "\u2060", escaped)


def problem(message: str) -> None:
    view = _view.get()
    if view:
        view.problems.append(message)
    st.error(literal(message))


def origin(facts: str, recorded: bool, advice: str = "") -> None:
    """Name the model behind the figures that follow. Their slides and exports name it too, without the `advice`."""
    _note(Origin(facts, recorded))
    opening = ":orange-badge[Recorded result] from" if recorded else "Computed by"
    st.caption(f"{opening} {literal(f'{facts} {advice}')}")


def finding(sentence: str) -> None:
    view = _view.get()
    if view and view.parts and isinstance(view.parts[-1], Finding):
        view.parts.pop()  # a first answer, drawn over
    _note(Finding(sentence))
    # On a first visit a browser can draw HTML only seconds later. Until then, page.css shows the plain text.
    both = st.container(gap=None)
    both.text(sentence)
    # As entities, no character is read as markup or as Markdown.
    entities = "".join(f"&#{ord(character)};" for character in sentence)
    both.markdown(f'<div class="nl-finding" role="status">{entities}</div>', unsafe_allow_html=True)


def table(rows: pd.DataFrame, name: str, **options: Any) -> None:
    """A table, with its download."""
    _note(Table(name, rows))
    numbers = {column: st.column_config.NumberColumn(format="%.2f") for column in rows.select_dtypes("float")}
    if "link" in rows:
        numbers["link"] = st.column_config.LinkColumn("open", display_text="open")
        options.setdefault("column_order", ["link", *rows.columns.drop("link")])
    st.dataframe(
        rows.head(_SHOWN_ROWS), hide_index=True, column_config=numbers | options.pop("column_config", {}), **options
    )
    label = "Download CSV" if len(rows) <= _SHOWN_ROWS else f"Download all {len(rows):,} rows as CSV"
    downloads(rows, name, label)


def downloads(rows: pd.DataFrame, name: str, label: str = "Download CSV") -> None:
    button = partial(st.container(horizontal=True).download_button, type="tertiary", on_click="ignore")
    button(label, partial(to_csv, rows), f"{name}.csv", "text/csv", key=f"csv-{name}")
    button("LaTeX", partial(latex.table, rows), f"{name}.tex", "application/x-tex", key=f"tex-{name}")


def chart(
    figure: go.Figure,
    name: str,
    *,
    about: str = "",
    title: str = "",
    replaces: str = "",
    drawn_as: go.Figure | None = None,
    **options: Any,
) -> Any:
    """A figure, with the button that saves it as an image.

    `about` is its sentence on a slide, in place of the page's finding. `replaces` names a figure that it is drawn over.
    `drawn_as` is a copy at another size, for this screen alone.
    """
    _note(Chart(name, figure, about, title), replaces)
    kind = st.session_state.get(IMAGE_FORMAT, "PNG").lower()
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"filename": name, "format": kind, "scale": 3 if kind == "png" else 1},
    }
    drawn = drawn_as or figure
    if "on_select" in options:
        # Otherwise a click on the cell that was chosen before Back would only deselect it.
        drawn = style.unfaded(drawn).update_layout(selectionrevision=arrivals())
    return st.plotly_chart(drawn, key=f"chart-{name}", config=config, **options)


def show(shown: View | Part, **options: Any) -> Any:
    """Draw a whole view in its order, or one part. `options` go to that part's `chart` or `table`."""
    match shown:
        case View():
            _whole(shown)
        case Finding():
            finding(shown.sentence)
        case Origin():
            origin(shown.facts, shown.recorded, **options)
        case Note():
            _note(shown)
            write = st.warning if shown.warning else st.caption
            write(literal(shown.text))
        case Readings():
            _readings(shown)
        case Chart():
            return chart(shown.figure, shown.name, about=shown.about, title=shown.title, **options)
        case Table():
            table(shown.rows, shown.name, **options)
    return None


def _whole(view: View) -> None:
    """All that stands above a finding shares one slot, so that a new finding takes the old one's place."""
    above = list(takewhile(lambda part: not isinstance(part, Finding), view.parts))
    rest = view.parts[len(above) :]
    with st.container() if rest else nullcontext():
        for message in view.problems:
            problem(message)
        for part in above:
            show(part)
    for part in rest:
        show(part)


def _readings(shown: Readings) -> None:
    _note(shown)
    row = st.container(horizontal=True, horizontal_alignment="distribute")
    for reading in shown.readings:
        label, value, detail, hint = map(literal, (reading.label, reading.value, reading.detail, reading.hint))
        row.metric(label, value, detail or None, "off", help=hint or None, delta_arrow="off", width="content")
