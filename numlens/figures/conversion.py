"""Figures of respelled questions and of the conversion test."""

import numpy as np
import plotly.graph_objects as go

from numlens.comparison.conversion import Conversion
from numlens.comparison.spelling import Respelled
from numlens.comparison.spelling_study import SpellingStudy
from numlens.figures import style


def spelling_grid(result: Respelled) -> go.Figure:
    """The typed order's margin in each spelling. A point's customdata is its two texts; a cell not yet run is blank."""
    rows = result.rows
    across = [result.seconds.index(text) for text in rows["second"]]
    down = [result.firsts.index(text) for text in rows["first"]]
    z = np.full((len(result.firsts), len(result.seconds)), np.nan)
    z[down, across] = margins = rows["margin"].to_numpy(float)
    reach = float(np.abs(margins).max(initial=1))
    cells = go.Heatmap(
        z=z,
        zmin=-reach,
        zmax=reach,
        # Pale enough at both ends for dark labels.
        colorscale=[[0, style.SECOND], [0.5, "#F2F2F2"], [1, "#4A9BD9"]],
        colorbar={"title": {"text": "margin (nats): + favours the first", "side": "right"}, "thickness": 12},
        xgap=3,
        ygap=3,
        hoverinfo="skip",
    )
    marks = {True: " ✓", False: " ✗", None: ""}
    # A heat map reports no clicks, so a scatter of labels lies on top.
    labels = go.Scatter(
        x=across,
        y=down,
        mode="markers+text",
        text=[f"{m:+z.1f}{marks[right]}".replace("-", "−") for m, right in zip(margins, rows["right"], strict=True)],
        textfont={"color": "#1A1A1A", "size": 15},
        marker={"symbol": "square", "size": 44, "color": "rgba(0,0,0,0)"},
        customdata=rows[["first", "second"]].to_numpy().tolist(),
        hovertext=[
            f"{style.plain(cell.first)} or {style.plain(cell.second)}<br>margin {cell.margin:+z.2f} nats<br>"
            f"in the other order {cell.swapped_margin:+z.2f}"
            for cell in result.cells
        ],
        hoverinfo="text",
    )
    drawn = style.figure([cells, labels], "second quantity", "first quantity", 340, showlegend=False, dragmode=False)
    for update, texts, colour, step in (
        (drawn.update_xaxes, result.seconds, style.SECOND, 1),
        (drawn.update_yaxes, result.firsts, style.FIRST, -1),
    ):
        update(
            tickvals=list(range(len(texts))),
            ticktext=[style.plain(text, 20) for text in texts],
            tickfont_color=colour,
            range=[-0.5, len(texts) - 0.5][::step],
            showgrid=False,
            zeroline=False,
        )
    return drawn


def spelling_spread(result: SpellingStudy) -> go.Figure:
    """Each pair's margins, a point a spelling. Exact conversion would give one point a pair, above the line."""
    rows = result.rows
    rows["towards"] = np.where(rows["truth"] == "first", 1, -1) * (rows["margin"] + rows["swapped_margin"]) / 2
    place = rows.groupby("pair")["towards"].mean().rank(method="first")
    same = rows["first_unit"] == rows["second_unit"]
    traces = [
        go.Scatter(
            x=own["pair"].map(place),
            y=own["towards"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 8, "opacity": 0.8},
            hovertext=[f"{a} or {b}" for a, b in zip(own["first"], own["second"], strict=True)],
            hoverinfo="text+y",
        )
        for name, own, colour, symbol in (
            ("two units", rows[~same], style.EDITED, "circle-open"),
            ("the same unit", rows[same], style.MODEL, "diamond"),
        )
    ]
    drawn = style.figure(traces, "pair, in order of its mean margin", "margin towards the truth (nats)", 360)
    return drawn.add_hline(0, line={"color": style.CONTROL, "width": 1})


def rival_fits(result: Conversion) -> go.Figure:
    """How much of the margin each account predicts, on numerals that it was not fitted to."""
    fits = result.fits
    points = go.Scatter(
        x=[fit.value for fit in fits.values()],
        y=list(fits),
        mode="markers+text",
        text=[f"{fit.value:z.2f}" for fit in fits.values()],
        textposition="top center",
        marker={"size": 13, "color": [style.CONTROL, style.MODEL, style.EDITED]},
        error_x=style.whiskers(fits.values()),
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    drawn = style.figure([points], "R² on held-out numerals (95% interval)", "", 300, showlegend=False)
    return drawn.update_yaxes(range=[2.5, -0.5]).update_xaxes(showgrid=True)


def triangle(result: Conversion) -> go.Figure:
    """The aimed triangle that is nearest to a circle. Each arrow points from the quantity taken for the larger."""
    found = result.strongest
    corners = np.array([[0, 1.0], [1, -0.6], [-1, -0.6]])
    middles = (corners + np.roll(corners, -1, 0)) / 2 + [[0.3, 0.1], [0, -0.22], [-0.3, 0.1]]
    second = found.second_edges or (None,) * 3
    margins = [
        f"by {abs(edge):.1f}" + ("" if other is None else f" ({other if edge > 0 else -other:z.1f})".replace("-", "−"))
        for edge, other in zip(found.edges, second, strict=True)
    ]
    traces = [
        go.Scatter(x=at[:, 0], y=at[:, 1], mode="text", text=text, textfont_size=size, hoverinfo="skip")
        for at, text, size in ((corners, [f"<b>{one}</b>" for one in found.corners], 17), (middles, margins, 13))
    ]
    note = "arrows point to the smaller, in nats" + " (second prompt)" * bool(found.second_edges)
    drawn = style.figure(traces, note, "", 300, showlegend=False)
    for start, end, edge in zip(corners, np.roll(corners, -1, 0), found.edges, strict=True):
        (ax, ay), (x, y) = (0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end)[:: 1 if edge > 0 else -1]
        colour = style.EDITED if found.circle else style.CONTROL
        drawn.add_annotation(x=x, y=y, ax=ax, ay=ay, axref="x", ayref="y", arrowhead=2, arrowwidth=2, arrowcolor=colour)
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    return (
        drawn.update_annotations(text="").update_xaxes(range=[-1.5, 1.5], **bare).update_yaxes(range=[-1, 1.2], **bare)
    )
