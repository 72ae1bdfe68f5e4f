"""Learned subspaces, what they were trained on and how well they did, and their file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from numlens.comparison.provenance import Provenance
from numlens.intervals import Estimate
from numlens.quantities import Pair
from numlens.store import files

CUES = ("number", "unit")


@dataclass(frozen=True)
class Evaluation:
    """Interchange intervention accuracy (IIA) on held-out pairs, beside its controls."""

    setting: str
    mix: str
    seed: int
    iia: Estimate
    thirds: dict[str, Estimate]
    random_iia: Estimate  # random subspaces of the same rank
    no_edit: Estimate
    one_cue: dict[str, Estimate]  # answering by that cue's sign alone

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        controls = {"random subspaces": self.random_iia, "no edit": self.no_edit}
        figures = {
            "IIA": self.iia,
            **self.thirds,
            **controls,
            **{f"{cue} cue alone": at for cue, at in self.one_cue.items()},
        }
        return {"setting": self.setting, "n": self.iia.n, **{name: str(value) for name, value in figures.items()}}


@dataclass(frozen=True)
class About:
    made_for: Provenance
    layer: int  # the residual entering this block, at the last token of the second quantity
    pairs: int
    steps: int
    seed: int
    units: tuple[str, ...]
    spellings: tuple[str, ...]
    numerals: tuple[float, float]
    evaluations: tuple[Evaluation, ...] = ()


@dataclass(frozen=True, eq=False)
class Subspaces:
    about: About
    bases: np.ndarray  # (cue, width, rank); all columns are orthonormal
    mean: np.ndarray  # (width,)
    dials: np.ndarray  # (cue, width): one decade of each cue, projected into its subspace
    spread: np.ndarray  # (components, width): spread.T @ spread is the activations' covariance

    @property
    def rank(self) -> int:
        return self.bases.shape[2]

    @property
    def _arrays(self) -> files.Arrays:
        return {"bases": self.bases, "mean": self.mean, "dials": self.dials, "spread": self.spread}

    @cached_property
    def digest(self) -> str:
        return f"{self.about.layer}-{files.digest(self._arrays)}"

    def save(self, path: str | Path) -> None:
        files.save_arrays(Path(path), "subspaces", self.about, self._arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Subspaces":
        about, arrays = files.load_arrays(Path(path), "subspaces", About)
        return cls(about, **arrays)

    def warning(self, pair: Pair) -> str | None:
        """How a pair differs from everything that the subspaces were trained on, if it does."""
        low, high = self.about.numerals
        reasons = []
        for quantity in (pair.first, pair.second):
            if quantity.unit not in self.about.units:
                reasons.append(f"the unit {quantity.unit}" if quantity.unit else "numbers without a unit")
            elif quantity.text.partition(" ")[2] not in self.about.spellings:
                reasons.append(f"the spelling “{quantity.text}”")
            if not low <= quantity.numeral <= high:
                reasons.append(f"numerals outside {low:g} to {high:,g}")
        if pair.truth == "none":
            reasons.append("quantities of different kinds")
        elif pair.first.unit == pair.second.unit != "":
            reasons.append("the same unit on both sides")
        if not reasons:
            return None
        return (
            f"This pair lies outside what the subspaces were trained on: {', '.join(dict.fromkeys(reasons))}. "
            "An edit may not do what its name says."
        )
