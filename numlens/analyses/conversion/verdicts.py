"""From the tournaments' margins to two verdicts: one on the margins, and one on the choices, which are their signs.

An account is named only if it fits: the free ceiling must not clearly beat it. That there is no single scale needs no
account to fit, but evidence against every scale.

A gain is a share of the margin's variance. It is clear if it is above 0.01, and its interval lies above 0.0005. A
circle is firm if each of its margins exceeds three standard deviations of the noise. The verdict on the margins is the
first of these that applies:

1. No single scale: one numeral slope is surely negative and another positive; or the cues or the gate surely gain over
   the better scale; or two circles are firm.
2. Cannot tell: one circle is firm, the better scale's R² may be under 0.5, or the cues or the gate may gain over 0.02.
3. Own scale: it clearly beats exact conversion, and the ceiling does not clearly beat it.
4. Exact: the own scale's gain lies below 0.01, and the ceiling does not clearly beat exact conversion.
5. Otherwise, cannot tell.

Choices have no single scale only if two circles are firm, or the cues or the gate clearly beat every scale. A scale is
named only if it surely predicts 85% of them.

A straight sum of the cues is a scale. A sum in which a cue levels off is none, but the less it bends, the more pairs it
takes to see that. Some rules without a scale have no circles, such as sign(number) + 2 sign(unit), and only the sizes
of their margins give them away.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from numlens.analyses.conversion import rivals
from numlens.analyses.conversion.rivals import CEILING
from numlens.analyses.conversion.tournaments import FOLDS, Match, Triangle, numeral_slopes, sides_of, triangles_in
from numlens.core.intervals import Estimate, clustered_ratio

Verdict = Literal["exact", "own scale", "no single scale", "cannot tell"]

NOTHING = "nothing"  # predicts a margin of 0
#: The rivals that no scale can stand in for, and how a sentence names them.
_SCALE_FREE = {"two cues": "a sum of two cues", "gated": "a numeral whose weight depends on the units"}
# Shares of the margin's variance, or of the choices.
_MISFIT = 0.0005  # a smaller gain may be the curves' own misfit
_REAL_GAIN = 0.01
_NO_GAIN = 0.02  # a gain that is surely under this is none
_GOOD_FIT = 0.5
_GOOD_CHOICES = 0.85
_FIRM = 3  # standard deviations of the noise
_LEAST_EDGE = 1e-3


class Evidence:
    """What a test's matches show. Every interval is over whole tournaments, whose pairs share their quantities."""

    def __init__(self, matches: Sequence[Match], setting: str) -> None:
        self._texts = [(match.first, match.second) for match in matches]
        self._sides = sides_of(self._texts, setting)
        self._tournaments = np.array([match.tournament for match in matches])
        self._orders = np.array([(match.margin, match.swapped_margin) for match in matches])
        #: Averaged over both orders.
        self.margins = self._orders.mean(1)
        #: By each rival and the ceiling, from a fit that saw none of a pair's numerals.
        self.predictions = rivals.held_out(self._sides, self.margins, self._tournaments % FOLDS)

    def _share(self, parts: np.ndarray, wholes: np.ndarray) -> Estimate:
        share = clustered_ratio(np.bincount(self._tournaments, parts), np.bincount(self._tournaments, wholes))
        return Estimate(share.value, share.low, share.high, len(parts))

    def _errors(self, rival: str) -> np.ndarray:
        return (self.margins - (0 if rival == NOTHING else self.predictions[rival])) ** 2

    def gain(self, rival: str, over: str = NOTHING) -> Estimate:
        """The share of the margin's variance that one rival predicts beyond another: over nothing, its R²."""
        return self._share(self._errors(over) - self._errors(rival), self._errors(NOTHING))

    @property
    def best_scale(self) -> str:
        """The exact scale is one too, and on few pairs it may predict better than a fitted one."""
        return max(("exact", "own scale"), key=lambda scale: self.gain(scale).value)

    def outdone(self, rival: str) -> bool:
        """Whether the ceiling clearly beats it."""
        return _clear(self.gain(CEILING, rival))

    @cached_property
    def slopes(self) -> dict[str, Estimate]:
        return numeral_slopes(self._sides, self.margins)

    @property
    def _order_noise(self) -> float:
        return float((self._orders[:, 0] - self._orders[:, 1]).std() / 2)

    @cached_property
    def _firm_edge(self) -> float:
        """The noise is what differs between the two orders or, if that is more, what even the ceiling misses by."""
        return max(_FIRM * self._order_noise, _FIRM * self._errors(CEILING).mean() ** 0.5, _LEAST_EDGE)

    @cached_property
    def triangles(self) -> list[Triangle]:
        """The firm circles, or else the triangle that is nearest to one."""
        return triangles_in(self._texts, self.margins, self._firm_edge)

    @property
    def firm_circles(self) -> list[Triangle]:
        """A > B > C > A, with every edge far beyond the noise."""
        return [triangle for triangle in self.triangles if triangle.strength > self._firm_edge]

    @property
    def _truths(self) -> np.ndarray:
        return np.sign((self._sides.number_cue + self._sides.unit_cue).round(9))

    @cached_property
    def _choice_hits(self) -> dict[str, np.ndarray]:
        """Whether each account foresees each choice. The ruler is an own scale that was fitted to the choices."""
        choices = np.sign(self.margins)
        predictions = self.predictions | {
            "exact": self._truths,
            "ruler": rivals.held_out_choices(self._sides, choices, self._tournaments % FOLDS),
        }
        return {name: (choices * predicted > 0).astype(float) for name, predicted in predictions.items()}

    def choice_gain(self, rival: str, over: str = NOTHING) -> Estimate:
        """The share of the choices that one account foresees beyond another: over nothing, its accuracy."""
        hits = self._choice_hits[rival] - (0 if over == NOTHING else self._choice_hits[over])
        return self._share(hits, np.ones(len(hits)))

    @property
    def _best_ruler(self) -> str:
        return max(("ruler", "own scale"), key=lambda scale: self.choice_gain(scale).value)

    @property
    def choice_fits(self) -> dict[str, Estimate]:
        names = {"exact": "exact", "own scale": self._best_ruler, CEILING: CEILING}
        return {shown: self.choice_gain(name) for shown, name in names.items()}

    @property
    def _circles_found(self) -> list[str]:
        if len(self.firm_circles) > 1:
            return [f"{len(self.firm_circles)} triangles go in a circle, far beyond the noise"]
        return []

    @property
    def against_ranking(self) -> list[str]:
        """What speaks against any one order of all the quantities."""
        rival = max(_SCALE_FREE, key=lambda name: self.choice_gain(name).value)
        gains = [self.choice_gain(rival, scale) for scale in ("exact", "ruler", "own scale")]
        if not all(map(_clear, gains)):
            return self._circles_found
        least = min(gain.value for gain in gains)
        return [*self._circles_found, f"{_SCALE_FREE[rival]} foresees {least:.1%} more of them than any ruler"]

    @property
    def against_a_scale(self) -> list[str]:
        """What speaks against one number for each quantity."""
        reasons = []
        rising = max(self.slopes, key=lambda gap: self.slopes[gap].low)
        falling = min(self.slopes, key=lambda gap: self.slopes[gap].high)
        if self.slopes[rising].low > 0 and self.slopes[falling].high < -_LEAST_EDGE:
            reasons.append(
                f"a tenfold numeral adds {self.slopes[rising].value:.1f} nats where the units are {rising} decades "
                f"apart, but takes away {-self.slopes[falling].value:.1f} where they are {falling}"
            )
        rival = max(_SCALE_FREE, key=lambda name: self.gain(name).value)
        gain = self.gain(rival, self.best_scale)
        if gain.low > _MISFIT:
            reasons.append(f"{_SCALE_FREE[rival]} predicts {gain.value:.1%} more of the variance than any fitted scale")
        return reasons + self._circles_found

    @property
    def verdict(self) -> Verdict:
        if self.against_a_scale:
            return "no single scale"
        scale = self.best_scale
        cues_may_gain = max(self.gain(rival, scale).high for rival in _SCALE_FREE) > _NO_GAIN
        if self.firm_circles or cues_may_gain or self.gain(scale).low < _GOOD_FIT:
            return "cannot tell"
        beyond_exact = self.gain("own scale", "exact")
        if _clear(beyond_exact) and not self.outdone("own scale"):
            return "own scale"
        if beyond_exact.high < _REAL_GAIN and not self.outdone("exact"):
            return "exact"
        return "cannot tell"

    @property
    def choices(self) -> Verdict:
        if self.against_ranking:
            return "no single scale"
        beyond_truth = self.choice_gain(self._best_ruler, "exact")
        scale = self._best_ruler if _clear(beyond_truth) else "exact"
        if self.firm_circles or self.choice_gain(scale).low < _GOOD_CHOICES or _clear(self.choice_gain(CEILING, scale)):
            return "cannot tell"
        if scale != "exact":
            return "own scale"
        firmly_wrong = np.mean(self.margins * self._truths < -max(_FIRM * self._order_noise, _LEAST_EDGE))
        return "exact" if beyond_truth.high < _NO_GAIN and firmly_wrong < _REAL_GAIN else "cannot tell"


def _clear(gain: Estimate) -> bool:
    return gain.low > _MISFIT and gain.value > _REAL_GAIN
