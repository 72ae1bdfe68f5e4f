"""How evenly a model spaces the levels of a rating scale."""

import math
from dataclasses import asdict
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from numlens.intervals import Estimate
from numlens.scales.distortions import Distortion, find_distortions, published_distortions
from numlens.scales.estimates import MIN_TOPICS, columns, correlation, over_topics
from numlens.scales.layout import Layout
from numlens.store.export import records

SHUFFLES = 1000
LINEAR, LOGARITHMIC, STRETCHED, UNORDERED = "linear", "logarithmic", "stretched at the ends", "unordered"


def ideal_positions(levels: int) -> dict[str, np.ndarray]:
    rank = np.arange(1.0, levels + 1)
    share = (rank - 0.5) / levels
    return {LINEAR: rank, LOGARITHMIC: np.log(rank), STRETCHED: np.log(share / (1 - share))}


class Evenness(Layout):
    metric, metric_title = "linearity", "Linearity"

    @cached_property
    def _ideals(self) -> dict[str, np.ndarray]:
        return {name: pdist(positions[:, None]) for name, positions in ideal_positions(len(self.levels)).items()}

    @cached_property
    def _fit_draws(self) -> dict[str, np.ndarray]:
        return {name: correlation(self.resampled, ideal) for name, ideal in self._ideals.items()}

    @property
    def draws(self) -> np.ndarray:
        return self._fit_draws[LINEAR]

    @property
    def linearity(self) -> Estimate:
        """Pearson's r between the dissimilarities and |i − j|, with a bootstrap interval over topics."""
        return self.score

    @cached_property
    def fits(self) -> dict[str, Estimate]:
        return {name: over_topics(draws, self.topics) for name, draws in self._fit_draws.items()}

    @cached_property
    def _shuffles(self) -> np.ndarray:
        """Linearity in the true order, then in all other orders or, if there are too many, in random ones."""
        n, rng = len(self.levels), np.random.default_rng(0)
        if math.factorial(n) <= SHUFFLES:
            orders = np.array(list(permutations(range(n))))
        else:
            orders = np.array([np.arange(n), *(rng.permutation(n) for _ in range(SHUFFLES - 1))])
        first, second = np.triu_indices(n, 1)
        return correlation(self.dissimilarity[orders[:, first], orders[:, second]], self._ideals[LINEAR])

    @property
    def baseline(self) -> Estimate:
        """Linearity with the levels shuffled: its mean, and the range of 95% of the shuffles."""
        low, high = np.quantile(self._shuffles, [0.025, 0.975])
        return Estimate(float(self._shuffles.mean()), float(low), float(high), len(self._shuffles))

    @property
    def p_value(self) -> float:
        """The share of orders that are at least as linear as the true one."""
        return float((self._shuffles >= self._shuffles[0] - 1e-12).mean())

    @property
    def shape(self) -> str:
        """Unordered if shuffled levels do as well; else linear, unless another ideal clearly fits better."""
        if self.p_value > max(0.05, self._least_p):
            return UNORDERED
        best = max(self.fits, key=lambda name: self.fits[name].value)
        lead = over_topics(self._fit_draws[best] - self.draws, self.topics)
        return LINEAR if lead.low <= 0 else best

    @property
    def _least_p(self) -> float:
        return 2 / len(self._shuffles) + 1e-12  # an order and its reverse are equally linear

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The dissimilarity of each level to the next."""
        return pd.DataFrame(
            {
                "from": self.levels[i],
                "to": self.levels[i + 1],
                **columns("length", over_topics(self.resampled[:, self.places[i, i + 1]], self.topics)),
            }
            for i in range(len(self.levels) - 1)
        )

    @cached_property
    def distortions(self) -> list[Distortion]:
        return find_distortions(self.pairs, self.levels)

    @cached_property
    def published(self) -> list[Distortion]:
        return published_distortions(self.pairs, self.levels)

    @property
    def notes(self) -> list[str]:
        few = f"{len(self.levels)} levels have too few orders for any to beat shuffled ones at the 5% level."
        return super().notes + [few] * (self._least_p > 0.05)

    @property
    def sentence(self) -> str:
        label, name = self.measurement.label, self.measurement.scale.name
        name = f"the {name}" if name in ("words", "percentages", "stars", "grades") else name
        figure = f"linearity {self.linearity.value:z.2f}"
        cause = f": {self.distortions[0].claim}" if self.distortions else ""
        if self.shape == UNORDERED:
            return f"In {label}, the order of {name} is no clearer than a shuffled one ({figure}){cause}."
        if self.topics < MIN_TOPICS:
            return f"In {label}, the nearest ideal for {name} is {self.shape}; the straight one gives {figure}."
        if self.shape != LINEAR and not cause:
            cause = f": the spacing is {self.shape}"
        if not cause:
            return f"In {label}, no distortion of {name} holds on held-out topics ({figure})."
        return f"{label} spaces {name} unevenly ({figure}){cause}."

    def to_dict(self) -> dict[str, Any]:
        def plain(distortions: list[Distortion]) -> list[dict[str, Any]]:
            return [asdict(found) | {"holds": found.holds, "sentence": found.sentence} for found in distortions]

        return super().to_dict() | {
            **columns("shuffled", self.baseline),
            "p_value": self.p_value,
            "shape": self.shape,
            "steps": records(self.steps),
            "distortions": plain(self.distortions),
            "published_distortions": plain(self.published),
        }
