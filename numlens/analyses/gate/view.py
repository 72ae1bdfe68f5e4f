"""The gate as sentences, figures and tables: where the numeral is lost, the parts there, and the edit."""

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.gate.study import CLOSED, OPEN, Gate, Half, Trial
from numlens.analyses.tipping_map.study import NEAR
from numlens.analyses.tipping_map.view import exchange_rates
from numlens.prose import counted, listed
from numlens.task.named_tokens import SITE, TOKENS
from numlens.views import style
from numlens.views.dots import dot_rows, dots
from numlens.views.heat import token_map
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

_GAIN = "nats given back to a tenfold numeral"
_TRIED = (
    "All edits that were tried, on the choosing items. The vector is the mean of open less closed, and neurons are "
    "clamped to their open means."
)
_NAMED_PARTS = 3

METHOD = (
    "Two numerals, one on each side of the tipping point, are asked where the model ignores them (closed) and where "
    "it heeds them (open), in both orders. A whole patch copies the open question's residual into the closed one. A "
    "blind patch adds the mean of the two numerals' differences, so it says nothing about the numeral. Heads, neurons "
    "and the edit are chosen on some units and tested on others. All patches are real, margins are taken at the "
    "decision token, and bars are 95% intervals over items."
)


def gate_by_layer(result: Gate) -> go.Figure:
    """The slope that patches give back at the second quantity's last token, on the held-out items."""
    half = result.held_out
    blind = half.of_kind("blind")
    layers = [trial.layer or 0 for trial in blind]
    series = (
        ("whole patch", half.of_kind("whole"), style.MODEL),
        ("blind to the numeral", blind, style.EDITED),
        ("random", [trial.random for trial in blind], style.CONTROL),
    )
    traces = []
    for name, trials, colour in series:
        gains = [half.gain(trial) for trial in trials]
        traces.append(style.band(layers, [gain.low for gain in gains], [gain.high for gain in gains], colour))
        traces.append(
            go.Scatter(
                x=layers,
                y=[gain.value for gain in gains],
                name=name,
                mode="lines+markers",
                line={"color": colour, "width": 3},
                hovertext=[f"layer {layer}: {gain}" for layer, gain in zip(layers, gains, strict=True)],
                hoverinfo="text+name",
            )
        )
    figure = style.figure(traces, "layer patched, at the second unit", _GAIN)
    dotted = {"color": style.CONTROL, "dash": "dot", "width": 1}
    figure.add_hline(half.gain(OPEN).value, line=dotted, annotation_text="all that is missing")
    if result.lost_between:
        shading = {"fillcolor": style.EDITED, "opacity": 0.1, "line_width": 0}
        figure.add_vrect(*result.lost_between, **shading, annotation_text="lost here", annotation_position="top")
    return figure


def gate_map(result: Gate) -> go.Figure:
    """The slope that a whole patch gives back, by layer and token, on the choosing items."""
    half = result.choosing
    trials = half.of_kind("whole")
    by_token = {token: [half.gain(trial) for trial in trials if trial.token == token] for token in TOKENS}
    layers = [trial.layer or 0 for trial in trials if trial.token == SITE]
    return token_map(layers, by_token, "nats a tenfold").update_layout(height=340)


def _beside_controls(half: Half, trials: list[Trial], name: str) -> go.Figure:
    chosen = dots(name, {str(trial): half.gain(trial) for trial in trials}, style.EDITED, "circle")
    random = {str(trial): half.gain(trial.random) for trial in trials if trial.random in half.trials}
    series = [chosen, dots("as many random ones", random, style.CONTROL, "square")] if random else [chosen]
    return dot_rows(series, _GAIN, 36 if random else 20, 0)


def gate_parts(result: Gate) -> go.Figure:
    """Patches of the leading heads and neurons, beside as many random ones, on the held-out items."""
    return _beside_controls(result.held_out, result.held_out.of_kind("heads", "neurons"), "the leading ones")


def gate_edits(result: Gate) -> go.Figure:
    """Every edit that was tried, on the choosing items."""
    return _beside_controls(result.choosing, result.choosing.of_kind("vector", "clamp"), "edits")


def _parts_sentence(result: Gate) -> str:
    half = result.held_out
    missing = half.gain(OPEN).value
    sentences = []
    for part, names in (("heads", result.heads), ("neurons", result.neurons)):
        trials = [trial for trial in half.of_kind("heads", "neurons") if trial.kind == part]
        enough = [trial for trial in trials if half.gains(trial) and half.gain(trial).value >= missing / 2]
        if enough and half.gains(OPEN):
            leaders = listed(names[: min(_NAMED_PARTS, enough[0].size or 0)])
            share = half.gain(enough[0]).value / missing
            sentences.append(f"Patching {enough[0]} (first {leaders}) gives back {share:.0%}.")
        elif trials:
            sentences.append(f"No patch of up to {trials[-1]} surely gives back half.")
    return " ".join(sentences)


def _lines_sentence(result: Gate) -> str:
    rows = result.tipping.rows
    near = (rows["rate"] / rows["true_rate"]).between(1 / NEAR, NEAR).sum()
    curves = len(result.on_map("slope"))
    return (
        f"With {result.best.trial}, the model draws a line for {rows['rate'].count()} of {counted(len(rows), 'pair')} "
        f"of held-out units, against {rows['unedited_rate'].count()} unedited. It is within a factor of {NEAR} of the "
        f"truth for {near}. Of {curves} curves, {rows['turns_back'].sum()} change sides more than once."
    )


def _slopes_table(result: Gate) -> pd.DataFrame:
    half = result.held_out
    orders = {"both orders": None, "smaller unit first": 0, "larger unit first": 1}
    runs = {"closed": CLOSED, "open": OPEN, "best edit": result.best.trial, "random edit": result.best.trial.random}
    return pd.DataFrame(
        {"order": label, **{name: str(half.slope(trial, order)) for name, trial in runs.items()}}
        for label, order in orders.items()
    )


def _order_note(result: Gate) -> Note:
    smaller_first, larger_first = (result.held_out.gain(OPEN, order=order) for order in (0, 1))
    return Note(
        f"Of the slope, {smaller_first} nats are missing where the smaller unit is asked first, and {larger_first} "
        "where the larger one is."
    )


def gate_view(result: Gate) -> View:
    choosing, held_out = (f"{len(half.items)} items in {half.setting}" for half in (result.choosing, result.held_out))
    view = View(
        "The gate",
        [
            Finding(result.sentence),
            Origin(f"{result.made_for}. Chosen on {choosing}; held out: {held_out}.", result.recorded),
            Chart("gate-by-layer", gate_by_layer(result), title="Where the numeral is lost"),
            Chart("gate-map", gate_map(result), "The slope that a whole patch gives back, by layer and token."),
            _order_note(result),
        ],
    )
    if result.held_out.of_kind("heads", "neurons"):
        view.parts.append(Chart("gate-parts", gate_parts(result), _parts_sentence(result), "Heads and neurons"))
    view.parts += [
        Finding(result.edit_sentence),
        Chart("opened-rates", exchange_rates(result.tipping), _lines_sentence(result), "Exchange rates under the edit"),
        Chart("gate-edits", gate_edits(result), _TRIED, "The edits that were tried"),
        Note(METHOD),
        Table("gate-slopes", _slopes_table(result)),
        Table("gate-by-layer", result.rows),
        Table("gate-map", result.map),
        Table("gate-parts", result.parts),
        Table("gate-edits", result.tried),
        Table("opened-rates", result.tipping.rows),
    ]
    return view
