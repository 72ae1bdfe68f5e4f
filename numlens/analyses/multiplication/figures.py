"""Figures of a multiplication study: accuracy against load, and the kinds of failure."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.multiplication.products import MODALITIES, NAMES, OUTCOMES, short
from numlens.analyses.multiplication.studies import COUNTS, ModalityRun
from numlens.core.intervals import proportion
from numlens.views import style

_COLOURS = dict(zip(MODALITIES, (style.MODEL, style.FIRST, style.SECOND, style.EDITED, style.CONTROL), strict=True))
_SYMBOLS = dict(zip(MODALITIES, ("circle", "square", "diamond", "triangle-up", "x"), strict=True))


def _points_and_curve(run: ModalityRun, count: str, legend_group: str) -> list[go.Scatter]:
    modality = run.source.modality
    counts = run.counts(count)
    levels = np.unique(counts)
    shares = [proportion(run.right[counts == level]) for level in levels]
    sizes = [4 + 30 * (share.n / len(counts)) ** 0.5 for share in shares]
    points = go.Scatter(
        x=levels,
        y=[share.value for share in shares],
        mode="markers",
        name=f"{NAMES[modality]} (cascade)" if run.source.transcriber else NAMES[modality],
        legendgroup=legend_group,
        marker={"color": _COLOURS[modality], "symbol": _SYMBOLS[modality], "size": sizes, "opacity": 0.6},
        text=[f"{share}, n = {share.n}" for share in shares],
        hovertemplate="%{x}: %{text}",
    )
    grid = np.linspace(levels[0], levels[-1], 120)
    fitted = run.fits[count].curve(grid)
    if fitted is None:
        return [points]
    line = {"color": _COLOURS[modality], "width": 2.5}
    curve = go.Scatter(x=grid, y=fitted, line=line, legendgroup=legend_group, showlegend=False, hoverinfo="skip")
    return [points, curve]


def load_curves(runs: Sequence[ModalityRun], count: str = "load") -> go.Figure:
    """Each run's accuracy at each value of the count, with its fitted curve. A larger point has more problems."""
    traces = []
    for place, run in enumerate(sorted(runs, key=lambda run: MODALITIES.index(run.source.modality))):
        traces += _points_and_curve(run, count, legend_group=str(place))
    figure = style.figure(traces, COUNTS[count], "share answered right", 380, yaxis_range=[-0.06, 1.06])
    models = ", ".join(dict.fromkeys(style.plain(short(run.source.model.name), 40) for run in runs))
    figure.update_layout(showlegend=True, legend_title={"text": f"<b>Answered by {models}</b>", "side": "top"})
    return figure.add_hline(0.5, line={"color": style.CONTROL, "width": 1, "dash": "dot"})


def failure_kinds(runs: Sequence[ModalityRun]) -> go.Figure:
    """How each run's problems divide into right answers and the three kinds of failure."""
    places = list(range(len(runs)))
    bars = []
    for outcome, colour in zip(OUTCOMES, (style.MODEL, style.EDITED, style.SECOND, style.CONTROL), strict=True):
        counts = [run.outcomes[outcome] for run in runs]
        bars.append(
            go.Bar(
                x=counts,
                y=places,
                orientation="h",
                name=outcome,
                marker_color=colour,
                text=[count or "" for count in counts],
                textposition="inside",
                hovertemplate="%{x} problems",
            )
        )
    labels = [f"{NAMES[run.source.modality]}<br>{style.plain(run.source.who, 60)}" for run in runs]
    figure = style.figure(bars, "problems", "", 110 + 42 * len(runs), barmode="stack", legend_traceorder="normal")
    return figure.update_yaxes(tickvals=places, ticktext=labels, autorange="reversed")
