"""What the studies say about one pair: its stored margins, and what a straight line through a study predicts."""

from dataclasses import dataclass

import numpy as np

from numlens.analyses.surrogates.study import LEAST_ROWS
from numlens.analyses.sweep.study import Study, list_studies
from numlens.core.store import Saved
from numlens.engine.fingerprints import is_of
from numlens.quantities import Pair
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import Order, Outcome, Verdict


@dataclass(frozen=True)
class Parts:
    """Each cue times its slope in a study, and the rest of the margin, in nats.

    A study's cues are correlated and the margin is no straight line in them, so these describe the study. They do not
    measure what this pair's numerals or units do: `Comparison.heuristics` and the edits do that.
    """

    number: float
    unit: float
    remainder: float
    study: str
    n: int
    r2: float  # of the straight-line fit, on the study's own rows
    units_seen: bool  # whether the study has both of this pair's units

    @property
    def sentence(self) -> str:
        return (
            f"A straight line through the study {self.study} gives the numerals {self.number:+z.2f} nats and the units "
            f"{self.unit:+z.2f}, which leaves {self.remainder:+z.2f}."
        )


@dataclass(frozen=True)
class StoredPair:
    """One row of a study. Its verdict has the two margins and the typed order's probabilities, but no tokens."""

    study: Saved[Study]
    verdict: Verdict


def studies_of(made_for: Provenance) -> list[Saved[Study]]:
    """The saved and recorded studies of one model and prompt."""
    return [saved for saved in list_studies() if saved.load().about.made_for.matches(made_for)]


def margin_parts(verdict: Verdict) -> Parts | None:
    """By the largest study of this model and prompt that has these units. None without cues or a study."""
    pair = verdict.pair
    cues = pair.cues
    if cues is None:
        return None
    usable = []
    for saved in studies_of(Provenance(verdict.model, verdict.prompt)):
        rows = saved.load().rows.dropna(subset=["quantity_margin", "margin"])
        if len(rows) >= LEAST_ROWS and rows["margin"].std():
            seen = {pair.first.unit, pair.second.unit} <= {*rows["first_unit"].unique(), *rows["second_unit"].unique()}
            usable.append((seen, len(rows), saved.name, rows))
    if not usable:
        return None
    seen, n, name, rows = max(usable, key=lambda study: study[:2])
    centred_cues = (rows[["number_cue", "unit_cue"]] - rows[["number_cue", "unit_cue"]].mean()).to_numpy()
    centred_margins = (rows["margin"] - rows["margin"].mean()).to_numpy()
    slopes = np.linalg.lstsq(centred_cues, centred_margins)[0]
    number = float(slopes[0] * cues.number)
    unit = float(slopes[1] * cues.unit)
    r2 = float(1 - (centred_margins - centred_cues @ slopes).var() / centred_margins.var())
    return Parts(number, unit, verdict.outcome.margin - number - unit, name, n, r2, seen)


def stored_pair(model: str, prompt: Prompt, pair: Pair) -> StoredPair | None:
    """From any study of the model with this name, which need not be on this machine."""
    for saved in list_studies():
        study = saved.load()
        made_for = study.about.made_for
        rows = study.rows
        if made_for.prompt != prompt or not is_of(model, made_for.model):
            continue
        for row in rows[(rows["first"] == pair.first.text) & (rows["second"] == pair.second.text)].to_dict("records"):
            typed = _order(row["margin"], row["probability"], row["greedy"] == "neither")
            swapped = _order(row["swapped_margin"], 0.0, row.get("swapped_neither", False))
            outcome = Outcome((typed, swapped), [], "", ("", ""), packed=True)
            return StoredPair(saved, Verdict(made_for.model, prompt, pair, outcome))
    return None


def _order(margin: float, probability: float, wrote_neither: bool) -> Order:
    first = float(np.log(max(probability, 1e-300)) - np.logaddexp(0, -margin))
    return Order([], ([], []), (first, first - margin), -1 if wrote_neither else int(margin < 0))
