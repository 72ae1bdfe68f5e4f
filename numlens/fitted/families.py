"""Families of neurons, as they are stored: each member's token, mean and rule, and random neurons to match.

The content's `units` are those of its pairs; in version 1, metric lengths and masses. A member is a row of each array.

- `family`, `place`: an index into the families; and its named token, layer and index.
- `mean`, and its rule as in an atlas.
- `explained`: the held-out R² of the numerals, of the units and of both.
- `twins`, `twin_means`: the indices and means of the four random neurons that are its control.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.keeping import keeping_earlier
from numlens.core.store import Entry
from numlens.errors import StoredFileError
from numlens.fitted import rules
from numlens.fitted.atlas import UNEXPLAINED
from numlens.fitted.rule_wording import UNITS, reworded
from numlens.prose import counted
from numlens.quantities.settings import METRIC_LENGTH, METRIC_MASS, SETTINGS
from numlens.task.explanations import FAMILIES, unfitted
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.provenance import Provenance, fitted_store

DRAWS = 4  # of random neurons, as matched controls

_USUAL_UNITS = frozenset({*UNITS, *SETTINGS["time"].units})


class Held(NamedTuple):
    """Neurons of one layer at one named token, and the values to hold them at."""

    token: str
    layer: int
    indices: np.ndarray
    values: np.ndarray


def by_place(places: np.ndarray, values: np.ndarray) -> list[Held]:
    """Group neurons by token and layer. `places` is (neurons, 3): an index into NEURON_TOKENS, a layer and an index."""
    held = []
    for token, layer in np.unique(places[:, :2], axis=0).tolist():
        here = (places[:, 0] == token) & (places[:, 1] == layer)
        held.append(Held(NEURON_TOKENS[token], layer, places[here, 2], values[here]))
    return held


@dataclass(frozen=True)
class SizeTrial:
    """What silencing so many of a family's neurons did to the cues' weights, on validation pairs."""

    family: str
    neurons: int
    own: float  # the change of its own cue's weight
    other: float  # the change of the other cue's


@dataclass(frozen=True)
class FamiliesHeader:
    made_for: Provenance
    rules: tuple[str, ...]
    pairs: int
    trials: tuple[SizeTrial, ...]
    units: tuple[str, ...] = (*METRIC_LENGTH, *METRIC_MASS)  # of its pairs; files that name none had these
    asked_units: str = ""  # the list that the user gave, if any

    @property
    def own_units(self) -> tuple[str, ...]:
        """The user's units that are not among the usual ones."""
        return tuple(unit for unit in self.units if unit not in _USUAL_UNITS)


@dataclass(frozen=True, eq=False)
class Families:
    about: FamiliesHeader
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
        members = self.members(names)
        places = self.arrays["place"][members]
        if draw is None:
            return by_place(places, self.arrays["mean"][members])
        control_places = np.column_stack([places[:, :2], self.arrays["twins"][members, draw]])
        return by_place(control_places, self.arrays["twin_means"][members, draw])

    def rule(self, member: int) -> str:
        """The condition that a member follows, or UNEXPLAINED if its best rule fails on held-out pairs."""
        if not rules.holds(float(self.arrays["score"][member]), float(self.arrays["coverage"][member])):
            return UNEXPLAINED
        conditions = [self.about.rules[rule] for rule in self.arrays["rules"][member] if rule != rules.NO_RULE]
        return reworded(" and ".join(conditions), self.about.units if self.about.own_units else UNITS)

    def label(self, member: int) -> str:
        rule = self.rule(member)
        return rule if rule == UNEXPLAINED else f"{rules.WORDINGS[self.arrays['wording'][member]]} when {rule}"

    def save(self, path: str | Path) -> None:
        with keeping_earlier(path) as place:
            files.save_arrays(place, "families", self.about, self.arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Families":
        return cls(*files.load_arrays(Path(path), "families", FamiliesHeader))


def _entry(families: Families) -> Entry:
    about = families.about
    size = counted(about.pairs, "pair")
    if about.own_units:
        size += f", also in {', '.join(about.own_units)}"
    return about.made_for.entry("families of neurons", size).opened_on("Compare", None, panel="neurons")


NEURON_FAMILIES = fitted_store("families", "families", "safetensors", Families.load, _entry, Families.save)


def find_families(wanted: Provenance) -> Families | None:
    """The user's own for this model and prompt, or else the recorded ones."""
    return NEURON_FAMILIES.get(wanted.name("families"))


def require_families(wanted: Provenance) -> Families:
    families = find_families(wanted)
    if families is None:
        raise StoredFileError(unfitted(wanted))
    return families
