"""The conversion test as sentences, figures and tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.conversion.rivals import CEILING
from numlens.analyses.conversion.study import Conversion
from numlens.analyses.conversion.tournaments import Triangle
from numlens.analyses.sweep.choosing import linked_table
from numlens.core.intervals import Estimate
from numlens.prose import counted
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

_CORNERS = np.array([[0, 1.0], [1, -0.6], [-1, -0.6]])


def _estimates(estimates: Mapping[str, Estimate], colours: str | list[str], x: str, y: str) -> go.Figure:
    points = go.Scatter(
        x=[estimate.value for estimate in estimates.values()],
        y=list(estimates),
        mode="markers+text",
        text=[f"{estimate.value:z.2f}" for estimate in estimates.values()],
        textposition="top center",
        marker={"size": 13, "color": colours},
        error_x=style.whiskers(estimates.values()),
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    drawn = style.figure([points], x, y, 300, showlegend=False)
    return drawn.update_yaxes(range=[len(estimates) - 0.5, -0.8], type="category").update_xaxes(showgrid=True)


def rival_fits(result: Conversion) -> go.Figure:
    """How much of the margin each account predicts on numerals that it was not fitted to, beside the free ceiling."""
    colours = [style.CONTROL if name == CEILING else style.MODEL for name in result.fits]
    return _estimates(result.fits, colours, "R² on held-out numerals (95% interval)", "")


def slopes_by_gap(result: Conversion) -> go.Figure:
    """What a tenfold numeral adds with all else fixed. On one scale it is never negative."""
    drawn = _estimates(result.slopes, style.MODEL, "nats that a tenfold numeral adds", "decades between the units")
    return drawn.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})


def triangle(result: Conversion) -> go.Figure:
    """The triangle that is nearest to a firm circle. Each arrow points from the quantity taken for the larger."""
    strongest = result.evidence.triangles[0]
    following = np.roll(_CORNERS, -1, 0)
    middles = (_CORNERS + following) / 2 + [[0.3, 0.1], [0, -0.22], [-0.3, 0.1]]
    corners = [f"<b>{style.plain(text)}</b>" for text in strongest.corners]
    margins = [f"by {abs(edge):.1f}" for edge in strongest.edges]
    traces = [
        go.Scatter(x=places[:, 0], y=places[:, 1], mode="text", text=text, textfont_size=size, hoverinfo="skip")
        for places, text, size in ((_CORNERS, corners, 17), (middles, margins, 13))
    ]
    drawn = style.figure(traces, "arrows point to the smaller, in nats", "", 300, showlegend=False)
    colour = style.EDITED if result.firm_circles else style.CONTROL
    for start, end, edge in zip(_CORNERS, following, strongest.edges, strict=True):
        larger, smaller = (start, end) if edge > 0 else (end, start)
        tail = 0.75 * larger + 0.25 * smaller
        head = 0.25 * larger + 0.75 * smaller
        arrow = {"axref": "x", "ayref": "y", "arrowhead": 2, "arrowwidth": 2, "arrowcolor": colour, "text": ""}
        drawn.add_annotation(x=head[0], y=head[1], ax=tail[0], ay=tail[1], **arrow)
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    return drawn.update_xaxes(range=[-1.5, 1.5], **bare).update_yaxes(range=[-1, 1.2], **bare)


def _edge_rows(triangles: Sequence[Triangle]) -> pd.DataFrame:
    rows = [
        {
            "triangle": number,
            "first": circle.corners[edge],
            "second": circle.corners[(edge + 1) % 3],
            "both": circle.edges[edge],
            "predicted": circle.predicted and circle.predicted[edge],
            "second_prompt": circle.second_edges and circle.second_edges[edge],
        }
        for number, circle in enumerate(triangles, 1)
        for edge in range(3)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def conversion_view(result: Conversion) -> View:
    def table(name: str, rows: pd.DataFrame) -> Table:
        return linked_table(name, rows, result.made_for) if result.made_for else Table(name, rows)

    pairs = f"{counted(len(result.matches), 'pair')}: {result.setting}, seed {result.seed}."
    slopes = "On one scale a larger numeral never lowers the margin, whichever units meet."
    circles = f"The tournaments hold {counted(result.firm_circles, 'circle')} with every edge far beyond the noise."
    circles += " The strongest is shown." if result.firm_circles else " The nearest to one is shown."
    parts: list[Part] = [
        Origin(f"{result.made_for or 'a scoring function'}. {pairs}", result.recorded),
        Finding(result.sentence),
        Chart("rivals", rival_fits(result), result.fit_sentence),
        Chart("slopes-by-gap", slopes_by_gap(result), slopes),
        Note(f"{result.fit_sentence} {slopes}"),
        Note(result.choices_sentence),
        Chart("triangle", triangle(result), circles),
        Note(circles),
        table("triangles", _edge_rows(result.evidence.triangles)),
        table("tournaments", result.rows),
    ]
    if result.triangles:
        parts.append(table("aimed-triangles", _edge_rows(result.triangles)))
    return View("Conversion", parts)
