"""An atlas holds, for every neuron of a model, its mean, its rule and its activation maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from numlens.core import files
from numlens.core.files import Arrays
from numlens.errors import InputError
from numlens.fitted import packing, rules
from numlens.fitted.rule_wording import UNITS, one_unit, reworded
from numlens.prose import counted
from numlens.quantities import Pair
from numlens.quantities.settings import DECIMALS
from numlens.quantities.variables import decimal_logs
from numlens.task.provenance import Provenance, fitted_store
from numlens.task.unlabelled import in_units

UNEXPLAINED = "unexplained"

LEVELS = 15  # an activation, or a cell of a map, takes four bits


@dataclass(frozen=True)
class Axis:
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
    counts: tuple[int, ...]  # prompts in each cell of a map, row by row
    unit_counts: tuple[tuple[int, ...], ...] = ()  # for each side, the prompts with each of `UNITS`; not in version 1
    setting: str = ""  # of its pairs, where they have other variables than lengths and masses

    @property
    def pairs(self) -> str:
        """What it was fitted on."""
        return f"pairs of {self.setting}" if self.setting else "lengths and masses"


@dataclass(frozen=True)
class Label:
    text: str
    score: float  # of the best rule on held-out prompts, whether or not it holds
    coverage: float  # the score that chance would give


@dataclass(frozen=True)
class ActivationMap:
    rows: Axis
    columns: Axis
    values: list[list[float | None]]  # mean activation; None where no prompt fell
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
    """Each row as levels from 0 to 15, in so many steps, and the row's values at those two. NaN becomes 0."""
    low, high = np.nanmin(values, 1, keepdims=True), np.nanmax(values, 1, keepdims=True)
    levels = np.rint(np.nan_to_num((values - low) / np.maximum(high - low, 1e-12)) * steps) * (LEVELS // steps)
    return levels.astype(np.uint8), np.hstack([low, high]).astype(np.float16)


def restored(levels: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """One row of `quantised`."""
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
        """The one or two of a neuron's best rule, as they were fitted, whether or not it holds."""
        return [self.about.rules[rule] for rule in self._neuron(layer, index)["rules"] if rule != rules.NO_RULE]

    def describes(self, pair: Pair) -> bool:
        """Whether its labels and maps are about such pairs."""
        return bool(decimal_logs(pair)) if self.about.setting == DECIMALS else in_units(pair, UNITS)

    def label(self, layer: int, index: int) -> Label:
        neuron = self._neuron(layer, index)
        score, coverage = float(neuron["score"]), float(neuron["coverage"])
        text = reworded(f"{rules.WORDINGS[int(neuron['wording'])]} when {' and '.join(self.conditions(layer, index))}")
        return Label(text if rules.holds(score, coverage) else UNEXPLAINED, round(score, 3), round(coverage, 3))

    def map(self, layer: int, index: int) -> ActivationMap:
        """Over the two cues."""
        neuron, about = self._neuron(layer, index), self.about
        levels = packing.unpaired(neuron["map"]).reshape(len(about.rows.edges) - 1, -1)
        counts = np.reshape(about.counts, levels.shape)
        values = restored(levels, neuron["range"]).astype(object)
        values[counts == 0] = None
        return ActivationMap(about.rows, about.columns, values.tolist(), counts.tolist())

    def unit_rule(self, layer: int, index: int) -> tuple[str, frozenset[str]] | None:
        """If the neuron has a rule about one quantity's unit: that side, and the units that it names."""
        return None if self.label(layer, index).text == UNEXPLAINED else one_unit(self.conditions(layer, index))

    def unit_map(self, layer: int, index: int) -> UnitMap | None:
        """For a neuron with a `unit_rule`. None for any other, and in an atlas of version 1."""
        if not (self.about.unit_counts and (rule := self.unit_rule(layer, index))):
            return None
        neuron = self._neuron(layer, index)
        values = restored(packing.unpaired(neuron["unit_map"]), neuron["unit_range"])
        return over_units(rule, values.tolist(), self.about.unit_counts[rule[0] == "second"])


def over_units(rule: tuple[str, frozenset[str]], values: Sequence[float], counts: Sequence[int]) -> UnitMap:
    """From a value and a count for each of `UNITS`. Those that no prompt had are left out."""
    seen, (side, allowed) = np.flatnonzero(counts).tolist(), rule
    named = [unit for unit in UNITS if unit in allowed]
    return UnitMap(side, [UNITS[i] for i in seen], [values[i] for i in seen], [counts[i] for i in seen], named)


ATLASES = fitted_store(
    "atlas",
    "atlas",
    "safetensors",
    Atlas.load,
    lambda atlas: atlas.about.made_for.entry(
        f"{atlas.about.setting} neuron labels".strip(), counted(atlas.about.prompts, "pair")
    ),
)


def atlas_name(made_for: Provenance, setting: str = "") -> str:
    return made_for.name(f"atlas-{setting}" if setting else "atlas")


def atlas_for(wanted: Provenance, pair: Pair, given: Atlas | str | Path | None = None) -> Atlas | None:
    """As `find_atlas`, but a pair of decimals gets the atlas of decimals, if the model has one."""
    own = find_atlas(wanted, setting=DECIMALS) if given is None and decimal_logs(pair) else None
    return own or find_atlas(wanted, given)


def find_atlas(wanted: Provenance, given: Atlas | str | Path | None = None, setting: str = "") -> Atlas | None:
    """The given one (a file or a saved name), checked against the model and prompt; else the prepared one."""
    if given is None:
        return saved.load() if (saved := ATLASES.find(atlas_name(wanted, setting))) else None
    found = given if isinstance(given, Atlas) else ATLASES.load(given)
    found.about.made_for.require(wanted, "This atlas file" if found is given else Path(str(given)).name)
    return found


def require_neuron(layer: int, index: int, layers: int, neurons: int) -> None:
    if not (0 <= layer < layers and 0 <= index < neurons):
        raise InputError(
            f"There is no neuron {layer}.{index}: this model has {layers} layers of {neurons:,} neurons, "
            "each counted from 0."
        )
