"""The three measures of one layer, and the plane in which its quantities are drawn.

A ridge probe learns the numeral's logarithm from states less their own unit's mean, so it learns nothing about the
units. It then reads whole states, of numerals that it has not seen. If the model converts, the unit shifts that reading
by the logarithm of its size. A probe that was trained on the true size would prove nothing: wherever numeral and unit
lie in separate directions, it can add the two up itself.
"""

from dataclasses import dataclass

import numpy as np

from numlens.analyses.geometry.grid import FOLD_OF_NUMERAL, FOLDS, NUMERALS, Grid
from numlens.core.intervals import Estimate, bootstrapped, resamples, wilson

#: Below this R², there is no axis of numerals for a unit to move a quantity along.
READABLE = 0.5
_PENALTY = 0.01  # of a centred state's mean squared length
_ROUNDING = 1e-10  # of the same for whole states; less variance than this is rounding error
_LOG_NUMERALS = np.log10(NUMERALS)


@dataclass(frozen=True)
class Measures:
    numeral_r2: float
    shared: Estimate  # how often a quantity is nearer to its equal size than to its equal numeral
    exchange_rate: Estimate | None


@dataclass(frozen=True)
class Plane:
    """A state's place in the picture is `axes @ state + origin`. The first axis is the probe."""

    axes: np.ndarray  # (2, width)
    origin: np.ndarray  # (2,)
    places: np.ndarray  # (texts, 2), with the held-out reading wherever the probe was trained on that text


def _fit(gram: np.ndarray, units: int, trained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probe as a weighted sum of the states of the `trained` numerals: their rows, and their weights."""
    rows = np.flatnonzero(np.tile(trained, units))
    count = int(trained.sum())
    blocks = gram[np.ix_(rows, rows)].reshape(units, count, units, count)
    for axis in (1, 3):
        blocks = blocks - blocks.mean(axis, keepdims=True)
    centred = blocks.reshape(len(rows), len(rows))
    spread = centred.diagonal().mean()
    if spread <= _ROUNDING * gram.diagonal().mean():
        return rows, np.zeros(len(rows))
    targets = np.tile(_LOG_NUMERALS[trained] - _LOG_NUMERALS[trained].mean(), units)
    return rows, np.linalg.solve(centred + _PENALTY * spread * np.eye(len(rows)), targets)


def _held_out_readings(gram: np.ndarray, units: int) -> tuple[np.ndarray, float]:
    """(units, numerals) readings of whole states, and the R² of those readings less their unit's training mean."""
    readings = np.zeros((units, len(NUMERALS)))
    squared_error = 0.0
    for fold in range(FOLDS):
        held = np.equal(FOLD_OF_NUMERAL, fold)
        rows, weights = _fit(gram, units, ~held)
        raw = (gram[:, rows] @ weights).reshape(units, -1)
        level = _LOG_NUMERALS[~held].mean()
        readings[:, held] = raw[:, held] - raw[:, ~held].mean() + level
        numerals = raw[:, held] - raw[:, ~held].mean(1, keepdims=True) + level
        squared_error += np.square(numerals - _LOG_NUMERALS[held]).sum()
    return readings, float(1 - squared_error / (readings.size * _LOG_NUMERALS.var()))


def _exchange_rate(readings: np.ndarray, log_sizes: np.ndarray) -> Estimate | None:
    """The reading's slope on the unit's size over its slope on the numeral, which cancels the probe's shrinkage."""
    weights = resamples(len(NUMERALS)) / len(NUMERALS)
    on_size = weights @ np.polyfit(log_sizes, readings, 1)[0]
    centred = _LOG_NUMERALS - (weights @ _LOG_NUMERALS)[:, None]
    on_numeral = (weights * centred) @ readings.mean(0) / (weights * centred**2).sum(1)
    return bootstrapped(on_size / on_numeral, len(NUMERALS))


def _shared(states: np.ndarray, grid: Grid) -> Estimate:
    """A tie counts as half. Both rivals are in one unit, so whatever only marks that unit is the same for both."""
    quantities = states[[triplet.quantity for triplet in grid.triplets]]
    to_size = np.linalg.norm(quantities - states[[triplet.equal_size for triplet in grid.triplets]], axis=1)
    to_numeral = np.linalg.norm(quantities - states[[triplet.equal_numeral for triplet in grid.triplets]], axis=1)
    wins = np.where(np.isclose(to_size, to_numeral, atol=0), 0.5, to_size < to_numeral)
    return wilson(float(wins.mean()), len(wins))


def _unit_axis(unit_means: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """The direction across the probe in which the units differ most, pointing to the largest, as long as the probe."""
    length = np.linalg.norm(probe) or 1  # a layer without numerals has no probe
    across = unit_means - np.outer(unit_means @ probe, probe) / length**2
    _, spreads, directions = np.linalg.svd(across, full_matrices=False)
    if spreads[0] * length < 1e-3:  # of a decade
        return np.zeros_like(probe)
    return directions[0] * np.sign((across[-1] - across[0]) @ directions[0]) * length


def measure_layer(states: np.ndarray, grid: Grid) -> tuple[Measures, Plane]:
    """`states` is (texts, width), in the order of `grid.texts`."""
    units = len(grid.units)
    size = units * len(NUMERALS)
    mean = states[:size].mean(0, dtype=float)
    states = states - mean
    crossed = states[:size]
    gram = crossed @ crossed.T

    readings, r2 = _held_out_readings(gram, units)
    rate = _exchange_rate(readings, grid.log_sizes) if r2 >= READABLE else None

    _, weights = _fit(gram, units, np.ones(len(NUMERALS), bool))
    probe = weights @ crossed
    axes = np.stack([probe, _unit_axis(crossed.reshape(units, len(NUMERALS), -1).mean(1), probe)])
    centre = np.array([_LOG_NUMERALS.mean(), 0])
    places = states @ axes.T + centre
    places[:size, 0] = readings.ravel()
    return Measures(r2, _shared(states, grid), rate), Plane(axes, centre - axes @ mean, places)
