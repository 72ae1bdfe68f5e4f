"""Estimates with their 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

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


def wilson(share: float, n: int) -> Estimate:
    """A share of `n` trials, with its Wilson interval."""
    widening = 1 + _Z**2 / n
    centre = (share + _Z**2 / (2 * n)) / widening
    reach = _Z * (share * (1 - share) / n + _Z**2 / (4 * n**2)) ** 0.5 / widening
    low = 0.0 if share == 0 else centre - reach
    high = 1.0 if share == 1 else centre + reach
    return Estimate(share, low, high, n)


def proportion(hits: Sequence[bool] | np.ndarray) -> Estimate:
    """The share of hits, with its Wilson interval. There must be at least one trial."""
    return wilson(int(np.sum(hits)) / len(hits), len(hits))


def mean(values: Sequence[float] | np.ndarray) -> Estimate:
    """The mean, with its normal interval."""
    centre = float(np.mean(values))
    reach = _Z * float(np.std(values, ddof=1)) / len(values) ** 0.5 if len(values) > 1 else 0.0
    return Estimate(centre, centre - reach, centre + reach, len(values))


def median(values: np.ndarray) -> Estimate:
    """The median, with a bootstrap interval."""
    medians = [np.median(np.repeat(values, counts.astype(int))) for counts in resamples(len(values))]
    estimate = bootstrapped(np.array(medians), len(values))
    assert estimate  # the median of finite values is defined in every resample
    return estimate


def simultaneous(values: np.ndarray, claims: int) -> Estimate:
    """The mean, with a t interval so wide that all of `claims` hold together at 95% (Bonferroni)."""
    from scipy.special import stdtrit

    n = len(values)
    centre = float(values.mean())
    reach = float(stdtrit(n - 1, 1 - 0.025 / claims) * values.std(ddof=1) / n**0.5)
    return Estimate(centre, centre - reach, centre + reach, n)


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The share of hits in `first` less that in `second`, on the same trials. A hit may be a fraction of one.

    The interval adds one gain and one loss (Bonett and Price), so it has a width even where nothing flips.
    """
    changes = np.subtract(np.asarray(first, float), np.asarray(second, float))
    padded = np.append(changes, [1, -1])
    value = float(changes.mean())
    centre = float(padded.mean())
    reach = _Z * float(padded.std()) / len(padded) ** 0.5
    return Estimate(value, max(-1.0, centre - reach), min(1.0, centre + reach), len(changes))


def over_seeds(hits: np.ndarray) -> Estimate:
    """The mean of (seeds, trials) hits, with a bootstrap interval over both that is never inside Wilson's."""
    rng = np.random.default_rng(0)
    seeds, n = hits.shape
    draws = [hits[np.ix_(rng.integers(seeds, size=seeds), rng.integers(n, size=n))].mean() for _ in range(2000)]
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    pooled = proportion(hits.ravel())
    return Estimate(pooled.value, min(low, pooled.low), max(high, pooled.high), n)


def share(parts: np.ndarray, wholes: np.ndarray) -> Estimate | None:
    """The mean part over the mean whole, of the same trials, with Fieller's interval.

    None where the wholes' own interval reaches zero: a share of nothing has no bounds.
    """
    from scipy.special import stdtrit

    n = len(wholes)
    if n < 2:
        return None
    means = np.array([parts.mean(), wholes.mean()], float)
    (a, b), (_, c) = np.outer(means, means) - stdtrit(n - 1, 0.975) ** 2 * np.cov(parts, wholes) / n
    if c <= 0:
        return None
    reach = max(0.0, b * b - a * c) ** 0.5
    return Estimate(float(means[0] / means[1]), float((b - reach) / c), float((b + reach) / c), n)


def clustered_ratio(parts: np.ndarray, wholes: np.ndarray, claims: int = 1) -> Estimate:
    """The sum of `parts` over that of `wholes`, which are positive. Each entry is the sum of one cluster of trials.

    The interval is Student's over clusters, and so wide that all of `claims` hold together at 95%.
    """
    if not wholes.any():
        return Estimate(0.0, 0.0, 0.0, len(wholes))
    ratio = parts.sum() / wholes.sum()
    return simultaneous(ratio + (parts - ratio * wholes) / wholes.mean(), claims)


def resamples(n: int) -> np.ndarray:
    """(1 + RESAMPLES, n) weights: the sample itself, then how often each row is drawn in each seeded resample."""
    return np.vstack([np.ones(n), np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)])


def bootstrapped(values: np.ndarray, n: int) -> Estimate | None:
    """From a statistic of each row of `resamples`. None where it is undefined in over a tenth of them."""
    if not np.isfinite(values[0]) or np.isfinite(values).mean() < 0.9:
        return None
    low, high = np.quantile(values[1:][np.isfinite(values[1:])], [0.025, 0.975])
    return Estimate(float(values[0]), float(low), float(high), n)
