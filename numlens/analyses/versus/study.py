"""Two models, or two prompts, side by side: on one pair, or on the pairs of one study."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Protocol

import pandas as pd

from numlens.analyses.behaviour.study import shared_rows
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.core.export import records
from numlens.core.intervals import Estimate, paired_difference, proportion
from numlens.core.result import Result
from numlens.core.store import Saved
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import brief_name
from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import PairTable
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import Verdict

_PAIR = ["first", "second"]


class Judged(Protocol):
    """A comparison, live or recorded."""

    @property
    def verdict(self) -> Verdict: ...


def side_names(left: Provenance, right: Provenance) -> tuple[str, str]:
    """The shortest names that tell two sides apart."""
    models = [brief_name(side.model.name) for side in (left, right)]
    prompts = [side.prompt.label for side in (left, right)]
    if prompts[0] == prompts[1]:
        names = models
    elif left.model.name == right.model.name:
        names = [f"the prompt “{prompt}”" for prompt in prompts]
    else:
        names = [f"{model} ({prompt})" for model, prompt in zip(models, prompts, strict=True)]
    return (names[0], names[1]) if names[0] != names[1] else (f"{names[0]} (left)", f"{names[1]} (right)")


def _sentence(text: str) -> str:
    return "T" + text[1:] if text.startswith("the ") else text


@dataclass(frozen=True)
class PairVersus(Result):
    shown_by = "versus.page:pair_view"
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
        def says(name: str, verdict: Verdict) -> str:
            if verdict.neither:
                return f"{name} would give neither answer"
            if verdict.preferred is None:
                return f"{name} finds it too close to call"
            chosen = getattr(verdict.pair, verdict.preferred).text
            if not verdict.prompt.directed:
                return f"{name} picks {chosen} by {abs(verdict.outcome.margin):.2f} nats, with no right or wrong"
            judged = {True: "rightly ", False: "wrongly ", None: ""}[verdict.correct]
            return f"{name} {judged}calls {chosen} {verdict.prompt.polarity} by {abs(verdict.outcome.margin):.2f} nats"

        return _sentence("; ".join(map(says, self.names, self.verdicts)) + ".")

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

    shown_by = "versus.page:study_view"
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
    def pairs(self) -> pd.DataFrame:
        """Each side's margin is signed so that positive calls the first quantity the larger. Rows are the left's."""
        tables = shared_rows(self.studies)
        shared = tables[0][["row", *_PAIR, "truth", "cues", "quantity_margin"]].copy()
        for side, study, rows in zip(("left", "right"), self.studies, tables, strict=True):
            shared[f"{side}_margin"] = study.about.made_for.prompt.sign * rows["margin"]
            shared[f"{side}_correct"] = rows["right"]
        return shared

    @property
    def left_out(self) -> str:
        """A sentence, if any row is."""
        if not (rows := max(study.about.n for study in self.studies) - len(self.pairs)):
            return ""
        return f"Left out: {counted(rows, 'pair')} with no larger side or no answer, or in one of the studies alone."

    @cached_property
    def accuracies(self) -> dict[str, tuple[Estimate, Estimate]]:
        """Of both sides, on all the pairs and on the subsets that have any."""
        pairs = self.pairs
        subsets = {
            "all pairs": pairs,
            "cues agree": pairs[pairs["cues"] == "agree"],
            "cues conflict": pairs[pairs["cues"] == "conflict"],
            "within 10×": pairs[pairs["quantity_margin"].abs() < 1],
        }
        return {
            name: (proportion(rows["left_correct"].to_numpy()), proportion(rows["right_correct"].to_numpy()))
            for name, rows in subsets.items()
            if len(rows)
        }

    @property
    def difference(self) -> Estimate:
        """The left accuracy minus the right, pair by pair."""
        return paired_difference(self.pairs["left_correct"].to_numpy(), self.pairs["right_correct"].to_numpy())

    @property
    def sentence(self) -> str:
        (left, right), gap = self.accuracies["all pairs"], self.difference
        differing = int((self.pairs["left_correct"] != self.pairs["right_correct"]).sum())
        text = f"{self.names[0]} is right on {left.value:.0%} of {counted(gap.n, 'pair')}, and "
        text += f"{self.names[1]} on {right.value:.0%}"
        if differing < 10:
            return _sentence(f"{text}. They differ on {differing}, too few to rank them.")
        text += f": a difference of {100 * gap.value:+z.0f} points (95% interval {100 * gap.low:+z.0f} to "
        return _sentence(f"{text}{100 * gap.high:+z.0f}){', which may be chance' * (gap.low <= 0 <= gap.high)}.")

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"pairs": subset, "n": both[0].n, **dict(zip(self.names, map(str, both), strict=True))}
            for subset, both in self.accuracies.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "finding": self.sentence,
            "sides": [asdict(made_for) for made_for in self.made_for],
            "accuracies": {subset: [asdict(one) for one in both] for subset, both in self.accuracies.items()},
            "difference": asdict(self.difference),
            "rows": records(self.pairs),
            "left_out": self.left_out,
        }


def versus(left: Judged | Verdict | Study, right: Judged | Verdict | Study) -> PairVersus | StudyVersus:
    """Set two results of `compare` for one pair side by side, or two studies of the same pairs."""
    if isinstance(left, Study) and isinstance(right, Study):
        return StudyVersus((left, right))
    if isinstance(left, Study) or isinstance(right, Study):
        raise InputError("Set two studies side by side, or two comparisons: not one of each.")
    first, second = (side if isinstance(side, Verdict) else side.verdict for side in (left, right))
    if first.pair != second.pair:
        raise InputError("The two comparisons are of different pairs. Ask both sides the same one.")
    return PairVersus((first, second))


def pairs_of(study: Study) -> Recipe | PairTable:
    """What to give `sweep`, with the study's `n`, to run the same pairs again under the same row numbers."""
    if study.about.recipe:
        return study.about.recipe
    return PairTable(study.pairs, study.rows["row"].tolist(), list(study.about.skipped), ())


def counterpart(saved: Saved[Study], model: str, prompt: Prompt) -> Saved[Study] | None:
    """A study of the same pairs for this model and prompt. Two recorded ones may differ in size."""
    study, prompt = saved.load(), prompt.settled(model)

    def serves(other: Saved[Study]) -> bool:
        about = (found := other.load()).about
        if (about.made_for.model.name, about.made_for.prompt, about.recipe) != (model, prompt, study.about.recipe):
            return False
        if not (other.recorded or is_of(model, about.made_for.model)):
            return False
        if about.recipe:
            return about.n == study.about.n or (other.recorded and saved.recorded)
        return bool(found.rows[[*_PAIR, "truth"]].equals(study.rows[[*_PAIR, "truth"]]))

    return min(
        filter(serves, [saved, *STUDIES.list()]), key=lambda one: one.load().about.n != study.about.n, default=None
    )
