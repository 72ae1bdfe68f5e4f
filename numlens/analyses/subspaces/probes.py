"""Linear probes: ridge regression from activations, with α chosen by leave-one-out."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from numlens.core.intervals import Estimate, bootstrapped, resamples

_ALPHAS = np.logspace(-4, 2, 7)  # times the features' total variance


class LinearProbe(NamedTuple):
    weights: np.ndarray  # (features, targets)
    bias: np.ndarray

    def read(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


def fit_probe(features: np.ndarray, targets: np.ndarray) -> LinearProbe:
    """`features` and `targets` have a row for each pair."""
    features = features.astype(np.float64)
    variance = features.var(0).sum() or 1.0
    ridge = RidgeCV(alphas=_ALPHAS * variance, alpha_per_target=True).fit(features, targets)
    return LinearProbe(ridge.coef_.reshape(targets.shape[1], -1).T, np.reshape(ridge.intercept_, -1))


def r_squared(target: np.ndarray, readings: np.ndarray) -> Estimate | None:
    """The R² of held-out readings, with a bootstrap interval. It is None for a target that does not vary."""
    weights = resamples(len(target)) / len(target)
    variance = weights @ target**2 - (weights @ target) ** 2
    error = weights @ (target - readings) ** 2
    return bootstrapped(1 - error / np.where(variance > 1e-9, variance, np.nan), len(target))
