"""Accounts of a margin, fitted by least squares to pairs of (log numeral, unit), and a free fit to hold them against.

- exact: a rising curve of the true difference.
- own scale: a rising curve of the difference between two numbers, one for each quantity. That number is a bent
  function of the numeral, with a size and a slope for each unit.
- two cues: a curve of the number cue plus a curve of the unit cue, with a learned size for each unit.
- gated: the two cues, where the numeral's weight and the unit's pull depend on which two units meet.
- ceiling: no account, but a forest of trees on what the others leave. It shows how much there is to predict.

All are odd, so they fit margins averaged over both orders.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_KNOTS = np.array([0, 0.05, 0.3, 0.7, 1.3, 2.2, 3.5, np.inf])  # decades at which a curve may turn
_UNIT_KNEES = np.array([0.01, 1.5, 3.0, 6.0])
_DECADES = np.arange(-1, 3)  # the numeral's axis has a slope of its own in each decade from 0.1 to 1000
_STEPS = 30
_GATE_PENALTY = 1.0  # draws a pair of units that seldom meets towards the weights that all share
_TREES = 30
_LEAF = 5


@dataclass(frozen=True)
class Sides:
    """Pairs of quantities. Logs are base 10."""

    numerals: np.ndarray  # (pairs, 2) logs
    units: np.ndarray  # (pairs, 2) places in `sizes`
    sizes: np.ndarray  # the log of each unit's true size

    def __getitem__(self, rows: np.ndarray) -> "Sides":
        return Sides(self.numerals[rows], self.units[rows], self.sizes)

    @property
    def swapped(self) -> "Sides":
        return Sides(self.numerals[:, ::-1], self.units[:, ::-1], self.sizes)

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
        by_unit = np.eye(len(self.sizes))[self.units] * (self.numerals[:, :, None] - 1)
        slopes = (by_unit[:, 0] - by_unit[:, 1])[:, 1:]
        return np.column_stack([ramps[:, 0] - ramps[:, 1], self.digits, self.unit_columns, slopes])

    @property
    def meetings(self) -> np.ndarray:
        """Which two units meet, as one number that is the same in both orders. It is 0 for any unit with itself."""
        low, high = np.sort(self.units, axis=1).T
        return np.where(low == high, 0, high * (high - 1) // 2 + low + 1)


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

    solutions = []
    for start in starts:
        link = np.sqrt(nnls(_curves(columns @ start), margins)[0] + 0.02)  # a weight of zero could never move
        solutions.append(leastsq(errors, [*start, *link], Dfun=jacobian, full_output=True, ftol=1e-4, maxfev=_STEPS)[0])
    best = min(solutions, key=lambda p: float(np.sum(errors(p) ** 2)))
    return best[:width], best[width:] ** 2


def exact(sides: Sides, margins: np.ndarray) -> Predictor:
    stretch, link = _through_a_link((sides.number_cue + sides.unit_cue)[:, None], margins, [np.ones(1)])
    return lambda new: _curves((new.number_cue + new.unit_cue) * abs(stretch)) @ link


def own_scale(sides: Sides, margins: np.ndarray) -> Predictor:
    """It starts from the true scale, and from a straight-line fit."""
    columns = sides.scale_columns
    true = np.r_[np.ones(len(_DECADES)), 0, sides.sizes[1:] - sides.sizes[0], np.zeros(len(sides.sizes) - 1)]
    line = np.linalg.lstsq(columns, margins)[0]
    weights, link = _through_a_link(columns, margins, [true, line * 3 / max((columns @ line).std(), 1e-9)])
    return lambda new: _curves(new.scale_columns @ weights) @ link


def _cue_columns(sides: Sides) -> np.ndarray:
    unit_curves = np.tanh(sides.unit_cue[:, None] / _UNIT_KNEES)
    return np.column_stack([_curves(sides.number_cue), sides.digits, unit_curves, sides.unit_columns])


def two_cues(sides: Sides, margins: np.ndarray) -> Predictor:
    weights = np.linalg.lstsq(_cue_columns(sides), margins, rcond=1e-4)[0]
    return lambda new: _cue_columns(new) @ weights


def _gate_columns(sides: Sides) -> np.ndarray:
    """For each meeting of two units: which side has the larger, and the number cue, straight and levelling off."""
    count = len(sides.sizes) * (len(sides.sizes) - 1) // 2 + 1
    meeting = np.eye(count)[sides.meetings]
    terms = (np.sign(sides.units @ [1, -1]), sides.number_cue, np.tanh(2 * sides.number_cue))
    return np.hstack([meeting * term[:, None] for term in terms])


def gated(sides: Sides, margins: np.ndarray) -> Predictor:
    shared = _cue_columns(sides)
    gates = _gate_columns(sides)
    columns = np.hstack([shared, gates])
    penalties = np.r_[np.full(shared.shape[1], 1e-3), np.full(gates.shape[1], _GATE_PENALTY)]
    weights = np.linalg.solve(columns.T @ columns + np.diag(penalties), columns.T @ margins)
    return lambda new: np.hstack([_cue_columns(new), _gate_columns(new)]) @ weights


def _tree_columns(sides: Sides, guesses: np.ndarray) -> np.ndarray:
    cues = [sides.number_cue, sides.unit_cue, sides.number_cue + sides.unit_cue, sides.digits]
    leading = sides.numerals.round(9) % 1
    return np.column_stack([sides.numerals, sides.units, *cues, leading @ [1, -1], guesses])


def ceiling(sides: Sides, margins: np.ndarray, rivals: list[Predictor]) -> Predictor:
    """It starts from the best rival and is shown all their predictions, so it needs few pairs to match them."""
    from sklearn.ensemble import ExtraTreesRegressor  # a second to import

    def both_orders(pairs: Sides) -> tuple[np.ndarray, np.ndarray]:
        guesses = np.column_stack([predict(pairs) for predict in rivals])
        return guesses, np.vstack([_tree_columns(pairs, guesses), _tree_columns(pairs.swapped, -guesses)])

    guesses, columns = both_orders(sides)
    best = int(((guesses - margins[:, None]) ** 2).sum(0).argmin())
    left = margins - guesses[:, best]
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=_LEAF, max_features=0.5, random_state=0)
    forest.fit(columns, np.r_[left, -left])

    def predict(new: Sides) -> np.ndarray:
        guesses, columns = both_orders(new)
        typed, swapped = forest.predict(columns).reshape(2, -1)
        return guesses[:, best] + (typed - swapped) / 2

    return predict


RIVALS = {"exact": exact, "own scale": own_scale, "two cues": two_cues, "gated": gated}
CEILING = "ceiling"


def held_out(sides: Sides, margins: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
    """Each rival's prediction of each pair, and the ceiling's, from a fit to the other folds."""
    predictions = {name: np.zeros(len(margins)) for name in (*RIVALS, CEILING)}
    spread = float(np.sqrt(np.mean(margins**2))) or 1.0  # the starts suit margins of about 1
    for fold in np.unique(folds):
        kept = folds != fold
        seen = sides[kept], margins[kept] / spread
        predictors = {name: fit(*seen) for name, fit in RIVALS.items()}
        predictors[CEILING] = ceiling(*seen, list(predictors.values()))
        for name, predict in predictors.items():
            predictions[name][~kept] = spread * predict(sides[~kept])
    return predictions


def held_out_choices(sides: Sides, choices: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each pair's choice, ±1, by the own scale that fits other folds' choices. Its gaps may be all but infinite."""
    from sklearn.linear_model import LogisticRegression

    columns = np.column_stack([sides.scale_columns, sides.number_cue + sides.unit_cue])
    predictions = np.zeros(len(choices))
    for fold in np.unique(folds):
        kept = folds != fold
        ruler = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
        ruler.fit(np.vstack([columns[kept], -columns[kept]]), np.r_[choices[kept] > 0, choices[kept] <= 0])
        predictions[~kept] = np.sign(ruler.decision_function(columns[~kept]))
    return predictions
