"""An atlas holds, for every neuron of a model, its mean, its rule and its activation maps.

Its format is `numlens-atlas`, and its arrays begin with the axes (layers, neurons).

- `rules`, `wording`, `score`, `coverage`, `mean`: two indices into the content's `rules`, and the neuron's held-out
  score, chance level and mean.
- `map`, `range`: 8 × 8 cells over the cues, at four bits each, and the values of levels 0 and 15.
- `unit_map`, `unit_range`: the same over the 14 usual units and then the content's `own_units`. They are zero without a
  rule about one unit, and are not in version 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.store import Entry
from numlens.errors import InputError
from numlens.fitted import packing, rules
from numlens.fitted.rule_wording import SIDES, UNITS, UnitRule, ladders_of, one_unit, reworded
from numlens.prose import counted, listed
from numlens.quantities import Pair
from numlens.quantities.settings import DECIMALS
from numlens.quantities.variables import decimal_logs
from numlens.task.provenance import Provenance, fitted_store
from numlens.task.unlabelled import in_units

UNEXPLAINED = "unexplained"

LEVELS = 15  # an activation, or a cell of a map, takes four bits


@dataclass(frozen=True)
class Axis:
    """One side of a map, cut into bins. The outer bins also take whatever lies beyond them."""

    name: str
    edges: tuple[float, ...]
    unit: str = "decades"

    @property
    def labels(self) -> list[str]:
        return [f"{low:g} to {high:g}".replace("-", "−") for low, high in pairwise(self.edges)]

    def bins(self, values: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.digitize(values, self.edges[1:-1]))


@dataclass(frozen=True)
class AtlasHeader:
    made_for: Provenance
    rules: tuple[str, ...]
    prompts: int
    held_out: int
    rows: Axis
    columns: Axis
    counts: tuple[int, ...]  # the prompts in each cell of a map, row by row
    unit_counts: tuple[tuple[int, ...], ...] = ()  # for each side, the prompts with each of `units`; not in version 1
    setting: str = ""  # of its pairs, where they have other variables than a number cue and a unit cue
    own_units: tuple[str, ...] = ()  # the symbols of the user's units that are not among the usual ones

    @property
    def units(self) -> tuple[str, ...]:
        """All that it was fitted on, in the order of a stored map over units."""
        return (*UNITS, *self.own_units)

    @property
    def pairs(self) -> str:
        """What it was fitted on, as words that can follow a count."""
        if self.setting:
            return f"pairs of {self.setting}"
        if self.own_units:
            return f"lengths, masses and pairs with {listed(list(self.own_units))}"
        return "lengths and masses"


@dataclass(frozen=True)
class Label:
    text: str
    score: float  # of the best rule on held-out prompts, whether or not it holds
    coverage: float  # the score that chance would give


@dataclass(frozen=True)
class ActivationMap:
    rows: Axis
    columns: Axis
    values: list[list[float | None]]  # the mean activation, or None where no prompt fell
    counts: list[list[int]]


@dataclass(frozen=True)
class UnitMap:
    """A neuron's mean activation for each unit of one quantity."""

    side: str  # "first" or "second"
    units: list[str]
    values: list[float]
    counts: list[int]
    allowed: list[str]  # the units that its rule names


