"""Figures of a model that thinks aloud."""

import plotly.graph_objects as go

from numlens.analyses.thinking.study import WAYS, Mending
from numlens.task.thoughts import Thinking
from numlens.views import style


def margin_by_sentence(found: Thinking) -> go.Figure:
    """The margin if the reasoning ended after each sentence, in both orders."""
    traces = [
        go.Scatter(
            x=list(range(len(order.steps))),
            y=order.margins,
            text=[style.plain(step.text.strip(), 80) for step in order.steps],
            name=name,
            mode="lines+markers",
            line=line,
            hovertemplate="%{text}<br>%{y:+.2f} nats<extra></extra>",
        )
        for order, name, line in zip(
            found.orders,
            ("typed order", "other order"),
            ({"color": style.MODEL}, {"color": style.CONTROL, "dash": "dot"}),
            strict=True,
        )
    ]
    drawn = style.figure(traces, "sentences written", "margin (nats)", 300)
    reach = 1.35 * max(abs(margin) for order in found.orders for margin in order.margins) + 1e-3
    drawn.update_xaxes(dtick=1 + max(len(order.steps) for order in found.orders) // 16)
    return style.name_sides(drawn.update_yaxes(range=[-reach, reach], zeroline=True), found.texts)


def mended(found: Mending) -> go.Figure:
    """The share of the wrong pairs that each way of answering gets right, with its 95% interval."""
    shares = list(found.accuracies.values())
    bars = go.Bar(
        x=list(WAYS.values()),
        y=[one.value for one in shares],
        error_y=style.whiskers(shares),
        marker_color=[style.CONTROL, style.CONTROL, style.MODEL],
        hovertemplate="%{y:.2f}<extra></extra>",
    )
    return style.figure([bars], "", f"share right, of {shares[0].n:,}", 320, yaxis_range=[0, 1.02])
