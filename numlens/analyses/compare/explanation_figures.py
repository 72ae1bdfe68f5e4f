"""Figures of the computation behind one pair, and of the double dissociation."""

from typing import Any

import plotly.graph_objects as go

from numlens.prose import counted
from numlens.task.explanations import Family, Flow, Heads, Heuristics
from numlens.task.results import visible
from numlens.views import style

#: It fades out in the middle, so that it suits light and dark themes.
_SECOND_TO_FIRST = [
    [0, style.SECOND],
    [0.49, "rgba(217,127,0,0.06)"],
    [0.5, "rgba(138,143,152,0.06)"],
    [0.51, "rgba(47,134,201,0.06)"],
    [1, style.FIRST],
]
#: The nearest point takes a click however far it is, so that all of its cell does.
_CLICK_ANYWHERE: dict[str, Any] = {"hovermode": "closest", "hoverdistance": -1, "dragmode": False}


def _pulls(names: list[str], effects: list[float], texts: tuple[str, str], height: int) -> go.Figure:
    """Bars that go right for the first quantity and left for the second."""
    bars = go.Bar(
        y=list(range(len(names))),
        x=effects,
        orientation="h",
        marker_color=style.side_colours(effects),
        text=[f"{effect:+z.2f}" for effect in effects],
        textposition="outside",
        cliponaxis=False,
        hovertext=names,
        hovertemplate="%{hovertext}: %{x:+.2f} nats<extra></extra>",
    )
    reach = 1.3 * max(map(abs, effects), default=0) + 1e-3
    title = f"◀ towards {style.plain(texts[1])}      nats      towards {style.plain(texts[0])} ▶"
    drawn = style.figure([bars], title, "", height, xaxis_range=[-reach, reach], margin_t=10)
    return drawn.update_yaxes(tickvals=bars.y, ticktext=names, autorange="reversed")


def tug_of_war(heuristics: Heuristics) -> go.Figure:
    """Each part's pull, what is left over, and the margin that they add up to."""
    counts = {f"{family.name} family": counted(family.size, "neuron") for family in heuristics}
    counts["strongest heads"] = str(len(heuristics.heads))
    names = [f"{name} ({counts[name]})" if name in counts else name for name in heuristics.parts]
    names += ["left over", "<b>margin</b>"]
    effects = [*heuristics.parts.values(), heuristics.leftover, heuristics.margin]
    return _pulls(names, effects, heuristics.texts, 70 + 25 * len(names))


def family_rules(family: Family, texts: tuple[str, str], most: int = 8) -> go.Figure:
    """The pull of a family's strongest rules, and of the rest together."""
    rules = family.rules[:most]
    names = [f"{style.plain(rule.label, 60)} ({rule.size:,})" for rule in rules]
    effects = [rule.effect for rule in rules]
    other_neurons = family.size - sum(rule.size for rule in rules)
    if other_neurons:
        names.append(f"other rules ({other_neurons:,})")
        effects.append(family.effect - sum(effects))
    return _pulls(names, effects, texts, 80 + 26 * len(names))


def _word(text: str) -> str:
    return style.plain(text.strip() or visible(text), 14)


def _cell_text(flow: Flow, layer: int, token: str) -> str:
    effect = f"{flow.effect(layer, token):+z.2f} nats"
    return f"{effect}, really patched" if layer in flow.patched else f"about {effect}"


def flow_map(flow: Flow, chosen: tuple[int, str] | None = None) -> go.Figure:
    """Tokens by layers. Its second trace is for clicks, with `customdata` [layer, token]; a ring marks `chosen`."""
    cells = [(layer, token) for layer in range(len(flow.effects)) for token in flow.tokens]
    reach = max(abs(flow.effect(*flow.peak)), 1e-3)
    heat = go.Heatmap(
        z=flow.effects,
        transpose=True,
        zmin=-reach,
        zmax=reach,
        colorscale=_SECOND_TO_FIRST,
        colorbar={"title": {"text": "nats", "side": "right"}, "thickness": 12},
        xgap=1,
        ygap=1,
        hoverinfo="skip",
    )
    clicks = go.Scatter(
        x=[layer for layer, _ in cells],
        y=[flow.tokens.index(token) for _, token in cells],
        customdata=cells,
        text=[_cell_text(flow, *cell) for cell in cells],
        mode="markers",
        marker={"symbol": "square", "size": 18, "color": "rgba(0,0,0,0)"},
        hovertemplate="layer %{customdata[0]}, %{customdata[1]}: %{text}<extra></extra>",
    )
    traces = [heat, clicks]
    if chosen:
        ring = {"symbol": "circle-open", "size": 16, "color": style.EDITED, "line": {"width": 3}}
        at = {"x": [chosen[0]], "y": [flow.tokens.index(chosen[1])]}
        traces.append(go.Scatter(**at, mode="markers", marker=ring, hoverinfo="skip"))
    names = []
    for token, word, source_word in zip(flow.tokens, flow.words, flow.source_words, strict=True):
        change = _word(word) if word == source_word else f"{_word(word)} → {_word(source_word)}"
        names.append(f"{token.replace('-', ' ')}  <b>{change}</b>")
    first, second = map(style.plain, flow.texts)
    title = f"layer patched (blue: towards {first}; orange: towards {second})"
    drawn = style.figure(traces, title, "", 300, showlegend=False, margin_t=10, **_CLICK_ANYWHERE)
    drawn.update_xaxes(range=[-0.5, len(flow.effects) - 0.5], showgrid=False, zeroline=False)
    if flow.patched:
        drawn.update_xaxes(tickvals=flow.patched, ticks="outside")
    return drawn.update_yaxes(
        tickvals=list(range(len(names))), ticktext=names, range=[len(names) - 0.5, -0.5], showgrid=False, zeroline=False
    )


def head_attention(heads: Heads, most: int = 8) -> go.Figure:
    """The strongest heads, each with its effect and its attention over the question's words."""
    shown = heads.heads[:most]
    names = [
        f"head {head.name}  <span style='color:{colour}'><b>{head.effect:+z.2f} nats</b></span>"
        for head, colour in zip(shown, style.side_colours([head.effect for head in shown]), strict=True)
    ]
    heat = go.Heatmap(
        z=[head.attention for head in shown],
        zmin=0,
        zmax=1,
        colorscale=[[0, "rgba(0,153,122,0.04)"], [0.3, "rgba(0,153,122,0.6)"], [1, style.MODEL]],
        colorbar={"title": {"text": "attention", "side": "right"}, "thickness": 12, "tickformat": ".0%"},
        xgap=1,
        ygap=1,
        hovertemplate="%{z:.0%} of its attention<extra></extra>",
    )
    drawn = style.figure([heat], "word that the decision token attends to", "", 90 + 26 * len(shown), margin_t=10)
    bare = {"showgrid": False, "zeroline": False}
    drawn.update_xaxes(tickvals=list(range(len(heads.words))), ticktext=list(map(_word, heads.words)), **bare)
    return drawn.update_yaxes(tickvals=list(range(len(names))), ticktext=names, autorange="reversed", **bare)
