"""Figures of rating scales, scores and quantities in a model's embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Evenness
from numlens.analyses.scales.layout import Layout, Map
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview
from numlens.views import style

_DISSIMILARITY = "dissimilarity (1 − cosine)"
_NEAR_TO_FAR = [[0, "#F2F2F2"], [0.5, "#4DB39C"], [1, "#00503F"]]
_LOW_TO_HIGH = [[0, style.EDITED], [1, style.MODEL]]
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")
_UNIT_COLOURS = (style.MODEL, style.EDITED, style.FIRST, style.SECOND, style.CONTROL)
_BAND = "rgba(138, 143, 152, 0.2)"


def _ticks(labels: Sequence[str], longest: int = 18, most: int = 26) -> dict[str, Any]:
    """Labels at 0, 1, 2…: as categories, Plotly would take those that look like numbers or dates for such."""
    at = list(range(0, len(labels), -(-len(labels) // most)))
    return {"tickvals": at, "ticktext": [style.plain(labels[i], longest) for i in at], "zeroline": False}


def _errors(table: pd.DataFrame, column: str) -> dict[str, Any]:
    return style.spanning(*(table[column + end] for end in ("", "_low", "_high")))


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
    drawn = style.figure([cells], "", "", 400)
    ticks = _ticks(result.levels, most=16) | {"showgrid": False}
    return drawn.update_xaxes(**ticks).update_yaxes(**ticks, autorange="reversed")


def _free_side(points: np.ndarray, i: int) -> str:
    """Where a label goes: away from the points nearby, or above or below where none is close."""
    away = np.delete(points[i] - points, i, axis=0) / np.ptp(points, axis=0).max()
    x, y = (away / (np.linalg.norm(away, axis=1, keepdims=True) ** 3 + 1e-12)).sum(axis=0)
    if abs(x) > max(abs(y), 50):
        return "middle right" if x > 0 else "middle left"
    return "top center" if y >= 0 else "bottom center"


def scale_map(result: Layout, drawn: Map | None = None, height: int = 400) -> go.Figure:
    """The levels, joined in their order; amounts are joined within each unit. `drawn` is an aligned map."""
    points = (drawn or result.map).points
    units = [amount.unit for amount in result.amounts] if isinstance(result, Equivalence) else [""] * len(points)
    traces = []
    for number, unit in enumerate(dict.fromkeys(units)):
        rows, colour = [i for i in range(len(points)) if units[i] == unit], _UNIT_COLOURS[number % len(_UNIT_COLOURS)]
        marker = {"color": colour} if unit else {"color": rows, "colorscale": _LOW_TO_HIGH}
        traces.append(
            go.Scatter(
                x=points[rows, 0],
                y=points[rows, 1],
                mode="lines+markers+text",
                text=[style.plain(result.levels[i], 18) for i in rows],
                textposition=[_free_side(points, i) for i in rows],
                textfont={"size": 13 if len(points) <= 12 else 11},
                marker={"size": 11, "symbol": _SYMBOLS[number % len(_SYMBOLS)], **marker},
                line={"color": colour if unit else style.CONTROL, "width": 1},
                hoverinfo="text",
                cliponaxis=False,
            )
        )
    titles = ("", "") if drawn else ("first axis (1 − cosine)", "second axis")
    figure = style.figure(traces, *titles, height, showlegend=False, margin={"l": 45, "r": 45})  # room for labels
    hidden = {"zeroline": False, "showgrid": False, "showticklabels": drawn is None}
    return figure.update_xaxes(**hidden).update_yaxes(**hidden, scaleanchor="x")


def scale_steps(result: Evenness) -> go.Figure:
    """On an even scale, all bars reach the line."""
    steps = result.steps
    names = [f"{low} → {high}" for low, high in zip(steps["from"], steps["to"], strict=True)]
    bars = go.Bar(
        y=steps["length"],
        error_y=_errors(steps, "length"),
        marker_color=style.MODEL,
        hovertext=[style.plain(name, 60) for name in names],
        hovertemplate="%{hovertext}: %{y:.3g}<extra></extra>",
    )
    slanted = max(map(len, names)) > 6
    drawn = style.figure([bars], "", _DISSIMILARITY, 380 if slanted else 320)
    drawn.update_xaxes(**_ticks(names, 26), tickangle=-60 if slanted else None, ticklabeloverflow="allow")
    return drawn.add_hline(steps["length"].mean(), line={"color": style.CONTROL, "dash": "dash", "width": 1})


def _dots(table: pd.DataFrame, column: str, names: Sequence[str], title: str, height: int) -> go.Figure:
    dots = go.Scatter(
        x=table[column],
        y=list(range(len(table))),
        mode="markers",
        marker={"size": 11, "color": style.MODEL},
        error_x=_errors(table, column),
        hovertemplate="%{x:.3f}<extra></extra>",
    )
    drawn = style.figure([dots], title, "", height, showlegend=False).update_xaxes(showgrid=True)
    return drawn.update_yaxes(**_ticks(names, 24), range=[len(table) - 0.5, -0.5])


def scale_fits(result: Layout) -> go.Figure:
    """The correlation with each ideal. For a rating, grey is the range of shuffled levels' linearity."""
    drawn = _dots(result.fit_table, "fit", list(result.fits), "correlation (95% interval)", 320)
    if isinstance(result, Evenness):
        drawn.add_vrect(result.baseline.low, result.baseline.high, fillcolor=_BAND, line_width=0, layer="below")
    return drawn.update_xaxes(zeroline=True, rangemode="tozero")


