"""A tipping point as a sentence and a figure."""

import math

import plotly.graph_objects as go

from numlens.analyses.tipping.curve import MULTIPLES
from numlens.analyses.tipping.study import TippingPoint, number_text, unit_name
from numlens.views import style
from numlens.views.view import Chart, Finding, Origin, Table, View


def decade_ticks(low: float, high: float) -> dict[str, list[object]]:
    """For a log axis: at most six powers of ten, written out, since SI prefixes would be read as units."""
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    values = [10.0**power for power in powers if power % math.ceil(len(powers) / 6) == 0]
    return {"tickvals": list(values), "ticktext": [number_text(value) for value in values]}


def tipping_curve(result: TippingPoint) -> go.Figure:
    """The margin along the first quantity's numeral, in both orders, with the true line and the model's."""
    curve = result.curve
    numerals = [point.numeral for point in curve.points]
    texts = [style.plain(point.text) for point in curve.points]

    def line(name: str, margin: str, colour: str, width: float, dash: str = "solid") -> go.Scatter:
        return go.Scatter(
            x=numerals,
            y=[getattr(point.margins, margin) for point in curve.points],
            name=name,
            mode="lines",
            line={"color": colour, "width": width, "dash": dash},
            text=texts,
            hovertemplate="%{text}: %{y:+.2f} nats",
        )

    mean = line("both orders", "both", style.EDITED if result.edit else style.MODEL, 3)
    mean.update(mode="lines+markers", marker={"color": style.side_colours(list(mean.y)), "size": 9})
    lines = [
        mean,
        line("typed order", "margin", mean.line.color, 1, "dot"),
        line("other order", "swapped_margin", mean.line.color, 1, "dash"),
    ]
    if result.edit:
        lines.append(line("unedited", "unedited_margin", style.MODEL, 2))
        lines.append(line("random edit", "control_margin", style.CONTROL, 2))

    reach = 1.25 * max(abs(margin) for trace in lines for margin in trace.y) or 1
    low = min(curve.true / max(MULTIPLES), numerals[0]) / 1.5
    high = max(curve.true * max(MULTIPLES), numerals[-1]) * 1.5
    unit = unit_name(result.pair.first.unit)
    drawn = style.figure(lines, f"number of {style.plain(unit)}" if unit else "first number", "margin (nats)", 330)
    drawn.update_xaxes(type="log", range=[math.log10(low), math.log10(high)], tickangle=0, **decade_ticks(low, high))
    drawn.update_yaxes(range=[-reach, reach], zeroline=True, zerolinecolor=style.CONTROL)

    marks = [(f"true line: {number_text(curve.true, 6)}", curve.true, style.CONTROL, 1.0)]
    model_line = curve.line()
    if result.complete and model_line:
        marks.append(("the model's line", model_line.numeral, mean.line.color, 0.9))
    for name, numeral, colour, height in marks:
        drawn.add_shape(type="line", x0=numeral, x1=numeral, y0=0, y1=1, yref="paper", line_color=colour)
        label = {"text": f" {name}", "font_color": colour, "showarrow": False, "xanchor": "left", "yanchor": "top"}
        drawn.add_annotation(x=math.log10(numeral), y=height, yref="paper", **label)
    return style.name_sides(drawn, (f"the {unit}" if unit else "the first", curve.against))


def tipping_view(result: TippingPoint) -> View:
    return View(
        "Tipping point",
        [
            Finding(result.sentence),
            Origin(f"{result.made_for}."),
            Chart("tipping-point", tipping_curve(result), result.sentence),
            Table("tipping-point", result.rows),
        ],
    )
