"""The feature sets that surrogates are fitted on. Each takes a study's rows and gives (rows, features)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

Features = Callable[[pd.DataFrame], np.ndarray]

_THRESHOLDS = np.arange(-6, 7)  # decades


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
