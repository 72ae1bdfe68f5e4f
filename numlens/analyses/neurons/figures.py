"""Figures of a task's neurons."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.neurons import operands
from numlens.analyses.neurons.catalogue import Profile
from numlens.analyses.neurons.findings import Failures, Knockout
from numlens.core.intervals import Estimate
from numlens.fitted.atlas import UNEXPLAINED, ActivationMap, UnitMap
from numlens.fitted.rules import Rule
from numlens.quantities import Cues, Pair
from numlens.views import style


def neuron_effects(rows: pd.DataFrame, width: int) -> go.Figure:
    """Rows of a catalogue's table, by layer. `width` is the neurons a layer: the index spreads them sideways."""
    has_rule = rows["rule"] != UNEXPLAINED
    groups = [(UNEXPLAINED, style.CONTROL, rows[~has_rule]), ("has a rule", style.MODEL, rows[has_rule])]
    traces = [
        go.Scatter(
            x=neurons["layer"] + 0.7 * (neurons["index"] / width - 0.5),
            y=neurons["effect"],
            mode="markers",
            name=name,
            marker={"color": colour, "size": 7, "opacity": 0.75},
            customdata=neurons[["neuron", "digit", "label"]].to_numpy().tolist(),
            hovertemplate="%{customdata[0]}: %{customdata[2]}<br>effect %{y:.3f}<extra></extra>",
        )
        for name, colour, neurons in groups
    ]
    return style.figure(traces, "layer", "effect (logits)", 260, xaxis_dtick=1, yaxis_type="log", yaxis_dtick=1)


def _ring(x: object, y: object, name: str, colour: str) -> go.Scatter:
    marker = {"symbol": "circle-open", "size": 16, "color": colour, "line": {"width": 3}}
    return go.Scatter(x=[x], y=[y], mode="markers", marker=marker, name=name, showlegend=True, hoverinfo="skip")


def activation_map(cue_map: ActivationMap, cues: Cues | None = None) -> go.Figure:
    """A neuron's mean activation over the two cues. A ring marks the cell of `cues`."""
    columns = cue_map.columns
    rows = cue_map.rows
    heat = go.Heatmap(
        z=cue_map.values,
        text=[[f"{columns.name} {across}<br>{rows.name} {down}" for across in columns.labels] for down in rows.labels],
        customdata=cue_map.counts,
        colorscale="Viridis",
        colorbar={"title": {"text": "mean activation", "side": "right"}, "thickness": 12},
        hoverongaps=False,
        hovertemplate="%{text}<br>about %{z:.2f}, over %{customdata} pairs<extra></extra>",
    )
    traces = [heat]
    if cues:
        cell = (int(columns.bins(cues.number)), int(rows.bins(cues.unit)))
        traces.append(_ring(*cell, "this pair (nearest cell)", "#FF4B6E"))
    drawn = style.figure(traces, f"{columns.name} ({columns.unit})", f"{rows.name} ({rows.unit})", 360)
    for update, axis in ((drawn.update_xaxes, columns), (drawn.update_yaxes, rows)):
        borders = [i - 0.5 for i in range(len(axis.edges))]
        update(tickvals=borders, ticktext=axis.edges, range=[borders[0], borders[-1]], showgrid=False, zeroline=False)
    return drawn


def unit_map(by_unit: UnitMap, pair: Pair | None = None) -> go.Figure:
    """A neuron's mean activation for each unit, those of its rule in colour. A ring marks the unit of `pair`."""
    units = np.array(by_unit.units)
    values = np.array(by_unit.values)
    counts = np.array(by_unit.counts)
    named = np.isin(units, by_unit.allowed)
    traces = [
        go.Bar(
            x=units[bars],
            y=values[bars],
            customdata=counts[bars],
            name=name,
            marker_color=colour,
            hovertemplate="%{x}: about %{y:.2f}, over %{customdata} pairs<extra></extra>",
        )
        for name, colour, bars in (("the rule's units", style.MODEL, named), ("other units", style.CONTROL, ~named))
    ]
    unit = getattr(pair, by_unit.side).unit if pair else None
    if unit in by_unit.units:
        traces.append(_ring(unit, by_unit.values[by_unit.units.index(unit)], "this pair", style.EDITED))
    drawn = style.figure(traces, f"the {by_unit.side} unit", "mean activation", 300, barmode="overlay")
    return drawn.update_xaxes(categoryorder="array", categoryarray=by_unit.units)


def _variables(profile: Profile) -> np.ndarray:
    return np.array([operands.variables_of(text) for text in profile.prompts])


