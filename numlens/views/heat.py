"""Estimates by layer and named token, as a map in which the sure ones are marked."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from numlens.core.intervals import Estimate
from numlens.views import style

#: A cell gets a dot only if it also has this share of the largest effect.
_VISIBLE = 0.05


def token_map(layers: Sequence[int], by_token: Mapping[str, Sequence[Estimate]], unit: str) -> go.Figure:
    """Each token has an estimate for each of the layers. A dot marks those whose intervals leave out zero."""
    names = [token.replace("-", " ") for token in by_token]
    reach = max(abs(cell.value) for cells in by_token.values() for cell in cells) or 1
    heat = go.Heatmap(
        x=list(layers),
        y=names,
        z=[[cell.value for cell in cells] for cells in by_token.values()],
        text=[[f"{cell}, n = {cell.n}" for cell in cells] for cells in by_token.values()],
        zmin=-reach,
        zmax=reach,
        colorscale=style.WRONG_TO_RIGHT,
        colorbar={"title": {"text": unit, "side": "right"}, "thickness": 12},
        xgap=1,
        ygap=1,
        hovertemplate="layer %{x}, %{y}: %{text}<extra></extra>",
    )
    sure = [
        (layer, name)
        for name, cells in zip(names, by_token.values(), strict=True)
        for layer, cell in zip(layers, cells, strict=True)
        if cell.low * cell.high > 0 and abs(cell.value) > _VISIBLE * reach
    ]
    marks = go.Scatter(
        x=[layer for layer, _ in sure],
        y=[name for _, name in sure],
        mode="markers",
        marker={"size": 3, "color": "#222222"},
        hoverinfo="skip",
    )
    figure = style.figure([heat, marks], "layer patched (a dot: surely not zero)", "", 280, showlegend=False)
    half_step = (layers[1] - layers[0]) / 2 if len(layers) > 1 else 0.5
    figure.update_xaxes(range=[layers[0] - half_step, layers[-1] + half_step], showgrid=False, zeroline=False)
    return figure.update_yaxes(range=[len(names) - 0.5, -0.5], showgrid=False, dtick=1)
