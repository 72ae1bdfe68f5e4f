"""Figures of a model that thinks aloud."""

import plotly.graph_objects as go

from numlens.analyses.thinking.study import WAYS, ThinkingStudy
from numlens.task.thoughts import Thinking, Thought
from numlens.views import style

_MOST_TICKS = 16


def _margins(thought: Thought, name: str, line: dict[str, str]) -> go.Scatter:
    return go.Scatter(
        x=list(range(len(thought.steps))),
        y=thought.margins,
        text=[style.plain(step.text.strip(), 80) for step in thought.steps],
        name=name,
        mode="lines+markers",
        line=line,
        hovertemplate="%{text}<br>%{y:+.2f} nats<extra></extra>",
    )


def margin_by_sentence(thinking: Thinking) -> go.Figure:
    """The margin if the reasoning ended after each sentence, in both orders."""
    typed, swapped = thinking.orders
    traces = [
        _margins(typed, "typed order", {"color": style.MODEL}),
        _margins(swapped, "other order", {"color": style.CONTROL, "dash": "dot"}),
    ]
    figure = style.figure(traces, "sentences written", "margin (nats)", 300)
    figure.update_xaxes(dtick=1 + max(len(typed.steps), len(swapped.steps)) // _MOST_TICKS)
    reach = 1.35 * max(map(abs, typed.margins + swapped.margins)) + 1e-3
    figure.update_yaxes(range=[-reach, reach], zeroline=True)
    return style.name_sides(figure, thinking.texts)


def mended(study: ThinkingStudy) -> go.Figure:
    """The share of the wrong pairs that each way of answering gets right, with its 95% interval."""
    shares = list(study.accuracies.values())
    bars = go.Bar(
        x=list(WAYS.values()),
        y=[share.value for share in shares],
        error_y=style.whiskers(shares),
        marker_color=[style.CONTROL, style.CONTROL, style.MODEL],
        hovertemplate="%{y:.2f}<extra></extra>",
    )
    return style.figure([bars], "", f"share right, of {shares[0].n:,}", 320, yaxis_range=[0, 1.02])
