"""The geometry of quantities as a sentence, a picture of one layer, and three measures by layer."""

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.geometry.grid import FOLDS, NUMERALS
from numlens.analyses.geometry.study import Geometry
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

_JOINED_EVERY = 5  # of a unit's triplets, so that the lines stay apart
#: One for each of `MAX_UNITS`. The first and the second quantity have blue and orange.
_UNIT_COLOURS = ("#8A6FD1", "#00997A", "#C2529B", "#8C7A4F", "#C8553D", "#6F9A1F", "#5C7C8A", "#B59A00")
_LABEL_ROOM = 0.9  # decades
_TICKS = (0.01, 1, 100, 10_000)

METHOD = (
    f"Each unit is written with {len(NUMERALS)} numerals from 0.01 to 90,000. A linear probe learns the numeral from "
    f"states less their unit's mean, and reads numerals that it has not seen ({FOLDS} folds). The exchange rate is how "
    "far the unit moves that reading: 1 is conversion, and 0 is none. The picture's second axis is the direction in "
    "which the units differ most. Bands are 95% intervals."
)


def quantity_map(result: Geometry, layer: int | None = None) -> go.Figure:
    """One curve for each unit. Lines join equal sizes, and would stand upright in a model that converts."""
    points = result.points(layer)
    places = points[["reading", "across"]].to_numpy()
    joined = np.array(
        [
            (places[triplet.quantity], places[triplet.equal_size], (np.nan, np.nan))
            for triplet in result.grid.triplets[::_JOINED_EVERY]
        ]
    ).reshape(-1, 2)
    line = {"color": style.CONTROL, "width": 1}
    traces = [go.Scatter(x=joined[:, 0], y=joined[:, 1], name="equal sizes", mode="lines", line=line, hoverinfo="skip")]
    units = result.about.units
    for index, colour in enumerate(_UNIT_COLOURS[: len(units)]):
        curve = points[index * len(NUMERALS) : (index + 1) * len(NUMERALS)]
        # Neighbouring units are named at opposite ends, since their curves may coincide.
        on_the_right = index % 2 == 1
        end = curve["reading"].argmax() if on_the_right else curve["reading"].argmin()
        names = [""] * len(curve)
        names[int(end)] = f"<b> {style.plain(units[index])} </b>"
        traces.append(
            go.Scatter(
                x=curve["reading"],
                y=curve["across"],
                name=style.plain(units[index]),
                mode="lines+markers+text",
                line={"color": colour, "width": 1.5},
                marker={"size": 5},
                text=names,
                textposition="middle right" if on_the_right else "middle left",
                textfont={"color": colour, "size": 15},
                cliponaxis=False,
                hovertext=[style.plain(text) for text in curve["quantity"]],
                hoverinfo="text",
                showlegend=False,
            )
        )
    typed = points[points["typed"]].itertuples()
    for point, colour in zip(typed, (style.FIRST, style.SECOND), strict=False):
        marker = {"symbol": "star", "size": 20, "color": colour, "line": {"color": "white", "width": 1}}
        name = style.plain(point.quantity)
        traces.append(go.Scatter(x=[point.reading], y=[point.across], name=name, mode="markers", marker=marker))
    figure = style.figure(traces, "the numeral, as a probe reads it", "what tells the units apart")
    figure.update_xaxes(range=[places[:, 0].min() - _LABEL_ROOM, places[:, 0].max() + _LABEL_ROOM])
    figure.update_xaxes(tickvals=np.log10(_TICKS).tolist(), ticktext=[f"{tick:,}" for tick in _TICKS], zeroline=False)
    return figure.update_yaxes(showticklabels=False, showgrid=False, zeroline=False)


def geometry_by_layer(result: Geometry, layer: int | None = None) -> go.Figure:
    """The three measures. A model that converts has all of them at 1."""
    rows = result.rows
    measures = (
        ("numeral_r2", "numeral is read (R²)", style.MODEL, "solid"),
        ("exchange_rate", "exchange rate", style.EDITED, "solid"),
        ("shared", "equal size is nearer", style.CONTROL, "dash"),
    )
    traces = []
    for column, name, colour, dash in measures:
        if f"{column}_low" in rows:
            traces.append(style.band(rows["layer"], rows[f"{column}_low"], rows[f"{column}_high"], colour))
        line = {"color": colour, "width": 3, "dash": dash}
        values = rows[column].clip(lower=0) if column == "numeral_r2" else rows[column]
        hover = "layer %{x}: %{y:.2f}"
        traces.append(go.Scatter(x=rows["layer"], y=values, name=name, mode="lines", line=line, hovertemplate=hover))
    figure = style.figure(traces, "layer", "1 in a model that converts")
    figure.add_vline(result.shown_layer(layer), line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return figure


def _picture_sentence(result: Geometry, layer: int) -> str:
    sentence = f"Quantities in layer {layer}. In a model that converts, the lines between equal sizes stand upright."
    return f"{sentence} {result.pair_sentence(layer)}".strip()


def geometry_view(result: Geometry, layer: int | None = None) -> View:
    layer = result.shown_layer(layer)
    return View(
        "The geometry of quantities",
        [
            Finding(result.sentence_at(layer)),
            Origin(f"{result.made_for or 'an encoder'}. Units: {', '.join(result.about.units)}.", result.recorded),
            Chart("quantity-map", quantity_map(result, layer), _picture_sentence(result, layer)),
            Chart("geometry-by-layer", geometry_by_layer(result, layer), result.nearness_sentence(layer)),
            Note(METHOD),
            Table("geometry-by-layer", result.rows),
            Table("quantity-map", result.points(layer)),
        ],
    )
