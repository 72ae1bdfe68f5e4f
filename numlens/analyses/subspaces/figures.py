"""Figures of the subspace studies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.subspaces.findings import EDITS, CueUse, Heads, Maps, RandomWeights, Rivals, Scan, Transfer
from numlens.core.intervals import Estimate
from numlens.fitted.subspaces import Evaluation, RepairTest
from numlens.quantities.variables import VARIABLES
from numlens.task.named_tokens import TOKENS
from numlens.views import style

_MIXES = {"balanced": (style.MODEL, "circle"), "natural": (style.CONTROL, "diamond-open")}
_IIA_RANGE = [0, 1.02]


def _intervals(estimates: Sequence[Estimate]) -> dict[str, Any]:
    return style.whiskers(estimates) | {"color": None, "width": 0}


def dots(name: str, estimates: dict[str, Estimate], colour: str, symbol: str) -> go.Scatter:
    """One row for each estimate."""
    return go.Scatter(
        x=[at.value for at in estimates.values()],
        y=[style.plain(label, 40) for label in estimates],
        name=name,
        mode="markers",
        orientation="h",
        offsetgroup=name,
        marker={"size": 10, "color": colour, "symbol": symbol},
        error_x=_intervals(list(estimates.values())),
        hovertext=[f"{at}, n = {at.n}" for at in estimates.values()],
        hoverinfo="y+text+name",
    )


def dot_rows(traces: list[go.Scatter], x: str, row_height: int) -> go.Figure:
    height = 110 + row_height * max(len(trace.y) for trace in traces)
    drawn = style.figure(traces, x, "", height, scattermode="group", scattergap=0.5, xaxis_range=_IIA_RANGE)
    drawn.add_vline(0.5, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return drawn.update_yaxes(autorange="reversed", type="category", dtick=1)


def controls(tests: Sequence[Evaluation]) -> go.Figure:
    traces = [dots(test.mix, {"learned subspaces": test.iia, **test.beside}, *_MIXES[test.mix]) for test in tests]
    return dot_rows(traces, "IIA (95% interval)", 30)


def rivals(found: Rivals) -> go.Figure:
    traces = [dots(mix, {r.hypothesis: getattr(r, mix) for r in found.rivals}, *look) for mix, look in _MIXES.items()]
    if near := {rival.hypothesis: rival.near_ties for rival in found.rivals if rival.near_ties}:
        traces.append(dots("near ties", near, style.EDITED, "square"))
    lowest = min(at.low for rival in found.rivals for at in (rival.balanced, rival.natural, *near.values()))
    return dot_rows(traces, "IIA (95% interval)", 46).update_xaxes(range=[min(0.45, lowest - 0.02), 1.02])


def random_weights(found: RandomWeights) -> go.Figure:
    estimates = {"trained weights": found.trained, "random weights": found.random}
    return dot_rows([dots("balanced", estimates, *_MIXES["balanced"])], "balanced IIA (95% interval)", 46)


def cue_use(found: CueUse) -> go.Figure:
    """What each edit takes away or reproduces, beside the cue's natural effect."""
    edits = {label: found.nats[name] for name, label in EDITS.items() if not name.startswith("random")}
    random = {label: found.nats[name] for name, label in EDITS.items() if name.startswith("random")}
    traces = [
        dots("natural effect", {f"changing the {VARIABLES[found.cue].noun}": found.natural}, style.MODEL, "square"),
        dots("edits", edits, style.EDITED, "circle"),
        dots("controls", random, style.CONTROL, "circle-open"),
    ]
    drawn = style.figure(traces, "nats taken away or reproduced (95% interval)", "", 270, showlegend=False)
    drawn.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return drawn.update_yaxes(autorange="reversed", type="category", dtick=1)


def repairs(tests: Sequence[RepairTest]) -> go.Figure:
    looks = {
        "repaired": ("repaired", style.EDITED, "circle"),
        "unedited": ("unedited", style.MODEL, "square"),
        "embeddings": ("probe on embeddings", style.CONTROL, "diamond"),
        "random": ("random subspaces", style.CONTROL, "circle-open"),
    }
    labels = [f"{test.setting}, {'unseen units' if test.unseen else test.mix}" for test in tests]
    traces = [
        dots(name, {label: getattr(test, part) for label, test in zip(labels, tests, strict=True)}, colour, symbol)
        for part, (name, colour, symbol) in looks.items()
    ]
    return dot_rows(traces, "accuracy (95% interval)", 58)


