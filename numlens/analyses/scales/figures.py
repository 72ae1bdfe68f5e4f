"""Figures of rating scales, scores and quantities in a model's embeddings."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Evenness
from numlens.analyses.scales.layout import Layout, Map
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, above_shuffled
from numlens.views import style

_DISSIMILARITY = "dissimilarity (1 − cosine)"
_NEAR_TO_FAR = [[0, "#F2F2F2"], [0.5, "#4DB39C"], [1, "#00503F"]]
_LOW_TO_HIGH = [[0, style.EDITED], [1, style.MODEL]]
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")
_UNIT_COLOURS = (style.MODEL, style.EDITED, style.FIRST, style.SECOND, style.CONTROL)
_GREY_BAND = "rgba(138, 143, 152, 0.25)"
_GREEN_BAND = "rgba(0, 153, 122, 0.2)"
_DASHED = {"color": style.CONTROL, "dash": "dash", "width": 1}


def _ticks(labels: Sequence[str], longest: int = 18, most: int = 26) -> dict[str, Any]:
    """An axis with these labels at 0, 1, 2 and so on.

    They are not given as categories, since Plotly would take some of those for numbers or dates.
    """
    positions = list(range(0, len(labels), math.ceil(len(labels) / most)))
    return {"tickvals": positions, "ticktext": [style.plain(labels[i], longest) for i in positions], "zeroline": False}


def _error_bars(table: pd.DataFrame, column: str) -> dict[str, Any]:
    return style.spanning(table[column], table[f"{column}_low"], table[f"{column}_high"])


def scale_matrix(result: Layout) -> go.Figure:
    """On an even scale, the colour deepens steadily away from the diagonal."""
    names = [style.plain(level) for level in result.levels]
    cells = go.Heatmap(
        z=result.dissimilarity,
        zmin=0,
        colorscale=_NEAR_TO_FAR,
        colorbar={"title": {"text": _DISSIMILARITY, "side": "right"}, "thickness": 12},
        text=[[f"{row} and {column}" for column in names] for row in names],
        hovertemplate="%{text}: %{z:.3g}<extra></extra>",
    )
    figure = style.figure([cells], "", "", 400)
    ticks = _ticks(result.levels, most=16) | {"showgrid": False}
    return figure.update_xaxes(**ticks).update_yaxes(**ticks, autorange="reversed")


def _label_side(points: np.ndarray, i: int) -> str:
    """Where a point's label goes: away from the points nearby, or above or below where none is close."""
    offsets = np.delete(points[i] - points, i, axis=0) / np.ptp(points, axis=0).max()
    distances = np.linalg.norm(offsets, axis=1, keepdims=True)
    push_x, push_y = (offsets / (distances**3 + 1e-12)).sum(axis=0)  # the points repel as charges do
    if abs(push_x) > max(abs(push_y), 50):
        return "middle right" if push_x > 0 else "middle left"
    return "top center" if push_y >= 0 else "bottom center"


def scale_map(result: Layout, drawn: Map | None = None, height: int = 400, name: str = "") -> go.Figure:
    """The levels, joined in their order. Amounts are joined within each unit.

    In a ranking, `drawn` is the map as it was aligned to the best model's, and `name` is the model's name.
    """
    points = (drawn or result.map).points
    units = [amount.unit for amount in result.amounts] if isinstance(result, Equivalence) else [""] * len(points)
    traces = []
    for unit, colour, symbol in zip(dict.fromkeys(units), cycle(_UNIT_COLOURS), cycle(_SYMBOLS)):
        rows = [i for i in range(len(points)) if units[i] == unit]
        fill = {"color": colour} if unit else {"color": rows, "colorscale": _LOW_TO_HIGH}
        traces.append(
            go.Scatter(
                x=points[rows, 0],
                y=points[rows, 1],
                mode="lines+markers+text",
                text=[style.plain(result.levels[i], 18) for i in rows],
                textposition=[_label_side(points, i) for i in rows],
                textfont={"size": 13 if len(points) <= 12 else 11},
                marker={"size": 11, "symbol": symbol, **fill},
                line={"color": colour if unit else style.CONTROL, "width": 1},
                hoverinfo="text",
                cliponaxis=False,
            )
        )
    titles = ("", "") if drawn else ("first axis (1 − cosine)", "second axis")
    figure = style.figure(traces, *titles, height, showlegend=False, margin={"l": 45, "r": 45})  # room for labels
    if name:
        figure.update_layout(title={"text": style.plain(name, 60), "x": 0.5, "xanchor": "center"}, margin_t=55)
    axis = {"zeroline": False, "showgrid": False, "showticklabels": drawn is None}
    return figure.update_xaxes(**axis).update_yaxes(**axis, scaleanchor="x")