def quantised(values: np.ndarray, steps: int = LEVELS) -> tuple[np.ndarray, np.ndarray]:
    """Each row as levels from 0 to 15, in so many steps, and the row's values at those two levels. NaN becomes 0."""
    low = np.nanmin(values, 1, keepdims=True)
    high = np.nanmax(values, 1, keepdims=True)
    shares = np.nan_to_num((values - low) / np.maximum(high - low, 1e-12))
    levels = np.rint(shares * steps) * (LEVELS // steps)
    return levels.astype(np.uint8), np.hstack([low, high]).astype(np.float16)


def restored(levels: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The values of one row of `quantised`."""
    low, high = ends.astype(float)
    return low + levels / LEVELS * (high - low)


@dataclass(frozen=True, eq=False)
class Atlas:
    about: AtlasHeader
    arrays: Arrays  # each begins with the axes (layers, neurons)

    @property
    def means(self) -> np.ndarray:
        return self.arrays["mean"]

    @cached_property
    def digest(self) -> str:
        return files.digest(self.arrays)

    def save(self, path: str | Path) -> None:
        packing.save(path, "atlas", self.about, self.arrays, axes=2)

    @classmethod
    def load(cls, path: str | Path) -> "Atlas":
        return cls(*packing.load(Path(path), "atlas", AtlasHeader, axes=2))

    def _neuron(self, layer: int, index: int) -> Arrays:
        require_neuron(layer, index, *self.means.shape)
        return {name: array[layer, index] for name, array in self.arrays.items()}

    def conditions(self, layer: int, index: int) -> list[str]:
        """The one or two conditions of a neuron's best rule, as they were fitted, whether or not the rule holds."""
        return [self.about.rules[rule] for rule in self._neuron(layer, index)["rules"] if rule != rules.NO_RULE]

    def describes(self, pair: Pair) -> bool:
        """Whether its labels and maps are about such pairs."""
        if self.about.setting == DECIMALS:
            return decimal_logs(pair) is not None
        return in_units(pair, self.about.units)

    def label(self, layer: int, index: int) -> Label:
        neuron = self._neuron(layer, index)
        score = float(neuron["score"])
        coverage = float(neuron["coverage"])
        text = UNEXPLAINED
        if rules.holds(score, coverage):
            verb = rules.WORDINGS[int(neuron["wording"])]
            rule = " and ".join(self.conditions(layer, index))
            text = reworded(f"{verb} when {rule}", self.about.units)
        return Label(text, round(score, 3), round(coverage, 3))

    def map(self, layer: int, index: int) -> ActivationMap:
        """A neuron's mean activation over the two cues."""
        about = self.about
        neuron = self._neuron(layer, index)
        levels = packing.unpaired(neuron["map"]).reshape(len(about.rows.edges) - 1, -1)
        counts = np.reshape(about.counts, levels.shape)
        values = restored(levels, neuron["range"]).astype(object)
        values[counts == 0] = None
        return ActivationMap(about.rows, about.columns, values.tolist(), counts.tolist())

    def unit_rule(self, layer: int, index: int) -> UnitRule | None:
        """None unless the neuron has a rule that holds and is about one quantity's unit."""
        if self.label(layer, index).text == UNEXPLAINED:
            return None
        return one_unit(self.conditions(layer, index), self.about.units)

    def unit_map(self, layer: int, index: int) -> UnitMap | None:
        """None for a neuron without a `unit_rule`, and in an atlas of version 1."""
        rule = self.unit_rule(layer, index)
        if not (rule and self.about.unit_counts):
            return None
        neuron = self._neuron(layer, index)
        values = restored(packing.unpaired(neuron["unit_map"]), neuron["unit_range"])
        counts = self.about.unit_counts[SIDES.index(rule.side)]
        return over_units(rule, values.tolist(), counts, self.about.units)


def over_units(
    rule: UnitRule, values: Sequence[float], counts: Sequence[int], units: tuple[str, ...] = UNITS
) -> UnitMap:
    """From a value and a count for each of `units`. The map is in order of size, without units that no prompt had."""
    by_size = [unit for ladder in ladders_of(units).values() for unit in ladder]
    seen = [column for column in map(units.index, by_size) if counts[column]]
    return UnitMap(
        rule.side,
        units=[units[column] for column in seen],
        values=[values[column] for column in seen],
        counts=[counts[column] for column in seen],
        allowed=[unit for unit in by_size if unit in rule.allowed],
    )


def _entry(atlas: Atlas) -> Entry:
    about = atlas.about
    size = counted(about.prompts, "pair")
    if about.own_units:
        size += f", also in {', '.join(about.own_units)}"
    entry = about.made_for.entry(f"{about.setting} neuron labels".strip(), size)
    pair = {"a": "9.11", "b": "9.9"} if about.setting else {}  # only decimals have labels of their own
    return entry.opened_on("Compare", None, panel="neurons", **pair)


ATLASES = fitted_store("atlas", "atlas", "safetensors", Atlas.load, _entry, Atlas.save)


def atlas_name(made_for: Provenance, setting: str = "") -> str:
    return made_for.name(f"atlas-{setting}" if setting else "atlas")


def atlas_for(wanted: Provenance, pair: Pair, given: Atlas | str | Path | None = None) -> Atlas | None:
    """As `find_atlas`, but a pair of decimals gets the atlas of decimals, if the model has one."""
    if given is None and decimal_logs(pair):
        return find_atlas(wanted, setting=DECIMALS) or find_atlas(wanted)
    return find_atlas(wanted, given)


def find_atlas(wanted: Provenance, given: Atlas | str | Path | None = None, setting: str = "") -> Atlas | None:
    """The prepared atlas or, if one is given as a file or a saved name, that one. It must fit the model and prompt."""
    if given is None:
        return ATLASES.get(atlas_name(wanted, setting))
    if isinstance(given, Atlas):
        given.about.made_for.require(wanted, "This atlas file")
        return given
    atlas = ATLASES.load(given)
    atlas.about.made_for.require(wanted, Path(given).name)
    return atlas


def require_neuron(layer: int, index: int, layers: int, neurons: int) -> None:
    if not (0 <= layer < layers and 0 <= index < neurons):
        raise InputError(
            f"There is no neuron {layer}.{index}: this model has {layers} layers of {neurons:,} neurons, "
            "each counted from 0."
        )
