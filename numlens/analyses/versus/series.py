"""The same pairs along a list of models or checkpoints: accuracy, and the weight of each cue."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd

from numlens.analyses.experiment.outcomes import Outcomes, numbered
from numlens.analyses.sweep.study import Study
from numlens.analyses.versus.shared import SharedPairs
from numlens.core.export import records
from numlens.core.intervals import Estimate, bootstrapped, resamples
from numlens.core.limits import Limit, within
from numlens.core.result import Result
from numlens.engine.identity import brief_name
from numlens.prose import counted

SeriesLength = Annotated[int, Limit(2, 50, "A series has from {low} to {high} models or checkpoints")]
#: The cues, by the column of a study that holds each.
CUE_COLUMNS = {"number": "number_cue", "unit": "unit_cue"}
_FEWEST_PAIRS = 8


def cue_slopes(rows: pd.DataFrame, sign: int) -> dict[str, Estimate]:
    """Nats of margin, averaged over both orders, for a decade of each cue. Empty unless the cues vary apart."""
    rows = rows.dropna(subset="quantity_margin")
    cues = np.column_stack([rows[list(CUE_COLUMNS.values())], np.ones(len(rows))])  # (pairs, the cues and a constant)
    if len(rows) < _FEWEST_PAIRS or np.linalg.matrix_rank(cues) < cues.shape[1]:
        return {}
    margins = sign * (rows["margin"] + rows["swapped_margin"]).to_numpy() / 2

    # Least squares for every resample at once.
    weights = resamples(len(rows))
    gram = np.einsum("rn,ni,nj->rij", weights, cues, cues, optimize=True)
    slopes = np.einsum("rij,rj->ri", np.linalg.pinv(gram), weights @ (cues * margins[:, None]))
    estimates = {cue: bootstrapped(slopes[:, column], len(rows)) for column, cue in enumerate(CUE_COLUMNS)}
    return {cue: estimate for cue, estimate in estimates.items() if estimate}


@dataclass(frozen=True)
class Series(Result):
    """Every figure is over the pairs that all the studies have, and that have a larger side."""

    shown_by = "versus.view:series_view"
    studies: Sequence[Study]

    def __post_init__(self) -> None:
        within(SeriesLength, len(self.studies))

    @property
    def names(self) -> list[str]:
        return numbered([brief_name(study.about.made_for.model.name) for study in self.studies])

    @cached_property
    def _shared(self) -> SharedPairs:
        return SharedPairs(self.studies, self.names)

    @property
    def outcomes(self) -> Outcomes:
        """The series as an experiment, against its first model."""
        return self._shared.both_orders

    @cached_property
    def accuracies(self) -> list[Estimate]:
        return [self._shared.typed_order.accuracy(condition) for condition in self._shared.conditions]

    @cached_property
    def weights(self) -> list[dict[str, Estimate]]:
        signs = [study.about.made_for.prompt.sign for study in self.studies]
        return [cue_slopes(rows, sign) for rows, sign in zip(self._shared.rows, signs, strict=True)]

    @property
    def sentence(self) -> str:
        first = self.accuracies[0]
        last = self.accuracies[-1]
        sentence = (
            f"From {self.names[0]} to {self.names[-1]}, accuracy on {counted(first.n, 'pair')} goes from "
            f"{first.value:.0%} to {last.value:.0%}."
        )
        before = self.weights[0]
        after = self.weights[-1]
        if len(before) == len(after) == len(CUE_COLUMNS):
            sentence += (
                f" A decade of numeral goes from {before['number'].value:z.2f} to {after['number'].value:z.2f} nats, "
                f"and a decade of unit from {before['unit'].value:z.2f} to {after['unit'].value:z.2f}."
            )
        return sentence

    @property
    def rows(self) -> pd.DataFrame:
        rows = []
        for name, accuracy, weights in zip(self.names, self.accuracies, self.weights, strict=True):
            row: dict[str, object] = {"model": name, "n": accuracy.n}
            for column, estimate in {"accuracy": accuracy, **weights}.items():
                row |= {column: estimate.value, f"{column}_low": estimate.low, f"{column}_high": estimate.high}
            rows.append(row)
        return pd.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """What `numlens series --json` prints."""
        return {
            "finding": self.sentence,
            "sides": [asdict(study.about.made_for) for study in self.studies],
            "rows": records(self.rows),
            "effects": records(self.outcomes.effects),
        }
