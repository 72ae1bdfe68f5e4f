"""The study of decimals as sentences, figures and tables."""

import plotly.graph_objects as go

from numlens.analyses.decimals.study import ANSWERS, EXAMPLES, Decimals
from numlens.analyses.sweep.choosing import pair_table, study_origin
from numlens.quantities.variables import VARIABLES
from numlens.views import style
from numlens.views.dots import dot_rows, dots
from numlens.views.view import Chart, Finding, Note, Part, Table, View

_LOOKS = ((style.MODEL, "circle"), (style.CONTROL, "diamond-open"), (style.EDITED, "square"))


def decimal_accuracy(result: Decimals) -> go.Figure:
    """Accuracy on each kind of pair: in the typed order, in the other, and in both."""
    series = [
        dots(answer, {kind: by_answer[answer] for kind, by_answer in result.accuracies.items()}, *look)
        for answer, look in zip(ANSWERS, _LOOKS, strict=True)
    ]
    return dot_rows(series, "accuracy (95% interval)", 60, baseline=0.5).update_xaxes(range=[-0.02, 1.02])


def decimal_weights(result: Decimals) -> go.Figure:
    """The nats that each variable adds for the side that it favours."""
    weights = {VARIABLES[name].noun: weight for name, weight in result.weights.items()}
    series = [dots("weight", weights, style.MODEL, "circle")]
    figure = dot_rows(series, "nats towards the side that it favours (95% interval)", 60, baseline=0)
    return figure.update_layout(showlegend=False)


def decimals_view(result: Decimals) -> View:
    kinds = "; ".join(f"{kind}, as in {example}" for kind, example in EXAMPLES.items())
    method = (
        "The digits read a fraction as a whole number, so that .11 beats .9, and the length favours the longer "
        f"fraction. The kinds of pair: {kinds}. n = {len(result.rows):,}."
    )
    parts: list[Part] = [
        study_origin(result.study),
        Finding(result.sentence),
        Chart("decimal-accuracy", decimal_accuracy(result)),
    ]
    if result.weights:
        parts.append(Chart("decimal-weights", decimal_weights(result), result.weights_sentence))
    parts += [Note(result.weights_sentence), Note(method), Table("decimal-accuracy", result.accuracy_table())]
    if result.weights:
        parts.append(Table("decimal-weights", result.weight_table()))
    parts.append(pair_table("decimal-pairs", result.rows, result.study.about.made_for))
    return View("Decimals", parts)
