"""Learned subspaces, what they were trained on and how well they did, and their file."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from numlens.comparison.named_tokens import SITE, TOKENS
from numlens.comparison.provenance import Provenance
from numlens.errors import InputError
from numlens.intervals import Estimate
from numlens.prose import counted, listed
from numlens.quantities import Pair, read_unit
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import setting, variables_in
from numlens.quantities.variables import UNIT_CUES, VARIABLES
from numlens.store import files
from numlens.store.shown import Shown

CUES = UNIT_CUES.cues
#: The logs of numerals and of unit sizes that each cue is made of.
CUE_PARTS: dict[str, tuple[str, ...]] = {cue: VARIABLES[cue].reads for cue in CUES}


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
    controls: dict[str, Estimate] = field(default_factory=dict)
    #: By subspace and then by variable or cue: the held-out R² of a probe on that subspace's coordinates.
    decoding: dict[str, dict[str, Estimate | None]] = field(default_factory=dict)

    @property
    def beside(self) -> dict[str, Estimate]:
        """Every control, by name."""
        baselines = {f"the {cue} cue's sign": at for cue, at in self.one_cue.items()}
        return {"no edit": self.no_edit, "random subspaces": self.random_iia, **self.controls, **baselines}

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        figures = {name: str(value) for name, value in {"IIA": self.iia, **self.thirds, **self.beside}.items()}
        return {"setting": self.setting, "mix": self.mix, "n": self.iia.n, **figures}


@dataclass(frozen=True)
class RepairTest:
    """Accuracy on test pairs, by the sign of the margin."""

    setting: str
    mix: str
    seed: int
    unseen: bool  # none of its units was among the probe's training pairs
    unedited: Estimate
    repaired: Estimate
    broken: int  # right answers that the repair made wrong
    embeddings: Estimate  # the same repair, from a probe on the input embeddings
    random: Estimate  # the same reading, written into random subspaces at the same norm

    @property
    def kind(self) -> str | None:
        """What its units measure."""
        return next((read_unit(unit).kind for unit in setting(self.setting).units), None)

    @property
    def change(self) -> str:
        pairs = counted(self.repaired.n, f"{self.mix} pair")
        return f"from {self.unedited.value:.0%} to {self.repaired.value:.0%} on {pairs} of {self.setting}"

    @property
    def sentence(self) -> str:
        return (
            f"The repair takes accuracy {self.change}, and breaks {self.broken} of the right answers. "
            f"With a probe on the input embeddings alone, it reaches {self.embeddings.value:.0%}."
        )

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        return {
            "setting": self.setting + " (unseen units)" * self.unseen,
            "mix": self.mix,
            "n": self.repaired.n,
            "unedited": str(self.unedited),
            "repaired": str(self.repaired),
            "right answers broken": f"{self.broken} of {round(self.unedited.value * self.unedited.n)}",
            "probe on embeddings": str(self.embeddings),
            "random subspaces": str(self.random),
        }


@dataclass(frozen=True)
class SubspacesHeader:
    made_for: Provenance
    layer: int  # the residual entering this block, at `token`
    pairs: int
    steps: int
    seed: int
    units: tuple[str, ...]
    spellings: tuple[str, ...]
    numerals: tuple[float, float]
    evaluations: tuple[Evaluation, ...] = ()
    token: str = SITE
    hypothesis: str = "two cues"
    reads: dict[str, tuple[str, ...]] = field(default_factory=CUE_PARTS.copy)  # by variable, in the bases' order
    setting: str = "all"
    curve: tuple[float, ...] = ()  # each step's accuracy
    repairs: tuple[RepairTest, ...] = ()

    @property
    def tested_on(self) -> str:
        """The usual setting for their tests."""
        return Recipe.setting if variables_in(self.setting) is UNIT_CUES else self.setting

    def recipe(self, setting: str, seed: int) -> Recipe:
        """For a test of these subspaces, on pairs that have their variables."""
        recipe = Recipe(setting, seed)
        if variables_in(recipe.setting) is not variables_in(self.setting):
            raise InputError(
                f"These subspaces were trained on the setting {self.setting}, and {recipe.setting} has other "
                f"variables. Test them on {self.tested_on}, or train others."
            )
        return recipe

    @property
    def sentence(self) -> str:
        swapping = f"Swapping {', '.join(self.reads)} at layer {self.layer}"
        if not self.evaluations:
            return f"{swapping} has not been tested."
        main = self.evaluations[0]
        return (
            f"{swapping} gives the predicted answer on {main.iia.value:.0%} of "
            f"{counted(main.iia.n, f'{main.mix} intervention')}, against {main.random_iia.value:.0%} for random "
            "subspaces."
        )

    @property
    def caution(self) -> str | None:
        if list(TOKENS).index(self.token) >= list(TOKENS).index(SITE):
            return None
        return (
            f"These subspaces lie on {TOKENS[self.token]}, before the pair is complete. What the model has not yet "
            "read cannot be swapped there, and the repair's probe can only guess."
        )


@dataclass(frozen=True, eq=False)
class Subspaces(Shown):
    shown_by = "subspaces:subspaces_view"

    about: SubspacesHeader
    bases: np.ndarray  # (variable, width, rank); all columns are orthonormal
    mean: np.ndarray  # (width,)
    dials: np.ndarray  # (cue, width): one decade of each cue, projected into the subspaces that read it
    spread: np.ndarray  # (components, width): spread.T @ spread is the activations' covariance
    #: What a repair needs. A probe is its weights and then its bias, and reads the Quantity Margin.
    slope: np.ndarray | None = None  # (width,): one decade of the cues' mean, not projected
    probe: np.ndarray | None = None
    embedding_probe: np.ndarray | None = None

    @property
    def rank(self) -> int:
        """Of each variable's subspace."""
        return self.bases.shape[2]

    @property
    def total_rank(self) -> int:
        return self.rank * len(self.bases)

    @property
    def _arrays(self) -> files.Arrays:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @cached_property
    def digest(self) -> str:
        return f"{self.about.layer}-{self.about.token}-{files.digest(self._arrays)}"

    def save(self, path: str | Path) -> None:
        files.save_arrays(Path(path), "subspaces", self.about, self._arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Subspaces":
        return cls.from_bytes(files.read(Path(path)), Path(path).name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Subspaces":
        """`name` is for messages."""
        about, arrays = files.arrays_from_bytes(data, name, "subspaces", SubspacesHeader)
        known = {field.name for field in fields(cls)}
        whole = {"bases", "mean", "dials", "spread"} <= set(arrays) <= known and about.token in TOKENS
        if not (whole and arrays["bases"].shape[:2] == (len(about.reads), arrays["mean"].size)):
            raise files.damaged(name, "subspaces")
        return cls(about, **arrays)

    def reading(self, cue: str) -> list[int]:
        """The subspaces of the variables that depend on this cue."""
        return [i for i, reads in enumerate(self.about.reads.values()) if set(reads) & set(VARIABLES[cue].reads)]

    def holding(self, cue: str) -> list[int]:
        """The subspaces of the variables that belong to this cue alone."""
        found = [i for i, reads in enumerate(self.about.reads.values()) if set(reads) <= set(VARIABLES[cue].reads)]
        if not found:
            raise InputError(
                f"Under the hypothesis “{self.about.hypothesis}” no subspace holds the {cue} cue alone, so it cannot "
                "be removed or swapped. Use its dial."
            )
        return found

    def repair_warning(self, pair: Pair) -> str | None:
        """That the repair was not fitted to this pair's units, if it was not, and how it did on such units."""
        units = dict.fromkeys(quantity.unit for quantity in (pair.first, pair.second))
        if not (new := [unit or "numbers without a unit" for unit in units if unit not in self.about.units]):
            return None
        unseen = [test for test in self.about.repairs if test.unseen]
        alike = [test for test in unseen if test.kind == pair.first.kind == pair.second.kind]
        changes = [test.change for test in alike or unseen]
        opening = f"The repair was not fitted to {listed(new)}, and may do harm here."
        if not changes:
            return f"{opening} It has not been tested on any units that it was not fitted to."
        where = "On such units" if alike else "It has not been tested on this kind. On other new units"
        return f"{opening} {where} it took accuracy {listed(changes)}."

    def warning(self, pair: Pair) -> str | None:
        """How a pair differs from everything that the subspaces were trained on, if it does."""
        if self.about.caution:
            return self.about.caution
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
