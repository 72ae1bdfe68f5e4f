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
from numlens.fitted.atlas import UNEXPLAINED, UnitMap
from numlens.fitted.rules import Rule
from numlens.quantities import Pair
from numlens.views import style


def neuron_effects(rows: pd.DataFrame, width: int) -> go.Figure:
    """Rows of a catalogue's table, by layer. `width` is the neurons a layer: the index spreads them sideways."""
    ruled = rows["rule"] != UNEXPLAINED
    traces = [
        go.Scatter(
            x=own["layer"] + 0.7 * (own["index"] / width - 0.5),
            y=own["effect"],
            mode="markers",
            name=name,
            marker={"color": colour, "size": 7, "opacity": 0.75},
            customdata=own[["neuron", "digit", "label"]].to_numpy().tolist(),
            hovertemplate="%{customdata[0]}: %{customdata[2]}<br>effect %{y:.3f}<extra></extra>",
        )
        for name, colour, own in ((UNEXPLAINED, style.CONTROL, rows[~ruled]), ("has a rule", style.MODEL, rows[ruled]))
    ]
    return style.figure(traces, "layer", "effect (logits)", 260, xaxis_dtick=1, yaxis_type="log", yaxis_dtick=1)


def unit_map(found: UnitMap, pair: Pair | None = None) -> go.Figure:
    """A neuron's mean activation for each unit, those of its rule in colour. A ring marks the unit of `pair`."""
    units, values, counts = map(np.array, (found.units, found.values, found.counts))
    named = np.isin(units, found.allowed)
    traces = [
        go.Bar(
            x=units[own],
            y=values[own],
            customdata=counts[own],
            name=name,
            marker_color=colour,
            hovertemplate="%{x}: about %{y:.2f}, over %{customdata} pairs<extra></extra>",
        )
        for name, colour, own in (("the rule's units", style.MODEL, named), ("other units", style.CONTROL, ~named))
    ]
    if pair and (unit := getattr(pair, found.side).unit) in found.units:
        ring = {"symbol": "circle-open", "size": 16, "color": style.EDITED, "line": {"width": 3}}
        traces.append(go.Scatter(x=[unit], y=values[units == unit], mode="markers", marker=ring, name="this pair"))
    drawn = style.figure(traces, f"the {found.side} unit", "mean activation", 300, barmode="overlay")
    return drawn.update_xaxes(categoryorder="array", categoryarray=found.units)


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
        text=[profile.prompts[at] for at in order],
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


def rule_fit(profile: Profile, rule: Rule) -> go.Figure:
    """The same activations against what the rule is about, with the problems that satisfy it in colour."""
    variables = _variables(profile)
    x, name = variables[:, rule.variable].astype(float), operands.VARIABLES[rule.variable].removeprefix("the ")
    if rule.type == "equal operands":
        x, name = x - variables[:, 1], "first operand − second"
    elif rule.type == "modulo" or (rule.type == "digit pattern" and rule.values[0] < 0):
        modulus = rule.values[0] if rule.type == "modulo" else 100
        x, name = x % modulus + np.random.default_rng(0).uniform(-0.25, 0.25, len(x)), f"{name} mod {modulus}"
    inside = operands.satisfied(rule, variables)
    traces = [
        go.Scatter(
            x=x[own],
            y=np.array(profile.activations)[own],
            mode="markers",
            name=label,
            text=np.array(profile.prompts)[own],
            marker={"color": colour, "size": 6, "opacity": 0.7},
            hovertemplate="%{text} about %{y:.2f}<extra></extra>",
        )
        for label, colour, own in (("other problems", style.CONTROL, ~inside), ("the rule's", style.MODEL, inside))
    ]
    return style.figure(traces, name, "activation", 260)


def knockouts(found: Sequence[Knockout]) -> go.Figure:
    """Accuracy without each set of neurons, beside the unedited model and the controls, with 95% intervals."""
    bars: dict[tuple[str, str], list[Estimate | None]] = {
        ("unedited", style.MODEL): [one.accuracy for one in found],
        ("knocked out", style.EDITED): [one.ablated_accuracy for one in found],
        ("random neurons", style.CONTROL): [one.random_accuracy for one in found],
        ("other kept neurons", "#B9A44C"): [one.other_accuracy for one in found],
    }
    traces = [
        go.Bar(
            x=["<br>".join(textwrap.wrap(one.name, 48 // len(found))) for one in found],
            y=[e and e.value for e in estimates],
            name=name,
            marker_color=colour,
            error_y=style.whiskers(estimates) | {"color": "#666"},
            hovertemplate="%{y:.0%}",
        )
        for (name, colour), estimates in bars.items()
        if any(estimates)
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
