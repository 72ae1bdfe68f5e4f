"""Ridge regression on standardised features, as every surrogate is fitted."""

from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ALPHAS = (0.01, 0.1, 1, 10, 100)
FOLDS = 5


def ridge() -> Any:
    """α is chosen by leave-one-out on the rows that it is fitted to."""
    return make_pipeline(StandardScaler(), RidgeCV(alphas=ALPHAS, gcv_mode="svd"))


def held_out_errors(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's squared error under a fit that never saw it."""
    return (target - cross_val_predict(ridge(), features, target, cv=KFold(FOLDS, shuffle=True, random_state=0))) ** 2
