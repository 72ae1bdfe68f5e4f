"""Figures of the surrogates."""

import plotly.graph_objects as go

from numlens.comparison.surrogates import METRICS, Surrogates
from numlens.figures import style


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
        error_x={
            "array": table[f"{metric}_high"] - value,
            "arrayminus": value - table[f"{metric}_low"],
            "color": style.CONTROL,
            "thickness": 1.2,
        },
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    drawn = style.figure([points], f"{METRICS[metric]} (95% interval)", "", 480, showlegend=False)
    return drawn.update_yaxes(dtick=1).update_xaxes(zeroline=True, showgrid=True)
