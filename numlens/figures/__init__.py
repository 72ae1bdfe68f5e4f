"""Results as Plotly figures. Nothing here runs a model."""

from numlens.figures.behaviour import accuracy_by_margin, cue_grid, position_bias, unit_grid
from numlens.figures.comparison import activation_map, lens, margin_parts, response_curve
from numlens.figures.surrogates import surrogate_fits

__all__ = [
    "accuracy_by_margin",
    "activation_map",
    "cue_grid",
    "lens",
    "margin_parts",
    "position_bias",
    "response_curve",
    "surrogate_fits",
    "unit_grid",
]
