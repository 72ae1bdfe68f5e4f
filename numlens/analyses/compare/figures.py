"""Figures of one comparison."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import plotly.graph_objects as go

from numlens.analyses.compare.token_lens import TokenLens
from numlens.fitted.atlas import UNEXPLAINED
from numlens.fitted.rule_wording import reworded
from numlens.task.results import DIAL_REACH, IMPROBABLE, Control, DialCurve, LensRow, Neuron, factor, visible
from numlens.views import style

_SIDES = ("the first", "the second")
_CLEAR = "rgba(0,0,0,0)"


def _top_tokens(top: Sequence[tuple[str, float]]) -> str:
    return "<br>".join(f"{probability:.2f}  {style.plain(visible(token))}" for token, probability in top)


def _reads(row: LensRow) -> bool:
    return row.probability >= IMPROBABLE


def lens(
    rows: Sequence[LensRow],
    edited: Sequence[LensRow | float] | None = None,
    control: Control | None = None,
    names: tuple[str, str] = _SIDES,
    start: int = 0,
) -> go.Figure:
    """The margin at the decision token after each layer from `start` on. `edited` has rows, or just their margins.

    A layer that reads the answers has its likeliest token above it, and any other is pale.
    """
    rows = rows[start:]
    layers = [row.layer for row in rows]
    margins = [row.margin for row in rows]
    bars = go.Bar(
        x=layers,
        y=margins,
        name="unedited",
        marker={"color": style.side_colours(margins), "opacity": [1 if _reads(row) else 0.25 for row in rows]},
        text=[_top_tokens(row.top) for row in rows],
        textposition="none",
        showlegend=False,
        hovertemplate="layer %{x}: %{y:+.2f} nats<br><br>%{text}<extra></extra>",
    )
    top_axis = go.Scatter(x=layers, y=[None] * len(layers), xaxis="x2", showlegend=False)
    traces = [bars, top_axis]
    heights = [0, *margins]

    def add_line(name: str, by_layer: Sequence[float], line: dict[str, Any]) -> None:
        hover = "layer %{x}: %{y:+.2f} nats"
        traces.append(go.Scatter(x=layers, y=by_layer[start:], name=name, mode="lines", line=line, hovertemplate=hover))
        heights.extend(by_layer[start:])

    if control:
        add_line("with random edits of the same size", control.lens, {"color": style.CONTROL, "dash": "dot"})
    if edited:
        edited_margins = [row.margin if isinstance(row, LensRow) else row for row in edited]
        add_line("with the edit", edited_margins, {"color": style.EDITED, "width": 3})

    reading = [row for row in rows if _reads(row)]
    tokens = [style.plain(visible(row.top[0][0]), 9) for row in reading]
    span = [layers[0] - 0.6, layers[-1] + 0.6]
    room = 0.25 * (max(heights) - min(heights)) + 1e-3
    fits_level = len(layers) * max(map(len, tokens), default=0) <= 80
    drawn = style.figure(
        traces,
        "layer",
        "margin (nats)",
        320,
        xaxis_range=span,
        xaxis_dtick=1 if len(layers) <= 16 else None,
        yaxis_range=[min(heights) - room, max(heights) + room],
        legend={"y": 0, "yref": "container", "yanchor": "bottom"},
        hovermode="x",
        xaxis2={
            "overlaying": "x",
            "side": "top",
            "range": span,
            "tickvals": [row.layer for row in reading],
            "ticktext": tokens,
            "tickangle": 0 if fits_level else -90,
            "automargin": True,
            "fixedrange": True,
        },
        annotations=_lens_headings(rows),
    )
    return style.name_sides(drawn, names)


def _lens_headings(rows: Sequence[LensRow]) -> list[dict[str, Any]]:
    """Above the first layers, if many read nothing: that, and what the tokens further right are."""
    reads, first_run = next(groupby(rows, _reads))
    unread = list(first_run)
    if reads or len(unread) < len(rows) / 2:
        return []
    text = "pale: the lens reads nothing"
    if len(unread) < len(rows):
        text += " yet. Likeliest next token →"
    place = {"x": unread[-1].layer + 0.3, "xanchor": "right", "y": 1, "yref": "paper", "yanchor": "bottom"}
    return [{"text": text, "font": {"color": style.CONTROL}, "showarrow": False, **place}]


def token_lens(lens: TokenLens) -> go.Figure:
    """A row for each layer. Several tokens have a column each; one token has a column for each of its likeliest.

    A pale cell shows its tokens only on hover. They are noise from the whole vocabulary, which would bury the rest.
    """
    readings = lens.readings
    if len(readings) == 1:
        ranks = range(len(readings[0].top[0]))
        columns = [(readings[0], rank) for rank in ranks]
        headings = [str(rank + 1) for rank in ranks]
        title = f"likeliest tokens after “{style.plain(visible(readings[0].token))}”"
    else:
        columns = [(reading, 0) for reading in readings]
        headings = [f"<b>{style.plain(visible(reading.token), 8)}</b>" for reading in readings]
        title = "likeliest token after…"
    layers = range(len(readings[0].top))
    longest = max(4, 110 // len(columns))

    shades = []
    hovers = []
    labels: dict[str, list[Any]] = {"x": [], "y": [], "text": []}
    for layer in layers:
        shades.append([reading.top[layer][rank][1] if reading.reads(layer) else 0 for reading, rank in columns])
        hovers.append([_top_tokens(reading.top[layer]) for reading, _ in columns])
        for column, (reading, rank) in enumerate(columns):
            if reading.reads(layer):
                labels["x"].append(column)
                labels["y"].append(layer)
                labels["text"].append(style.plain(visible(reading.top[layer][rank][0]), longest))

    traces = [
        go.Heatmap(
            z=shades,
            zmin=0,
            zmax=1,
            text=hovers,
            colorscale=[[0, "rgba(138,143,152,0.1)"], [0.02, "rgba(0,153,122,0.12)"], [1, "rgba(0,153,122,0.6)"]],
            colorbar={"title": {"text": "probability", "side": "right"}, "thickness": 10, "tickformat": ".0%"},
            xgap=1,
            ygap=1,
            hovertemplate="layer %{y}<br><br>%{text}<extra></extra>",
        ),
        go.Scatter(**labels, mode="text", textfont={"size": 11}, hoverinfo="skip"),
    ]
    bare = {"showgrid": False, "zeroline": False}
    drawn = style.figure(traces, title, "layer", 90 + 15 * len(layers), showlegend=False)
    ticks = {"tickvals": list(range(len(columns))), "ticktext": headings}
    drawn.update_xaxes(side="top", range=[-0.5, len(columns) - 0.5], **ticks, **bare)
    return drawn.update_yaxes(range=[-0.5, len(layers) - 0.5], **bare)


def _neuron_hover(neuron: Neuron) -> str:
    lines = [style.plain(reworded(neuron.label), 120)]
    lines.append(f"activation {neuron.activation:+z.2f}, usually {neuron.baseline:+z.2f}")
    if neuron.score is not None:
        which = "its best rule scores" if neuron.label == UNEXPLAINED else "its label's held-out score is"
        lines.append(f"{which} {neuron.score:.2f}, and chance {neuron.coverage:.2f}")
    return "<br>".join([f"<b>neuron {neuron.name}</b>", *lines])


def top_neurons(
    neurons: Sequence[Neuron], names: tuple[str, str] = _SIDES, switched_off: Collection[str] = ()
) -> go.Figure:
    """Each neuron's activation on this pair beside its usual one, and its push. A row's `customdata` is [its name]."""
    rows = list(range(len(neurons)))
    effects = [neuron.effect for neuron in neurons]
    colours = style.side_colours(effects)
    labels = []
    stems: dict[str, list[float | None]] = {"x": [], "y": []}
    for row, neuron in enumerate(neurons):
        label = f"<b>{neuron.name}</b>  {style.plain(reworded(neuron.label), 70)}"
        if neuron.name in switched_off:
            colours[row] = style.CONTROL
            label = f"<span style='color:{style.EDITED}'><b>OFF</b></span>  {label}"
        labels.append(label)
        stems["x"] += [neuron.baseline, neuron.activation, None]
        stems["y"] += [row, row, None]

    levels = [0, *(neuron.activation for neuron in neurons), *(neuron.baseline for neuron in neurons)]
    room = 0.05 * (max(levels) - min(levels)) + 1e-6
    left = min(levels) - room
    right = max(levels) + room
    longest_push = 1.7 * max(map(abs, effects)) + 1e-6
    still = {"y": rows, "hoverinfo": "skip", "unselected": {"marker": {"opacity": 1}}}

    def click_area(start: float, end: float, axis: str) -> go.Bar:
        return go.Bar(
            y=[row - 0.2 for row in rows],
            x=[end - start] * len(rows),
            base=start,
            xaxis=axis,
            orientation="h",
            width=1,
            marker={"color": _CLEAR, "line": {"width": 0}},
            customdata=[[neuron.name] for neuron in neurons],
            hovertext=[_neuron_hover(neuron) for neuron in neurons],
            hoverinfo="text",
            showlegend=False,
        )

    traces = [
        go.Scatter(
            **stems, mode="lines", line={"color": style.CONTROL, "width": 2}, showlegend=False, hoverinfo="skip"
        ),
        go.Scatter(
            x=[neuron.baseline for neuron in neurons],
            name="usual level",
            mode="markers",
            marker={"symbol": "line-ns-open", "size": 11, "color": style.CONTROL, "line": {"width": 2}},
            **still,
        ),
        go.Scatter(
            x=[neuron.activation for neuron in neurons],
            name="on this pair",
            mode="markers",
            marker={"size": 12, "color": colours},
            **still,
        ),
        go.Bar(
            x=[abs(effect) for effect in effects],
            xaxis="x2",
            orientation="h",
            width=0.3,
            marker={"color": colours},
            text=[f"{abs(effect):.2f}" for effect in effects],
            textposition="outside",
            showlegend=False,
            **still,
        ),
        click_area(left, right, "x"),
        click_area(0, longest_push, "x2"),
    ]
    favoured = names[1] if effects[0] < 0 else names[0]
    above = {"x": 0, "xref": "paper", "xanchor": "left", "yanchor": "bottom", "yshift": 5, "showarrow": False}
    return style.figure(
        traces,
        "activation",
        "",
        110 + 42 * len(rows),
        barmode="overlay",
        dragmode=False,
        xaxis={"domain": [0, 0.72], "range": [left, right], "showgrid": False, "zeroline": False},
        xaxis2={
            "domain": [0.78, 1],
            "range": [0, longest_push],
            "title": {"text": f"push towards<br>{style.plain(favoured, 14)} (nats)", "standoff": 0},
            "showticklabels": False,
            "showgrid": False,
            "automargin": True,
            "fixedrange": True,
        },
        yaxis={"range": [len(rows) - 0.6, -0.8], "visible": False},
        annotations=[{"text": label, "y": row, "font": {"size": 13}, **above} for row, label in enumerate(labels)],
    )


def dial_curve(found: DialCurve, at: float | None = None) -> go.Figure:
    """The margin along a dial, beside its control's. `at` marks where the dial stands."""

    def line(name: str, margins: dict[float, float], colour: str) -> go.Scatter:
        positions = sorted(margins)
        return go.Scatter(
            x=positions,
            y=[margins[decades] for decades in positions],
            name=name,
            mode="lines+markers",
            line_color=colour,
            text=[factor(decades) for decades in positions],
            hovertemplate="%{text} (%{x:+g} decades): %{y:+.2f} nats<extra></extra>",
        )

    traces = [
        line(f"the {found.name}", found.margins, style.EDITED),
        line("random edits of the same size", found.controls, style.CONTROL),
    ]
    reach = 1.4 * max(map(abs, [*found.margins.values(), *found.controls.values()])) + 1e-3
    title = f"how much larger the dial makes {style.plain(found.texts[0])} look"
    drawn = style.figure(traces, title, "margin (nats)", 320, yaxis_range=[-reach, reach], yaxis_zeroline=True)
    if at is not None:
        drawn.add_vline(at, line={"color": style.CONTROL, "dash": "dot"})
    ticks = range(-int(DIAL_REACH), int(DIAL_REACH) + 1, 2)
    drawn.update_xaxes(
        range=[-DIAL_REACH - 0.9, DIAL_REACH + 0.9], tickvals=list(ticks), ticktext=[factor(tick) for tick in ticks]
    )
    return style.name_sides(drawn, found.texts)
