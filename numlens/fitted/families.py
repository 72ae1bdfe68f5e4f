"""Families of neurons, as they are stored: each member's token, mean and rule, and random neurons to match."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.keeping import keeping_earlier
from numlens.errors import StoredFileError
from numlens.fitted import rules
from numlens.fitted.atlas import UNEXPLAINED
from numlens.fitted.rule_wording import reworded
from numlens.prose import counted
from numlens.quantities.settings import METRIC_LENGTH, METRIC_MASS
from numlens.task.explanations import FAMILIES, unfitted
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.provenance import Provenance, fitted_store

DRAWS = 4  # of random neurons


class Held(NamedTuple):
    """Neurons of one layer at one named token, and the values to hold them at."""

    token: str
    layer: int
    indices: np.ndarray
    values: np.ndarray


def by_place(places: np.ndarray, values: np.ndarray) -> list[Held]:
    """`places` is (neurons, 3): a token's place in NEURON_TOKENS, a layer and an index."""
    held = []
    for token, layer in np.unique(places[:, :2], axis=0).tolist():
        own = (places[:, 0] == token) & (places[:, 1] == layer)
        held.append(Held(NEURON_TOKENS[token], layer, places[own, 2], values[own]))
    return held


@dataclass(frozen=True)
class SizeTrial:
    """What silencing so many of a family's neurons did to the cues' weights, on validation pairs."""

    family: str
    neurons: int
    own: float  # the change of its own cue's weight
    other: float


@dataclass(frozen=True)
class FamiliesHeader:
    made_for: Provenance
    rules: tuple[str, ...]
    pairs: int
    trials: tuple[SizeTrial, ...]
    units: tuple[str, ...] = (*METRIC_LENGTH, *METRIC_MASS)  # of its pairs; files that name none had these


@dataclass(frozen=True, eq=False)
class Families:
    about: FamiliesHeader
    #: One row a member: `family` (in FAMILIES), `place` (as for `by_place`), `mean`, `explained` (held-out R² of the
    #: numerals, the units and both), those of `rules.fit`, and `twins` and `twin_means` (members, DRAWS).
    arrays: Arrays

    @cached_property
    def digest(self) -> str:
        return files.digest(self.arrays)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: int(self.members([name]).sum()) for name in FAMILIES}

    @property
    def sentence(self) -> str:
        sizes = ", ".join(f"{size:,} {name}" for name, size in self.sizes.items())
        return f"Neurons in each family, sorted on {counted(self.about.pairs, 'pair')}: {sizes}."

    def members(self, names: Iterable[str]) -> np.ndarray:
        return np.isin(self.arrays["family"], [FAMILIES.index(name) for name in names])

    def held(self, names: Iterable[str], draw: int | None = None) -> list[Held]:
        """These families at their means; or, for a draw, as many random neurons of the same tokens and layers."""
        own = {name: array[self.members(names)] for name, array in self.arrays.items()}
        if draw is None:
            return by_place(own["place"], own["mean"])
        return by_place(np.column_stack([own["place"][:, :2], own["twins"][:, draw]]), own["twin_means"][:, draw])

    def rule(self, member: int) -> str:
        """The condition that a member follows, or UNEXPLAINED if its best rule fails on held-out pairs."""
        if not rules.holds(float(self.arrays["score"][member]), float(self.arrays["coverage"][member])):
            return UNEXPLAINED
        conditions = (self.about.rules[at] for at in self.arrays["rules"][member] if at != rules.NO_RULE)
        return reworded(" and ".join(conditions))

    def label(self, member: int) -> str:
        rule = self.rule(member)
        return rule if rule == UNEXPLAINED else f"{rules.WORDINGS[self.arrays['wording'][member]]} when {rule}"

    def save(self, path: str | Path) -> None:
        with keeping_earlier(path) as place:
            files.save_arrays(place, "families", self.about, self.arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Families":
        return cls(*files.load_arrays(Path(path), "families", FamiliesHeader))


NEURON_FAMILIES = fitted_store(
    "families",
    "families",
    "safetensors",
    Families.load,
    lambda found: found.about.made_for.entry("families of neurons", counted(found.about.pairs, "pair")),
)


def find_families(wanted: Provenance) -> Families | None:
    """The user's own for this model and prompt, or else the recorded ones."""
    return saved.load() if (saved := NEURON_FAMILIES.find(wanted.name("families"))) else None


def require_families(wanted: Provenance) -> Families:
    if (found := find_families(wanted)) is None:
        raise StoredFileError(unfitted(wanted))
    return found
