"""Linear probes: ridge regression from activations, with α chosen by leave-one-out."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from numlens.core.intervals import Estimate, bootstrapped, resamples

_ALPHAS = np.logspace(-4, 2, 7)  # times the features' total variance


class Probe(NamedTuple):
    weights: np.ndarray  # (features, targets)
    bias: np.ndarray

    def read(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


def fit_probe(features: np.ndarray, targets: np.ndarray) -> Probe:
    """`targets` is (rows, targets)."""
    features = features.astype(np.float64)
    ridge = RidgeCV(alphas=_ALPHAS * (features.var(0).sum() or 1.0), alpha_per_target=True).fit(features, targets)
    return Probe(ridge.coef_.reshape(targets.shape[1], -1).T, np.reshape(ridge.intercept_, -1))


def r_squared(target: np.ndarray, read: np.ndarray) -> Estimate | None:
    """Of held-out readings. None for a target that does not vary."""
    weights = resamples(len(target)) / len(target)
    variance = weights @ target**2 - (weights @ target) ** 2
    return bootstrapped(1 - weights @ (target - read) ** 2 / np.where(variance > 1e-9, variance, np.nan), len(target))
