"""Figures that only the tour draws: few marks, for the back of a room."""

import textwrap
from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from numlens.core.intervals import Estimate
from numlens.quantities import Cues
from numlens.task.results import Neuron, Verdict, shares
from numlens.views import style


def _share_bars(heights: Sequence[float], labels: Sequence[str]) -> go.Bar:
    return go.Bar(
        x=[0, 1],
        y=heights,
        marker_color=[style.FIRST, style.SECOND],
        text=labels,
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )


def truth_and_choice(verdict: Verdict) -> go.Figure:
    """The true sizes, where they can be drawn from zero, beside the model's preference."""
    quantities = verdict.pair.first, verdict.pair.second
    panels = {}
    if verdict.pair.cues:
        largest = max(quantity.value for quantity in quantities)
        sizes = [float(quantity.value / largest) for quantity in quantities]
        panels["true size"] = _share_bars(sizes, [f"{100 * size:.3g}%" for size in sizes])
    outcome = verdict.outcome
    likelier, other = shares(outcome.margin)
    labels = [other, likelier] if outcome.margin < 0 else [likelier, other]
    panels["the model's choice"] = _share_bars([outcome.share, 1 - outcome.share], labels)

    drawn = style.figure([], "", "", showlegend=False).set_subplots(1, len(panels), horizontal_spacing=0.13)
    for column, (title, bars) in enumerate(panels.items(), 1):
        drawn.add_trace(bars, 1, column)
        drawn.update_yaxes(title=title, row=1, col=column)
    names = [style.plain(quantity.text, 18) for quantity in quantities]
    drawn.update_xaxes(tickvals=[0, 1], ticktext=names, tickangle=0, automargin=True, fixedrange=True)
    return drawn.update_yaxes(range=[0, 1.1], tickformat=".0%", automargin=True, fixedrange=True)


def two_cues(cues: Cues, names: tuple[str, str]) -> go.Figure:
    """The two cues and their sum, each in a row of its own, so that no label can meet another."""
    values = [cues.number, cues.unit, cues.margin]
    bars = _bars(values, style.side_colours(values))
    return _two_sided(bars, ["numerals", "units", "truth"], "decades", names)


def accuracy_by_decider(accuracies: Mapping[str, Estimate], framed: str | None) -> go.Figure:
    """A bar for each group of pairs. Its figures stand in its label, where no error bar crosses them."""
    bars = go.Bar(
        x=[f"{name}<br>{accuracy.value:.0%} of {accuracy.n:,}" for name, accuracy in accuracies.items()],
        y=[accuracy.value for accuracy in accuracies.values()],
        error_y=style.whiskers(accuracies.values()),
        marker_color=style.MODEL,
        hoverinfo="skip",
    )
    drawn = style.figure([bars], "", "right answers", showlegend=False)
    if framed and framed in accuracies:
        place = list(accuracies).index(framed)
        frame = {"color": style.EDITED, "width": 4}
        drawn.add_shape(type="rect", x0=place - 0.45, x1=place + 0.45, y0=0, y1=1.03, line=frame)
    return drawn.update_yaxes(range=[0, 1.05], tickformat=".0%")


def _rows(traces: list[go.Bar | go.Scatter], labels: Sequence[str], title: str) -> go.Figure:
    ticks = {"tickvals": list(range(len(labels))), "ticktext": labels, "range": [len(labels) - 0.5, -0.5]}
    return style.figure(traces, title, "", 360, showlegend=False).update_yaxes(**ticks, zeroline=False, showgrid=False)


def _bars(values: Sequence[float], colours: Sequence[str]) -> go.Bar:
    return go.Bar(
        x=values,
        y=list(range(len(values))),
        orientation="h",
        marker_color=colours,
        text=[f"{value:+z.2f}" for value in values],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )


def pushers(neurons: Sequence[Neuron]) -> go.Figure:
    """Each neuron's effect on the margin, beside its rule."""
    labels = []
    for neuron in neurons:
        lines = textwrap.wrap(f"{neuron.name}: {neuron.label}", 50, max_lines=2, placeholder="…")
        labels.append("<br>".join(style.plain(line, 60) for line in lines))
    effects = [neuron.effect for neuron in neurons]
    drawn = _rows([_bars(effects, style.side_colours(effects))], labels, "effect on the margin (nats)")
    return drawn.update_xaxes(range=[1.2 * min(0, *effects), 1.2 * max(0, *effects)])


def edit_and_controls(
    before: float, edit: tuple[str, float], controls: Mapping[str, float], names: tuple[str, str]
) -> go.Figure:
    """The margin before an edit, after it, and under each of its controls."""
    margins = [before, edit[1], *controls.values()]
    colours = [*style.side_colours([before]), style.EDITED, *[style.CONTROL] * len(controls)]
    return _two_sided(_bars(margins, colours), ["unedited", edit[0], *controls], "margin (nats)", names)


def _two_sided(bars: go.Bar, labels: Sequence[str], unit: str, names: tuple[str, str]) -> go.Figure:
    """Bars from a zero in the middle, with the quantity that each side favours."""
    first, second = (style.plain(name, 18) for name in names)
    title = f"← favours {second}     {unit}     favours {first} →"
    reach = 1.25 * max(map(abs, bars.x)) + 1e-3
    drawn = _rows([bars], labels, title)
    return drawn.update_xaxes(range=[-reach, reach], zeroline=True, zerolinecolor=style.CONTROL)
