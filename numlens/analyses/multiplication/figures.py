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


def load_curves(runs: Sequence[ModalityRun], count: str = "load") -> go.Figure:
    """Each run's accuracy at each value of the count, with its fitted curve. A point's area is its items."""
    traces = []
    for i, run in enumerate(sorted(runs, key=lambda run: MODALITIES.index(run.source.modality))):
        counts, modality = run.counts(count), run.source.modality
        levels = np.unique(counts)
        shares = [proportion(run.right[counts == level]) for level in levels]
        name = NAMES[modality] + " (cascade)" * bool(run.source.transcriber)
        sizes = [4 + 30 * (share.n / len(counts)) ** 0.5 for share in shares]
        traces.append(
            go.Scatter(
                x=levels,
                y=[share.value for share in shares],
                mode="markers",
                name=name,
                legendgroup=str(i),
                marker={"color": _COLOURS[modality], "symbol": _SYMBOLS[modality], "size": sizes, "opacity": 0.6},
                text=[f"{share}, n = {share.n}" for share in shares],
                hovertemplate="%{x}: %{text}",
            )
        )
        grid = np.linspace(levels[0], levels[-1], 120)
        if (curve := run.fits[count].curve(grid)) is not None:
            line = {"color": _COLOURS[modality], "width": 2.5}
            traces.append(
                go.Scatter(x=grid, y=curve, line=line, legendgroup=str(i), showlegend=False, hoverinfo="skip")
            )
    drawn = style.figure(traces, COUNTS[count], "share answered right", 380, yaxis_range=[-0.06, 1.06], showlegend=True)
    who = ", ".join(dict.fromkeys(style.plain(short(run.source.model.name), 40) for run in runs))
    drawn.update_layout(legend_title={"text": f"<b>Answered by {who}</b>", "side": "top"})
    return drawn.add_hline(0.5, line={"color": style.CONTROL, "width": 1, "dash": "dot"})


def failure_kinds(runs: Sequence[ModalityRun]) -> go.Figure:
    """How each run's problems divide into right answers and the three kinds of failure."""
    places = list(range(len(runs)))
    traces = [
        go.Bar(
            x=(counts := [run.outcomes[outcome] for run in runs]),
            y=places,
            orientation="h",
            name=outcome,
            marker_color=colour,
            text=[count or "" for count in counts],
            textposition="inside",
            hovertemplate="%{x} problems",
        )
        for outcome, colour in zip(OUTCOMES, (style.MODEL, style.EDITED, style.SECOND, style.CONTROL), strict=True)
    ]
    labels = [f"{NAMES[run.source.modality]}<br>{style.plain(run.source.who, 60)}" for run in runs]
    drawn = style.figure(traces, "problems", "", 110 + 42 * len(runs), barmode="stack", legend_traceorder="normal")
    return drawn.update_yaxes(tickvals=places, ticktext=labels, autorange="reversed")
