"""9.11 against 9.9: does a model go by the true difference, by the fractions' digits or by their lengths?

The three can disagree in only two ways, so there are three kinds of pair. The margin, averaged over both orders, is
fitted by least squares to each variable's sign, and to the true difference's size as well. A variable's weight is the
mean number of nats that it then adds for the side it favours.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.behaviour.study import ANSWERERS, Behaviour
from numlens.analyses.sweep.study import Study
from numlens.core.intervals import Estimate, bootstrapped, proportion, resamples
from numlens.core.result import Result
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities import read_pair
from numlens.quantities.variables import DECIMAL_CUES, VARIABLES, values_of

_LENGTH, _BOTH, _AGREE = DECIMAL_CUES.thirds
EXAMPLES = {_AGREE: "9.95 against 9.9", _BOTH: "9.11 against 9.9", _LENGTH: "9.05 against 9.9"}
ANSWERS = {ANSWERERS[column]: column for column in ("right", "right_swapped", "right_both")}
#: Pairs of each kind, for weights.
LEAST_PAIRS = 5


def _variables(first: str, second: str) -> dict[str, float]:
    try:
        return values_of(read_pair(first, second))
    except InputError:  # words, whose truth the user stated
        return {}


def decimal_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of a study's rows in which each variable favours one side, with the variables and the `kind`."""
    bare = rows[(rows["first_unit"] == "") & (rows["second_unit"] == "") & (rows["truth"] != "tie")]
    values = list(map(_variables, bare["first"], bare["second"]))
    table = pd.DataFrame(values, index=bare.index, columns=list(DECIMAL_CUES.named), dtype=float)
    rows = bare.join(table[(table.abs() > 0).all(axis=1)], how="inner")
    agreeing = [rows[cue] * rows["difference"] > 0 for cue in ("length", "digits")]
    return rows.assign(kind=np.select(agreeing, [_AGREE, _LENGTH], _BOTH))


@dataclass(frozen=True, eq=False)
class Decimals(Result):
    shown_by = "decimals.view:decimals_view"

    study: Study
    rows: pd.DataFrame

    @cached_property
    def accuracies(self) -> dict[str, dict[str, Estimate]]:
        """By the kinds of pair that the study has, and then by `ANSWERS`."""
        accuracies = {}
        for kind in EXAMPLES:
            rows = self.rows[self.rows["kind"] == kind]
            if len(rows):
                accuracies[kind] = {answer: proportion(rows[column].to_numpy()) for answer, column in ANSWERS.items()}
        return accuracies

    @cached_property
    def weights(self) -> dict[str, Estimate]:
        """In nats, by variable. Empty unless there are `LEAST_PAIRS` of each kind."""
        rows = self.rows
        if min((rows["kind"] == kind).sum() for kind in EXAMPLES) < LEAST_PAIRS:
            return {}
        margin = self.study.about.made_for.prompt.sign * (rows["margin"] + rows["swapped_margin"]).to_numpy() / 2
        size = rows["difference"].abs().to_numpy()
        signs = np.sign(rows[list(DECIMAL_CUES.named)].to_numpy())
        features = np.column_stack([signs, signs[:, 0] * (size - size.mean())])
        fits = np.array(
            [np.linalg.lstsq(features * root[:, None], margin * root)[0] for root in np.sqrt(resamples(len(rows)))]
        )
        weights = {name: bootstrapped(fits[:, i], len(rows)) for i, name in enumerate(DECIMAL_CUES.named)}
        return {name: weight for name, weight in weights.items() if weight}

    @property
    def sentence(self) -> str:
        shares = []
        for kind, by_answer in self.accuracies.items():
            both = by_answer[ANSWERERS["right_both"]]
            shares.append(f"{both.value:.0%} of {counted(both.n, 'pair')} like {EXAMPLES[kind]}")
        return f"The model is right in both orders on {listed(shares)}."

    @property
    def weights_sentence(self) -> str:
        if not self.weights:
            return f"Weights need {LEAST_PAIRS} pairs of each of the three kinds. A balanced sweep has them."
        weights = [f"{weight} for the {VARIABLES[name].noun}" for name, weight in self.weights.items()]
        return f"In nats towards the side that each favours, the weights are {listed(weights)}."

    def accuracy_table(self) -> pd.DataFrame:
        rows = []
        for kind, by_answer in self.accuracies.items():
            shares = {answer: str(share) for answer, share in by_answer.items()}
            rows.append({"kind": kind, "as in": EXAMPLES[kind], "n": by_answer[ANSWERERS["right"]].n, **shares})
        return pd.DataFrame(rows)

    def weight_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"variable": name, "n": weight.n, "nats": str(weight)} for name, weight in self.weights.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens decimals --json` prints."""
        return {
            **asdict(self.study.about.made_for),
            "n": len(self.rows),
            "finding": self.sentence,
            "accuracies": {
                kind: {answer: asdict(share) for answer, share in by_answer.items()}
                for kind, by_answer in self.accuracies.items()
            },
            "weights": {name: asdict(weight) for name, weight in self.weights.items()},
        }


def weigh_decimals(study: Study) -> Decimals:
    """Accuracy where the variables agree and conflict, and each one's weight, from a study's pairs of decimals."""
    rows = decimal_rows(Behaviour(study).judged_rows())
    if rows.empty:
        raise InputError(
            "This study has no pair like 9.11 against 9.9: two bare decimals with one whole part, and fractions of "
            "different lengths. Run a sweep of the setting decimals."
        )
    return Decimals(study, rows)
