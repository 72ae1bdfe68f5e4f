"""Figures of models or prompts side by side."""

from math import ceil

import plotly.graph_objects as go

from numlens.analyses.versus.series import CUE_COLUMNS, Series
from numlens.analyses.versus.study import PairVersus, StudyVersus
from numlens.core.intervals import Estimate
from numlens.views import style

_COLOURS = (style.MODEL, style.EDITED)
_SYMBOLS = ("circle", "square")
_LONGEST_NAME = 48
_MOST_POINTS = 2000


def _with_chance(figure: go.Figure) -> go.Figure:
    return figure.update_yaxes(range=[0, 1.02]).add_hline(0.5, line={"color": style.CONTROL, "dash": "dot"})


def versus_lens(result: PairVersus) -> go.Figure:
    """Both logit lenses over relative depth, since models differ in their layers."""
    directed = all(verdict.prompt.directed for verdict in result.verdicts)
    traces = []
    for name, verdict, colour, symbol in zip(result.names, result.verdicts, _COLOURS, _SYMBOLS, strict=True):
        lens = verdict.outcome.lens
        sign = verdict.prompt.sign if directed else 1
        traces.append(
            go.Scatter(
                x=[(row.layer + 1) / len(lens) for row in lens],
                y=[sign * row.margin for row in lens],
                customdata=[row.layer for row in lens],
                name=style.plain(name, _LONGEST_NAME),
                mode="lines+markers",
                line_color=colour,
                marker_symbol=symbol,
                hovertemplate="layer %{customdata}: %{y:+.2f} nats<extra></extra>",
            )
        )
    lead = "lead as the larger (nats)" if directed else "lead as the answer (nats)"
    figure = style.figure(traces, "depth (share of the layers)", lead, 380, xaxis_tickformat=".0%")
    reach = 1.25 * max(abs(margin) for trace in traces for margin in trace.y) + 1e-3
    return style.name_sides(figure.update_yaxes(range=[-reach, reach]), result.verdicts[0].pair.texts())


def versus_accuracy(result: StudyVersus) -> go.Figure:
    """Each side's accuracy with its 95% interval, on all the pairs and on the hard ones."""
    traces = []
    for side, (name, colour) in enumerate(zip(result.names, _COLOURS, strict=True)):
        accuracies = {subset: both[side] for subset, both in result.accuracies.items()}
        traces.append(
            go.Bar(
                x=[f"{subset}<br>n = {accuracy.n:,}" for subset, accuracy in accuracies.items()],
                y=[accuracy.value for accuracy in accuracies.values()],
                error_y=style.whiskers(accuracies.values()),
                name=style.plain(name, _LONGEST_NAME),
                marker_color=colour,
                hovertemplate="%{y:.2f}<extra></extra>",
            )
        )
    return _with_chance(style.figure(traces, "", "accuracy (dotted: chance)", 380))


def versus_margins(result: StudyVersus) -> go.Figure:
    """One point for each pair, or for a sample of many. The sides disagree in the upper left and the lower right."""
    pairs = result.pairs.iloc[:: ceil(len(result.pairs) / _MOST_POINTS)]
    traces = [
        go.Scatter(
            x=rows["left_margin"],
            y=rows["right_margin"],
            text=[f"{style.plain(row.first)} vs {style.plain(row.second)}" for row in rows.itertuples()],
            name=f"the {truth} is larger",
            mode="markers",
            marker={"color": style.FIRST if truth == "first" else style.SECOND, "opacity": 0.7},
            hovertemplate="%{text}<extra></extra>",
        )
        for truth, rows in pairs.groupby("truth")
    ]
    left, right = (f"{style.plain(name, 36)} (nats)" for name in result.names)
    return style.figure(traces, left, right, 380).update_xaxes(zeroline=True)


def _line(name: str, estimates: dict[int, Estimate], colour: str) -> go.Scatter:
    """`estimates` is by each model's place in the series."""
    return go.Scatter(
        x=list(estimates),
        y=[estimate.value for estimate in estimates.values()],
        error_y=style.whiskers(estimates.values()) | {"color": colour},
        name=name,
        mode="lines+markers",
        line_color=colour,
        hovertemplate="%{y:.2f}<extra></extra>",
    )


def _along(series: Series, lines: list[go.Scatter], y: str) -> go.Figure:
    """Checkpoints of one model go by their revisions alone."""
    labels = series.names
    if len({name.partition("@")[0] for name in labels}) == 1:
        labels = [name.partition("@")[2] or name for name in labels]
    figure = style.figure(lines, "", y, 340)
    return figure.update_xaxes(tickvals=list(range(len(labels))), ticktext=[style.plain(label) for label in labels])


def series_accuracy(series: Series) -> go.Figure:
    """Each model's accuracy, with its 95% interval."""
    line = _line("accuracy", dict(enumerate(series.accuracies)), style.MODEL)
    return _with_chance(_along(series, [line], "accuracy (dotted: chance)"))


def series_weights(series: Series) -> go.Figure:
    """What a decade of each cue adds to each model's margin. Exact conversion weighs them alike."""
    lines = []
    for cue, colour in zip(CUE_COLUMNS, _COLOURS, strict=True):
        estimates = {place: weights[cue] for place, weights in enumerate(series.weights) if cue in weights}
        lines.append(_line(f"{cue} cue", estimates, colour))
    return _along(series, lines, "nats a decade").update_yaxes(rangemode="tozero")
