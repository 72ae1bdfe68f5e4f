"""The margin along one quantity's numeral, and the search for where it changes sign.

The numeral runs through fixed multiples of the true tipping point. The step in which the preference crosses over is
then halved, on a log scale, until it is narrow.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise
from statistics import median

from numlens.analyses.tipping.numerals import rounded, with_numeral
from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.task.results import IMPROBABLE

#: The numerals are the true one times each of these, and divided by it. The widest come first, to show the whole.
MULTIPLES = (2500, 1.1, 25, 2, 200, 5)
_NARROW = 0.1  # decades
_WRITABLE = 15  # decades from 1 to the true numeral; numerals are written without an exponent


@dataclass(frozen=True)
class Margins:
    """Of one pair, in nats. All favour its first quantity as the answer, as those of `compare` do."""

    margin: float
    swapped_margin: float
    # The rest are means of both orders, and a scoring function has none of them.
    decision_margin: float | None = None  # at the first token at which the answers differ
    probability: float | None = None  # of the two answers together
    unedited_margin: float | None = None  # where the others are under edits
    control_margin: float | None = None  # under random edits of the same size

    @property
    def both(self) -> float:
        return (self.margin + self.swapped_margin) / 2


Measure = Callable[[Sequence[Pair]], list[Margins]]


@dataclass(frozen=True)
class Point:
    numeral: float
    text: str
    margins: Margins
    on_grid: bool = True  # False for the typed numeral, and for those that narrow a crossing down


@dataclass(frozen=True)
class Crossing:
    numeral: float  # interpolated on a log scale
    rising: bool  # whether the varied quantity is taken for the larger above it
    between: tuple[float, float]  # the numerals that were asked on either side


@dataclass(frozen=True)
class Curve:
    against: str  # the quantity that stays as it is
    true: float  # the numeral at which the two are equal
    sign: int  # −1 where the prompt asks for the smaller
    points: list[Point] = field(default_factory=list)  # by numeral

    def preferences(self, margin: str = "both") -> list[float]:
        """One of the `Margins` at each point, positive where the varied quantity is taken for the larger."""
        return [self.sign * getattr(point.margins, margin) for point in self.points]

    def crossings(self, margin: str = "both") -> list[Crossing]:
        numerals = [point.numeral for point in self.points]
        crossings = []
        for (low, before), (high, after) in pairwise(zip(numerals, self.preferences(margin), strict=True)):
            if (before > 0) != (after > 0):
                numeral = low * (high / low) ** (before / (before - after))
                crossings.append(Crossing(numeral, after > 0, (low, high)))
        return crossings

    def _support(self, crossing: Crossing, margin: str) -> float:
        """The preference on the side that a crossing would have it on, less that on the other."""
        sides = [1 if (point.numeral >= crossing.between[1]) == crossing.rising else -1 for point in self.points]
        return sum(side * preference for side, preference in zip(sides, self.preferences(margin), strict=True))

    def tipping(self, margin: str = "both") -> Crossing | None:
        """The crossing that leaves the least preference on the wrong side of it. A rising one goes first."""
        crossings = self.crossings(margin)
        return max(crossings, key=lambda crossing: (crossing.rising, self._support(crossing, margin)), default=None)

    def line(self, margin: str = "both") -> Crossing | None:
        """The tipping point, unless it is a passing turn: a curve that never turns would then be nearer to this one."""
        tipping = self.tipping(margin)
        if tipping and self._support(tipping, margin) > abs(sum(self.preferences(margin))):
            return tipping
        return None

    @property
    def improbable(self) -> bool:
        """Whether the model would mostly write something other than either quantity."""
        probabilities = [point.margins.probability for point in self.points]
        known = [probability for probability in probabilities if probability is not None]
        return bool(known) and median(known) < IMPROBABLE

    def adding(self, points: Sequence[Point]) -> "Curve":
        return replace(self, points=sorted([*self.points, *points], key=lambda point: point.numeral))


def true_numeral(pair: Pair) -> float:
    """The first quantity's numeral at which the two are equal."""
    if pair.cues is None:
        raise InputError("A tipping point needs two positive quantities of one kind, on scales that start at zero.")
    decades = math.log10(pair.first.numeral) - pair.cues.margin
    if abs(decades) > _WRITABLE:
        raise InputError(
            f"“{pair.first.text}” would equal “{pair.second.text}” at a numeral of about 1e{decades:.0f}, which is "
            "too long to write out. Choose closer units."
        )
    return float(pair.second.value * pair.first.numeral / pair.first.value)


def grid(true: float) -> list[Decimal]:
    return [rounded(true * multiple**power) for multiple in MULTIPLES for power in (1, -1)]


def _halfway(curve: Curve) -> Decimal | None:
    """The next numeral to ask, or None once the tipping point is narrow or there is none."""
    tipping = curve.tipping()
    if tipping is None:
        return None
    low, high = tipping.between
    numeral = rounded(math.sqrt(low * high))
    if math.log10(high / low) <= _NARROW or not low < numeral < high or math.isclose(numeral, curve.true):
        return None
    return numeral


def search(
    measure: Measure, pair: Pair, sign: int, *, batch: int, separators: bool = False, typed: bool = False
) -> Iterator[Curve]:
    """The curve as it fills in, `batch` numerals at a time. With `typed`, the pair itself is a point of it."""
    curve = Curve(pair.second.text, true_numeral(pair), sign)
    numerals = grid(curve.true)
    on_grid = [with_numeral(pair, numeral, separators) for numeral in numerals]
    waiting = list(on_grid)
    if typed and pair.first.numeral not in numerals:
        waiting.insert(0, pair)
    while waiting:
        asked = waiting[:batch]
        waiting = waiting[batch:]
        points = [
            Point(float(varied.first.numeral), varied.first.text, margins, varied in on_grid)
            for varied, margins in zip(asked, measure(asked), strict=True)
        ]
        curve = curve.adding(points)
        yield curve
        halfway = None if waiting else _halfway(curve)
        if halfway is not None:
            waiting = [with_numeral(pair, halfway, separators)]
