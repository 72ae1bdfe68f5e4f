"""Estimates as dots with their intervals, one row for each."""

from collections.abc import Mapping

import plotly.graph_objects as go

from numlens.core.intervals import Estimate
from numlens.views import style


def dots(name: str, estimates: Mapping[str, Estimate], colour: str, symbol: str) -> go.Scatter:
    """One series. The keys of `estimates` name its rows."""
    return go.Scatter(
        x=[estimate.value for estimate in estimates.values()],
        y=[style.plain(label, 40) for label in estimates],
        name=name,
        mode="markers",
        orientation="h",
        offsetgroup=name,
        marker={"size": 10, "color": colour, "symbol": symbol},
        error_x=style.whiskers(estimates.values()) | {"color": None, "width": 0},
        hovertext=[f"{estimate}, n = {estimate.n}" for estimate in estimates.values()],
        hoverinfo="y+text+name",
    )


def dot_rows(series: list[go.Scatter], x: str, row_height: int, baseline: float) -> go.Figure:
    """Several series side by side in each row, with a dotted line at chance or at no effect."""
    height = 110 + row_height * max(len(trace.y) for trace in series)
    figure = style.figure(series, x, "", height, scattermode="group", scattergap=0.5)
    figure.add_vline(baseline, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return figure.update_yaxes(autorange="reversed", type="category", dtick=1)