def scale_steps(result: Evenness) -> go.Figure:
    """On an even scale, all bars reach the line."""
    steps = result.steps
    names = [f"{low} → {high}" for low, high in zip(steps["from"], steps["to"], strict=True)]
    bars = go.Bar(
        y=steps["length"],
        error_y=_error_bars(steps, "length"),
        marker_color=style.MODEL,
        hovertext=[style.plain(name, 60) for name in names],
        hovertemplate="%{hovertext}: %{y:.3g}<extra></extra>",
    )
    slanted = max(map(len, names)) > 6
    figure = style.figure([bars], "", _DISSIMILARITY, 380 if slanted else 320)
    figure.update_xaxes(**_ticks(names, 26), tickangle=-60 if slanted else None, ticklabeloverflow="allow")
    return figure.add_hline(steps["length"].mean(), line=_DASHED)


def _dots(table: pd.DataFrame, column: str, names: Sequence[str], title: str, height: int) -> go.Figure:
    dots = go.Scatter(
        x=table[column],
        y=list(range(len(table))),
        mode="markers",
        marker={"size": 11, "color": style.MODEL},
        error_x=_error_bars(table, column),
        hovertemplate="%{x:.3f}<extra></extra>",
        showlegend=False,
    )
    figure = style.figure([dots], title, "", height, showlegend=False).update_xaxes(showgrid=True)
    return figure.update_yaxes(**_ticks(names, 24), range=[len(table) - 0.5, -0.5])


def scale_fits(result: Layout) -> go.Figure:
    """The correlation with each ideal. For a rating, grey is the range of shuffled levels' linearity."""
    figure = _dots(result.fit_table, "fit", list(result.fits), "correlation (95% interval)", 320)
    if isinstance(result, Evenness):
        figure.add_vrect(result.baseline.low, result.baseline.high, fillcolor=_GREY_BAND, line_width=0, layer="below")
    return figure.update_xaxes(zeroline=True, rangemode="tozero")


def scale_triplets(result: Equivalence) -> go.Figure:
    """For each amount, whether it leans to its equal value or to its numeral in another unit."""
    table = result.table
    names = [f"{row.amount}: {row.same_numeral} or {row.equal_value}" for row in table.itertuples()]
    figure = _dots(table, "lean", names, "← same numeral · equal value →", 320)
    return figure.update_xaxes(range=[-1, 1], zeroline=True).update_yaxes(**_ticks(names, 34))


def scale_ranking(ranking: Ranking) -> go.Figure:
    """Each model's score. For a rating, grey is the range that the same model gives with the levels shuffled."""
    table = ranking.table
    best = ranking.best
    title = f"{best.metric_title.lower()} (95% interval)"
    figure = _dots(table, best.metric, ranking.names, title, height=130 + 40 * len(table))
    if isinstance(best, Evenness):
        figure.add_bar(
            name="95% of the orders of shuffled levels",
            base=table["chance_low"].tolist(),
            x=(table["chance_high"] - table["chance_low"]).tolist(),
            y=list(range(len(table))),
            orientation="h",
            width=0.6,
            marker_color=_GREY_BAND,
            hoverinfo="skip",
        )
        lowest = min(table["linearity"].min(), table["chance_low"].min())
    else:
        chance = [best.baseline.value] * 2
        figure.add_scatter(name="chance", x=chance, y=[-0.5, len(table) - 0.5], mode="lines", line=_DASHED)
        lowest = 0
    return figure.update_xaxes(range=[lowest - 0.05, 1.02]).update_layout(showlegend=True)


