"""What the Compare page's panels share: a leading sentence, figures that take clicks, and folded tables."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.shown import ShownPair
from numlens.ui.state import State
from numlens.ui.text import collected, literal, show
from numlens.views.view import Chart, Table, View


def lead(sentence: str, place: DeltaGenerator | None = None) -> None:
    """A panel's sentence. The page's one finding is the verdict."""
    if sentence:
        (place or st).markdown(f"**{literal(sentence)}**")


def clicked_values(event: Any) -> list[Any]:
    """The `customdata` of the point that was clicked in a figure; empty if there is none."""
    for point in reversed(event.selection.points):
        if "customdata" in point:
            values = point["customdata"]
            return list(values.values() if isinstance(values, dict) else values)
    return []


def clickable(view: View, name: str, choose: Callable[..., None]) -> None:
    """The view's figure of this name. `choose` gets the values that the clicked point carries."""

    def clicked() -> None:
        values = clicked_values(st.session_state[f"chart-{name}"])
        if values:
            choose(*values)

    show(Chart(name, view.figures[name], view.sentence), on_select=clicked, selection_mode="points")


def folded_tables(label: str, view: View) -> None:
    """They are sent to the browser only once the fold is opened. An export has them either way."""
    tables = view.only(Table)
    if not tables.parts:
        return
    fold = st.expander(label, type="compact", key=f"fold-{'-'.join(tables.tables)}", on_change="rerun")
    if fold.open:
        with fold:
            show(tables)
    else:
        collected().parts += tables.parts


def switches(state: State[CompareOptions], option: str, label: str, offered: Sequence[str], hint: str) -> None:
    """A button for each neuron or head, which puts it into the link's list or takes it out."""
    chosen = state.options.parts(option)
    names = list(dict.fromkeys([*offered, *chosen]))
    st.pills(
        label,
        names,
        selection_mode="multi",
        format_func=lambda name: literal(name[:20]),
        help=hint,
        wrap=True,
        **state.bind(option, chosen),
    )


def effect_beside(shown: ShownPair, option: str) -> None:
    """What the edits did, next to this option's control, since the balance may have scrolled out of sight."""
    effect = shown.effect() if shown.in_force.changes(option) else None
    if effect and shown.verdict:
        with st.container(border=True, gap="xsmall"):
            lead(effect.sentence(shown.verdict))
            st.caption(literal(effect.control_sentence(shown.verdict)))
