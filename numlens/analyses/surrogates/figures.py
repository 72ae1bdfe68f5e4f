"""Figures of the surrogates."""

import plotly.graph_objects as go

from numlens.analyses.decimals.study import ANSWERS, Decimals
from numlens.analyses.subspaces.figures import dot_rows, dots
from numlens.analyses.surrogates.study import METRICS, Surrogates
from numlens.quantities.variables import VARIABLES
from numlens.views import style


def surrogate_fits(result: Surrogates, metric: str = "r2_lm", boundary: bool = False) -> go.Figure:
    """One metric for every feature set, best at the top. Grey marks QM alone, which exact conversion would follow."""
    table = result.table(boundary).dropna(subset=metric).sort_values(metric)
    value = table[metric]
    points = go.Scatter(
        x=value,
        y=table["features"],
        mode="markers",
        marker={
            "size": 11,
            "color": [style.CONTROL if name == "Quantity Margin" else style.MODEL for name in table["features"]],
        },
        error_x=style.spanning(value, table[f"{metric}_low"], table[f"{metric}_high"]),
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    drawn = style.figure([points], f"{METRICS[metric]} (95% interval)", "", 480, showlegend=False)
    return drawn.update_yaxes(dtick=1).update_xaxes(zeroline=True, showgrid=True)


def decimal_accuracy(found: Decimals) -> go.Figure:
    looks = ((style.MODEL, "circle"), (style.CONTROL, "diamond-open"), (style.EDITED, "square"))
    traces = [
        dots(answer, {kind: own[answer] for kind, own in found.accuracies.items()}, *look)
        for answer, look in zip(ANSWERS, looks, strict=True)
    ]
    return dot_rows(traces, "accuracy (95% interval)", 60).update_xaxes(range=[-0.02, 1.02])


def decimal_weights(found: Decimals) -> go.Figure:
    points = dots("weight", {VARIABLES[name].noun: at for name, at in found.weights.items()}, style.MODEL, "circle")
    drawn = style.figure([points], "nats towards the side that it favours (95% interval)", "", 290, showlegend=False)
    drawn.add_vline(0, line={"color": style.CONTROL, "dash": "dot", "width": 1})
    return drawn.update_yaxes(autorange="reversed", type="category", dtick=1)
