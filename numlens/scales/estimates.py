"""Estimates over topics. With too few topics there is a value and no interval."""

import math
from typing import Any

import numpy as np

from numlens.intervals import Estimate, bootstrapped

#: Fewer leave under three on each side of a split, and a bootstrap that is far too sure of itself.
MIN_TOPICS = 6

#: Whatever is searched for is found on one half of the topics, and measured on the other.
FINDING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)


class Point(Estimate):
    def __str__(self) -> str:
        return f"{self.value:z.2f}"


def over_topics(draws: np.ndarray, topics: int) -> Estimate:
    """From a statistic of each row of `intervals.resamples(topics)`."""
    interval = bootstrapped(draws, topics) if topics >= MIN_TOPICS else None
    return interval or Point(float(draws[0]), math.nan, math.nan, topics)


def simultaneous(values: np.ndarray, claims: int) -> Estimate:
    """A mean over topics, with a t interval so wide that all of `claims` hold together at 95% (Bonferroni)."""
    from scipy.special import stdtrit

    n, centre = len(values), float(values.mean())
    reach = float(stdtrit(n - 1, 1 - 0.025 / claims) * values.std(ddof=1) / n**0.5)
    return Estimate(centre, centre - reach, centre + reach, n)


def columns(name: str, estimate: Estimate | None) -> dict[str, Any]:
    """For a table's row, or JSON."""
    parts = (estimate.value, estimate.low, estimate.high) if estimate else (math.nan,) * 3
    names = (name, f"{name}_low", f"{name}_high")
    return {column: None if math.isnan(part) else part for column, part in zip(names, parts, strict=True)}


def correlation(rows: np.ndarray, ideal: np.ndarray) -> np.ndarray:
    """Pearson's r of each row with the ideal. A row that is the same throughout has 0."""
    rows, ideal = rows - rows.mean(axis=-1, keepdims=True), ideal - ideal.mean()
    return rows @ ideal / np.maximum(np.linalg.norm(rows, axis=-1) * np.linalg.norm(ideal), 1e-300)
