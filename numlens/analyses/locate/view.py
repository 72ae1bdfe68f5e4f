"""Located parts as a sentence, four figures and their tables."""

import numpy as np
import plotly.graph_objects as go

from numlens.analyses.locate.study import Located
from numlens.core.intervals import Estimate
from numlens.interventions.edits import read_clamp
from numlens.task.named_tokens import TOKENS
from numlens.views import style
from numlens.views.dots import dot_rows, dots
from numlens.views.heat import token_map
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

_SHOWN_PARTS = 10
_TESTED = "Held-out pairs like those that chose the parts. On pairs of another kind, the same edit may do harm."

METHOD = (
    "Each pair is asked in both orders. Where its units are alike, the map exchanges its numerals. Neurons are "
    "knocked out by clamping each to its mean on the first half, at one token (mean ablation), and heads by zeroing "
    "them at the decision token. The control moves as many other neurons of the same layers as far, and zeroes other "
    "heads. The held-out test is real. The map and the figures of single parts are estimates from gradients "
    "(attribution patching). Bars are 95% intervals over pairs."
)


def _axis(result: Located) -> str:
    return f"nats towards {result.goal}"


def held_out_margins(result: Located) -> go.Figure:
    """Each held-out pair's margin: as it is, with the chosen parts knocked out, and with random ones."""
    rows = result.rows.query("held_out")
    hover = [
        f"{style.plain(first)} or {style.plain(second)}"
        for first, second in zip(rows["first"], rows["second"], strict=True)
    ]
    runs = (
        ("as it is", "toward_truth", style.MODEL),
        ("chosen parts out", "edited", style.EDITED),
        ("random parts out", "control", style.CONTROL),
    )
    boxes = [
        go.Box(
            x=rows[column],
            name=name,
            marker={"color": colour, "size": 7},
            boxpoints="all",
            pointpos=0,
            jitter=0.6,
            hoveron="points",
            text=hover,
            hovertemplate="%{text}: %{x:+.1f} nats<extra></extra>",
        )
        for name, column, colour in runs
    ]
    figure = style.figure(boxes, f"margin of held-out pairs, in {_axis(result)}", "", 280, showlegend=False)
    figure.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return figure.update_yaxes(autorange="reversed")


def located_flow(result: Located) -> go.Figure:
    """The map of patches over all the pairs."""
    by_token = dict(zip(TOKENS, zip(*result.findings.flow, strict=True), strict=True))
    return token_map(range(len(result.findings.flow)), by_token, "nats")


def _parts_figure(result: Located, effects: dict[str, tuple[Estimate, bool]]) -> go.Figure:
    """`effects` also says of each part whether it was chosen."""
    series = []
    for name, wanted, colour, symbol in (
        ("chosen", True, style.EDITED, "circle"),
        ("not", False, style.CONTROL, "square"),
    ):
        estimates = {label: effect for label, (effect, chosen) in effects.items() if chosen == wanted}
        series.append(dots(name, estimates, colour, symbol))
    figure = dot_rows(series, f"{_axis(result)}, if it is knocked out", 0, 0)
    figure.update_layout(scattermode="overlay", height=110 + 22 * len(effects))
    return figure.update_yaxes(categoryorder="array", categoryarray=list(effects))


def located_heads(result: Located) -> go.Figure:
    """The strongest heads, over all the pairs."""
    strongest = sorted(result.findings.heads, key=lambda head: -abs(head.effect.value))[:_SHOWN_PARTS]
    return _parts_figure(result, {f"head {head.layer}.{head.index}": (head.effect, head.chosen) for head in strongest})


def located_neurons(result: Located) -> go.Figure:
    """The first half's strongest neurons, measured on the second."""
    effects = {}
    for neuron in result.findings.neurons[:_SHOWN_PARTS]:
        clamp = read_clamp(neuron.clamp)
        effects[f"{clamp.layer}.{clamp.neuron} at {clamp.token}"] = (neuron.effect, neuron.chosen)
    return _parts_figure(result, effects)


def _flow_sentence(result: Located) -> str:
    """In layer 0 a patch only exchanges a word, and at the decision token it ends by copying the answer."""
    inside = result.flow.query("layer > 0 and token not in ('decision', 'prompt-end')")
    if inside.empty:
        return "The estimated effect of patching in each pair with its units exchanged."
    peak = inside.iloc[int(np.argmax(inside["effect"].abs()))]
    return (
        f"Patching in each pair with its units exchanged does most at {TOKENS[peak['token']]}, in layer "
        f"{peak['layer']}: about {peak['effect']:+z.1f} {_axis(result)}."
    )


def located_view(result: Located) -> View:
    view = View(
        "Located parts", [Finding(result.sentence), Origin(f"{result.made_for}. {result.title}.", result.recorded)]
    )
    view.parts += [Note(note) for note in result.notes]
    view.parts += [
        Chart("held-out-margins", held_out_margins(result), _TESTED, "The held-out test"),
        Chart("located-flow", located_flow(result), _flow_sentence(result), "Where the units count"),
    ]
    if result.findings.heads:
        about = "The strongest heads at the decision token, over all the pairs."
        view.parts.append(Chart("located-heads", located_heads(result), about, "Heads"))
    if result.findings.neurons:
        about = "The strongest neurons of the first half, measured on the held-out half."
        view.parts.append(Chart("located-neurons", located_neurons(result), about, "Neurons"))
    view.parts += [
        Note(METHOD),
        Table("located-neurons", result.neurons),
        Table("located-heads", result.heads),
        Table("located-flow", result.flow),
        Table("located-pairs", result.rows),
    ]
    return view
