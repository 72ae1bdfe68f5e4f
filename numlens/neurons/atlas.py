"""An atlas holds, for every neuron of a model, its mean, its rule and its activation map."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from numlens.comparison.provenance import Provenance, fitted_shelf
from numlens.errors import InputError
from numlens.neurons import rules
from numlens.prose import counted
from numlens.store import files
from numlens.store.files import Arrays

UNEXPLAINED = "unexplained"

_LEVELS = 15  # a map's cell takes four bits, which keeps an atlas of 200,000 neurons under 10 MB


@dataclass(frozen=True)
class Axis:
    name: str
    edges: tuple[float, ...]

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


def fit_layer(activations: np.ndarray, satisfied: np.ndarray, held_out: np.ndarray, cells: np.ndarray) -> Arrays:
    """One layer of an atlas. `cells` is (cells, prompts): which prompts fall in each cell of the map."""
    values, counts = activations.astype(np.float32), cells.sum(1)
    means = (cells.astype(np.float32) @ values / np.maximum(counts, 1)[:, None]).T
    low, high = means[:, counts > 0].min(1, keepdims=True), means[:, counts > 0].max(1, keepdims=True)
    levels = np.rint(np.clip((means - low) / np.maximum(high - low, 1e-12), 0, 1) * _LEVELS).astype(np.uint8)
    return {
        **rules.fit(values, satisfied, held_out),
        "mean": values.mean(0).astype(np.float16),
        "range": np.hstack([low, high]).astype(np.float16),
        "map": levels[:, 0::2] << 4 | levels[:, 1::2],
    }


@dataclass(frozen=True, eq=False)
class Atlas:
    about: AtlasHeader
    arrays: Arrays  # those of `fit_layer`, each with layers as its first axis

    @property
    def means(self) -> np.ndarray:
        return self.arrays["mean"]

    @cached_property
    def digest(self) -> str:
        return files.digest(self.arrays)

    def save(self, path: str | Path) -> None:
        files.save_arrays(Path(path), "atlas", self.about, self.arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Atlas":
        return cls(*files.load_arrays(Path(path), "atlas", AtlasHeader))

    def _neuron(self, layer: int, index: int) -> Arrays:
        require_neuron(layer, index, *self.means.shape)
        return {name: array[layer, index] for name, array in self.arrays.items()}

    def label(self, layer: int, index: int) -> Label:
        neuron = self._neuron(layer, index)
        score, coverage = float(neuron["score"]), float(neuron["coverage"])
        conditions = " and ".join(self.about.rules[rule] for rule in neuron["rules"] if rule != rules.NO_RULE)
        text = f"{rules.WORDINGS[int(neuron['wording'])]} when {conditions}"
        return Label(text if rules.holds(score, coverage) else UNEXPLAINED, round(score, 3), round(coverage, 3))

    def map(self, layer: int, index: int) -> ActivationMap:
        neuron, about = self._neuron(layer, index), self.about
        low, high = neuron["range"].astype(float)
        levels = np.stack([neuron["map"] >> 4, neuron["map"] & _LEVELS], 1).reshape(len(about.rows.edges) - 1, -1)
        counts = np.reshape(about.counts, levels.shape)
        values = (low + levels / _LEVELS * (high - low)).astype(object)
        values[counts == 0] = None
        return ActivationMap(about.rows, about.columns, values.tolist(), counts.tolist())


ATLASES = fitted_shelf(
    "atlas",
    "atlas",
    "safetensors",
    Atlas.load,
    lambda atlas: atlas.about.made_for.card("neuron labels", counted(atlas.about.prompts, "pair")),
)


def find_atlas(wanted: Provenance, given: Atlas | str | Path | None = None) -> Atlas | None:
    """The given one (a file or a saved name), checked against the model and prompt; else the prepared one."""
    if given is None:
        return saved.load() if (saved := ATLASES.find(wanted.name("atlas"))) else None
    found = given if isinstance(given, Atlas) else ATLASES.load(given)
    found.about.made_for.require(wanted, "This atlas file" if found is given else Path(str(given)).name)
    return found


def require_neuron(layer: int, index: int, layers: int, neurons: int) -> None:
    if not (0 <= layer < layers and 0 <= index < neurons):
        raise InputError(
            f"There is no neuron {layer}.{index}: this model has {layers} layers of {neurons:,} neurons, "
            "each counted from 0."
        )
