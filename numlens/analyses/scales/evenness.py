"""How evenly a model spaces the levels of a rating scale, and where it departs from even steps.

Ten levels allow 240 claims about order alone, and some would hold by chance. So the largest departures are found on
half of the topics, and only those that hold on the other half, with intervals widened for their number, are named.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from numlens.analyses.scales.layout import FINDING, HELD_OUT, MIN_TOPICS, Layout, columns, correlation, over_topics
from numlens.core.export import records
from numlens.core.intervals import Estimate, simultaneous

SHUFFLES = 1000
LINEAR, LOGARITHMIC, STRETCHED, UNORDERED = "linear", "logarithmic", "stretched at the ends", "unordered"

_MOST_INVERSIONS = 4
_SMALLEST = 0.1  # average steps; with little noise, far smaller ones are certain and of no interest

Kind = Literal["order", "long step", "short step"]


@dataclass(frozen=True)
class Distortion:
    kind: Kind
    levels: tuple[str, ...]
    claim: str
    gap: Estimate  # in average steps; above zero where the claim holds

    @property
    def holds(self) -> bool:
        return self.gap.low > 0

    @property
    def sentence(self) -> str:
        claim = self.claim if self.kind == "order" else f"T{self.claim[1:]}"  # a level keeps its own case
        return f"{claim}, by {self.gap} average steps."


@dataclass(frozen=True)
class _Claim:
    kind: Kind
    levels: tuple[str, ...]
    text: str
    gaps: np.ndarray  # for each topic


class _Matrices:
    """Each topic's matrix, in units of the average step."""

    def __init__(self, pairs: np.ndarray, levels: Sequence[str]) -> None:
        matrices = np.stack([squareform(topic) for topic in pairs])
        self.matrices = matrices / np.diagonal(matrices, 1, 1, 2).mean()
        self.steps, self.levels = np.diagonal(self.matrices, 1, 1, 2), tuple(levels)

    def closer(self, anchor: int, far: int, near: int) -> _Claim:
        names = tuple(self.levels[i] for i in (anchor, far, near))
        gaps = self.matrices[:, anchor, near] - self.matrices[:, anchor, far]
        return _Claim("order", names, f"{names[0]} sits closer to {names[1]} than to {names[2]}", gaps)

    def step(self, step: int, longer: bool, than: int | None = None) -> _Claim:
        other = self.steps.mean(axis=1) if than is None else self.steps[:, than]
        text = f"the step {self._span(step)} is {'longer' if longer else 'shorter'} than " + (
            "the average step" if than is None else f"that {self._span(than)}"
        )
        gaps = (self.steps[:, step] - other) * (1 if longer else -1)
        return _Claim("long step" if longer else "short step", self.levels[step : step + 2], text, gaps)

    def inversions(self) -> list[_Claim]:
        """The largest on the finding half. The nearer level lies between the two others, so no spacing explains one."""
        mean, found = self.matrices[FINDING].mean(axis=0), []
        for anchor, far in np.argwhere(np.triu(mean >= 0, 2) | np.tril(mean >= 0, -2)):
            low, high = sorted((anchor, far))
            near = low + 1 + int(mean[anchor, low + 1 : high].argmax())
            found.append((mean[anchor, near] - mean[anchor, far], anchor, far, near))
        # One misplaced level, or one close pair, makes many inversions. Each is named once.
        chosen: list[tuple[int, int, int]] = []
        for _, anchor, far, near in sorted(found, reverse=True):
            if len(chosen) < _MOST_INVERSIONS and not any(
                {anchor, far} == {a, f} or (anchor, near) == (a, n) or (far, near) == (f, n) for a, f, n in chosen
            ):
                chosen.append((anchor, far, near))
        return [self.closer(*levels) for levels in chosen]

    def _span(self, step: int) -> str:
        return f"from {self.levels[step]} to {self.levels[step + 1]}"


def _tested(claims: Sequence[_Claim], topics: slice) -> list[Distortion]:
    return [Distortion(c.kind, c.levels, c.text, simultaneous(c.gaps[topics], len(claims))) for c in claims]


def find_distortions(pairs: np.ndarray, levels: Sequence[str]) -> list[Distortion]:
    """Those that hold on held-out topics: inversions of order, largest first, then the longest and shortest step."""
    if len(pairs) < MIN_TOPICS:
        return []
    data = _Matrices(pairs, levels)
    steps = data.steps[FINDING].mean(axis=0)
    claims = [*data.inversions(), data.step(int(steps.argmax()), True), data.step(int(steps.argmin()), False)]
    tested = _tested([claim for claim in claims if claim.gaps[FINDING].mean() >= _SMALLEST], HELD_OUT)
    return [distortion for distortion in tested if distortion.holds]


def published_distortions(pairs: np.ndarray, levels: Sequence[str]) -> list[Distortion]:
    """Hajonides's four for scores from 1 to 10, whether they hold or not. Fixed in advance, they use every topic."""
    if len(pairs) < MIN_TOPICS or list(levels) != [str(score) for score in range(1, 11)]:
        return []
    data = _Matrices(pairs, levels)
    claims = [data.closer(0, 4, 3), data.closer(0, 9, 8), data.step(8, True, than=5), data.step(8, True, than=6)]
    return _tested(claims, slice(None))


def ideal_positions(levels: int) -> dict[str, np.ndarray]:
    rank = np.arange(1.0, levels + 1)
    share = (rank - 0.5) / levels
    return {LINEAR: rank, LOGARITHMIC: np.log(rank), STRETCHED: np.log(share / (1 - share))}


class Evenness(Layout):
    """A rating scale's layout, held against even steps."""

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

    @property
    def step_sentence(self) -> str:
        longest, mean = self.steps.loc[self.steps["length"].idxmax()], self.steps["length"].mean()
        return (
            f"In {self.measurement.label}, the longest step of {self.measurement.scale.name} is from {longest['from']} "
            f"to {longest['to']}: {longest['length'] / mean:.2f} times the average."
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
