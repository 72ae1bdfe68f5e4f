"""Two models, or two prompts, side by side: on one pair, or on the pairs of one study."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from numlens.analyses.experiment.outcomes import Outcomes
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.analyses.versus.shared import SharedPairs
from numlens.core.export import records
from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.core.store import Saved
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import SECOND_MODEL, SHORT_NAMES, brief_name, shipped
from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import PairTable
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import Verdict

_PAIR = ["first", "second", "truth"]
#: Two sides that differ on fewer pairs are not ranked.
_FEWEST_DIFFERENCES = 10


class Judged(Protocol):
    """A comparison, live or recorded."""

    @property
    def verdict(self) -> Verdict: ...


def usual_other(model: str) -> str:
    """The other shipped model for a shipped one, and otherwise one that is small enough to load beside any."""
    if not shipped(model):
        return SECOND_MODEL
    return next(name for name, other in SHORT_NAMES.items() if other != shipped(model))


def side_names(left: Provenance, right: Provenance) -> tuple[str, str]:
    """The shortest names that tell two sides apart."""

    def name(side: Provenance) -> str:
        if left.prompt.label == right.prompt.label:
            return brief_name(side.model.name)
        if left.model.name == right.model.name:
            return f"the prompt “{side.prompt.label}”"
        return f"{brief_name(side.model.name)} ({side.prompt.label})"

    if name(left) == name(right):
        return f"{name(left)} (left)", f"{name(right)} (right)"
    return name(left), name(right)


def _as_sentence(text: str) -> str:
    """A model's name keeps its own case."""
    return "T" + text[1:] if text.startswith("the ") else text


def _verdict_clause(name: str, verdict: Verdict) -> str:
    if verdict.neither:
        return f"{name} would give neither answer"
    if verdict.preferred is None:
        return f"{name} finds it too close to call"
    chosen = getattr(verdict.pair, verdict.preferred).text
    lead = f"{abs(verdict.outcome.margin):.2f} nats"
    if not verdict.prompt.directed:
        return f"{name} picks {chosen} by {lead}, with no right or wrong"
    calls = {True: "rightly calls", False: "wrongly calls", None: "calls"}[verdict.correct]
    return f"{name} {calls} {chosen} {verdict.prompt.polarity} by {lead}"


@dataclass(frozen=True)
class PairVersus(Result):
    shown_by = "versus.view:pair_view"
    verdicts: tuple[Verdict, Verdict]
    recorded: tuple[bool, bool] = (False, False)

    @property
    def made_for(self) -> list[Provenance]:
        return [Provenance(verdict.model, verdict.prompt) for verdict in self.verdicts]

    @property
    def names(self) -> tuple[str, str]:
        return side_names(*self.made_for)

    @property
    def sentence(self) -> str:
        return _as_sentence("; ".join(map(_verdict_clause, self.names, self.verdicts)) + ".")

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "side": name,
                "margin": verdict.outcome.margin,
                "other order": verdict.outcome.swapped_margin,
                "position bias": verdict.outcome.position_bias,
                "probability on the answers": sum(verdict.outcome.probabilities),
                "correct": verdict.correct,
            }
            for name, verdict in zip(self.names, self.verdicts, strict=True)
        )

    def to_dict(self) -> dict[str, Any]:
        sides = [
            {**asdict(made_for), **row, "lens": [asdict(layer) for layer in verdict.outcome.lens]}
            for made_for, row, verdict in zip(self.made_for, records(self.rows), self.verdicts, strict=True)
        ]
        return {"finding": self.sentence, "truth": self.verdicts[0].pair.truth, "sides": sides}


