"""Figures of arithmetic: one problem's lens and votes."""

import plotly.graph_objects as go
from plotly.colors import qualitative

from numlens.analyses.arithmetic.solutions import Step
from numlens.task.results import visible
from numlens.views import style


def digit_lens(step: Step) -> go.Figure:
    """The probability of the step's token after each layer. Along the top are the likeliest tokens that matter."""
    layers = [row.layer for row in step.lens]
    tops = [style.plain(visible(row.top), 9) for row in step.lens]
    bars = go.Bar(
        x=layers,
        y=[row.probability for row in step.lens],
        marker_color=style.MODEL,
        text=[f"top token {top}: {row.top_probability:.2f}" for top, row in zip(tops, step.lens, strict=True)],
        textposition="none",
        hovertemplate="layer %{x}: %{y:.2f}<br>%{text}<extra></extra>",
    )
    span = [-0.6, len(layers) - 0.4]
    first = next((row.layer for row in step.lens if row.top.strip().isdigit()), layers[-1])
    along_top = {"overlaying": "x", "side": "top", "range": span, "tickvals": layers[first:], "ticktext": tops[first:]}
    return style.figure(
        [bars, go.Scatter(x=layers, y=[None] * len(layers), xaxis="x2")],
        "layer (above: its top token, once that is a number)",
        f"probability of {style.plain(step.token)}",
        420,
        showlegend=False,
        xaxis_range=span,
        yaxis_range=[0, 1],
        xaxis2=along_top | {"tickangle": -90, "automargin": True, "fixedrange": True},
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
    drawn = style.figure(traces, "candidate token", "direct vote (logits)", 420, barmode="relative")
    at = step.candidates.index(step.token)
    drawn.add_vrect(at - 0.5, at + 0.5, fillcolor=style.MODEL, opacity=0.15, line_width=0, layer="below")
    return drawn.update_xaxes(tickvals=places, ticktext=names)