def scale_triplets(result: Equivalence) -> go.Figure:
    """For each amount, whether it leans to its equal value or to its numeral in another unit."""
    table = result.table
    names = [f"{row.amount}: {row.same_numeral} or {row.equal_value}" for row in table.itertuples()]
    drawn = _dots(table, "lean", names, "← same numeral · equal value →", 320)
    return drawn.update_xaxes(range=[-1, 1], zeroline=True).update_yaxes(**_ticks(names, 34))


def scale_ranking(ranking: Ranking) -> go.Figure:
    best = ranking.best
    title = f"{best.metric_title.lower()} (95% interval)"
    drawn = _dots(ranking.table, best.metric, ranking.names, title, 110 + 40 * len(ranking.names))
    drawn.add_vline(best.baseline.value, line={"color": style.CONTROL, "dash": "dash", "width": 1})
    return drawn.update_xaxes(range=[min(0, ranking.table[best.metric].min()) - 0.05, 1.02])


def scale_overview(overview: ScaleOverview) -> go.Figure:
    """Linearity by scale and model, with the best of each first."""
    grid = overview.table.pivot_table("linearity", "scale", "model")
    grid = grid.loc[
        grid.mean(axis=1).sort_values(ascending=False).index, grid.mean().sort_values(ascending=False).index
    ]
    cells = go.Heatmap(
        z=grid.to_numpy(),
        zmin=0,
        zmax=1,
        colorscale=[[0, "#F2F2F2"], [1, "#1FAE8F"]],
        showscale=False,
        textfont={"color": "#1A1A1A"},
        texttemplate="%{z:.2f}",
        xgap=2,
        ygap=2,
        hoverinfo="skip",
    )
    drawn = style.figure([cells], "linearity", "", 480)
    drawn.update_xaxes(**_ticks(list(grid.columns), 24), showgrid=False, side="top")
    return drawn.update_yaxes(**_ticks(list(grid.index), 26), showgrid=False, autorange="reversed")


def scale_by_layer(result: ByLayer, marked: int | None = None) -> go.Figure:
    table, first = result.table, result.at(1)

    def band(column: str, fill: str) -> go.Scatter:
        x, y = np.r_[table["layer"], table["layer"][::-1]], np.r_[table[f"{column}_low"], table[f"{column}_high"][::-1]]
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

    traces = [band("chance", _BAND), band(first.metric, "rgba(0, 153, 122, 0.2)")]
    if isinstance(first, Evenness):
        traces += [
            line("linearity", "linear", style.MODEL),
            line("fit_logarithmic", "logarithmic", style.EDITED, "dot"),
            line("fit_stretched", "stretched at the ends", style.SECOND, "dashdot"),
            line("chance", "shuffled", style.CONTROL, "dash"),
        ]
    else:
        traces += [
            line(first.metric, "than the same numeral", style.MODEL),
            line("control", "than an unrelated amount", style.EDITED, "dot"),
            line("chance", "chance", style.CONTROL, "dash"),
        ]
    title = "correlation with the ideal" if isinstance(first, Evenness) else "equal value is nearer (share)"
    drawn = style.figure(traces, "layer (after this block)", title)
    return drawn if marked is None else drawn.add_vline(marked, line={"color": style.CONTROL, "width": 1})
