"""Which simple account of a pair predicts the model's margin?

R²_LM is a feature set's held-out fit to the margin, and R²_Rule its fit to the true Quantity Margin (QM).
Predictivity is R²_LM × (R²_LM / R²_Rule). ΔR² is the gain over QM alone, and partial R² the share of what
QM leaves that the set explains when added to it.

A longer answer costs more, and that alone can explain nearly all of a margin. So with the control for length, every fit
to the margin is a gain over length alone, as a share of what length leaves.

Fits are scored by five-fold cross-validation, so that a small study uses all its rows, and again on the pairs near a
tie, with |QM| ≤ 0.2. Intervals resample the held-out errors, and do not cover the variation of the fit itself.

The account is "cannot tell" if no feature set clearly predicts the margin. Else it is "not exact" if the exchange
rate's interval lies over 5% from 1, or the cue gain's lies above 0.01. It is "converts" if the rate's interval lies
within 0.5 to 2, and the gain's below 0.05. Otherwise it is "cannot tell" again.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from numlens.analyses.surrogates.features import (
    FEATURE_SETS,
    answer_length,
    curves,
    errors_of_the_best,
    exchange_rate,
    held_out_errors,
)
from numlens.analyses.sweep.study import Study
from numlens.core import cache
from numlens.core.intervals import Estimate, bootstrapped, resamples
from numlens.core.result import Result
from numlens.errors import InputError

Target = Literal["summed", "per-token"]
Account = Literal["converts", "not exact", "cannot tell"]

BOUNDARY = 0.2
LEAST_ROWS = 20
METRICS = {
    "r2_lm": "R²_LM",
    "r2_rule": "R²_Rule",
    "predictivity": "Predictivity",
    "delta_r2": "ΔR²",
    "partial_r2": "partial R²",
}
_NEAR_ONE = 1.05  # an exchange rate within this factor of 1 is not called unequal
_WIDE = 2.0  # an interval that passes this factor of 1 does not show exact conversion
_TARGETS = {"summed": "margin", "per-token": "per_token_margin"}


@dataclass(frozen=True)
class Fit:
    """A figure is None where it is undefined, such as Predictivity for a set that does not fit QM at all."""

    features: str
    r2_lm: Estimate | None
    r2_rule: Estimate | None
    predictivity: Estimate | None
    delta_r2: Estimate | None
    partial_r2: Estimate | None


@dataclass(frozen=True)
class Surrogates(Result):
    shown_by = "surrogates.view:fits_view"
    target: Target
    length_control: bool
    n: int
    fits: list[Fit]
    boundary_n: int
    boundary_fits: list[Fit]  # refitted on |QM| ≤ 0.2; empty under 20 such pairs
    exchange_rate: Estimate | None  # None where the pairs do not vary both cues
    cue_gain: Estimate | None  # the R² that the cues' signs and thresholds add to a curve of QM
    best_r2: Estimate | None  # R²_LM of the best set, where that is chosen on other folds than those that score it
    boundary_best_r2: Estimate | None
    length_r2: Estimate | None  # how much of the margin the answers' lengths explain alone

    @property
    def account(self) -> Account:
        """Exact conversion has a rate of 1, and a margin that depends on the cues through their sum alone.

        A scale of the model's own fails both as separate cues do. Only `conversion` tells them apart.
        """
        rate = self.exchange_rate
        fit = self.best_r2
        if rate is None or fit is None or fit.low <= 0:
            return "cannot tell"
        if rate.high < 1 / _NEAR_ONE or rate.low > _NEAR_ONE or (self.cue_gain and self.cue_gain.low > 0.01):
            return "not exact"
        only_the_sum = self.cue_gain is not None and self.cue_gain.high < 0.05
        return "converts" if only_the_sum and rate.low > 1 / _WIDE and rate.high < _WIDE else "cannot tell"

    @property
    def sentence(self) -> str:
        rate = self.exchange_rate
        if rate is None:
            return "These pairs do not vary both numeral and unit, so they give no exchange rate."
        opening = {
            "converts": "The margins are consistent with exact conversion",
            "not exact": "The margins rule out exact conversion, and the conversion test asks if another scale fits",
            "cannot tell": "These pairs cannot tell whether the model converts exactly",
        }[self.account]
        if max(-rate.low, rate.high) > 100:
            return f"{opening}. The data put no bound on what a decade of unit is worth to it, in decades of numeral."
        return (
            f"{opening}. One decade of unit is worth {rate.value:z.2f} decades of numeral to it "
            f"({rate.low:z.2f} to {rate.high:z.2f}); exact conversion gives 1."
        )

    @property
    def best(self) -> Fit:
        return _best(self.fits)

    @property
    def best_sentence(self) -> str:
        sentence = self._best_sentence("the margin", self.fits, self.best_r2)
        if self.cue_gain and self.best_r2 and self.best_r2.low > 0:
            sentence += f" Beyond a curve of their sum, the two cues add an R² of {self.cue_gain}."
        if self.length_control and self.length_r2 and self.length_r2.low > 0:
            sentence += f" The answers' lengths alone explain {self.length_r2}, which no set is credited with."
        return sentence

    @property
    def boundary_sentence(self) -> str:
        if not self.boundary_fits:
            return f"This study has {self.boundary_n} boundary pairs, and a fit needs {LEAST_ROWS}."
        return self._best_sentence("the boundary pairs' margin", self.boundary_fits, self.boundary_best_r2)

    def _best_sentence(self, margin: str, fits: list[Fit], best_r2: Estimate | None) -> str:
        if self.length_control:
            margin = f"what answer length leaves of {margin}"
        if best_r2 is None or best_r2.low <= 0:
            return f"No feature set clearly predicts {margin}."
        best = _best(fits)
        alone = fits[0]
        sentence = f"“{best.features}” best predicts {margin}. Chosen on other pairs, the best set has R² {best_r2}"
        if best is not alone:
            sentence += f", against {alone.r2_lm} for the Quantity Margin, the true difference"
        return f"{sentence}."

    def table(self, boundary: bool = False) -> pd.DataFrame:
        """One row a feature set; each metric with its `_low` and `_high`."""
        return pd.DataFrame(
            {"features": fit.features}
            | {
                metric + suffix: getattr(getattr(fit, metric), part, np.nan)
                for metric in METRICS
                for suffix, part in (("", "value"), ("_low", "low"), ("_high", "high"))
            }
            for fit in (self.boundary_fits if boundary else self.fits)
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens surrogates --json` prints."""
        rate = self.exchange_rate
        return {
            **asdict(self),
            "finding": self.sentence,
            "account": self.account,
            "best": self.best.features,
            "exchange_rate": rate and rate.value,
            "exchange_rate_interval": rate and [rate.low, rate.high],
        }