def _heat(z: Any, x: Sequence[object], y: Sequence[object], title: str, scale: Any, **options: Any) -> go.Heatmap:
    bar = {"title": {"text": title, "side": "right"}, "thickness": 12}
    return go.Heatmap(z=z, x=list(x), y=list(y), colorscale=scale, colorbar=bar, xgap=1, ygap=1, **options)


def decision_map(maps: Maps, cue: str, kind: Literal["patching", "probe"]) -> go.Figure:
    """By layer and token: where a cue is used, or where it can be read."""
    cells = {(cell.token, cell.layer): getattr(cell, kind) for cell in maps.cells if cell.cue == cue}
    layers = sorted({layer for _, layer in cells})
    grid = [[cells[token, layer] for layer in layers] for token in TOKENS]
    values = [[at and at.value for at in row] for row in grid]
    if kind == "patching":
        title, scale, limits = "nats", style.WRONG_TO_RIGHT, {"zmid": 0}
    else:
        title, scale, limits = "held-out R²", [[0, "#F2F2F2"], [1, "#00896D"]], {"zmin": 0, "zmax": 1}
    text = [[f"{at}, n = {at.n}" if at else "" for at in row] for row in grid]
    heat = _heat(values, layers, list(TOKENS), title, scale, hovertext=text, hoverinfo="x+y+text", **limits)
    heading = {"text": "Where it is used" if kind == "patching" else "Where it can be read", "y": 0.97}
    drawn = style.figure([heat], "layer", "", 300, xaxis_type="category", title=heading)
    return drawn.update_yaxes(autorange="reversed", dtick=1)


def head_map(heads: Heads) -> go.Figure:
    layers = range(heads.layer, heads.layer + len(heads.first_order))
    hover = "head %{y}.%{x}: %{z:.2f} nats<extra></extra>"
    indices = range(len(heads.first_order[0]))
    heat = _heat(
        heads.first_order, indices, layers, "nats, first order", style.WRONG_TO_RIGHT, zmid=0, hovertemplate=hover
    )
    return style.figure([heat], "head", "layer", 320).update_yaxes(showgrid=False, dtick=1)


def scan_by(scan: Scan, varied: str) -> go.Figure:
    """The first run, and those that differ from it in their "layer", "token" or "rank"."""
    first = scan.runs[0].plan
    runs = [run for run in scan.runs if replace(run.plan, **{varied: getattr(first, varied)}) == first]
    runs.sort(key=lambda run: list(TOKENS).index(run.plan.token) if varied == "token" else getattr(run.plan, varied))
    points = go.Scatter(
        x=[getattr(run.plan, varied) for run in runs],
        y=[run.iia.value for run in runs],
        mode="lines+markers",
        line_color=style.MODEL,
        error_y=_intervals([run.iia for run in runs]),
        hovertext=[f"{run.iia}, n = {run.iia.n}" for run in runs],
        hoverinfo="x+text",
    )
    title = "total rank" if varied == "rank" else varied
    drawn = style.figure([points], title, "balanced IIA", 300, xaxis_type="category", yaxis_range=[0.35, 1.02])
    for level, dash in ((0.5, "dot"), (2 / 3, "dash")):
        drawn.add_hline(level, line={"color": style.CONTROL, "dash": dash, "width": 1})
    return drawn


def transfer(found: Transfer) -> go.Figure:
    names, rows = [style.plain(name) for name in found.iia], [list(row.values()) for row in found.iia.values()]
    shown = {
        "texttemplate": "%{z:.2f}",
        "textfont": {"color": "black", "size": 14},
        "hovertext": [[f"{at}, n = {at.n}" for at in row] for row in rows],
    }
    values = [[at.value for at in row] for row in rows]
    heat = _heat(values, names, names, "balanced IIA", style.WRONG_TO_RIGHT, zmin=0, zmax=1, hoverinfo="text", **shown)
    return style.figure([heat], "tested on", "trained on", 400).update_yaxes(autorange="reversed")


def training_curve(accuracy: Sequence[float]) -> go.Figure:
    steps, smooth = list(range(1, len(accuracy) + 1)), pd.Series(accuracy, dtype=float).rolling(8, min_periods=1).mean()
    traces = [
        go.Scatter(x=steps, y=list(accuracy), name="each step", mode="markers", marker_color=style.CONTROL),
        go.Scatter(x=steps, y=smooth, name="mean of the last 8", mode="lines", line_color=style.MODEL),
    ]
    return style.figure(traces, "step through the model", "training IIA", 260, yaxis_range=_IIA_RANGE)
