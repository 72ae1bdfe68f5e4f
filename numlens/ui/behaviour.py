"""A study's results on the Behaviour page."""

from functools import lru_cache, partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from numlens import figures
from numlens.comparison.behaviour import Behaviour, bin_label
from numlens.comparison.study import Study
from numlens.ui.studies import pair_table, skipped_rows
from numlens.ui.text import chart, finding, literal, table

#: For each clickable figure, the columns that its points carry. A link holds their values under the same names.
_PICKS = {
    "margin-bins": ("margin_bin",),
    "cue-grid": ("number_bin", "unit_bin"),
    "unit-grid": ("second_unit", "first_unit"),
}

_behaviour = lru_cache(maxsize=8)(Behaviour)


def _pick(name: str) -> None:
    points = [point for point in st.session_state[f"chart-{name}"].selection.points if "customdata" in point]
    for i, column in enumerate(_PICKS[name]):
        if points:
            st.query_params[column] = str(points[0]["customdata"][i])
        else:
            st.query_params.pop(column, None)


def _clickable(figure: go.Figure, name: str) -> None:
    chart(figure.update_layout(dragmode=False), name, on_select=partial(_pick, name), selection_mode="points")


def _picked_pairs(behaviour: Behaviour, name: str, groups: pd.DataFrame) -> None:
    """The pairs of the bin or cell that was clicked, if this study has it."""
    asked = {column: st.query_params.get(column) for column in _PICKS[name]}
    for column, text in asked.items():
        groups = groups[groups[column] == (pd.to_numeric(text, errors="coerce") if column.endswith("bin") else text)]
    if groups.empty:
        return
    cell = groups.iloc[0]
    where = {
        "margin-bins": lambda: f"Quantity Margin {bin_label(int(cell['margin_bin']))}",
        "cue-grid": lambda: (
            f"Number cue {cell['number_bin']:g} to {cell['number_bin'] + 1:g}, unit cue {cell['unit_bin']:g}"
        ),
        "unit-grid": lambda: f"{cell['first_unit'] or 'No unit'} against {cell['second_unit'] or 'no unit'}",
    }[name]()
    st.markdown(
        f"**{literal(where)}**: {cell['accuracy']:.0%} of {cell['n']} pairs right. The larger numeral would get "
        f"{cell['number_baseline']:.0%}, and the larger unit {cell['unit_baseline']:.0%}."
    )
    pair_table(
        behaviour.pairs(**{column: cell[column] for column in asked}),
        behaviour.study.about.made_for,
        f"pairs-of-{name}",
    )


def results(study: Study) -> None:
    behaviour = _behaviour(study)
    finding(behaviour.sentence)
    row = st.container(horizontal=True, horizontal_alignment="distribute")
    for name, found in behaviour.accuracies.items():
        row.metric(
            name.capitalize(),
            f"{found.value:.2f}",
            f"{found.low:.2f} to {found.high:.2f}",
            delta_color="off",
            delta_arrow="off",
            width="content",
        )
    if behaviour.accuracies:
        st.caption(
            "Accuracies, with 95% intervals. The first three are the sign of the margin. The last two are baselines "
            "that use one cue and no model."
        )
    skipped_rows(study.about.skipped, "skipped-rows")

    if len(behaviour.by_margin):
        st.subheader("By how far apart the quantities are", anchor=False)
        st.caption(
            "The Quantity Margin is the true difference in decades, and 0 is a tie. "
            "Click a point or a cell to list its pairs."
        )
        _clickable(figures.accuracy_by_margin(behaviour), "margin-bins")
        _picked_pairs(behaviour, "margin-bins", behaviour.by_margin)
        left, right = st.columns([1.3, 1], gap="large")
        with left:
            st.subheader("By the two cues", anchor=False)
            st.caption("Each is log₁₀ of first over second. They conflict at the top left and bottom right.")
            _clickable(figures.cue_grid(behaviour), "cue-grid")
        with right:
            st.subheader("By the two units", anchor=False)
            st.caption("Hover over a cell for its n and baselines.")
            _clickable(figures.unit_grid(behaviour), "unit-grid")
        _picked_pairs(behaviour, "cue-grid", behaviour.by_cues)
        _picked_pairs(behaviour, "unit-grid", behaviour.by_units)

    st.subheader("Position bias", anchor=False)
    bias = behaviour.position_bias
    st.markdown(
        f"Being named first is worth {bias.value:+z.2f} nats to a quantity (95% interval {bias.low:+z.2f} to "
        f"{bias.high:+z.2f})."
    )
    chart(figures.position_bias(behaviour), "position-bias")

    with st.expander("Tables"):
        tables = {
            "by-margin": behaviour.by_margin,
            "by-cues": behaviour.by_cues,
            "by-units": behaviour.by_units,
            "all-columns": study.rows,
        }
        pairs, *tabs = st.tabs(["Pairs", *(name.replace("-", " ").capitalize() for name in tables)])
        with pairs:
            pair_table(study.rows, study.about.made_for, "pairs")
        for tab, (name, rows) in zip(tabs, tables.items(), strict=True):
            with tab:
                table(rows, name)
