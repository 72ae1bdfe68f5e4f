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
from numlens.views.dots import dot_rows, dots

_MIXES = {"balanced": (style.MODEL, "circle"), "natural": (style.CONTROL, "diamond-open")}
_IIA_RANGE = [0, 1.02]
_GREY_TO_GREEN = [[0, "#F2F2F2"], [1, "#00896D"]]


def _intervals(estimates: Sequence[Estimate]) -> dict[str, Any]:
    return style.whiskers(estimates) | {"color": None, "width": 0}


def _with_n(estimate: Estimate | None) -> str:
    return f"{estimate}, n = {estimate.n}" if estimate else ""


def _share_rows(series: list[go.Scatter], x: str, row_height: int) -> go.Figure:
    """Rows of shares, such as IIA, with a dotted line at chance."""
    return dot_rows(series, x, row_height, baseline=0.5).update_xaxes(range=_IIA_RANGE)


def controls(tests: Sequence[Evaluation]) -> go.Figure:
    traces = [dots(test.mix, {"learned subspaces": test.iia, **test.beside}, *_MIXES[test.mix]) for test in tests]
    return _share_rows(traces, "IIA (95% interval)", 30)


def rivals(found: Rivals) -> go.Figure:
    balanced = {rival.hypothesis: rival.balanced for rival in found.rivals}
    natural = {rival.hypothesis: rival.natural for rival in found.rivals}
    near_ties = {rival.hypothesis: rival.near_ties for rival in found.rivals if rival.near_ties}
    traces = [dots("balanced", balanced, *_MIXES["balanced"]), dots("natural", natural, *_MIXES["natural"])]
    if near_ties:
        traces.append(dots("near ties", near_ties, style.EDITED, "square"))
    lowest = min(iia.low for iia in (*balanced.values(), *natural.values(), *near_ties.values()))
    return _share_rows(traces, "IIA (95% interval)", 46).update_xaxes(range=[min(0.45, lowest - 0.02), 1.02])


def random_weights(finding: RandomWeights) -> go.Figure:
    estimates = {"trained weights": finding.trained, "random weights": finding.random}
    return _share_rows([dots("balanced", estimates, *_MIXES["balanced"])], "balanced IIA (95% interval)", 46)


def cue_use(use: CueUse) -> go.Figure:
    """What each edit takes away or reproduces, beside the cue's natural effect."""
    edits = {label: use.nats[name] for name, label in EDITS.items() if not name.startswith("random")}
    random = {label: use.nats[name] for name, label in EDITS.items() if name.startswith("random")}
    traces = [
        dots("natural effect", {f"changing the {VARIABLES[use.cue].noun}": use.natural}, style.MODEL, "square"),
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
    return _share_rows(traces, "accuracy (95% interval)", 58)


def _heat(z: Any, x: Sequence[object], y: Sequence[object], title: str, scale: Any, **options: Any) -> go.Heatmap:
    bar = {"title": {"text": title, "side": "right"}, "thickness": 12}
    return go.Heatmap(z=z, x=list(x), y=list(y), colorscale=scale, colorbar=bar, xgap=1, ygap=1, **options)


def decision_map(maps: Maps, cue: str, kind: Literal["patching", "probe"]) -> go.Figure:
    """By layer and token: where a cue is used, or where it can be read."""
    cells = {(cell.token, cell.layer): getattr(cell, kind) for cell in maps.cells if cell.cue == cue}
    layers = sorted({layer for _, layer in cells})
    grid = [[cells[token, layer] for layer in layers] for token in TOKENS]
    values = [[estimate.value if estimate else None for estimate in row] for row in grid]
    hover = {"hovertext": [[_with_n(estimate) for estimate in row] for row in grid], "hoverinfo": "x+y+text"}
    if kind == "patching":
        heading = "Where it is used"
        heat = _heat(values, layers, list(TOKENS), "nats", style.WRONG_TO_RIGHT, zmid=0, **hover)
    else:
        heading = "Where it can be read"
        heat = _heat(values, layers, list(TOKENS), "held-out R²", _GREY_TO_GREEN, zmin=0, zmax=1, **hover)
    drawn = style.figure([heat], "layer", "", 300, xaxis_type="category", title={"text": heading, "y": 0.97})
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
        hovertext=[_with_n(run.iia) for run in runs],
        hoverinfo="x+text",
    )
    title = "total rank" if varied == "rank" else varied
    drawn = style.figure([points], title, "balanced IIA", 300, xaxis_type="category", yaxis_range=[0.35, 1.02])
    for level, dash in ((0.5, "dot"), (2 / 3, "dash")):
        drawn.add_hline(level, line={"color": style.CONTROL, "dash": dash, "width": 1})
    return drawn


def transfer(found: Transfer) -> go.Figure:
    names = [style.plain(name) for name in found.iia]
    rows = [list(row.values()) for row in found.iia.values()]
    shown = {
        "texttemplate": "%{z:.2f}",
        "textfont": {"color": "black", "size": 14},
        "hovertext": [[_with_n(iia) for iia in row] for row in rows],
    }
    values = [[iia.value for iia in row] for row in rows]
    heat = _heat(values, names, names, "balanced IIA", style.WRONG_TO_RIGHT, zmin=0, zmax=1, hoverinfo="text", **shown)
    return style.figure([heat], "tested on", "trained on", 400).update_yaxes(autorange="reversed")


def training_curve(accuracy: Sequence[float]) -> go.Figure:
    steps = list(range(1, len(accuracy) + 1))
    smooth = pd.Series(accuracy, dtype=float).rolling(8, min_periods=1).mean()
    traces = [
        go.Scatter(x=steps, y=list(accuracy), name="each step", mode="markers", marker_color=style.CONTROL),
        go.Scatter(x=steps, y=smooth, name="mean of the last 8", mode="lines", line_color=style.MODEL),
    ]
    return style.figure(traces, "step through the model", "training IIA", 260, yaxis_range=_IIA_RANGE)
