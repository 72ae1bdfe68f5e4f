"""Learned subspaces, what they were trained on and how well they did, and their file.

- `bases` (variables, width, rank): orthonormal columns, in the order of the content's `reads`.
- `mean` (width): the training mean at the site.
- `dials` (2, width): one decade of each cue.
- `spread` (components, width): principal axes, scaled by their standard deviations, for controls.
- `slope` (width): one decade of the cues' mean, not projected. This and the rest are only for the repair.
- `reader.*`, `embedding_reader.*`: the weights of the repair's probe, and of its control.
- `probe`, `embedding_probe`: in version 1 alone, linear probes of the Quantity Margin, as weights and then the bias.

The content has the repair's strength `repair_decades`, its `repair_spellings` and its tests, `repairs`. Content that
names no `hypothesis` or `token` is of the two cues, at the second quantity's last token.
"""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from numlens.core import cache, files
from numlens.core.intervals import Estimate
from numlens.core.keeping import keeping_earlier
from numlens.core.result import Result
from numlens.errors import InputError
from numlens.fitted import training_pairs
from numlens.prose import counted
from numlens.quantities import Pair, typed
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.quantities.variables import UNIT_CUES, VARIABLES
from numlens.task import advice
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.provenance import Provenance

CUES = UNIT_CUES.cues
#: The logs of numerals and of unit sizes that each cue is made of.
CUE_PARTS: dict[str, tuple[str, ...]] = {cue: VARIABLES[cue].reads for cue in CUES}
#: The share of held-out errors that a repair must mend before it is used.
LEAST_MENDED = 0.8
_READERS = ("reader", "embedding_reader")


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
        baselines = {f"the {cue} cue's sign": iia for cue, iia in self.one_cue.items()}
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
    units: tuple[str, ...] = ()  # of its pairs; not in version 1

    @property
    def right(self) -> int:
        """How many answers were right without the repair."""
        return round(self.unedited.value * self.unedited.n)

    @property
    def errors(self) -> int:
        return self.unedited.n - self.right

    @property
    def mended(self) -> int:
        """Wrong answers that the repair made right."""
        return round(self.repaired.value * self.repaired.n) - self.right + self.broken

    @property
    def shows_help(self) -> bool:
        """Whether it mended most errors on typed pairs, and broke fewer answers than chance would (a sign test)."""
        changed = self.mended + self.broken
        chance = sum(math.comb(changed, k) for k in range(self.broken + 1)) / 2**changed
        return self.mix == "typed" and self.mended >= LEAST_MENDED * self.errors and chance < 0.025

    @property
    def counts(self) -> str:
        return (
            f"mends {self.mended} of {counted(self.errors, 'error')} and breaks {self.broken} of "
            f"{counted(self.right, 'right answer')}"
        )

    @property
    def sentence(self) -> str:
        pairs = counted(self.repaired.n, f"{self.mix} pair")
        return (
            f"The repair takes accuracy from {self.unedited.value:.0%} to {self.repaired.value:.0%} on {pairs} of "
            f"{self.setting}: it {self.counts}. With a probe on the input embeddings alone, it reaches "
            f"{self.embeddings.value:.0%}."
        )

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        return {
            "setting": f"{self.setting} (unseen units)" if self.unseen else self.setting,
            "mix": self.mix,
            "n": self.repaired.n,
            "unedited": str(self.unedited),
            "repaired": str(self.repaired),
            "errors mended": f"{self.mended} of {self.errors}",
            "right answers broken": f"{self.broken} of {self.right}",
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
    setting: str = training_pairs.ALL
    curve: tuple[float, ...] = ()  # each step's accuracy
    repairs: tuple[RepairTest, ...] = ()
    repair_spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that its probe knows, by unit
    repair_decades: float = 12.0  # its edit at full strength

    @property
    def tested_on(self) -> str:
        """The usual setting for their tests."""
        return training_pairs.tested_on(self.setting)

    def recipe(self, setting: str | None, seed: int) -> Recipe:
        """The pairs for a test of these subspaces, by default of their own setting. It must have their variables."""
        recipe = Recipe(setting or self.tested_on, seed)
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
        """A warning about subspaces at a token that comes before the end of the pair."""
        if list(TOKENS).index(self.token) >= list(TOKENS).index(SITE):
            return None
        return (
            f"These subspaces lie on {TOKENS[self.token]}, before the pair is complete. What the model has not yet "
            "read cannot be swapped there."
        )


@dataclass(frozen=True, eq=False)
class Subspaces(Result):
    shown_by = "subspaces.view:subspaces_view"

    about: SubspacesHeader
    bases: np.ndarray  # (variable, width, rank); all columns are orthonormal
    mean: np.ndarray  # (width,)
    dials: np.ndarray  # (cue, width): one decade of each cue, projected into the subspaces that read it
    spread: np.ndarray  # (components, width): spread.T @ spread is the activations' covariance
    slope: np.ndarray | None = None  # (width,): the regression slope for a decade of the cues' mean, not projected
    #: The linear probes of version 1: weights, and then the bias.
    probe: np.ndarray | None = None
    embedding_probe: np.ndarray | None = None
    #: The weights of the repair's probe, and of its control on the input embeddings.
    reader: files.Arrays = field(default_factory=dict)
    embedding_reader: files.Arrays = field(default_factory=dict)

    @property
    def rank(self) -> int:
        """Of each variable's subspace."""
        return self.bases.shape[2]

    @property
    def total_rank(self) -> int:
        return self.rank * len(self.bases)

    @property
    def _arrays(self) -> files.Arrays:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        for reader in _READERS:
            for name, weight in getattr(self, reader).items():
                arrays[f"{reader}.{name}"] = weight
        return arrays

    @cached_property
    def digest(self) -> str:
        return f"{self.about.layer}-{self.about.token}-{files.digest(self._arrays)}"

    @property
    def repair_digest(self) -> str:
        """A digest of the arrays, of the repair's strength, and of the tests that decide which pairs it declines."""
        about = self.about
        return cache.digest(self.digest, about.repair_decades, about.repair_spellings, about.repairs)

    def save(self, path: str | Path, again: bool = False) -> None:
        """Another file of that name is kept, as NAME-earlier-1 and so on, or with `again` replaced."""
        with keeping_earlier(path, again) as place:
            files.save_arrays(place, "subspaces", self.about, self._arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Subspaces":
        return cls.from_bytes(files.read(Path(path)), Path(path).name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Subspaces":
        """Read a file's bytes. `name` is what messages call it."""
        about, arrays = files.arrays_from_bytes(data, name, "subspaces", SubspacesHeader)
        parts: dict[str, Any] = {}
        for key, array in arrays.items():
            part, _, weight = key.partition(".")
            if part in _READERS:
                parts.setdefault(part, {})[weight] = array
            else:
                parts[part] = array
        required = {"bases", "mean", "dials", "spread"}
        known = {field.name for field in fields(cls)}
        is_whole = required <= set(parts) <= known and about.token in TOKENS
        if not is_whole or arrays["bases"].shape[:2] != (len(about.reads), arrays["mean"].size):
            raise files.damaged(name, "subspaces")
        return cls(about, **parts)

    def reading(self, cue: str) -> list[int]:
        """The subspaces of the variables that depend on this cue."""
        return [i for i, reads in enumerate(self.about.reads.values()) if set(reads) & set(VARIABLES[cue].reads)]

    def holding(self, cue: str) -> list[int]:
        """The subspaces of the variables that belong to this cue alone."""
        holders = [i for i, reads in enumerate(self.about.reads.values()) if set(reads) <= set(VARIABLES[cue].reads)]
        if not holders:
            raise InputError(
                f"Under the hypothesis “{self.about.hypothesis}” no subspace holds the {cue} cue alone, so it cannot "
                "be removed or swapped. Use its dial."
            )
        return holders

    def repair_test(self, pair: Pair) -> RepairTest | None:
        """The largest test on typed pairs that had both of this pair's units."""
        units = {pair.first.unit, pair.second.unit}
        tests = [test for test in self.about.repairs if test.mix == "typed" and units <= set(test.units)]
        return max(tests, key=lambda test: test.repaired.n, default=None)

    def repair_warning(self, pair: Pair) -> str | None:
        """That the repair declines this pair, and why. None where it has been shown to help."""
        cause = self._why_unrepaired(pair)
        return cause and f"The repair declines, and changes nothing: {cause}."

    def _why_unrepaired(self, pair: Pair) -> str | None:
        spellings = self.about.repair_spellings
        if not spellings:
            made_for = self.about.made_for
            return (
                "these subspaces have no probe that was fitted on pairs as people type them. Train them again, or "
                f"run {advice.command('prepare --again', made_for.model, made_for.prompt)}"
            )
        if pair.stated:
            return "it reads quantities, and this pair's truth is your own"
        if pair.truth not in ("first", "second"):
            return "neither quantity is the larger"
        for quantity in (pair.first, pair.second):
            if quantity.unit not in spellings:
                return f"it was not fitted to {quantity.unit or 'numbers without a unit'}"
            if typed.plain_spelling(quantity) not in spellings[quantity.unit]:
                return f"it was not fitted to quantities written like “{quantity.text}”"
            if not typed.in_range(float(quantity.numeral)):
                return "it was fitted to numerals from {:g} to {:,.0f}".format(*typed.TYPED_RANGE)
        if typed.too_close(pair):
            return f"it was not tested on quantities within {float(typed.CLOSEST) - 1:.0%} of each other"
        test = self.repair_test(pair)
        if test is None:
            return "it was not tested on these units"
        if not test.shows_help:
            return f"it has not been shown to help, since on held-out pairs of {test.setting} it {test.counts}"
        return None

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
            if not low <= float(quantity.numeral) <= high:
                reasons.append(f"numerals outside {low:g} to {high:,.0f}")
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