@dataclass(frozen=True)
class StudyVersus(Result):
    """Every figure is over the pairs that both studies have, and that have a larger side."""

    shown_by = "versus.view:study_view"
    studies: tuple[Study, Study]

    @property
    def recorded(self) -> list[bool]:
        return [study.recorded for study in self.studies]

    @property
    def made_for(self) -> list[Provenance]:
        return [study.about.made_for for study in self.studies]

    @property
    def names(self) -> tuple[str, str]:
        return side_names(*self.made_for)

    @cached_property
    def _shared(self) -> SharedPairs:
        return SharedPairs(self.studies, self.names)

    @property
    def outcomes(self) -> Outcomes:
        """The two sides as an experiment, in which the left is the baseline."""
        return self._shared.both_orders

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each side's margin is signed so that positive calls the first quantity the larger. Rows are the left's."""
        pairs = self._shared.rows[0][["row", *_PAIR, "cues", "quantity_margin"]].copy()
        for side, made_for, rows in zip(("left", "right"), self.made_for, self._shared.rows, strict=True):
            pairs[f"{side}_margin"] = made_for.prompt.sign * rows["margin"]
            pairs[f"{side}_correct"] = rows["right"]
        return pairs

    @property
    def left_out(self) -> str:
        """A sentence, if any row is."""
        rows = max(study.about.n for study in self.studies) - len(self.pairs)
        if not rows:
            return ""
        return f"Left out: {counted(rows, 'pair')} with no larger side or no answer, or in one of the studies alone."

    @cached_property
    def accuracies(self) -> dict[str, tuple[Estimate, Estimate]]:
        """Of both sides in the typed order, on all the pairs and on the subsets that have any."""
        pairs = self.pairs
        subsets = {
            "all pairs": np.full(len(pairs), True),
            "cues agree": pairs["cues"] == "agree",
            "cues conflict": pairs["cues"] == "conflict",
            "within 10×": pairs["quantity_margin"].abs() < 1,
        }
        left, right = self._shared.conditions
        accuracy = self._shared.typed_order.accuracy
        return {
            name: (accuracy(left, inside), accuracy(right, inside)) for name, inside in subsets.items() if inside.any()
        }

    @property
    def difference(self) -> Estimate:
        """The left accuracy minus the right, pair by pair."""
        left, right = self._shared.conditions
        return self._shared.typed_order.accuracy_effect(left, against=right)

    @property
    def sentence(self) -> str:
        left, right = self.accuracies["all pairs"]
        gap = self.difference
        text = _as_sentence(
            f"{self.names[0]} is right on {left.value:.0%} of {counted(gap.n, 'pair')}, and {self.names[1]} on "
            f"{right.value:.0%}"
        )
        differing = int((self.pairs["left_correct"] != self.pairs["right_correct"]).sum())
        if differing < _FEWEST_DIFFERENCES:
            return f"{text}. They differ on {differing}, too few to rank them."
        text += (
            f": a difference of {100 * gap.value:+z.0f} points (95% interval {100 * gap.low:+z.0f} to "
            f"{100 * gap.high:+z.0f})"
        )
        if gap.low <= 0 <= gap.high:
            text += ", which may be chance"
        return f"{text}."

    @property
    def rows(self) -> pd.DataFrame:
        left_name, right_name = self.names
        return pd.DataFrame(
            {"pairs": subset, "n": left.n, left_name: str(left), right_name: str(right)}
            for subset, (left, right) in self.accuracies.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.sentence,
            "sides": [asdict(made_for) for made_for in self.made_for],
            "accuracies": {subset: [asdict(left), asdict(right)] for subset, (left, right) in self.accuracies.items()},
            "difference": asdict(self.difference),
            "effects": records(self.outcomes.effects),
            "rows": records(self.pairs),
            "left_out": self.left_out,
        }


def versus(left: Judged | Verdict | Study, right: Judged | Verdict | Study) -> PairVersus | StudyVersus:
    """Set two results of `compare` for one pair side by side, or two studies of the same pairs."""
    if isinstance(left, Study) and isinstance(right, Study):
        return StudyVersus((left, right))
    if isinstance(left, Study) or isinstance(right, Study):
        raise InputError("Set two studies side by side, or two comparisons: not one of each.")
    left_verdict = left if isinstance(left, Verdict) else left.verdict
    right_verdict = right if isinstance(right, Verdict) else right.verdict
    if left_verdict.pair != right_verdict.pair:
        raise InputError("The two comparisons are of different pairs. Ask both sides the same one.")
    return PairVersus((left_verdict, right_verdict))


def pairs_of(study: Study) -> Recipe | PairTable:
    """What to give `sweep`, with the study's `n`, to run the same pairs again under the same row numbers."""
    if study.about.recipe:
        return study.about.recipe
    return PairTable(study.pairs, study.rows["row"].tolist(), list(study.about.skipped), ())


def counterpart(saved: Saved[Study], model: str, prompt: Prompt) -> Saved[Study] | None:
    """A study of the same pairs for this model and prompt. Two recorded ones may differ in size."""
    study = saved.load()
    prompt = prompt.settled(model)

    def serves(other: Saved[Study]) -> bool:
        about = other.load().about
        if (about.made_for.model.name, about.made_for.prompt, about.recipe) != (model, prompt, study.about.recipe):
            return False
        if not (other.recorded or is_of(model, about.made_for.model)):
            return False
        if about.recipe:
            return about.n == study.about.n or (other.recorded and saved.recorded)
        return bool(other.load().rows[_PAIR].equals(study.rows[_PAIR]))

    candidates = filter(serves, [saved, *STUDIES.list()])
    return min(candidates, key=lambda candidate: candidate.load().about.n != study.about.n, default=None)
