"""Figures of one comparison."""

from collections.abc import Sequence

import plotly.graph_objects as go

from numlens.analyses.compare.parts import Parts
from numlens.fitted.atlas import ActivationMap
from numlens.quantities import Cues
from numlens.task.results import DIAL_REACH, IMPROBABLE, Control, DialCurve, LensRow, visible
from numlens.views import style

_SIDES = ("the first", "the second")


def lens(
    rows: Sequence[LensRow],
    edited: Sequence[LensRow] | None = None,
    control: Control | None = None,
    names: tuple[str, str] = _SIDES,
    start: int = 0,
) -> go.Figure:
    """The margin at the decision token after each layer from `start` on, with its likeliest token along the top."""
    rows, edited = rows[start:], edited[start:] if edited else None
    layers, margins = [row.layer for row in rows], [row.margin for row in rows]
    tops = ["<br>".join(f"{style.plain(visible(token))}  {p:.2f}" for token, p in row.top) for row in rows]
    traces = [
        go.Bar(
            x=layers,
            y=margins,
            name="unedited",
            marker_color=style.side_colours(margins),
            marker_opacity=[1 if row.probability >= IMPROBABLE else 0.3 for row in rows],
            text=tops,
            textposition="none",
            hovertemplate="layer %{x}: %{y:+.2f} nats<br><br>%{text}<extra></extra>",
        ),
        go.Scatter(x=layers, y=[None] * len(layers), xaxis="x2", showlegend=False),
    ]
    hover = "layer %{x}: %{y:+.2f} nats"
    if control:
        line: dict[str, object] = {"color": style.CONTROL, "dash": "dot"}
        traces.append(
            go.Scatter(x=layers, y=control.lens[start:], name="control", mode="lines", line=line, hovertemplate=hover)
        )
    if edited:
        line = {"color": style.EDITED, "width": 3}
        traces.append(
            go.Scatter(
                x=layers,
                y=[row.margin for row in edited],
                name="edited",
                mode="lines+markers",
                line=line,
                hovertemplate=hover,
            )
        )
    span = [layers[0] - 0.6, layers[-1] + 0.6]
    tokens = [style.plain(visible(row.top[0][0]), 9) for row in rows]
    short = len(layers) <= 16
    drawn = style.figure(
        traces,
        f"layer ({f'0 to {start - 1} read nothing; ' if start else ''}its top token is above)",
        "margin (nats)",
        280 if short else 340,
        xaxis_range=span,
        xaxis_dtick=1 if short else None,
        showlegend=bool(edited),
        legend={"y": 0, "yref": "container", "yanchor": "bottom"},
        xaxis2={
            "overlaying": "x",
            "side": "top",
            "range": span,
            "tickvals": layers,
            "ticktext": tokens,
            "tickangle": 0 if len(layers) * max(map(len, tokens)) <= 64 else -90,
            "automargin": True,
            "fixedrange": True,
        },
    )
    every = [*margins, *(row.margin for row in edited or ()), 0]
    room = 0.25 * (max(every) - min(every)) + 1e-3
    return style.name_sides(drawn.update_yaxes(range=[min(every) - room, max(every) + room]), names)


def activation_map(found: ActivationMap, cues: Cues | None = None) -> go.Figure:
    """A neuron's mean activation over the two cues. A ring marks the cell of `cues`."""
    ranges = [
        [f"{found.columns.name} {column}<br>{found.rows.name} {row}" for column in found.columns.labels]
        for row in found.rows.labels
    ]
    traces = [
        go.Heatmap(
            z=found.values,
            text=ranges,
            customdata=found.counts,
            colorscale="Viridis",
            colorbar={"title": {"text": "mean activation", "side": "right"}, "thickness": 12},
            hoverongaps=False,
            hovertemplate="%{text}<br>about %{z:.2f}, over %{customdata} pairs<extra></extra>",
        )
    ]
    if cues:
        at = {"x": [int(found.columns.bins(cues.number))], "y": [int(found.rows.bins(cues.unit))]}
        ring = {"symbol": "circle-open", "size": 16, "color": "#FF4B6E", "line": {"width": 3}}
        traces.append(
            go.Scatter(
                **at, mode="markers", marker=ring, name="this pair (nearest cell)", showlegend=True, hoverinfo="skip"
            )
        )
    drawn = style.figure(traces, f"{found.columns.name} (decades)", f"{found.rows.name} (decades)", 360)
    for update, axis in ((drawn.update_xaxes, found.columns), (drawn.update_yaxes, found.rows)):
        borders = [i - 0.5 for i in range(len(axis.edges))]
        update(tickvals=borders, ticktext=axis.edges, range=[borders[0], borders[-1]], showgrid=False, zeroline=False)
    return drawn


def margin_parts(parts: Parts, names: tuple[str, str] = _SIDES) -> go.Figure:
    steps = [parts.number, parts.unit, parts.remainder]
    values = [*steps, sum(steps)]
    bars = go.Bar(
        x=["number part", "unit part", "remainder", "margin"],
        y=values,
        base=[0, steps[0], steps[0] + steps[1], 0],
        marker_color=style.side_colours(values),
        text=[f"{value:+z.2f}" for value in values],
        hoverinfo="x+text",
    )
    ends = [0, steps[0], steps[0] + steps[1], values[-1]]
    room = 0.18 * (max(ends) - min(ends)) + 1e-3
    return style.name_sides(style.figure([bars], "", "nats", yaxis_range=[min(ends) - room, max(ends) + room]), names)


def dial_curve(found: DialCurve, at: float | None = None) -> go.Figure:
    """The margin along a dial, beside its control's. `at` marks where the dial stands."""
    traces = [
        go.Scatter(
            x=sorted(margins),
            y=[margins[decades] for decades in sorted(margins)],
            name=name,
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{x:+g} decades: %{y:+.2f} nats<extra></extra>",
        )
        for name, margins, colour in (
            (f"{found.cue} dial", found.margins, style.EDITED),
            ("control", found.controls, style.CONTROL),
        )
    ]
    reach = 1.4 * max(map(abs, [*found.margins.values(), *found.controls.values()])) + 1e-3
    drawn = style.figure(traces, "decades", "margin (nats)", 260, yaxis_range=[-reach, reach], yaxis_zeroline=True)
    if at is not None:
        drawn.add_vline(at, line={"color": style.CONTROL, "dash": "dot"})
    return style.name_sides(drawn.update_xaxes(range=[-DIAL_REACH - 0.3, DIAL_REACH + 0.3]), found.texts)
