"""The margin as a balance between the two quantities: the first on the left, as it was typed, and the second right.

`Balance` says what stands where. The page draws it as HTML, which answers a dial at once; `balance` draws the same
as a figure, for slides, papers and notebooks.
"""

import math
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from numlens.analyses.compare.effects import EditEffect
from numlens.task.results import Verdict, shares
from numlens.views import style

#: The scale reaches this far at least, so that it stays put while a dial turns. It grows in steps of half as much.
_LEAST_REACH = 10
#: The beam is marked with these shares of the two answers' probability.
_SHARES = {"90%": math.log(9), "99%": math.log(99), "99.9%": math.log(999), "99.99%": math.log(9999)}


def nats(margin: float) -> str:
    return f"{margin:+z.2f} nats".replace("-", "−")


@dataclass(frozen=True)
class Needle:
    name: str
    margin: float
    choice: str  # the quantity that it leans to

    @property
    def reading(self) -> str:
        return f"{self.choice}, {shares(self.margin)[0]}"


@dataclass(frozen=True)
class Balance:
    verdict: Verdict
    effect: EditEffect | None = None

    @property
    def names(self) -> tuple[str, str]:
        return self.verdict.pair.texts()

    @property
    def remarks(self) -> tuple[str, str]:
        """What stands under each quantity's name."""
        truth = self.verdict.pair.truth
        prompt = self.verdict.prompt
        if truth == "tie":
            return "equal", "equal"
        if truth == "none" or not prompt.directed:
            return "", ""
        first_is_right = (truth == "first") == (prompt.sign > 0)
        return ("✓ correct", "✗ wrong") if first_is_right else ("✗ wrong", "✓ correct")

    @property
    def answer(self) -> Needle:
        name = "It leans to" if self.verdict.neither or self.verdict.preferred is None else "Its answer"
        return self._needle(name, self.verdict.outcome.margin)

    @property
    def edited(self) -> Needle | None:
        return self._needle("With the edit", self.effect.margin) if self.effect else None

    @property
    def other_order(self) -> Needle:
        return self._needle("Asked in the other order", self.verdict.outcome.swapped_margin)

    @property
    def band(self) -> tuple[float, float] | None:
        """The lowest and the highest margin under random edits of the same size."""
        if not (self.effect and self.effect.control):
            return None
        return min(self.effect.control.margins), max(self.effect.control.margins)

    @property
    def reach(self) -> float:
        needles = filter(None, [self.answer, self.other_order, self.edited])
        margins = [*(needle.margin for needle in needles), *(self.band or ())]
        step = _LEAST_REACH / 2
        return max(_LEAST_REACH, step * math.ceil(max(map(abs, margins)) / step)) * 1.06

    @property
    def share_marks(self) -> list[tuple[float, str]]:
        """Margins, each with the share that it stands for. A longer scale has room for fewer."""
        labels = list(_SHARES)
        if self.reach > 2.5 * _LEAST_REACH:
            labels = labels[3:]
        elif self.reach > 1.5 * _LEAST_REACH:
            labels = labels[1::2]
        marks = [(side * _SHARES[label], label) for label in labels for side in (1, -1)]
        return [(0, "50:50"), *marks]

    @property
    def nats_marks(self) -> list[tuple[float, str]]:
        step = 5 * math.ceil(self.reach / 16)
        count = int(self.reach // step)
        margins = [step * place for place in range(-count, count + 1) if place]
        return [(margin, f"{margin:+}".replace("-", "−")) for margin in margins]

    def position(self, margin: float) -> float:
        """From 0 at the left end to 1 at the right."""
        return (1 - margin / self.reach) / 2

    def _needle(self, name: str, margin: float) -> Needle:
        first, second = self.names
        return Needle(name, margin, second if margin < 0 else first)


def _label(text: str, x: float, y: float, **more: Any) -> dict[str, Any]:
    return {"text": text, "x": x, "y": y, "showarrow": False, **more}


def _needle(scale: Balance, needle: Needle, colour: str, tip: float) -> tuple[go.Scatter, dict[str, Any]]:
    """A line from the beam to the height `tip`, and its label there."""
    line = go.Scatter(
        x=[needle.margin, needle.margin],
        y=[0, tip],
        name=needle.name,
        mode="lines+markers",
        line={"color": colour, "width": 4},
        marker={"size": [12, 0], "color": colour, "opacity": 1},
        showlegend=False,
        hovertemplate="%{x:+.2f} nats",
    )
    anchor = ("left", "center", "right")[int(3 * scale.position(needle.margin))]
    text = f"<b>{needle.name}: {style.plain(needle.reading, 44)}</b> ({nats(needle.margin)})"
    font = {"color": colour, "size": 15}
    return line, _label(text, needle.margin, tip, xanchor=anchor, yanchor="bottom" if tip > 0 else "top", font=font)


def balance(verdict: Verdict, effect: EditEffect | None = None) -> go.Figure:
    """The margin between the two quantities. An edit is a second needle, and its random control a band."""
    scale = Balance(verdict, effect)
    reach = scale.reach
    shapes = []
    labels = [_label(style.plain(text), margin, -0.55) for margin, text in scale.share_marks]
    sides = zip(scale.names, scale.remarks, (style.FIRST, style.SECOND), (reach, -reach), strict=True)
    for name, remark, colour, end in sides:
        shapes.append({"type": "rect", "x0": 0, "x1": end, "y0": -0.25, "y1": 0.25, "fillcolor": colour})
        text = f"<b>{style.plain(name)}</b>  {remark}"
        labels.append(
            _label(text, end, 2.1, xanchor="left" if end > 0 else "right", font={"color": colour, "size": 20})
        )

    other = scale.other_order
    diamond = {"symbol": "diamond-open", "size": 12, "color": style.MODEL, "line": {"width": 2}}
    traces = [go.Scatter(x=[other.margin], y=[0], name=other.name, mode="markers", marker=diamond)]
    if scale.band:
        low, high = scale.band
        traces.append(
            go.Scatter(
                x=[low, high, high, low, low],
                y=[-0.35, -0.35, 0.35, 0.35, -0.35],
                name="Random edits of the same size",
                mode="lines",
                fill="toself",
                line={"color": style.CONTROL, "width": 2},
            )
        )
    for needle, colour, tip in ((scale.answer, style.MODEL, 0.9), (scale.edited, style.EDITED, -1.1)):
        if needle:
            line, label = _needle(scale, needle, colour, tip)
            traces.append(line)
            labels.append(label)

    ticks = [(0, "0"), *scale.nats_marks]
    layout = {
        "height": 300,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "xaxis": {
            "title": {"text": "margin (nats)"},
            "range": [reach, -reach],
            "tickvals": [margin for margin, _ in ticks],
            "ticktext": [text for _, text in ticks],
            "ticks": "outside",
            "showgrid": False,
            "zeroline": False,
            "automargin": True,
            "fixedrange": True,
        },
        "yaxis": {"range": [-1.9, 2.5], "visible": False, "fixedrange": True},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0},
        "showlegend": True,
        "shapes": [shape | {"opacity": 0.35, "line": {"width": 0}, "layer": "below"} for shape in shapes],
        "annotations": labels,
    }
    return go.Figure(traces, layout)


def balance_line(verdict: Verdict, effect: EditEffect | None = None, width: int = 41) -> str:
    """The balance in one line of text, for a terminal."""
    scale = Balance(verdict, effect)
    beam = ["─"] * width
    beam[width // 2] = "┼"
    key = []
    for needle, mark in ((scale.other_order, "◇"), (scale.answer, "●"), (scale.edited, "▲")):
        if needle:
            beam[round(scale.position(needle.margin) * (width - 1))] = mark
            key.append(f"{mark} {needle.name.lower()}")
    first, second = scale.names
    return f"{first} {''.join(beam)} {second}    {'  '.join(key)}"
