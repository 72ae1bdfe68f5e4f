"""What surrogates are made of: feature sets, the ridge regression that fits them, and the exchange rate.

A feature set takes a study's rows and gives (rows, features).

The exchange rate is how many decades of numeral one decade of unit is worth to a model; exact conversion gives 1. The
margin is fitted as a line plus a tanh of one index, number cue + rate × unit cue, by a search over the rate's angle. A
line alone would give an exact converter whose margin levels off a rate far from 1, since the cues' spreads differ.

The sets are the two cues; their sum; the four logs of numerals and unit sizes ("primitives"); each quantity's own sum
("globals"); both quantities in the smaller unit; first digits; the units' identities; and answer length. The first five
also come as signs alone, and with thresholds at each decade from −6 to 6.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from numlens.core.intervals import Estimate, resamples

Features = Callable[[pd.DataFrame], np.ndarray]

_THRESHOLDS = np.arange(-6, 7)  # decades
_KNEES = (0.25, 0.75, 2.0, 5.0)  # decades at which a curve may level off
_ALPHAS = np.array([0.01, 0.1, 1, 10, 100])
_FOLDS = 5


def _columns(*names: str) -> Features:
    return lambda rows: rows[list(names)].to_numpy()


_numerals = _columns("log_first_numeral", "log_second_numeral")
_units = _columns("log_first_unit", "log_second_unit")


def _globals(rows: pd.DataFrame) -> np.ndarray:
    return _numerals(rows) + _units(rows)


_CONTINUOUS: dict[str, Features] = {
    "Quantity Margin": _columns("quantity_margin"),
    "two cues": _columns("number_cue", "unit_cue"),
    "primitives": lambda rows: np.hstack([_numerals(rows), _units(rows)]),
    "globals": _globals,
    # Both quantities in the smaller of the two units.
    "converted values": lambda rows: _globals(rows) - _units(rows).min(1, keepdims=True),
}


def _signs(features: Features, rows: pd.DataFrame) -> np.ndarray:
    return np.sign(features(rows).round(9))


def _thresholded(features: Features, rows: pd.DataFrame) -> np.ndarray:
    return (features(rows).round(9)[:, :, None] > _THRESHOLDS).reshape(len(rows), -1).astype(float)


def _first_digits(rows: pd.DataFrame) -> np.ndarray:
    digits = np.floor((10 ** (_numerals(rows).round(12) % 1)).round(9))
    return (digits[:, :, None] == np.arange(1, 10)).reshape(len(rows), -1).astype(float)


def _unit_identity(rows: pd.DataFrame) -> np.ndarray:
    units = rows[["first_unit", "second_unit"]]
    common = units.where(units.isin(units.stack().value_counts().index[:30].tolist()), "other")
    return pd.get_dummies(common).to_numpy(float)


def answer_length(rows: pd.DataFrame) -> np.ndarray:
    """How many more tokens the first answer has than the second."""
    return (rows["first_tokens"] - rows["second_tokens"]).to_numpy(float)[:, None]


FEATURE_SETS: dict[str, Features] = {
    **{
        f"{name}{suffix}": partial(form, features) if form else features
        for name, features in _CONTINUOUS.items()
        for suffix, form in (("", None), (", signs", _signs), (", thresholded", _thresholded))
    },
    "first digits": _first_digits,
    "unit identity": _unit_identity,
}


def ridge(features: np.ndarray, target: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predictions for `new`, on standardised features. α is chosen by leave-one-out.

    One set of surrogates takes 500 such fits, on which scikit-learn's pipeline spends seconds checking its input.
    """
    centre = features.mean(0)
    spread = np.where(features.std(0) > 1e-12, features.std(0), 1)
    u, s, axes = np.linalg.svd((features - centre) / spread, full_matrices=False)
    kept = s**2 / (s**2 + _ALPHAS[:, None])
    centred = target - target.mean()
    along = u.T @ centred
    left_out = (centred - (kept * along) @ u.T) / (1 - 1 / len(target) - kept @ u.T**2)
    alpha = _ALPHAS[(left_out**2).sum(1).argmin()]
    return target.mean() + (new - centre) / spread @ (axes.T @ (s / (s**2 + alpha) * along))


def _folds(rows: int) -> list[np.ndarray]:
    return np.array_split(np.random.RandomState(0).permutation(rows), _FOLDS)


def held_out_errors(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's squared error under a fit that never saw it."""
    errors = np.zeros(len(target))
    for fold in _folds(len(target)):
        errors[fold] = target[fold] - ridge(np.delete(features, fold, 0), np.delete(target, fold), features[fold])
    return errors**2


def errors_of_the_best(candidates: Sequence[np.ndarray], target: np.ndarray) -> np.ndarray:
    """As `held_out_errors`, under the candidate that fits the other folds best. So no row chooses what scores it."""
    errors = np.zeros(len(target))
    for fold in _folds(len(target)):
        others = np.delete(np.arange(len(target)), fold)
        best = min(candidates, key=lambda features: held_out_errors(features[others], target[others]).sum())
        errors[fold] = target[fold] - ridge(best[others], target[others], best[fold])
    return errors**2


def curves(index: np.ndarray) -> np.ndarray:
    """(rows, 1 + knees): the index, and the index levelling off at each knee."""
    return np.column_stack([index, np.tanh(index[:, None] / _KNEES)])


def _errors(
    cues: np.ndarray, target: np.ndarray, controls: np.ndarray, weights: np.ndarray, angles: np.ndarray
) -> np.ndarray:
    """(angles, resamples): the least squared error that a curve of that index leaves."""
    errors = np.full((len(angles), len(weights)), np.inf)
    total = weights @ target**2
    for i, angle in enumerate(np.radians(angles)):
        index = cues @ [np.cos(angle), np.sin(angle)]
        columns = np.column_stack([np.ones_like(index), controls, curves(index), target])
        rows, cols = np.triu_indices(columns.shape[1])
        gram = np.empty((len(weights), columns.shape[1], columns.shape[1]))
        gram[:, rows, cols] = gram[:, cols, rows] = weights @ (columns[:, rows] * columns[:, cols])
        fixed = 2 + controls.shape[1]
        for knee in range(len(_KNEES)):
            used = [*range(fixed), fixed + knee]
            left = gram[:, used][:, :, used] + 1e-8 * np.eye(len(used))
            right = gram[:, used, -1:]
            errors[i] = np.minimum(errors[i], total - (np.linalg.solve(left, right) * right).sum((1, 2)))
    return errors


def exchange_rate(cues: np.ndarray, target: np.ndarray, controls: np.ndarray) -> Estimate | None:
    """`cues` is (rows, 2), number then unit. None where either cue, or the target, does not vary."""
    if min(*cues.std(0), target.std()) < 1e-9:
        return None
    weights = resamples(len(target))
    coarse = np.arange(-87.0, 90, 3)
    errors = _errors(cues, target, controls, weights, coarse)
    fine = coarse[errors[:, 0].argmin()] + np.arange(-6, 6.1, 0.25)
    errors = np.vstack([errors, _errors(cues, target, controls, weights, fine)])
    angles = np.concatenate([coarse, fine])[errors.argmin(0)]
    # Angles repeat every 180°, so take each resample's nearest to the estimate. Past 90° a rate is unbounded.
    spread = np.quantile((angles[1:] - angles[0] + 90) % 180 - 90, [0.025, 0.975])
    value, low, high = np.tan(np.radians(np.clip(angles[0] + np.array([0, *spread]), -89.9, 89.9))).tolist()
    return Estimate(value, low, high, len(target))
