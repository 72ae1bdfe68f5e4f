"""How evenly a model spaces the levels of a rating scale, and where it departs from even steps.

Ten levels allow 240 claims about order alone, and some would hold by chance. So the largest departures are found on
half of the topics, and only those that hold on the other half, with intervals widened for their number, are named.

The map is metric MDS. Two other ideals put level i of n at log i and, stretched at the ends, at logit((i − ½) / n). A
scale that does not beat 95% of its shuffled orders is unordered; with five levels, a shuffled order often scores high.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from numlens.analyses.scales.catalogue import numerals
from numlens.analyses.scales.layout import (
    HELD_OUT,
    MIN_TOPICS,
    SEARCH,
    Layout,
    Point,
    columns,
    correlation,
    over_topics,
)
from numlens.core.export import records
from numlens.core.intervals import Estimate, simultaneous

SHUFFLES = 1000

LINEAR = "linear"
LOGARITHMIC = "logarithmic"
STRETCHED = "stretched at the ends"
UNORDERED = "unordered"

_MOST_INVERSIONS = 4
#: In average steps. With little noise, far smaller gaps are certain, and of no interest.
_SMALLEST_GAP = 0.1
_PLURAL_NAMES = ("words", "percentages", "stars", "grades")

Kind = Literal["order", "long step", "short step"]


@dataclass(frozen=True)
class Distortion:
    """A departure from even steps, and how large it was measured to be."""

    kind: Kind
    levels: tuple[str, ...]
    claim: str
    gap: Estimate  # in average steps; above zero where the claim holds

    @property
    def holds(self) -> bool:
        return self.gap.low > 0

    @property
    def sentence(self) -> str:
        claim = self.claim
        if self.kind != "order":  # a claim about order begins with a level, which keeps its own case
            claim = claim[0].upper() + claim[1:]
        return f"{claim}, by {self.gap} average steps."

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"holds": self.holds, "sentence": self.sentence}


@dataclass(frozen=True)
class _Claim:
    """A distortion that has yet to be tested."""

    kind: Kind
    levels: tuple[str, ...]
    text: str
    gaps: np.ndarray  # for each topic


class _Inversion(NamedTuple):
    anchor: int
    far: int
    near: int

    def repeats(self, other: "_Inversion") -> bool:
        """One misplaced level, or one close pair, makes many inversions. Each cause is named only once."""
        if {self.anchor, self.far} == {other.anchor, other.far}:
            return True
        return self.near == other.near and (self.anchor == other.anchor or self.far == other.far)


class _TopicMatrices:
    """Each topic's matrix of dissimilarities, in units of the average step, and the claims that can be made of it."""

    def __init__(self, pairs: np.ndarray, levels: Sequence[str]) -> None:
        matrices = np.stack([squareform(topic) for topic in pairs])
        steps = np.diagonal(matrices, offset=1, axis1=1, axis2=2)
        self.matrices = matrices / steps.mean()  # (topics, levels, levels)
        self.steps = steps / steps.mean()  # (topics, levels − 1)
        self.levels = tuple(levels)

    def closer(self, anchor: int, far: int, near: int) -> _Claim:
        """The claim that the anchor is closer to a far level than to a nearer one."""
        names = tuple(self.levels[i] for i in (anchor, far, near))
        gaps = self.matrices[:, anchor, near] - self.matrices[:, anchor, far]
        return _Claim("order", names, f"{names[0]} sits closer to {names[1]} than to {names[2]}", gaps)

    def step(self, step: int, longer: bool, than: int | None = None) -> _Claim:
        """The claim that a step is longer, or shorter, than another step or than the average one."""
        if than is None:
            gaps = self.steps[:, step] - self.steps.mean(axis=1)
            other = "the average step"
        else:
            gaps = self.steps[:, step] - self.steps[:, than]
            other = f"that {self._span(than)}"
        levels = self.levels[step : step + 2]
        if longer:
            return _Claim("long step", levels, f"the step {self._span(step)} is longer than {other}", gaps)
        return _Claim("short step", levels, f"the step {self._span(step)} is shorter than {other}", -gaps)

    def inversions(self) -> list[_Claim]:
        """The largest inversions on the search half of the topics.

        The nearer level lies between the two others, so no spacing along a line explains an inversion.
        """
        mean = self.matrices[SEARCH].mean(axis=0)
        candidates = []
        for anchor, far in permutations(range(len(self.levels)), 2):
            if abs(anchor - far) < 2:
                continue
            low, high = sorted((anchor, far))
            near = low + 1 + int(mean[anchor, low + 1 : high].argmax())
            size = mean[anchor, near] - mean[anchor, far]
            candidates.append((size, _Inversion(anchor, far, near)))
        chosen: list[_Inversion] = []
        for _, inversion in sorted(candidates, reverse=True):
            if not any(inversion.repeats(larger) for larger in chosen):
                chosen.append(inversion)
            if len(chosen) == _MOST_INVERSIONS:
                break
        return [self.closer(*inversion) for inversion in chosen]

    def _span(self, step: int) -> str:
        return f"from {self.levels[step]} to {self.levels[step + 1]}"


def _test(claims: Sequence[_Claim], topics: slice) -> list[Distortion]:
    """Measure the claims on these topics, with intervals that hold together at 95%."""
    return [
        Distortion(claim.kind, claim.levels, claim.text, simultaneous(claim.gaps[topics], len(claims)))
        for claim in claims
    ]