def _best(fits: list[Fit]) -> Fit:
    return max(fits, key=lambda fit: fit.r2_lm.value if fit.r2_lm else -np.inf)


class _Scorer:
    """Held-out R² of a target beyond some controls, in the sample and in each resample."""

    def __init__(self, target: np.ndarray, controls: np.ndarray | None = None) -> None:
        self._target = target
        self._controls = np.empty((len(target), 0)) if controls is None else controls
        self._weights = resamples(len(target))
        total = self._weights @ target**2 - (self._weights @ target) ** 2 / len(target)
        left = self._weights @ held_out_errors(self._controls, target) if self._controls.size else total
        self._left = np.where(np.minimum(left, total) > 1e-12, left, np.nan)

    def r2(self, *features: np.ndarray) -> np.ndarray:
        errors = held_out_errors(np.hstack([*features, self._controls]), self._target)
        return 1 - self._weights @ errors / self._left

    def best_r2(self, candidates: Iterable[np.ndarray]) -> np.ndarray:
        errors = errors_of_the_best([np.hstack([features, self._controls]) for features in candidates], self._target)
        return 1 - self._weights @ errors / self._left


def _cue_gain(rows: pd.DataFrame, model: _Scorer) -> Estimate | None:
    converting = [curves(rows["quantity_margin"].to_numpy()), FEATURE_SETS["Quantity Margin, signs"](rows)]
    cues = [FEATURE_SETS[name](rows) for name in ("two cues, signs", "two cues, thresholded")]
    return bootstrapped(model.r2(*converting, *cues) - model.r2(*converting), len(rows))


def _fits(rows: pd.DataFrame, model: _Scorer) -> tuple[list[Fit], Estimate | None]:
    """Every feature set's fit, and the R² of the best."""
    true_margin = rows[["quantity_margin"]].to_numpy()
    rule = _Scorer(true_margin[:, 0])
    feature_sets = {name: make(rows) for name, make in FEATURE_SETS.items()}
    feature_sets["answer length"] = answer_length(rows)
    alone = model.r2(true_margin)
    fits = []
    for name, features in feature_sets.items():
        to_model = model.r2(features)
        to_rule = rule.r2(features)
        predictivity = np.maximum(to_model, 0) ** 2 / np.where(to_rule > 0.01, to_rule, np.nan)
        share = (model.r2(features, true_margin) - alone) / np.where(alone < 1 - 1e-9, 1 - alone, np.nan)
        metrics = (to_model, to_rule, predictivity, to_model - alone, share)
        fits.append(Fit(name, *(bootstrapped(values, len(rows)) for values in metrics)))
    return fits, bootstrapped(model.best_r2(feature_sets.values()), len(rows))


def with_cues(study: Study) -> pd.DataFrame:
    rows = study.rows.dropna(subset="quantity_margin")
    if len(rows) < LEAST_ROWS:
        raise InputError(
            f"Surrogates need at least {LEAST_ROWS} pairs of positive, comparable quantities, and this study has "
            f"{len(rows)}. Run a larger sweep."
        )
    return rows


def surrogates(study: Study, target: Target = "summed", length_control: bool = True) -> Surrogates:
    """Fit every feature set. With `length_control`, a fit to the margin is its gain over the answers' lengths."""
    if target not in _TARGETS:
        raise InputError(f"Unknown target {target!r}. Choose summed or per-token.")
    rows = with_cues(study)

    def compute() -> Surrogates:
        margin = rows[_TARGETS[target]].to_numpy()
        near = rows["quantity_margin"].abs().to_numpy() <= BOUNDARY + 1e-9
        controls = answer_length(rows) if length_control else np.empty((len(rows), 0))
        model = _Scorer(margin, controls)
        fits, best_r2 = _fits(rows, model)
        boundary_fits: list[Fit] = []
        boundary_best_r2 = None
        if near.sum() >= LEAST_ROWS:
            boundary_fits, boundary_best_r2 = _fits(rows[near], _Scorer(margin[near], controls[near]))
        return Surrogates(
            target,
            length_control,
            len(rows),
            fits,
            int(near.sum()),
            boundary_fits,
            exchange_rate(FEATURE_SETS["two cues"](rows), margin, controls),
            _cue_gain(rows, model),
            best_r2,
            boundary_best_r2,
            bootstrapped(_Scorer(margin).r2(answer_length(rows)), len(rows)),
        )

    return cache.remembered(cache.key("surrogate fits", study.digest, target, length_control), Surrogates, compute)
