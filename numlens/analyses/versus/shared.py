"""Several studies of the same pairs, as the conditions of one experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import pandas as pd

from numlens.analyses.behaviour.study import Behaviour, outcome_rows
from numlens.analyses.experiment.outcomes import Condition, Outcomes, judged, stacked
from numlens.analyses.sweep.study import Study
from numlens.errors import InputError
from numlens.quantities.tables import DECIDES

_PAIR = ["first", "second"]


def _by_pair(study: Study) -> pd.DataFrame:
    """The judged rows, indexed so that a repeated pair matches a repeat."""
    rows = Behaviour(study).judged_rows()
    return rows.set_index([*_PAIR, rows.groupby(_PAIR).cumcount()], drop=False)


@dataclass(frozen=True)
class SharedPairs:
    """The pairs that all the studies have and judge, in the first one's order. That study is the baseline."""

    studies: Sequence[Study]
    names: Sequence[str]

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(model=name, prompt="") for name in self.names]

    @cached_property
    def rows(self) -> list[pd.DataFrame]:
        """Each study's."""
        tables = [_by_pair(study) for study in self.studies]
        shared = reduce(pd.Index.intersection, (rows.index for rows in tables))
        if shared.empty:
            raise InputError(
                "These studies share no pair with a larger side that each model answers. Run the same pairs for each."
            )
        return [rows.loc[shared].reset_index(drop=True) for rows in tables]

    def _outcomes(self, *margin_columns: str) -> Outcomes:
        pairs = outcome_rows(self.rows[0])
        conditions = {}
        for condition, study, rows in zip(self.conditions, self.studies, self.rows, strict=True):
            margins = [rows[column] for column in margin_columns]
            conditions[condition] = pairs.assign(**judged(rows["truth"], study.about.made_for.prompt.sign, margins))
        return Outcomes(stacked(conditions), DECIDES)

    @cached_property
    def typed_order(self) -> Outcomes:
        """By which accuracy is judged, as on the Behaviour page."""
        return self._outcomes("margin")

    @cached_property
    def both_orders(self) -> Outcomes:
        return self._outcomes("margin", "swapped_margin")
