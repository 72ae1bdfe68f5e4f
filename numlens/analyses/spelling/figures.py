"""Figures of respelled questions."""

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.spelling.study import SpellingStudy
from numlens.views import style


def spelling_grid(result: Respelled) -> go.Figure:
    """The typed order's margin in each spelling. A point's customdata is its two texts; a cell not yet run is blank."""
    rows = result.rows
    across = [result.seconds.index(text) for text in rows["second"]]
    down = [result.firsts.index(text) for text in rows["first"]]
    margins = rows["margin"].to_numpy(float)
    grid = np.full((len(result.firsts), len(result.seconds)), np.nan)
    grid[down, across] = margins
    reach = float(np.abs(margins).max(initial=1))
    cells = go.Heatmap(
        z=grid,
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
    marked = [f"{margin:+z.1f}{marks[right]}" for margin, right in zip(margins, rows["right"], strict=True)]
    # A heat map reports no clicks, so a scatter of labels lies on top.
    labels = go.Scatter(
        x=across,
        y=down,
        mode="markers+text",
        text=[text.replace("-", "−") for text in marked],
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
    drawn = style.figure([cells, labels], "second quantity", "first quantity", 340, showlegend=False)
    # The nearest label takes a click however far it is, so that all of its cell does.
    drawn.update_layout(hovermode="closest", hoverdistance=-1, dragmode=False)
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
            x=group["pair"].map(place),
            y=group["towards"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 8, "opacity": 0.8},
            hovertext=[f"{a} or {b}" for a, b in zip(group["first"], group["second"], strict=True)],
            hoverinfo="text+y",
        )
        for name, group, colour, symbol in (
            ("two units", rows[~same], style.EDITED, "circle-open"),
            ("the same unit", rows[same], style.MODEL, "diamond"),
        )
    ]
    drawn = style.figure(traces, "pair, in order of its mean margin", "margin towards the truth (nats)", 360)
    return drawn.add_hline(0, line={"color": style.CONTROL, "width": 1})