def find_distortions(pairs: np.ndarray, levels: Sequence[str]) -> list[Distortion]:
    """The distortions that hold on held-out topics: inversions, largest first, then the longest and shortest step."""
    if len(pairs) < MIN_TOPICS:
        return []
    matrices = _TopicMatrices(pairs, levels)
    steps = matrices.steps[SEARCH].mean(axis=0)
    claims = [
        *matrices.inversions(),
        matrices.step(int(steps.argmax()), longer=True),
        matrices.step(int(steps.argmin()), longer=False),
    ]
    large_claims = [claim for claim in claims if claim.gaps[SEARCH].mean() >= _SMALLEST_GAP]
    return [distortion for distortion in _test(large_claims, HELD_OUT) if distortion.holds]


def published_distortions(pairs: np.ndarray, levels: Sequence[str]) -> list[Distortion]:
    """Hajonides's four distortions of scores from 1 to 10, whether they hold or not.

    That 1 sits close to 5 and to 10 is read here as closer than to 4 and to 9. They were fixed in advance, so they are
    measured on every topic.
    """
    if len(pairs) < MIN_TOPICS or tuple(levels) != numerals(1, 10):
        return []
    matrices = _TopicMatrices(pairs, levels)
    claims = [
        matrices.closer(anchor=0, far=4, near=3),
        matrices.closer(anchor=0, far=9, near=8),
        matrices.step(8, longer=True, than=5),
        matrices.step(8, longer=True, than=6),
    ]
    return _test(claims, slice(None))


def ideal_positions(levels: int) -> dict[str, np.ndarray]:
    rank = np.arange(1.0, levels + 1)
    share = (rank - 0.5) / levels
    return {LINEAR: rank, LOGARITHMIC: np.log(rank), STRETCHED: np.log(share / (1 - share))}


class Evenness(Layout):
    """A rating scale's layout, held against even steps."""

    metric = "linearity"
    metric_title = "Linearity"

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
        n = len(self.levels)
        if math.factorial(n) <= SHUFFLES:
            orders = np.array(list(permutations(range(n))))
        else:
            rng = np.random.default_rng(0)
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
        """Unordered if shuffled levels do as well. Otherwise linear, unless another ideal fits clearly better."""
        if self.p_value > max(0.05, self._least_p):
            return UNORDERED
        return self.best_ideal if self._clearly_beats_linear(self.best_ideal) else LINEAR

    def _clearly_beats_linear(self, ideal: str) -> bool:
        lead = over_topics(self._fit_draws[ideal] - self.draws, self.topics)
        return isinstance(lead, Point) or lead.low > 0  # without an interval, the better fit is taken as it is

    @property
    def fit_sentence(self) -> str:
        ideal = self.best_ideal
        fit = self.fits[ideal]
        subject = f"{self.measurement.scale.name} in {self.measurement.label}"
        if self.shape == UNORDERED:
            return f"The order of {subject} is no clearer than chance; its nearest ideal, “{ideal}”, has r = {fit}."
        if ideal != self.shape:
            return f"For {subject}, “{ideal}” fits best (r = {fit}), but not clearly better than “{LINEAR}”."
        return super().fit_sentence

    @property
    def _least_p(self) -> float:
        """The smallest p-value that can occur, since an order and its reverse are equally linear."""
        return 2 / len(self._shuffles) + 1e-12

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The dissimilarity of each level to the next."""
        rows = []
        for i in range(len(self.levels) - 1):
            length = over_topics(self.resampled[:, self.pair_index[i, i + 1]], self.topics)
            rows.append({"from": self.levels[i], "to": self.levels[i + 1], **columns("length", length)})
        return pd.DataFrame(rows)

    @property
    def step_sentence(self) -> str:
        lengths = self.steps["length"]
        longest = self.steps.loc[lengths.idxmax()]
        return (
            f"In {self.measurement.label}, the longest step of {self.measurement.scale.name} is from {longest['from']} "
            f"to {longest['to']}: {longest['length'] / lengths.mean():.2f} times the average."
        )

    @cached_property
    def distortions(self) -> list[Distortion]:
        return find_distortions(self.pairs, self.levels)

    @cached_property
    def published(self) -> list[Distortion]:
        return published_distortions(self.pairs, self.levels)

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if self._least_p > 0.05:
            notes.append(
                f"{len(self.levels)} levels have too few orders for any to beat shuffled ones at the 5% level."
            )
        return notes

    @property
    def sentence(self) -> str:
        model = self.measurement.label
        scale = self.measurement.scale.name
        if scale in _PLURAL_NAMES:
            scale = f"the {scale}"
        linearity = f"linearity {self.linearity.value:z.2f}"
        if self.shape == UNORDERED:
            cause = f": {self.distortions[0].claim}" if self.distortions else ""
            return f"In {model}, the order of {scale} is no clearer than a shuffled one ({linearity}){cause}."
        if self.topics < MIN_TOPICS:
            return f"In {model}, the nearest ideal for {scale} is {self.shape}; the straight one gives {linearity}."
        if self.distortions:
            return f"{model} spaces {scale} unevenly ({linearity}): {self.distortions[0].claim}."
        if self.shape != LINEAR:
            return f"{model} spaces {scale} unevenly ({linearity}): the spacing is {self.shape}."
        return f"In {model}, no distortion of {scale} holds on held-out topics ({linearity})."

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            **columns("shuffled", self.baseline),
            "p_value": self.p_value,
            "shape": self.shape,
            "steps": records(self.steps),
            "distortions": [distortion.to_dict() for distortion in self.distortions],
            "published_distortions": [distortion.to_dict() for distortion in self.published],
        }