def operand_map(profile: Profile) -> go.Figure:
    """An arithmetic neuron's activation on the sampled problems, over the two operands."""
    order = np.argsort(np.abs(profile.activations))  # the strongest are drawn last
    variables = _variables(profile)[order]
    points = go.Scatter(
        x=variables[:, 0],
        y=variables[:, 1],
        mode="markers",
        text=[profile.prompts[i] for i in order],
        marker={
            "color": np.array(profile.activations)[order],
            "colorscale": "Viridis",
            "reversescale": bool(profile.activations[order[-1]] < 0),  # the strongest are the brightest
            "size": 8,
            "colorbar": {"title": {"text": "activation", "side": "right"}, "thickness": 12},
        },
        hovertemplate="%{text} about %{marker.color:.2f}<extra></extra>",
    )
    return style.figure([points], "first operand", "second operand", 320)


def _rule_axis(rule: Rule, variables: np.ndarray) -> tuple[np.ndarray, str]:
    """What a rule is about: its value in each problem, and its name."""
    values = variables[:, rule.variable].astype(float)
    name = operands.VARIABLES[rule.variable].removeprefix("the ")
    if rule.type == "equal operands":
        return values - variables[:, 1], "first operand − second"
    if rule.type == "modulo":
        modulus = rule.values[0]
    elif rule.type == "digit pattern" and rule.values[0] == operands.ANY_DIGIT:
        modulus = 100
    else:
        return values, name
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    return values % modulus + jitter, f"{name} mod {modulus}"


def rule_fit(profile: Profile, rule: Rule) -> go.Figure:
    """An arithmetic neuron's activations against what its rule is about. Problems that satisfy it are in colour."""
    variables = _variables(profile)
    x, name = _rule_axis(rule, variables)
    inside = operands.satisfied(rule, variables)
    traces = [
        go.Scatter(
            x=x[points],
            y=np.array(profile.activations)[points],
            mode="markers",
            name=label,
            text=np.array(profile.prompts)[points],
            marker={"color": colour, "size": 6, "opacity": 0.7},
            hovertemplate="%{text} about %{y:.2f}<extra></extra>",
        )
        for label, colour, points in (("other problems", style.CONTROL, ~inside), ("the rule's", style.MODEL, inside))
    ]
    return style.figure(traces, name, "activation", 260)


def knockouts(found: Sequence[Knockout]) -> go.Figure:
    """Accuracy without each set of neurons, beside the unedited model and the controls, with 95% intervals."""
    names = ["<br>".join(textwrap.wrap(knockout.name, 48 // len(found))) for knockout in found]
    bars: dict[tuple[str, str], list[Estimate | None]] = {
        ("unedited", style.MODEL): [knockout.accuracy for knockout in found],
        ("knocked out", style.EDITED): [knockout.ablated_accuracy for knockout in found],
        ("random neurons", style.CONTROL): [knockout.random_accuracy for knockout in found],
        ("other kept neurons", "#B9A44C"): [knockout.other_accuracy for knockout in found],
    }
    traces = [
        go.Bar(
            x=names,
            y=[accuracy.value if accuracy else None for accuracy in accuracies],
            name=name,
            marker_color=colour,
            error_y=style.whiskers(accuracies) | {"color": "#666"},
            hovertemplate="%{y:.0%}",
        )
        for (name, colour), accuracies in bars.items()
        if any(accuracies)
    ]
    return style.figure(traces, "", "accuracy", 320, yaxis_range=[0, 1.03], yaxis_tickformat=".0%", xaxis_tickangle=0)


def patching(rows: pd.DataFrame) -> go.Figure:
    """Attribution against real patching, for the rows of a catalogue's table that were patched."""
    rows = rows.dropna(subset="patched")
    ends = [rows[["attributed", "patched"]].min(axis=None), rows[["attributed", "patched"]].max(axis=None)]
    traces = [
        go.Scatter(x=ends, y=ends, mode="lines", line={"color": style.CONTROL, "dash": "dot"}, hoverinfo="skip"),
        go.Scatter(
            x=rows["attributed"],
            y=rows["patched"],
            mode="markers",
            marker_color=style.MODEL,
            text=rows["neuron"],
            hovertemplate="%{text}: %{x:.3f} attributed, %{y:.3f} patched<extra></extra>",
        ),
    ]
    return style.figure(traces, "attributed effect (logits)", "patched effect (logits)", 320, showlegend=False)


def boosts(failures: Failures) -> go.Figure:
    """The correct token's summed boost on each right and each wrong decision."""
    groups = ("right", failures.right_boosts, style.MODEL), ("wrong", failures.wrong_boosts, style.EDITED)
    traces = [
        go.Box(
            x=values,
            name=f"{name} ({len(values)})",
            marker={"color": colour, "size": 4},
            boxpoints="all",
            pointpos=0,
            jitter=0.6,
            boxmean=True,
            hoverinfo="x",
        )
        for name, values, colour in groups
    ]
    return style.figure(traces, "boost of the correct token (logits)", "decisions", 320, showlegend=False)