def scale_overview(overview: ScaleOverview) -> go.Figure:
    """Linearity by scale and model, with the best of each first. A figure in brackets does not beat shuffled levels."""
    linearity = overview.table.pivot_table("linearity", "scale", "model")
    scales = linearity.mean(axis=1).sort_values(ascending=False).index
    models = linearity.mean(axis=0).sort_values(ascending=False).index
    linearity = linearity.loc[scales, models]
    shuffled_high = overview.table.pivot_table("shuffled_high", "scale", "model").loc[scales, models]
    cells = go.Heatmap(
        z=linearity.to_numpy(),
        zmin=0,
        zmax=1,
        colorscale=[[0, "#F2F2F2"], [1, "#1FAE8F"]],
        showscale=False,
        text=np.vectorize(_overview_cell)(linearity, shuffled_high).tolist(),
        textfont={"color": "#1A1A1A"},
        texttemplate="%{text}",
        xgap=2,
        ygap=2,
        hoverinfo="skip",
    )
    figure = style.figure([cells], "linearity; in brackets, within the range of shuffled levels", "", 480)
    figure.update_xaxes(**_ticks(list(models), 24), showgrid=False, side="top")
    return figure.update_yaxes(**_ticks(list(scales), 26), showgrid=False, autorange="reversed")


def _overview_cell(linearity: float, shuffled_high: float) -> str:
    if math.isnan(linearity):
        return ""
    return f"{linearity:z.2f}" if above_shuffled(linearity, shuffled_high) else f"({linearity:z.2f})"


def scale_by_layer(result: ByLayer, marked: int | None = None) -> go.Figure:
    """The score after each block, beside chance. A line stands at the `marked` layer."""
    table = result.table

    def band(column: str, fill: str) -> go.Scatter:
        x = np.concatenate([table["layer"], table["layer"][::-1]])
        y = np.concatenate([table[f"{column}_low"], table[f"{column}_high"][::-1]])
        return go.Scatter(x=x, y=y, fill="toself", fillcolor=fill, mode="none", hoverinfo="skip", showlegend=False)

    def line(column: str, name: str, colour: str, dash: str = "solid") -> go.Scatter:
        return go.Scatter(
            x=table["layer"],
            y=table[column],
            name=name,
            mode="lines+markers" if dash == "solid" else "lines",
            line={"color": colour, "dash": dash},
            hovertemplate="layer %{x}: %{y:.2f}<extra></extra>",
        )

    traces = [band("chance", _GREY_BAND), band(result.metric, _GREEN_BAND)]
    if result.measurement.scale.kind == "rating":
        title = "correlation with the ideal"
        traces += [
            line("linearity", "linear", style.MODEL),
            line("fit_logarithmic", "logarithmic", style.EDITED, "dot"),
            line("fit_stretched", "stretched at the ends", style.SECOND, "dashdot"),
            line("chance", "shuffled", style.CONTROL, "dash"),
        ]
    else:
        title = "equal value is nearer (share)"
        traces += [
            line("value_wins", "than the same numeral", style.MODEL),
            line("control", "than an unrelated amount", style.EDITED, "dot"),
            line("chance", "chance", style.CONTROL, "dash"),
        ]
    figure = style.figure(traces, "layer (after this block)", title)
    if marked is not None:
        figure.add_vline(marked, line={"color": style.CONTROL, "width": 1})
    return figure
