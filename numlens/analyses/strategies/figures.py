"""Figures of multiplication strategies: the probe, and the adapters."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from numlens.analyses.strategies.preferences import Probed, StrategyProbe
from numlens.analyses.strategies.results import BASE, NAMES, AdapterStudy
from numlens.analyses.strategies.traces import LABELS, OPENINGS, STRATEGIES, STYLE
from numlens.views import style

_COLOURS = {
    BASE: style.MODEL,
    "columnar": style.FIRST,
    "decomposition": style.SECOND,
    "rounding": style.EDITED,
    STYLE: style.CONTROL,
}


def _bars(kinds: Sequence[str], values: Sequence[float], **options: Any) -> go.Bar:
    return go.Bar(
        x=list(range(len(kinds))),
        y=list(values),
        marker_color=[_COLOURS[kind] for kind in kinds],
        marker_opacity=0.6,  # the whiskers show through
        showlegend=False,
        hovertemplate="%{y:.2f}<extra></extra>",
        **options,
    )


def _with_kind_names(figure: go.Figure, kinds: Sequence[str]) -> go.Figure:
    names = [NAMES[kind].replace(" and ", " and<br>") for kind in kinds]
    return figure.update_xaxes(tickvals=list(range(len(kinds))), ticktext=names)


def strategy_losses(result: StrategyProbe | Probed) -> go.Figure:
    """Each strategy's Δloss, with a dot for each of its openings."""
    if isinstance(result, StrategyProbe):
        deltas = result.by_wording
        whiskers = style.whiskers(result.delta.values())
    else:
        deltas = result.delta
        whiskers = None
    dots = go.Scatter(
        x=[place + shift for place in range(len(STRATEGIES)) for shift in (-0.3, -0.15, 0.15, 0.3)],
        y=deltas.flatten(),
        text=[opening for strategy in STRATEGIES for opening in OPENINGS[strategy]],
        mode="markers",
        name="one opening",
        marker={"color": "white", "size": 8, "line": {"color": "black", "width": 1.5}},
        hovertemplate="%{text}<br>%{y:+.2f}<extra></extra>",
    )
    bars = _bars(STRATEGIES, deltas.mean(axis=1), error_y=whiskers)
    figure = style.figure([bars, dots], "", "Δloss (nats a token; lower is favoured)", showlegend=True)
    return _with_kind_names(figure, STRATEGIES)


def step_contrasts(probe: StrategyProbe) -> go.Figure:
    """How often the correct step beats a perturbed one."""
    wins = list(probe.wins.values())
    bars = _bars(STRATEGIES, [share.value for share in wins], error_y=style.whiskers(wins))
    chance = go.Scatter(
        x=[-0.5, len(wins) - 0.5],
        y=[0.5, 0.5],
        mode="lines",
        name="chance",
        line={"dash": "dash", "color": style.CONTROL},
    )
    figure = style.figure([bars, chance], "", "share won by the correct step", yaxis_range=[0, 1.03], showlegend=True)
    return _with_kind_names(figure, STRATEGIES)


def adapter_accuracy(study: AdapterStudy) -> go.Figure:
    """The accuracy on held-out products, without an adapter and with each kind."""
    kinds = list(NAMES)
    accuracies = [study.accuracy(kind) for kind in kinds]
    bars = _bars(kinds, [accuracy.value for accuracy in accuracies], error_y=style.whiskers(accuracies))
    figure = style.figure([bars], "", "accuracy on held-out products", yaxis_range=[0, 1.03])
    return _with_kind_names(figure, kinds)


def update_cosines(study: AdapterStudy) -> go.Figure:
    """The cosines, ordered by run so that adapters from one start form blocks. The diagonal is left blank."""
    order = sorted(range(len(study.adapters)), key=lambda i: study.adapters[i].run)
    names = [study.adapters[i].label for i in order]
    cells = [[None if i == j else study.cosines[i][j] for j in order] for i in order]
    grid = go.Heatmap(
        x=names,
        y=names,
        z=cells,
        zmid=0,
        colorscale=style.WRONG_TO_RIGHT,
        text=[["" if value is None else f"{value:z.3f}" for value in row] for row in cells],
        texttemplate="%{text}",
        colorbar={"title": "cosine"},
        hoverongaps=False,
        hovertemplate="%{y} and %{x}: %{text}<extra></extra>",
    )
    return style.figure([grid], "adapter and run", "", 440, yaxis_autorange="reversed", yaxis_showgrid=False)


def adapter_losses(study: AdapterStudy) -> go.Figure:
    lines = [
        go.Scatter(
            x=list(range(1, len(adapter.losses) + 1)),
            y=adapter.losses,
            name=LABELS[adapter.kind],
            legendgroup=adapter.kind,
            showlegend=adapter.run == 0,
            line_color=_COLOURS[adapter.kind],
        )
        for adapter in study.adapters
    ]
    return style.figure(lines, "step (a line for each run)", "training loss (nats a token)")
