"""Figures of some outcomes: a dot with its 95% interval for each group and condition."""

import textwrap
from collections.abc import Iterator
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.experiment.outcomes import CONTROL, Condition, Outcomes
from numlens.views import style

#: They hold for colour-blind readers, and leave out the colours of the first quantity and of the second.
_COLOURS = (style.MODEL, "#7A68D6", style.EDITED, "#A68B00", "#3AA6B9", "#C4552D")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon")
_LABEL_WIDTH = 20
_PIXELS_A_DOT = 11


def _wrapped(label: str) -> str:
    return "<br>".join(style.plain(line, 2 * _LABEL_WIDTH) for line in textwrap.wrap(label, _LABEL_WIDTH))


def _placed(outcomes: Outcomes, rows: pd.DataFrame) -> pd.DataFrame:
    """With each dot's line of the figure, and its series. The groups are the series, unless they are too many."""
    conditions = [outcomes.label(Condition(*names)) for names in rows[list(Condition._fields)].to_numpy()]
    groups = rows["group"].astype(str)
    if len(outcomes.groups) > len(_COLOURS):
        return rows.assign(line=groups, series=conditions)
    return rows.assign(line=conditions, series=groups)


def _dots(dots: pd.DataFrame, name: str, y: pd.Series, colour: str, symbol: str) -> go.Scatter:
    hovers = [
        f"{style.plain(dot.line, 80)}; {style.plain(dot.series, 80)}<br>"
        f"{dot.effect:z.2f} [{dot.low:z.2f}, {dot.high:z.2f}], n = {dot.n:,.0f}"
        for dot in dots.itertuples()
    ]
    return go.Scatter(
        x=dots["effect"].tolist(),
        y=y.tolist(),
        name=style.plain(name, 48),
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 8},
        error_x=style.spanning(dots["effect"], dots["low"], dots["high"]) | {"color": colour, "width": 0},
        hovertext=hovers,
        hoverinfo="text",
    )


def _forest(outcomes: Outcomes, estimates: pd.DataFrame, controls: pd.DataFrame, x: str, mark: float) -> go.Figure:
    """Each control lies on the height of its edit. `mark` is where no effect, or chance, would be."""
    dots = _placed(outcomes, estimates)
    lines = {line: place for place, line in enumerate(dots["line"].unique())}
    series = list(dots["series"].unique())
    offsets = {name: 0.75 * ((place + 0.5) / len(series) - 0.5) for place, name in enumerate(series)}

    def heights(placed: pd.DataFrame) -> pd.Series:
        return placed["line"].map(lines) + placed["series"].map(offsets)

    def traces() -> Iterator[go.Scatter]:
        if len(controls):  # first, so that it hides no edit
            random = _placed(outcomes, controls)
            yield _dots(random, "random control", heights(random), style.CONTROL, "x-thin-open").update(legendrank=2000)
        for name, colour, symbol in zip(series, cycle(_COLOURS), cycle(_SYMBOLS), strict=False):
            of_series = dots[dots["series"] == name]
            yield _dots(of_series, name, heights(of_series), colour, symbol)

    height = 120 + len(lines) * max(36, _PIXELS_A_DOT * (len(series) + 1))
    figure = style.figure(list(traces()), x, "", height, showlegend=len(series) > 1 or len(controls) > 0)
    figure.add_vline(mark, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    for boundary in range(1, len(lines)):
        figure.add_hline(boundary - 0.5, line={"color": style.CONTROL, "width": 0.3})
    figure.update_xaxes(zeroline=False)
    return figure.update_yaxes(
        tickvals=list(lines.values()),
        ticktext=list(map(_wrapped, lines)),
        range=[len(lines) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )


def condition_effects(outcomes: Outcomes) -> go.Figure:
    """How far each condition moves the margin towards the truth, beside the control of each edit."""
    effects = outcomes.compared("margin")
    controls = outcomes.compared("margin", CONTROL)
    return _forest(outcomes, effects, controls, "change towards the truth (nats)", mark=0)


def _shares(outcomes: Outcomes, column: str, size: str, x: str) -> go.Figure:
    levels = outcomes.levels.dropna(subset=column)
    shares = levels.assign(effect=levels[column], low=levels[f"{column}_low"], high=levels[f"{column}_high"])
    figure = _forest(outcomes, shares.assign(n=levels[size]), shares.head(0), x, mark=0.5)
    return figure.update_xaxes(range=[-0.03, 1.03], tickformat=".0%")


def condition_accuracies(outcomes: Outcomes) -> go.Figure:
    """The share of each group that is right under each condition."""
    return _shares(outcomes, "accuracy", "n", "right at once (dotted: chance)")


def condition_replies(outcomes: Outcomes) -> go.Figure:
    """The share of each group's replies that is right under each condition."""
    return _shares(outcomes, "reply_accuracy", "reply_n", "right in its own words (dotted: chance)")
