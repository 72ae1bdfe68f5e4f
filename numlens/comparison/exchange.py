"""A model's exchange rate: how many decades of numeral one decade of unit is worth to it. Converting gives 1.

The margin is fitted as a curve of one index, number cue + rate × unit cue. A straight line would not do: a
model that converts perfectly but whose margin levels off would get a rate far from 1, because the two cues
have different spreads. The curve is a line plus a tanh, and the rate is found by a search over its angle.
"""

import numpy as np

from numlens.intervals import Estimate, resamples

_KNEES = (0.25, 0.75, 2.0, 5.0)  # decades at which the curve may level off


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
            left, right = gram[:, used][:, :, used] + 1e-8 * np.eye(len(used)), gram[:, used, -1:]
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
    found = np.concatenate([coarse, fine])[errors.argmin(0)]
    # Angles repeat every 180°, so take each resample's nearest to the estimate. Past 90° a rate is unbounded.
    spread = np.quantile((found[1:] - found[0] + 90) % 180 - 90, [0.025, 0.975])
    value, low, high = np.tan(np.radians(np.clip(found[0] + np.array([0, *spread]), -89.9, 89.9))).tolist()
    return Estimate(value, low, high, len(target))
