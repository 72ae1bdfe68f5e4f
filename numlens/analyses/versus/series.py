"""The same pairs along a list of models or checkpoints: accuracy, and the weight of each cue."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.behaviour.study import shared_rows
from numlens.analyses.sweep.study import Study
from numlens.core.export import records
from numlens.core.intervals import Estimate, bootstrapped, proportion, resamples
from numlens.core.result import Result
from numlens.engine.identity import brief_name
from numlens.errors import InputError
from numlens.prose import counted

MOST_MODELS = 50
#: The cues, by the column of a study that holds each.
CUE_COLUMNS = {"number": "number_cue", "unit": "unit_cue"}
_FEWEST_PAIRS = 8


def cue_slopes(rows: pd.DataFrame, sign: int) -> dict[str, Estimate]:
    """Nats of margin, averaged over both orders, for a decade of each cue. Empty unless the cues vary apart."""
    rows = rows.dropna(subset="quantity_margin")
    cues = np.column_stack([rows[list(CUE_COLUMNS.values())], np.ones(len(rows))])
    if len(rows) < _FEWEST_PAIRS or np.linalg.matrix_rank(cues) < cues.shape[1]:
        return {}
    margins, weights = sign * (rows["margin"] + rows["swapped_margin"]).to_numpy() / 2, resamples(len(rows))
    spreads = np.einsum("rn,ni,nj->rij", weights, cues, cues, optimize=True)
    slopes = np.einsum("rij,rj->ri", np.linalg.pinv(spreads), weights @ (cues * margins[:, None]))
    return {cue: found for i, cue in enumerate(CUE_COLUMNS) if (found := bootstrapped(slopes[:, i], len(rows)))}


@dataclass(frozen=True)
class Series(Result):
    """Every figure is over the pairs that all the studies have, and that have a larger side."""

    shown_by = "versus.page:series_view"
    studies: Sequence[Study]

    def __post_init__(self) -> None:
        require_length(len(self.studies))

    @property
    def names(self) -> list[str]:
        names = [brief_name(study.about.made_for.model.name) for study in self.studies]
        return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]

    @cached_property
    def _shared(self) -> list[pd.DataFrame]:
        return shared_rows(self.studies)

    @cached_property
    def accuracies(self) -> list[Estimate]:
        return [proportion(rows["right"].to_numpy()) for rows in self._shared]

    @cached_property
    def weights(self) -> list[dict[str, Estimate]]:
        signs = [study.about.made_for.prompt.sign for study in self.studies]
        return list(map(cue_slopes, self._shared, signs))

    @property
    def sentence(self) -> str:
        (first, *_, last), (start, *_, end) = self.accuracies, self.names
        text = f"From {start} to {end}, accuracy on {counted(first.n, 'pair')} goes from {first.value:.0%} to "
        text += f"{last.value:.0%}."
        before, after = self.weights[0], self.weights[-1]
        if len(before) == len(after) == len(CUE_COLUMNS):
            text += (
                f" A decade of numeral goes from {before['number'].value:z.2f} to {after['number'].value:z.2f} nats, "
                f"and a decade of unit from {before['unit'].value:z.2f} to {after['unit'].value:z.2f}."
            )
        return text

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"model": name, "n": accuracy.n}
            | {
                figure + suffix: getattr(found, part)
                for figure, found in ({"accuracy": accuracy} | weights).items()
                for suffix, part in (("", "value"), ("_low", "low"), ("_high", "high"))
            }
            for name, accuracy, weights in zip(self.names, self.accuracies, self.weights, strict=True)
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens series --json` prints."""
        sides = [asdict(study.about.made_for) for study in self.studies]
        return {"finding": self.sentence, "sides": sides, "rows": records(self.rows)}


def require_length(models: int) -> None:
    if not 2 <= models <= MOST_MODELS:
        raise InputError(f"A series has from 2 to {MOST_MODELS} models or checkpoints, not {models}.")
