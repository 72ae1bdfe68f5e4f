"""Figures of a study. Clickable points carry, as customdata, the values that `Behaviour.pairs` selects by."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.behaviour.study import Behaviour
from numlens.views import style

_MOST_POINTS = 3000


def _pair_names(rows: pd.DataFrame) -> list[str]:
    return [f"{style.plain(row.first)} or {style.plain(row.second)}" for row in rows.itertuples()]


def _hover(table: pd.DataFrame) -> list[str]:
    return [
        f"accuracy {row['accuracy']:.2f} ({row['low']:.2f} to {row['high']:.2f}), n = {row['n']}<br>greedy match "
        f"{row['greedy']:.2f}<br>larger numeral wins {row['number_baseline']:.2f}<br>larger unit wins "
        f"{row['unit_baseline']:.2f}"
        for row in table.to_dict("records")
    ]


def _comparison_lines(table: pd.DataFrame) -> list[go.Scatter]:
    """The edit and its control or, without them, the greedy match; and then the two baselines."""
    lines = [("edited", "edited", style.EDITED, "solid"), ("control", "control edit", style.CONTROL, "solid")]
    if "edited" not in table:
        lines = [("greedy", "greedy exact match", style.EDITED, "solid")]
    lines.append(("number_baseline", "larger numeral wins", style.CONTROL, "dot"))
    lines.append(("unit_baseline", "larger unit wins", style.CONTROL, "dash"))
    return [
        go.Scatter(
            x=table["quantity_margin"].tolist(),
            y=table[column],
            name=name,
            mode="lines",
            line={"color": colour, "dash": dash, "width": 1.5},
            hoverinfo="skip",
        )
        for column, name, colour, dash in lines
        if column in table
    ]


def accuracy_by_margin(behaviour: Behaviour) -> go.Figure:
    """Accuracy by how far apart the two quantities truly are."""
    table = behaviour.by_margin
    model = go.Scatter(
        x=table["quantity_margin"].tolist(),
        y=table["accuracy"],
        name="model (95% interval)",
        mode="lines+markers",
        error_y=style.spanning(table["accuracy"], table["low"], table["high"]) | {"color": style.MODEL},
        line_color=style.MODEL,
        marker_size=11,
        unselected_marker_opacity=0.7,
        customdata=table[["margin_bin"]].to_numpy().tolist(),
        hovertext=_hover(table),
        hoverinfo="x+text",
    )
    x = "Quantity Margin: log₁₀ of first ÷ second (decades)"
    traces = [model, *_comparison_lines(table)]
    return style.figure(traces, x, "accuracy", 400, yaxis_range=[-0.03, 1.05], xaxis_type="category")


def accuracy_by_decider(behaviour: Behaviour) -> go.Figure:
    """Where the cues conflict, a model that follows one of them is right only where that one decides."""
    colours = (style.MODEL, "#7CC7B4", "#00543F", style.EDITED, style.CONTROL)
    bars = [
        go.Bar(
            x=[f"{row.cues}<br>n = {row.n:,}" for row in rows.itertuples()],
            y=rows["accuracy"],
            name=way,
            marker_color=colour,
            error_y=style.spanning(rows["accuracy"], rows["low"], rows["high"]),
            hovertemplate="%{y:.2f}",
        )
        for (way, rows), colour in zip(behaviour.by_decider.groupby("answer", sort=False), colours, strict=False)
    ]
    return style.figure(bars, "", "accuracy (95% interval)", 270, yaxis_range=[0, 1.05])


def _axis(labels: dict[Any, str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels.values()),
        "range": [-0.5, len(labels) - 0.5],
        "showgrid": False,
        "zeroline": False,
    }


def _grid(
    table: pd.DataFrame, x: str, y: str, columns: dict[Any, str], rows: dict[Any, str], titles: tuple[str, str]
) -> go.Figure:
    """`columns` and `rows` give the label of each value of `x` and of `y`, in their order."""
    across = [list(columns).index(value) for value in table[x]]
    up = [list(rows).index(value) for value in table[y]]
    z = np.full((len(rows), len(columns)), np.nan)
    z[up, across] = table["accuracy"]
    colourbar = {"title": {"text": "accuracy", "side": "right"}, "thickness": 12}
    cells = go.Heatmap(
        z=z, zmin=0, zmax=1, colorscale=style.WRONG_TO_RIGHT, colorbar=colourbar, xgap=2, ygap=2, hoverinfo="skip"
    )
    # A heat map reports no clicks, so a scatter of labels lies on top.
    on_dark = (table["accuracy"] - 0.5).abs() > 0.35
    labels = go.Scatter(
        x=across,
        y=up,
        mode="markers+text" if len(columns) <= 12 else "markers",
        text=[f"{value:.2f}" for value in table["accuracy"]],
        textfont={"color": np.where(on_dark, "white", "#1A1A1A").tolist(), "size": 11},
        marker={"symbol": "square", "size": 24, "color": "rgba(0,0,0,0)"},
        customdata=table[[x, y]].to_numpy().tolist(),
        hovertext=_hover(table),
        hoverinfo="text",
    )
    figure = style.figure([cells, labels], *titles, 420, showlegend=False)
    return figure.update_xaxes(_axis(columns)).update_yaxes(_axis(rows))


def cue_grid(behaviour: Behaviour) -> go.Figure:
    """Accuracy by number cue and unit cue. They conflict in the top left and bottom right."""
    table = behaviour.by_cues
    numbers = {value: f"{value:g}<br>to {value + 1:g}".replace("-", "−") for value in sorted(set(table["number_bin"]))}
    units = {value: f"{value:g}".replace("-", "−") for value in sorted(set(table["unit_bin"]))}
    return _grid(table, "number_bin", "unit_bin", numbers, units, ("number cue (decades)", "unit cue (decades)"))


def unit_grid(behaviour: Behaviour) -> go.Figure:
    """Accuracy by the two units, for the commonest 30."""
    order = {unit: style.plain(unit, 12) or "no unit" for unit in behaviour.units}
    table = behaviour.by_units
    table = table[table["first_unit"].isin(list(order)) & table["second_unit"].isin(list(order))]
    return _grid(table, "second_unit", "first_unit", order, order, ("second unit", "first unit"))


def position_bias(behaviour: Behaviour) -> go.Figure:
    """Each pair's margin in both orders. Without position bias, all would lie on the diagonal."""
    rows = behaviour.study.rows.head(_MOST_POINTS)
    reach = float(rows[["margin", "swapped_margin"]].abs().to_numpy().max())
    points = go.Scatter(
        x=rows["swapped_margin"],
        y=rows["margin"],
        mode="markers",
        marker={"color": style.MODEL, "size": 5, "opacity": 0.55},
        hovertext=_pair_names(rows),
        hoverinfo="text",
        showlegend=False,
    )
    line = {"color": style.CONTROL, "dash": "dash"}
    diagonal = go.Scatter(
        x=[-reach, reach], y=[-reach, reach], mode="lines", line=line, name="no bias", hoverinfo="skip"
    )
    return style.figure(
        [points, diagonal], "margin in the other order (nats)", "margin in the typed order (nats)", showlegend=True
    )


def edit_effects(behaviour: Behaviour) -> go.Figure:
    """Each pair's margin under the edit and under its control. Where they do nothing, it lies on the diagonal."""
    rows = behaviour.study.rows.head(_MOST_POINTS)
    pairs = _pair_names(rows)
    ends = [rows["margin"].min(), rows["margin"].max()]
    traces = [go.Scatter(x=ends, y=ends, mode="lines", line_color=style.MODEL, name="unedited", hoverinfo="skip")]
    traces += [
        go.Scatter(
            x=rows["margin"],
            y=rows[f"{name}_margin"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 6, "opacity": 0.7},
            hovertext=pairs,
            hoverinfo="text+y",
        )
        for name, colour, symbol in (("control", style.CONTROL, "x"), ("edited", style.EDITED, "circle"))
        if f"{name}_margin" in rows
    ]
    return style.figure(traces, "unedited margin (nats)", "margin under the edit (nats)")
