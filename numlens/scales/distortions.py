"""Where a scale departs from even steps.

Ten levels allow 240 claims about order alone, and some would hold by chance. So the largest departures are found on
half of the topics, and only those that hold on the other half, with intervals widened for their number, are named.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import squareform

from numlens.intervals import Estimate
from numlens.scales.estimates import FINDING, HELD_OUT, MIN_TOPICS, simultaneous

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
