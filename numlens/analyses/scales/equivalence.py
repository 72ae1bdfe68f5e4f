"""Whether an amount is read by its value or by its numeral: is 100 cm beside 1 m, or beside 100 m?"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from numlens.analyses.scales.layout import MIN_TOPICS, Layout, Point, columns, correlation, over_topics
from numlens.analyses.scales.reading import Amount, Triplet, read_amounts, triplets
from numlens.core.export import records
from numlens.core.intervals import Estimate, proportion, resamples
from numlens.prose import counted

_LEADING = {("10/100", "1/10"), ("100 cm", "1 m")}


class Equivalence(Layout):
    metric, metric_title = "value_wins", "Share nearer the equal value"

    @cached_property
    def amounts(self) -> list[Amount]:
        return read_amounts(self.measurement.scale)

    @cached_property
    def triplets(self) -> list[Triplet]:
        """The best-known first."""
        return sorted(
            triplets(self.amounts), key=lambda t: (self.levels[t.anchor], self.levels[t.equal]) not in _LEADING
        )

    def _wins(self, rivals: list[tuple[Triplet, int]]) -> np.ndarray:
        """In each draw, the share of topics and rivals where the equal value is the nearer. A tie counts half."""
        gaps = [
            self.pairs[:, self.places[t.anchor, rival]] - self.pairs[:, self.places[t.anchor, t.equal]]
            for t, rival in rivals
        ]
        return resamples(self.topics) @ (np.sign(gaps).mean(axis=0) / 2 + 0.5) / self.topics

    def _share(self, draws: np.ndarray) -> Estimate:
        """Where every case went one way a bootstrap is certain, so the interval is Wilson's over the topics."""
        if self.topics >= MIN_TOPICS and round(draws[0], 12) in (0, 1):
            return proportion([draws[0] > 0.5] * self.topics)
        return over_topics(draws, self.topics)

    @property
    def score(self) -> Estimate:
        return self._share(self.draws)

    @cached_property
    def draws(self) -> np.ndarray:
        return self._wins([(triplet, triplet.lookalike) for triplet in self.triplets])

    @property
    def value_wins(self) -> Estimate:
        """How often the equal value is nearer than the same numeral, over triplets and topics."""
        return self.score

    @property
    def control(self) -> Estimate | None:
        """How often it is nearer than an unrelated amount in its unit. Above 0.5, the value counts for something."""
        rivals = [(triplet, other) for triplet in self.triplets for other in triplet.unrelated]
        return self._share(self._wins(rivals)) if rivals else None

    @property
    def baseline(self) -> Estimate:
        return Point(0.5, math.nan, math.nan, self.topics)

    @cached_property
    def fits(self) -> dict[str, Estimate]:
        def spread(numbers: list[Any]) -> np.ndarray:
            if self.measurement.scale.kind == "quantities":
                numbers = [math.log(number.numerator) - math.log(number.denominator) for number in numbers]
            return pdist(np.array(numbers, dtype=float)[:, None])

        units = np.unique([amount.unit for amount in self.amounts], return_inverse=True)[1]
        ideals = {
            "value": spread([amount.value for amount in self.amounts]),
            "numeral": spread([amount.numeral for amount in self.amounts]),
            "unit" if self.measurement.scale.kind == "quantities" else "denominator": pdist(units[:, None], "hamming"),
        }
        return {name: over_topics(correlation(self.resampled, ideal), self.topics) for name, ideal in ideals.items()}

    def lean(self, triplet: Triplet) -> Estimate:
        """From −1, on top of the same numeral, to +1, on top of the equal value."""
        equal, lookalike = (
            self.resampled[:, self.places[triplet.anchor, i]] for i in (triplet.equal, triplet.lookalike)
        )
        return over_topics((lookalike - equal) / np.maximum(lookalike + equal, 1e-300), self.topics)

    @cached_property
    def table(self) -> pd.DataFrame:
        def to(triplet: Triplet, *others: int) -> float | None:
            return float(self.dissimilarity[triplet.anchor, list(others)].mean()) if others else None

        return pd.DataFrame(
            {
                "amount": self.levels[t.anchor],
                "equal_value": self.levels[t.equal],
                "same_numeral": self.levels[t.lookalike],
                "to_equal_value": to(t, t.equal),
                "to_same_numeral": to(t, t.lookalike),
                "to_unrelated": to(t, *t.unrelated),
                **columns("lean", self.lean(t)),
            }
            for t in self.triplets
        )

    @property
    def sentence(self) -> str:
        first = self.triplets[0]
        anchor, equal, lookalike = (self.levels[i] for i in (first.anchor, first.equal, first.lookalike))
        lean = self.lean(first)
        if lean.low <= 0 <= lean.high or not lean.value:
            place = f"about as near to {equal} as to {lookalike}"
        else:
            place = (
                f"nearer to {equal} than to {lookalike}" if lean.value > 0 else f"nearer to {lookalike} than to {equal}"
            )
        cases = len(self.triplets) * self.topics
        return (
            f"In {self.measurement.label}, {anchor} sits {place}; the equal value beats the same numeral in "
            f"{self.value_wins.value:.0%} of {counted(cases, 'case')}."
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | columns("control", self.control) | {"triplets": records(self.table)}
