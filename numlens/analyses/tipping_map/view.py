"""The map of tipping points as a sentence, two figures and their tables."""

import math

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.sweep.choosing import linked_table
from numlens.analyses.tipping.curve import MULTIPLES
from numlens.analyses.tipping.study import number_text
from numlens.analyses.tipping.view import decade_ticks
from numlens.analyses.tipping_map.study import ANCHORS, TippingMap, UnitPair
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

_REACH = max(MULTIPLES)
_OPENED_ANCHOR = 3
_SPREAD = 0.3  # decades between pairs of units that have one true rate


def opened_pair(units: UnitPair) -> tuple[str, str]:
    """The pair that stands for a cell: twice the true numeral against a small anchor, so the first is the larger."""
    curve = units.curves[ANCHORS.index(_OPENED_ANCHOR)]
    on_grid = [point for point in curve.points if point.on_grid]
    return min(on_grid, key=lambda point: abs(point.numeral - 2 * curve.true)).text, curve.against


def _name(units: UnitPair) -> str:
    return style.plain(f"{units.smaller_unit} per {units.larger_unit}")


def _within_reach(rate: float, true_rate: float) -> float:
    """A rate that was never reached is drawn where the search ended."""
    return float(np.clip(rate, true_rate / _REACH, true_rate * _REACH))


def _places(result: TippingMap) -> np.ndarray:
    """Each pair's true rate, with equal ones set a little apart."""
    by_rate = result.rows.groupby("true_rate")["true_rate"]
    steps = by_rate.cumcount() - (by_rate.transform("size") - 1) / 2
    return (result.rows["true_rate"] * 10 ** (_SPREAD * steps)).to_numpy()


def _hover(units: UnitPair, rate: float) -> str:
    wording = {0.0: "fewer than any that was tried", math.inf: "more than any that was tried"}.get(rate)
    if wording is None:
        wording = "its anchors disagree" if math.isnan(rate) else number_text(rate, 2)
    return f"{_name(units)}<br>in truth {number_text(units.true_rate, 6)}<br>for the model: {wording}"


def exchange_rates(result: TippingMap) -> go.Figure:
    """The model's exchange rate against the true one. A point's customdata is a pair to open in Compare."""
    pairs = result.unit_pairs
    places = _places(result)
    medians = [units.median_rate() for units in pairs]
    shown = [_within_reach(rate, units.true_rate) for rate, units in zip(medians, pairs, strict=True)]
    lows = [_within_reach(min(units.rates()), units.true_rate) for units in pairs]
    highs = [_within_reach(max(units.rates()), units.true_rate) for units in pairs]
    ends = [places.min() / 3, places.max() * 3]
    colour = style.EDITED if result.edit else style.MODEL
    symbols = [{0.0: "triangle-down", math.inf: "triangle-up"}.get(rate, "circle") for rate in medians]
    traces = [
        go.Scatter(x=ends, y=ends, name="the truth", mode="lines", line={"color": style.CONTROL}, hoverinfo="skip"),
        go.Scatter(
            x=ends,
            y=np.multiply(ends, _REACH),
            name="search limit (▲: no line)",
            mode="lines",
            line={"color": style.CONTROL, "dash": "dot", "width": 1},
            hoverinfo="skip",
        ),
        go.Scatter(
            x=places,
            y=shown,
            name="the model",
            mode="lines+markers+text",
            line={"color": colour, "width": 3},
            marker={"size": 15, "symbol": symbols},
            text=[_name(units) for units in pairs],
            textposition=["top left" if place % 2 else "bottom right" for place in range(len(pairs))],
            cliponaxis=False,
            error_y=style.spanning(shown, lows, highs),
            customdata=[opened_pair(units) for units in pairs],
            hovertext=[_hover(units, rate) for units, rate in zip(pairs, medians, strict=True)],
            hoverinfo="text",
        ),
    ]
    if result.edit:
        others = (("unedited", "unedited_margin", style.MODEL), ("random edit", "control_margin", style.CONTROL))
        for name, margin, other_colour in others:
            rates = [_within_reach(units.median_rate(margin), units.true_rate) for units in pairs]
            marker = {"color": other_colour, "symbol": "diamond-open", "size": 10}
            traces.append(go.Scatter(x=places, y=rates, name=name, mode="markers", marker=marker))
    drawn = style.figure(traces, "how many make one of the larger unit, in truth", "for the model", 360, dragmode=False)
    bottom = min(ends[0], *lows) / 3
    top = ends[1] * _REACH * 3
    drawn.update_xaxes(type="log", tickangle=0, **decade_ticks(*ends))
    return drawn.update_yaxes(type="log", range=np.log10([bottom, top]).tolist(), **decade_ticks(bottom, top))


def numeral_slopes(result: TippingMap) -> go.Figure:
    """How much the numeral still counts, for each pair of units. A point's customdata is a pair to open in Compare."""
    rows = result.rows
    points = go.Scatter(
        x=rows["numeral_slope"],
        y=[f"{number_text(units.true_rate, 6)} {_name(units)}" for units in result.unit_pairs],
        mode="markers",
        marker={"size": 12, "color": style.EDITED if result.edit else style.MODEL},
        error_x=style.spanning(rows["numeral_slope"], rows["numeral_slope_low"], rows["numeral_slope_high"]),
        customdata=[opened_pair(units) for units in result.unit_pairs],
        hovertemplate="%{y}: %{x:+.2f} nats<extra></extra>",
    )
    height = max(360, 22 * len(rows))
    drawn = style.figure([points], "nats for a tenfold numeral", "", height, showlegend=False, dragmode=False)
    drawn.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return drawn.update_yaxes(autorange="reversed", type="category", dtick=1)


def _slope_sentence(result: TippingMap) -> str:
    slopes = result.rows["numeral_slope"]
    most, least = (result.unit_pairs[place] for place in (slopes.argmax(), slopes.argmin()))
    sentence = f"A tenfold numeral adds {slopes.max():z.2f} nats between {most.smaller_unit} and {most.larger_unit}"
    if least is not most:
        sentence += f", and {slopes.min():z.2f} between {least.smaller_unit} and {least.larger_unit}"
    return f"{sentence}."


def map_view(result: TippingMap) -> View:
    numerals = "with commas" if result.separators else "without separators"
    origin = f"{result.made_for or 'a scoring function'}. {result.setting}, numerals {numerals}."
    method = (
        f"Against each of {len(ANCHORS)} anchors of the larger unit, from {min(ANCHORS)} to {max(ANCHORS)}, the "
        "smaller unit's numeral is raised until the model prefers it, averaged over both orders. A rate is the "
        "anchors' median, and its bar their range. A slope has its 95% interval over the anchors."
    )
    firsts, seconds = zip(*map(opened_pair, result.unit_pairs), strict=True)
    rows = result.rows.assign(first=firsts, second=seconds)
    return View(
        "Tipping points",
        [
            Origin(origin, result.recorded),
            Finding(result.sentence),
            Chart("exchange-rates", exchange_rates(result)),
            Chart("numeral-slopes", numeral_slopes(result), _slope_sentence(result)),
            Note(method),
            linked_table("unit-pairs", rows, result.made_for) if result.made_for else Table("unit-pairs", rows),
            Table("tipping-margins", result.points),
        ],
    )
