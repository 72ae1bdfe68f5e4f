"""Three accounts of a margin, fitted by least squares to pairs of (log numeral, unit).

- exact: a rising curve of the true difference.
- own scale: a rising curve of the difference between two numbers, one for each quantity. That number is a bent
  function of the numeral plus a learned size of the unit.
- two cues: a curve of the number cue plus a curve of the unit cue, with a learned size for each unit.

The last two may also count a numeral's digits, and with U units they have U + 11 parameters each. All are odd, so they
fit margins averaged over both orders.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_KNOTS = np.array([0, 0.05, 0.3, 0.7, 1.3, 2.2, 3.5, np.inf])  # decades at which a curve may turn
_UNIT_KNEES = np.array([0.01, 1.5, 3.0, 6.0])
_DECADES = np.arange(-1, 3)  # the numeral's axis has a slope of its own in each decade from 0.1 to 1000
_STEPS = 30


@dataclass(frozen=True)
class Sides:
    """Pairs of quantities. Logs are base 10."""

    numerals: np.ndarray  # (pairs, 2) logs
    units: np.ndarray  # (pairs, 2) places in `sizes`
    sizes: np.ndarray  # the log of each unit's true size

    def __getitem__(self, rows: np.ndarray) -> "Sides":
        return Sides(self.numerals[rows], self.units[rows], self.sizes)

    @property
    def number_cue(self) -> np.ndarray:
        return self.numerals @ [1, -1]

    @property
    def unit_cue(self) -> np.ndarray:
        return self.sizes[self.units] @ [1, -1]

    @property
    def digits(self) -> np.ndarray:
        """How many more digits the first numeral has before its point."""
        return np.floor(self.numerals.round(9)) @ [1, -1]

    @property
    def unit_columns(self) -> np.ndarray:
        """(pairs, units − 1): +1 for the first's unit and −1 for the second's. Sizes are relative to the first unit."""
        marks = np.eye(len(self.sizes))[self.units]
        return (marks[:, 0] - marks[:, 1])[:, 1:]

    @property
    def scale_columns(self) -> np.ndarray:
        """Their weighted sum is the difference between the two quantities on a scale."""
        ramps = np.clip(self.numerals[:, :, None] - _DECADES, 0, 1)
        return np.column_stack([ramps[:, 0] - ramps[:, 1], self.digits, self.unit_columns])


Predictor = Callable[[Sides], np.ndarray]


def _curves(x: np.ndarray) -> np.ndarray:
    """(pairs, 7) odd ramps. Their weights are a curve's slopes, so it rises exactly when none is negative.

    The link and the number cue have the same ones: a rising curve of the numerals alone is no gain for the cues.
    """
    return np.sign(x)[:, None] * (np.abs(x)[:, None] - _KNOTS[:-1]).clip(0, np.diff(_KNOTS))


def _through_a_link(
    columns: np.ndarray, margins: np.ndarray, starts: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The columns' weights and the curves', from the best start. The curves' are squares, so that the link rises."""
    from scipy.optimize import leastsq, nnls  # most of a second to import

    width = columns.shape[1]

    def errors(p: np.ndarray) -> np.ndarray:
        return _curves(columns @ p[:width]) @ p[width:] ** 2 - margins

    def jacobian(p: np.ndarray) -> np.ndarray:
        x = columns @ p[:width]
        return np.hstack(
            [columns * p[width:][np.searchsorted(_KNOTS[1:], np.abs(x)), None] ** 2, _curves(x) * 2 * p[width:]]
        )

    found = []
    for start in starts:
        link = np.sqrt(nnls(_curves(columns @ start), margins)[0] + 0.02)  # a weight of zero could never move
        found.append(leastsq(errors, [*start, *link], Dfun=jacobian, full_output=True, ftol=1e-4, maxfev=_STEPS)[0])
    best = min(found, key=lambda p: float(np.sum(errors(p) ** 2)))
    return best[:width], best[width:] ** 2


def exact(sides: Sides, margins: np.ndarray) -> Predictor:
    stretch, link = _through_a_link((sides.number_cue + sides.unit_cue)[:, None], margins, [np.ones(1)])
    return lambda new: _curves((new.number_cue + new.unit_cue) * abs(stretch)) @ link


def own_scale(sides: Sides, margins: np.ndarray) -> Predictor:
    """It starts from the true scale, and from a straight-line fit."""
    columns = sides.scale_columns
    true = np.r_[np.ones(len(_DECADES)), 0, sides.sizes[1:] - sides.sizes[0]]
    line = np.linalg.lstsq(columns, margins)[0]
    weights, link = _through_a_link(columns, margins, [true, line * 3 / max((columns @ line).std(), 1e-9)])
    return lambda new: _curves(new.scale_columns @ weights) @ link


def _cue_columns(sides: Sides) -> np.ndarray:
    unit_curves = np.tanh(sides.unit_cue[:, None] / _UNIT_KNEES)
    return np.column_stack([_curves(sides.number_cue), sides.digits, unit_curves, sides.unit_columns])


def two_cues(sides: Sides, margins: np.ndarray) -> Predictor:
    weights = np.linalg.lstsq(_cue_columns(sides), margins, rcond=1e-4)[0]
    return lambda new: _cue_columns(new) @ weights


RIVALS = {"exact": exact, "own scale": own_scale, "two cues": two_cues}


def held_out(sides: Sides, margins: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
    """Each rival's prediction of each pair, from a fit to the other folds."""
    predictions = {name: np.zeros(len(margins)) for name in RIVALS}
    spread = float(np.sqrt(np.mean(margins**2))) or 1.0  # the starts suit margins of about 1
    for fold in np.unique(folds):
        kept = folds != fold
        for name, fit in RIVALS.items():
            predictions[name][~kept] = spread * fit(sides[kept], margins[kept] / spread)(sides[~kept])
    return predictions
