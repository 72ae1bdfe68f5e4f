"""Figures of arithmetic: one problem's lens and votes."""

import math

import plotly.graph_objects as go
from plotly.colors import qualitative

from numlens.analyses.arithmetic.solutions import LensRow, Step
from numlens.task.results import visible
from numlens.views import style

#: As many labels as fit side by side above a lens that has a third of the screen.
_MOST_LABELS = 16


def _labelled_rows(lens: list[LensRow]) -> list[LensRow]:
    """The layers whose top token is written above the lens, far enough apart that no labels overprint.

    They are chosen from the last layer back to the first whose top token is a number. A token that several layers
    share is written at the last and the first of them.
    """
    least_gap = math.ceil(len(lens) / _MOST_LABELS)
    first_number = next((i for i, row in enumerate(lens) if row.top.strip().isdigit()), len(lens) - 1)
    labelled = [lens[-1]]
    for i in reversed(range(first_number, len(lens) - 1)):
        row = lens[i]
        has_room = labelled[-1].layer - row.layer >= least_gap
        begins_here = i == first_number or lens[i - 1].top != row.top
        if has_room and (begins_here or row.top != labelled[-1].top):
            labelled.append(row)
    return labelled[::-1]


def _top_token(row: LensRow) -> str:
    return style.plain(visible(row.top), 9)


def digit_lens(step: Step) -> go.Figure:
    """The probability of the step's token after each layer. Along the top are the likeliest tokens of some layers."""
    layers = [row.layer for row in step.lens]
    bars = go.Bar(
        x=layers,
        y=[row.probability for row in step.lens],
        marker_color=style.MODEL,
        text=[f"top token {_top_token(row)}: {row.top_probability:.2f}" for row in step.lens],
        textposition="none",
        hovertemplate="layer %{x}: %{y:.2f}<br>%{text}<extra></extra>",
    )
    span = [-0.6, len(layers) - 0.4]
    labelled = _labelled_rows(step.lens)
    top_axis = {
        "overlaying": "x",
        "side": "top",
        "range": span,
        "tickvals": [row.layer for row in labelled],
        "ticktext": [_top_token(row) for row in labelled],
        "tickangle": -90,
        "ticks": "outside",
        "automargin": True,
        "fixedrange": True,
    }
    empty_trace = go.Scatter(x=layers, y=[None] * len(layers), xaxis="x2")  # Plotly draws no axis without a trace
    return style.figure(
        [bars, empty_trace],
        "layer (above: its top token, once that is a number)",
        f"probability of {style.plain(step.token)}",
        420,
        showlegend=False,
        xaxis_range=span,
        yaxis_range=[0, 1],
        xaxis2=top_axis,
    )


def votes(step: Step) -> go.Figure:
    """Each listed neuron's vote on each candidate, stacked on the other voters'. A diamond marks the sum."""
    places = list(range(len(step.candidates)))
    traces = [
        go.Bar(
            x=places,
            y=neuron.votes,
            name=neuron.name,
            marker_color=colour,
            hovertemplate=f"{neuron.name}: {neuron.label}<br>%{{y:+.2f}} logits<extra></extra>",
        )
        for neuron, colour in zip(step.neurons, qualitative.Safe, strict=False)
    ]
    others = f"{step.voters - len(step.neurons):,} others"
    hover = "%{y:+.2f} logits"
    traces.append(go.Bar(x=places, y=step.rest, name=others, marker_color="rgba(138,143,152,0.4)", hovertemplate=hover))
    diamond = {"symbol": "diamond", "size": 10, "color": "white", "line": {"color": "black", "width": 1.5}}
    traces.append(go.Scatter(x=places, y=step.totals, mode="markers", name="sum", marker=diamond, hovertemplate=hover))
    names = [f"<b>{style.plain(text)}</b>" if text == step.token else style.plain(text) for text in step.candidates]
    figure = style.figure(traces, "candidate token", "direct vote (logits)", 420, barmode="relative")
    right = step.candidates.index(step.token)
    figure.add_vrect(right - 0.5, right + 0.5, fillcolor=style.MODEL, opacity=0.15, line_width=0, layer="below")
    return figure.update_xaxes(tickvals=places, ticktext=names)
