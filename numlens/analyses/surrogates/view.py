"""The surrogates as sentences, a figure and its table."""

import plotly.graph_objects as go

from numlens.analyses.surrogates.study import METRICS, Surrogates
from numlens.views import style
from numlens.views.view import Chart, Finding, Note, Table, View

_MEANINGS = {
    "r2_lm": "R²_LM is how much of the model's margin a feature set predicts, on pairs that it was not fitted to.",
    "r2_rule": "R²_Rule is how much of the true difference, the Quantity Margin (QM), a feature set predicts.",
    "predictivity": "Predictivity is R²_LM × (R²_LM / R²_Rule): high for a set that fits the model but not the truth.",
    "delta_r2": "ΔR² is a feature set's gain over the true difference, the Quantity Margin, in predicting the model.",
    "partial_r2": "Partial R² is the share of what the Quantity Margin leaves that a feature set explains when added.",
}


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


def fits_view(result: Surrogates, metric: str = "r2_lm", boundary: bool = False) -> View:
    finding = Finding(result.sentence)
    if boundary and not result.boundary_fits:
        too_few = Note(f"{result.boundary_sentence} A sweep sampled by bins has more.", warning=True)
        return View("Surrogates", [finding, too_few])
    return View(
        "Surrogates",
        [
            finding,
            Note(result.boundary_sentence if boundary else result.best_sentence),
            Note(f"{_MEANINGS[metric]} n = {result.boundary_n if boundary else result.n:,}."),
            Chart("surrogates", surrogate_fits(result, metric, boundary)),
            Table("surrogates", result.table(boundary)),
        ],
    )
