"""One pair's margins as a study holds them, for a page whose model is not loaded."""

from dataclasses import dataclass

import numpy as np

from numlens.analyses.sweep.study import Study, list_studies
from numlens.core.store import Saved
from numlens.engine.fingerprints import is_of
from numlens.quantities import Pair
from numlens.task.prompts import Prompt
from numlens.task.results import Order, Outcome, Verdict


@dataclass(frozen=True)
class StoredPair:
    """One row of a study. Its verdict has the two margins and the typed order's probabilities, but no tokens."""

    study: Saved[Study]
    verdict: Verdict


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
