"""Whether an amount is read by its value or by its numeral: is 100 cm beside 1 m, or beside 100 m?

The control sets the equal value against an unrelated amount. Equal values also tend to share digits, so a control above
0.5 need not show that the value is read.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from numlens.analyses.scales.layout import MIN_TOPICS, Layout, Point, columns, correlation, over_topics
from numlens.analyses.scales.reading import Amount, Triplet, read_amounts, triplets
from numlens.core.export import records
from numlens.core.intervals import Estimate, resamples, wilson
from numlens.prose import counted

_BEST_KNOWN = {("10/100", "1/10"), ("100 cm", "1 m")}


class Equivalence(Layout):
    """The layout of scores or quantities, some of which are equal in value and some in their numeral."""

    metric = "value_wins"
    metric_title = "Share nearer the equal value"

    @cached_property
    def amounts(self) -> list[Amount]:
        return read_amounts(self.measurement.scale)

    @cached_property
    def triplets(self) -> list[Triplet]:
        """Every triplet of the levels. The best-known one comes first, since the sentence tells of it."""

        def is_obscure(triplet: Triplet) -> bool:
            return (self.levels[triplet.anchor], self.levels[triplet.equal]) not in _BEST_KNOWN

        return sorted(triplets(self.amounts), key=is_obscure)

    def _wins(self, rivals: list[tuple[Triplet, int]]) -> np.ndarray:
        """In each resample, the share of topics and rivals where the equal value is the nearer. A tie counts half."""
        gaps = []
        for triplet, rival in rivals:
            to_rival = self.pairs[:, self.pair_index[triplet.anchor, rival]]
            to_equal = self.pairs[:, self.pair_index[triplet.anchor, triplet.equal]]
            gaps.append(to_rival - to_equal)
        share_by_topic = np.sign(gaps).mean(axis=0) / 2 + 0.5
        return resamples(self.topics) @ share_by_topic / self.topics

    def _share(self, draws: np.ndarray) -> Estimate:
        """Where every case went one way a bootstrap is certain, so the interval is Wilson's over the topics."""
        if self.topics >= MIN_TOPICS and round(draws[0], 12) in (0, 1):
            return wilson(float(round(draws[0])), self.topics)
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
        """How often it is nearer than an unrelated amount in its unit."""
        rivals = [(triplet, other) for triplet in self.triplets for other in triplet.unrelated]
        return self._share(self._wins(rivals)) if rivals else None

    @property
    def baseline(self) -> Estimate:
        return Point(0.5, math.nan, math.nan, self.topics)

    @cached_property
    def fits(self) -> dict[str, Estimate]:
        are_quantities = self.measurement.scale.kind == "quantities"

        def distances(numbers: list[Fraction]) -> np.ndarray:
            if are_quantities:  # the logarithm of each part, since the fraction itself may not fit in a float
                positions = [math.log(number.numerator) - math.log(number.denominator) for number in numbers]
            else:
                positions = [float(number) for number in numbers]
            return pdist(np.array(positions)[:, None])

        _, units = np.unique([amount.unit for amount in self.amounts], return_inverse=True)
        ideals = {
            "value": distances([amount.value for amount in self.amounts]),
            "numeral": distances([amount.numeral for amount in self.amounts]),
            "unit" if are_quantities else "denominator": pdist(units[:, None], "hamming"),
        }
        return {name: over_topics(correlation(self.resampled, ideal), self.topics) for name, ideal in ideals.items()}

    def lean(self, triplet: Triplet) -> Estimate:
        """Where the anchor lies: from −1, on top of the same numeral, to +1, on top of the equal value."""
        to_equal = self.resampled[:, self.pair_index[triplet.anchor, triplet.equal]]
        to_lookalike = self.resampled[:, self.pair_index[triplet.anchor, triplet.lookalike]]
        return over_topics((to_lookalike - to_equal) / np.maximum(to_lookalike + to_equal, 1e-300), self.topics)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = []
        for triplet in self.triplets:
            from_anchor = self.dissimilarity[triplet.anchor]
            unrelated = list(triplet.unrelated)
            rows.append(
                {
                    "amount": self.levels[triplet.anchor],
                    "equal_value": self.levels[triplet.equal],
                    "same_numeral": self.levels[triplet.lookalike],
                    "to_equal_value": float(from_anchor[triplet.equal]),
                    "to_same_numeral": float(from_anchor[triplet.lookalike]),
                    "to_unrelated": float(from_anchor[unrelated].mean()) if unrelated else None,
                    **columns("lean", self.lean(triplet)),
                }
            )
        return pd.DataFrame(rows)

    @property
    def sentence(self) -> str:
        triplet = self.triplets[0]
        equal = self.levels[triplet.equal]
        lookalike = self.levels[triplet.lookalike]
        lean = self.lean(triplet)
        if lean.low <= 0 <= lean.high or lean.value == 0:
            place = f"about as near to {equal} as to {lookalike}"
        elif lean.value > 0:
            place = f"nearer to {equal} than to {lookalike}"
        else:
            place = f"nearer to {lookalike} than to {equal}"
        cases = counted(len(self.triplets) * self.topics, "case")
        return (
            f"In {self.measurement.label}, {self.levels[triplet.anchor]} sits {place}; the equal value beats the same "
            f"numeral in {self.value_wins.value:.0%} of {cases}."
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | columns("control", self.control) | {"triplets": records(self.table)}
