"""The quantities whose states are read: the same numerals in every unit, and equal sizes in neighbouring units."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from numlens.errors import InputError
from numlens.quantities import Pair, read_pair, read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral

MAX_UNITS = 8
FOLDS = 5
_LEADING = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 9)
#: From 0.01 to 90,000.
NUMERALS = np.array([leading * 10.0**decade for decade in range(-2, 5) for leading in _LEADING])
#: Numerals with the same digits are held out together, so a probe has seen neither 900 nor 9 when it reads 0.9.
FOLD_OF_NUMERAL = np.arange(len(NUMERALS)) % FOLDS


def written(numeral: float, unit: str) -> str:
    return f"{natural_numeral(numeral, 3)} {unit}"


@dataclass(frozen=True)
class Triplet:
    """A quantity and two in the next smaller unit, as places in `Grid.texts`: 9 m, with 900 cm and 9 cm."""

    quantity: int
    equal_size: int
    equal_numeral: int


@dataclass(frozen=True)
class Grid:
    units: tuple[str, ...]  # from the smallest

    @property
    def log_sizes(self) -> np.ndarray:
        return np.array([math.log10(read_unit(unit).size) for unit in self.units])

    @property
    def crossed(self) -> list[str]:
        """Every numeral in every unit, unit by unit."""
        return [written(numeral, unit) for unit in self.units for numeral in NUMERALS]

    @cached_property
    def _triplet_texts(self) -> list[tuple[str, str, str]]:
        triplets = []
        for smaller, larger in pairwise(self.units):
            rate = float(read_unit(larger).size / read_unit(smaller).size)
            if rate == 1:  # equal sizes would be equal numerals
                continue
            in_range = int(np.sum(rate * NUMERALS <= 1.001 * NUMERALS[-1]))
            for numeral in NUMERALS[: max(in_range, len(_LEADING))]:
                triplets.append((written(numeral, larger), written(rate * numeral, smaller), written(numeral, smaller)))
        return triplets

    @cached_property
    def texts(self) -> list[str]:
        """The `crossed` quantities, and then the equal sizes that are not among them."""
        return list(dict.fromkeys([*self.crossed, *(equal_size for _, equal_size, _ in self._triplet_texts)]))

    @cached_property
    def triplets(self) -> list[Triplet]:
        place = {text: index for index, text in enumerate(self.texts)}
        return [Triplet(*(place[text] for text in texts)) for texts in self._triplet_texts]


def grid_of(setting: str) -> Grid:
    """Raises `InputError` for a setting that has no geometry."""
    chosen = unit_settings.setting(setting)
    units = sorted((*chosen.units, *chosen.others), key=lambda unit: read_unit(unit).size)
    if len({read_unit(unit).size for unit in units}) < 2:
        raise InputError(f"The geometry needs units of two sizes at least, and {chosen.name} has none that differ.")
    if len(units) > MAX_UNITS:
        raise InputError(f"The geometry takes at most {MAX_UNITS} units, not {len(units)}. List fewer.")
    if any(read_pair(f"2 {smaller}", f"3 {larger}").cues is None for smaller, larger in pairwise(units)):
        raise InputError(f"The geometry needs units whose scales start at zero, and those of {chosen.name} do not.")
    return Grid(tuple(units))


def setting_for(pair: Pair) -> str:
    """The first named setting that has both of the pair's units, or else those two units."""
    units = dict.fromkeys([pair.first.unit, pair.second.unit])
    if pair.cues is None or "" in units:
        raise InputError("The geometry shows positive quantities of one kind, with units whose scales start at zero.")
    for name, setting in unit_settings.SETTINGS.items():
        if units.keys() <= {read_unit(unit).symbol for unit in (*setting.units, *setting.others)}:
            return name
    if len(units) == 1:
        raise InputError(f"The geometry compares units, and this pair has only {pair.first.unit}. Name a second one.")
    return ", ".join(sorted(units))
