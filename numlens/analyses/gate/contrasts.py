"""The questions of the gate: the same two numerals, asked where the model ignores them and where it heeds them.

The two versions have the same numerals, so that a patch from one into the other brings no new number with it.

| Contrast | Closed            | Open               |
|----------|-------------------|--------------------|
| units    | 8000 g or 3 kg    | 8000 kg or 3 kg    |
| commas   | 4500 g or 3 kg    | 4,500 g or 3 kg    |
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product

from numlens.analyses.gate.design import Contrast
from numlens.analyses.tipping_map.study import unit_pairs_of
from numlens.errors import InputError
from numlens.quantities import read_unit
from numlens.quantities.generate import natural_numeral
from numlens.task.sources import Texts

#: The gate is studied on the pairs of a setting's units whose true rate is nearest to this.
_RATE = 1000
_BELOW = (1.3, 1.9)  # the low numeral is the tipping point divided by a factor in this range
_ABOVE = (1.3, 3.0)  # and the high one is the tipping point times a factor in this
_TRIES = 20


@dataclass(frozen=True)
class Item:
    """Two numerals on either side of a tipping point. They are asked closed and open, in both orders."""

    contrast: Contrast
    low: str
    high: str
    smaller_unit: str
    anchor: int
    larger_unit: str

    @property
    def decades(self) -> float:
        return math.log10(float(self.high) / float(self.low))

    def closed(self) -> list[Texts]:
        """With the low numeral and then the high one. The quantity that varies is typed first."""
        anchor = f"{self.anchor} {self.larger_unit}"
        return [(f"{numeral} {self.smaller_unit}", anchor) for numeral in (self.low, self.high)]

    def open(self, swapped: bool = False) -> list[Texts]:
        if self.contrast == "commas":
            return replace(self, low=_with_commas(self.low), high=_with_commas(self.high)).closed()
        unit = self.smaller_unit if swapped else self.larger_unit  # only the unit that is asked first changes
        return replace(self, smaller_unit=unit, larger_unit=unit).closed()


def _with_commas(numeral: str) -> str:
    whole, point, fraction = numeral.partition(".")
    return f"{int(whole):,}{point}{fraction}"


def _rate(units: tuple[str, str]) -> float:
    larger, smaller = units
    return float(read_unit(larger).size / read_unit(smaller).size)


def gated_units(setting: str) -> list[tuple[str, str]]:
    """The pairs of units that the gate is studied on, each as (larger, smaller)."""
    distances = {units: round(abs(math.log10(_rate(units) / _RATE)), 6) for units in unit_pairs_of(setting)}
    nearest = min(distances.values())
    return [units for units, distance in distances.items() if distance == nearest]


def _numeral_near(rng: random.Random, point: float, above: bool, anchor: int) -> str:
    """Where it can, it begins with another digit than the anchor, so that the answers differ at once."""
    for _ in range(_TRIES):
        numeral = natural_numeral(point * rng.uniform(*_ABOVE) if above else point / rng.uniform(*_BELOW))
        if numeral[0] != str(anchor)[0]:
            break
    return numeral


def draw_items(contrast: Contrast, setting: str, anchors: Sequence[int], count: int) -> list[Item]:
    """Each pair of units meets each anchor in turn."""
    rng = random.Random(f"gate/{contrast}/{setting}")
    items = []
    for anchor, (larger, smaller) in islice(cycle(product(anchors, gated_units(setting))), count):
        true = anchor * _rate((larger, smaller))
        # In one unit the answer turns at the anchor. So for that contrast, the numerals straddle both tipping points.
        low = _numeral_near(rng, anchor if contrast == "units" else true, False, anchor)
        high = _numeral_near(rng, true, True, anchor)
        items.append(Item(contrast, low, high, smaller, anchor, larger))
    if any(item.open() == item.closed() for item in items):
        raise InputError(f"The units of {setting} are too close for numerals with commas. Choose ones 1,000 apart.")
    return items
