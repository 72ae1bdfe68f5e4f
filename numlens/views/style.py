"""Colours and layout that all figures share. The colours hold for colour-blind readers, on light and dark."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from numlens.core.intervals import Estimate

FIRST = "#2F86C9"
SECOND = "#D97F00"
EDITED = "#C2529B"
CONTROL = "#8A8F98"
MODEL = "#00997A"
WRONG_TO_RIGHT = [[0, "#B5478F"], [0.5, "#F2F2F2"], [1, "#00896D"]]

#: The pixels that a slide at 1280 × 720 leaves between a figure's axes, under a sentence of three lines.
_STAGE_HEIGHT = 340
_SMALLEST_TYPE = 10


def plain(text: str, longest: int = 30) -> str:
    """Text that Plotly shows as it is, with no markup and no template fields."""
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return html.escape(shown, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def side_colours(margins: list[float]) -> list[str]:
    return [FIRST if margin > 0 else SECOND for margin in margins]


def spanning(values: ArrayLike, lows: ArrayLike, highs: ArrayLike) -> dict[str, Any]:
    """Error bars from each low to its high."""
    value, low, high = np.array([values, lows, highs], dtype=float)
    return {"array": (high - value).tolist(), "arrayminus": (value - low).tolist(), "color": CONTROL, "thickness": 1.2}


def whiskers(estimates: Iterable[Estimate | None]) -> dict[str, Any]:
    """Error bars that span the intervals."""
    ends = [(estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3 for estimate in estimates]
    return spanning(*np.reshape(ends, (-1, 3)).T)


def band(x: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str) -> go.Scatter:
    """The intervals of a line, as a faint area. Places without an interval are passed over."""
    places = np.array([x, lows, highs], dtype=float)
    along, low, high = places[:, np.isfinite(places).all(0)]
    outline = {"x": np.r_[along, along[::-1]], "y": np.r_[low, high[::-1]]}
    return go.Scatter(
        **outline, fill="toself", fillcolor=colour, opacity=0.18, mode="none", hoverinfo="skip", showlegend=False
    )


def figure(traces: list[Any], x: str, y: str, height: int = 340, **layout: Any) -> go.Figure:
    usual = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "xaxis": {"title": {"text": x}, "automargin": True, "fixedrange": True},
        "yaxis": {"title": {"text": y}, "automargin": True, "fixedrange": True},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0},
    }
    return go.Figure(traces, usual).update_layout(**layout)  # an update takes Plotly three times as long


def name_sides(drawn: go.Figure, names: tuple[str, str]) -> go.Figure:
    """Say in the corners which quantity each sign of the margin favours."""
    for name, arrow, colour, y in zip(names, "▲▼", (FIRST, SECOND), (1, 0), strict=True):
        drawn.add_annotation(
            text=f"{arrow} favours {plain(name)}",
            font={"color": colour, "size": 13},
            xref="paper",
            yref="paper",
            x=0.01,
            y=y,
            showarrow=False,
        )
    return drawn


def unfaded(drawn: go.Figure) -> go.Figure:
    """A copy in which a click dims no other mark. Plotly's dimming would outlast the choice, as after Back."""
    copy = go.Figure(drawn)
    for trace in copy.data:
        if "unselected" not in trace or "opacity" not in trace.unselected.marker:
            continue
        opacity = trace.marker.opacity
        if opacity is None or isinstance(opacity, int | float):
            trace.unselected.marker.opacity = 1 if opacity is None else opacity
    return copy


def _labelled_rows(drawn: go.Figure, axis: go.layout.YAxis) -> int:
    """How many labels a vertical axis insists on. That is 0 for an axis of numbers, whose ticks Plotly spaces."""
    if axis.ticktext is not None:
        return len(axis.ticktext)
    rows = set()
    for trace in drawn.data:
        if "y" in trace and trace.y is not None and (trace.yaxis or "y") == axis.plotly_name.replace("axis", ""):
            rows.update(trace.y)
    has_names = any(isinstance(row, str) for row in rows)
    labels_each_row = axis.dtick == 1 and any(trace.type == "heatmap" for trace in drawn.data)
    return len(rows) if has_names or labels_each_row else 0


def enlarged(drawn: go.Figure, size: int = 20) -> go.Figure:
    """A copy for a projector: type of this many pixels where that fits, and the height of whatever holds it."""
    large = go.Figure(drawn)
    font = {"size": size}
    tick_size = round(size * 0.9)
    crowded_size = round(size * 0.75)
    large.update_layout(font=font, legend_font=font, hoverlabel_font=font, height=None, margin_t=2 * size)
    large.update_annotations(font=font)
    for axis in large.select_xaxes():
        crowded = axis.ticktext is not None and len(axis.ticktext) > 16
        axis.update(title_font=font, tickfont_size=crowded_size if crowded else tick_size)
    for axis in large.select_yaxes():
        row_height = _STAGE_HEIGHT / max(_labelled_rows(large, axis), 1)
        axis.update(title_font=font, tickfont_size=min(tick_size, max(round(row_height / 1.2), _SMALLEST_TYPE)))
    for trace in large.data:
        if "textfont" in trace:
            crowded = trace.textfont.size is not None and trace.textfont.size < 14
            trace.textfont.size = crowded_size if crowded else tick_size
        if trace.type == "heatmap":
            trace.colorbar.update(title_font=font, tickfont_size=round(size * 0.8))
    return large
