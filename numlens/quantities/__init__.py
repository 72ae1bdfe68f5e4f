"""Typed text to exact values, the true answer and the two cues. Nothing here loads torch."""

from numlens.quantities.pairs import read_pair
from numlens.quantities.records import Cues, Pair, Quantity, Truth, Unit
from numlens.quantities.units import read_unit

__all__ = ["Cues", "Pair", "Quantity", "Truth", "Unit", "read_pair", "read_unit"]
