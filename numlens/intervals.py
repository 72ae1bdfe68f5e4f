"""Estimates with their 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

RESAMPLES = 300
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.value:z.2f} [{self.low:z.2f}, {self.high:z.2f}]"


def proportion(hits: Sequence[bool] | np.ndarray) -> Estimate:
    """The share of hits, with its Wilson interval. There must be at least one trial."""
    from scipy.stats import binomtest  # most of a second to import

    test = binomtest(int(np.sum(hits)), len(hits))
    interval = test.proportion_ci(method="wilson")
    return Estimate(float(test.statistic), float(interval.low), float(interval.high), len(hits))


def mean(values: Sequence[float] | np.ndarray) -> Estimate:
    """The mean, with its normal interval."""
    centre = float(np.mean(values))
    reach = _Z * float(np.std(values, ddof=1)) / len(values) ** 0.5 if len(values) > 1 else 0.0
    return Estimate(centre, centre - reach, centre + reach, len(values))


def resamples(n: int) -> np.ndarray:
    """(1 + RESAMPLES, n) weights: the sample itself, then how often each row is drawn in each seeded resample."""
    return np.vstack([np.ones(n), np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)])


def bootstrapped(values: np.ndarray, n: int) -> Estimate | None:
    """From a statistic of each row of `resamples`. None where it is undefined in over a tenth of them."""
    if not np.isfinite(values[0]) or np.isfinite(values).mean() < 0.9:
        return None
    low, high = np.quantile(values[1:][np.isfinite(values[1:])], [0.025, 0.975])
    return Estimate(float(values[0]), float(low), float(high), n)
