"""Figures of models or prompts side by side."""

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.versus.series import CUE_COLUMNS, Series
from numlens.analyses.versus.study import PairVersus, StudyVersus
from numlens.core.intervals import Estimate
from numlens.views import style

_COLOURS = (style.MODEL, style.EDITED)
_LONGEST = 48


def versus_lens(found: PairVersus) -> go.Figure:
    """Both logit lenses over relative depth, since models differ in their layers."""
    traces, directed = [], all(verdict.prompt.directed for verdict in found.verdicts)
    for name, verdict, colour, symbol in zip(found.names, found.verdicts, _COLOURS, ("circle", "square"), strict=True):
        lens, sign = verdict.outcome.lens, verdict.prompt.sign if directed else 1
        traces.append(
            go.Scatter(
                x=[(row.layer + 1) / len(lens) for row in lens],
                y=[sign * row.margin for row in lens],
                customdata=[row.layer for row in lens],
                name=style.plain(name, _LONGEST),
                mode="lines+markers",
                line_color=colour,
                marker_symbol=symbol,
                hovertemplate="layer %{customdata}: %{y:+.2f} nats<extra></extra>",
            )
        )
    lead = f"lead as the {'larger' if directed else 'answer'} (nats)"
    drawn = style.figure(traces, "depth (share of the layers)", lead, 380, xaxis_tickformat=".0%")
    pair, reach = found.verdicts[0].pair, 1.25 * max(abs(y) for trace in traces for y in trace.y) + 1e-3
    return style.name_sides(drawn.update_yaxes(range=[-reach, reach]), (pair.first.text, pair.second.text))


def versus_accuracy(found: StudyVersus) -> go.Figure:
    """Each side's accuracy with its 95% interval, on all the pairs and on the hard ones."""
    traces = []
    for side, (name, colour) in enumerate(zip(found.names, _COLOURS, strict=True)):
        own = [both[side] for both in found.accuracies.values()]
        traces.append(
            go.Bar(
                x=[f"{subset}<br>n = {one.n:,}" for subset, one in zip(found.accuracies, own, strict=True)],
                y=[one.value for one in own],
                error_y=style.whiskers(own),
                name=style.plain(name, _LONGEST),
                marker_color=colour,
                hovertemplate="%{y:.2f}<extra></extra>",
            )
        )
    drawn = style.figure(traces, "", "accuracy (dotted: chance)", 380, yaxis_range=[0, 1.02])
    return drawn.add_hline(0.5, line={"color": style.CONTROL, "dash": "dot"})


def versus_margins(found: StudyVersus) -> go.Figure:
    """One point a pair, 2,000 at most. The sides disagree in the upper left and the lower right."""
    pairs = found.pairs.iloc[:: int(np.ceil(len(found.pairs) / 2000))]
    traces = [
        go.Scatter(
            x=rows["left_margin"],
            y=rows["right_margin"],
            text=[f"{style.plain(a)} vs {style.plain(b)}" for a, b in zip(rows["first"], rows["second"], strict=True)],
            name=f"the {truth} is larger",
            mode="markers",
            marker={"color": style.FIRST if truth == "first" else style.SECOND, "opacity": 0.7},
            hovertemplate="%{text}<extra></extra>",
        )
        for truth, rows in pairs.groupby("truth")
    ]
    x, y = (f"{style.plain(name, 36)} (nats)" for name in found.names)
    return style.figure(traces, x, y, 380).update_xaxes(zeroline=True)


def _along(found: Series, lines: dict[str, tuple[dict[int, Estimate], str]], y: str) -> go.Figure:
    """`lines` has, by name, the estimates at each model's place and a colour."""
    traces = [
        go.Scatter(
            x=list(points),
            y=[one.value for one in points.values()],
            error_y=style.whiskers(points.values()) | {"color": colour},
            name=name,
            mode="lines+markers",
            line_color=colour,
            hovertemplate="%{y:.2f}<extra></extra>",
        )
        for name, (points, colour) in lines.items()
    ]
    owners = {name.partition("@")[0] for name in found.names}
    labels = [style.plain(name.partition("@")[2] or name if len(owners) == 1 else name) for name in found.names]
    return style.figure(traces, "", y, 340).update_xaxes(tickvals=list(range(len(labels))), ticktext=labels)


def series_accuracy(found: Series) -> go.Figure:
    """Each model's accuracy, with its 95% interval."""
    drawn = _along(found, {"accuracy": (dict(enumerate(found.accuracies)), style.MODEL)}, "accuracy (dotted: chance)")
    return drawn.update_yaxes(range=[0, 1.02]).add_hline(0.5, line={"color": style.CONTROL, "dash": "dot"})


def series_weights(found: Series) -> go.Figure:
    """What a decade of each cue adds to each model's margin. Exact conversion weighs them alike."""
    lines = {
        f"{cue} cue": ({place: own[cue] for place, own in enumerate(found.weights) if cue in own}, colour)
        for cue, colour in zip(CUE_COLUMNS, _COLOURS, strict=True)
    }
    return _along(found, lines, "nats a decade").update_yaxes(rangemode="tozero")
