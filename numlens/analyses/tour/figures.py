"""Figures that only the tour draws: few marks, for the back of a room."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.compare.figures import margin_parts
from numlens.analyses.compare.parts import Parts
from numlens.quantities import Cues
from numlens.task.results import Neuron, Verdict
from numlens.views import style

_REACH = 4  # cells on each side of a cue's zero


def _beside(left: go.Bar | None, right: go.Bar | None, titles: tuple[str, str]) -> go.Figure:
    """Two bar charts, or the one that there is."""
    shown = [(bars, title) for bars, title in zip((left, right), titles, strict=True) if bars]
    drawn = style.figure([], "", "", showlegend=False).set_subplots(1, len(shown), horizontal_spacing=0.13)
    for column, (bars, title) in enumerate(shown, 1):
        drawn.add_trace(bars, 1, column)
        drawn.update_yaxes(title=title, automargin=True, fixedrange=True, row=1, col=column)
    return drawn.update_xaxes(automargin=True, fixedrange=True, tickangle=0)


def truth_and_choice(verdict: Verdict) -> go.Figure:
    """The true sizes, where they can be drawn from zero, beside the model's preference."""
    quantities = verdict.pair.first, verdict.pair.second

    def bars(shares: Sequence[float]) -> go.Bar:
        return go.Bar(
            x=[0, 1],
            y=shares,
            marker_color=[style.FIRST, style.SECOND],
            text=[f"{share:.0%}" for share in shares],
            textposition="outside",
            cliponaxis=False,
            hoverinfo="skip",
        )

    largest = max(one.value for one in quantities)
    sizes = bars([float(one.value / largest) for one in quantities]) if verdict.pair.cues else None
    first = (1 + math.tanh(verdict.outcome.margin / 2)) / 2
    drawn = _beside(sizes, bars([first, 1 - first]), ("true size", "the model's choice"))
    names = [style.plain(one.text, 18) for one in quantities]
    return drawn.update_xaxes(tickvals=[0, 1], ticktext=names).update_yaxes(range=[0, 1.1], tickformat=".0%")


def two_cues(cues: Cues, parts: Parts | None) -> go.Figure:
    """How the cues add up to the truth, beside how their parts add up to the model's margin."""
    values = [cues.number, cues.unit, cues.margin]
    truth = go.Bar(
        x=["numerals", "units", "truth"],
        y=values,
        base=[0, cues.number, 0],
        marker_color=style.side_colours(values),
        text=[f"{value:+z.2f}" for value in values],
        hoverinfo="x+text",
    )
    model = margin_parts(parts).data[0].update(x=["numerals", "units", "rest", "model"]) if parts else None
    return _beside(truth, model, ("decades", "margin (nats)")).update_traces(textposition="outside", cliponaxis=False)


def cue_cell(number: float, unit: float) -> tuple[int, int]:
    """Cells are a decade wide, whatever the units, and the outer ones are open-ended."""
    across, up = (min(int(abs(round(cue, 9))), _REACH - 1) for cue in (number, unit))
    return _REACH + (~across if number < 0 else across), _REACH + (~up if unit < 0 else up)


def cue_cells(behaviour: Behaviour) -> dict[tuple[int, int], list[bool]]:
    """For each cell, whether each of its pairs was answered rightly."""
    cells: dict[tuple[int, int], list[bool]] = {}
    for number, unit, right in behaviour.rows[["number_cue", "unit_cue", "right"]].dropna().to_numpy().tolist():
        cells.setdefault(cue_cell(number, unit), []).append(bool(right))
    return cells


def grid_around(behaviour: Behaviour, cues: Cues | None) -> go.Figure:
    """Accuracy by the two cues, with a frame around the cell of `cues`."""
    shares = {cell: sum(right) / len(right) for cell, right in cue_cells(behaviour).items()}
    z = np.full((2 * _REACH, 2 * _REACH), np.nan)
    for (across, up), share in shares.items():
        z[up, across] = share
    bar = {"title": {"text": "accuracy", "side": "right"}, "thickness": 12, "tickformat": ".0%"}
    heat = go.Heatmap(
        z=z, zmin=0, zmax=1, colorscale=style.WRONG_TO_RIGHT, colorbar=bar, xgap=2, ygap=2, hoverinfo="skip"
    )
    labels = go.Scatter(
        x=[across for across, _ in shares],
        y=[up for _, up in shares],
        mode="text",
        text=[f"{share:.0%}" for share in shares.values()],
        textfont_color=["white" if abs(share - 0.5) > 0.35 else "#1A1A1A" for share in shares.values()],
        hoverinfo="skip",
    )
    drawn = style.figure([heat, labels], "number cue (decades)", "unit cue (decades)", 420, showlegend=False)
    borders = range(1 - _REACH, _REACH)
    ticks = {
        "tickvals": [_REACH + at - 0.5 for at in borders],
        "ticktext": [f"{at}".replace("-", "−") for at in borders],
    }
    for update in (drawn.update_xaxes, drawn.update_yaxes):
        update(**ticks, range=[-0.5, 2 * _REACH - 0.5], showgrid=False, zeroline=False)
    if cues:
        (x, y), line = cue_cell(cues.number, cues.unit), {"color": style.SECOND, "width": 4}
        drawn.add_shape(type="rect", x0=x - 0.5, x1=x + 0.5, y0=y - 0.5, y1=y + 0.5, line=line)
    return drawn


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
    lines = [textwrap.wrap(f"{one.name}: {one.label}", 50, max_lines=2, placeholder="…") for one in neurons]
    effects = [one.effect for one in neurons]
    labels = ["<br>".join(style.plain(line, 60) for line in own) for own in lines]
    drawn = _rows([_bars(effects, style.side_colours(effects))], labels, "effect on the margin (nats)")
    return drawn.update_xaxes(range=[1.2 * min(0, *effects), 1.2 * max(0, *effects)])


def edit_and_controls(
    before: float, edit: tuple[str, float], controls: Mapping[str, float], names: tuple[str, str]
) -> go.Figure:
    """The margin before an edit, after it, and under each of its controls."""
    margins = [before, edit[1], *controls.values()]
    colours = [*style.side_colours([before]), style.EDITED, *[style.CONTROL] * len(controls)]
    first, second = (style.plain(name, 18) for name in names)
    title = f"← favours {second}     margin (nats)     favours {first} →"
    reach = 1.25 * max(map(abs, margins)) + 1e-3
    drawn = _rows([_bars(margins, colours)], ["unedited", edit[0], *controls], title)
    return drawn.update_xaxes(range=[-reach, reach], zeroline=True, zerolinecolor=style.CONTROL)
