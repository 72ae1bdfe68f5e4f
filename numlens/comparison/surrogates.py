"""Which simple account of a pair predicts the model's margin?

R²_LM is a feature set's held-out fit to the margin, and R²_Rule its fit to the true Quantity Margin (QM).
Predictivity is R²_LM × (R²_LM / R²_Rule). ΔR² is the gain over QM alone, and partial R² the share of what
QM leaves that the set explains when added to it.
"""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from numlens.comparison.features import FEATURE_SETS, answer_length, curves, exchange_rate, held_out_errors
from numlens.comparison.study import Study
from numlens.errors import InputError
from numlens.intervals import Estimate, bootstrapped, resamples
from numlens.store import cache
from numlens.store.shown import Shown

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
class Surrogates(Shown):
    shown_by = "surrogates:fits_view"
    target: Target
    length_control: bool
    n: int
    fits: list[Fit]
    boundary_n: int
    boundary_fits: list[Fit]  # refitted on |QM| ≤ 0.2; empty under 20 such pairs
    exchange_rate: Estimate | None  # None where the pairs do not vary both cues
    cue_gain: Estimate | None  # the R² that the cues' signs and thresholds add to a curve of QM

    @property
    def account(self) -> Account:
        """Exact conversion has a rate of 1, and a margin that depends on the cues through their sum alone.

        A scale of the model's own fails both as separate cues do. Only `conversion` tells those two apart.
        """
        rate, fit = self.exchange_rate, self.best.r2_lm
        if rate is None or fit is None or fit.low <= 0:
            return "cannot tell"
        if rate.high < 1 / _NEAR_ONE or rate.low > _NEAR_ONE or (self.cue_gain and self.cue_gain.low > 0.01):
            return "not exact"
        only_the_sum = self.cue_gain is not None and self.cue_gain.high < 0.05
        return "converts" if only_the_sum and rate.low > 1 / _WIDE and rate.high < _WIDE else "cannot tell"

    @property
    def sentence(self) -> str:
        if (rate := self.exchange_rate) is None:
            return "These pairs do not vary both numeral and unit, so they give no exchange rate."
        opening = {
            "converts": "The margins are consistent with exact conversion",
            "not exact": "The margins rule out exact conversion, though not a scale of the model's own",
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
        return max(self.fits, key=lambda fit: fit.r2_lm.value if fit.r2_lm else -np.inf)

    @property
    def best_sentence(self) -> str:
        best, alone = self.best, self.fits[0]
        if best.r2_lm is None or best.r2_lm.low <= 0:
            return "No feature set clearly predicts the margin."
        rival = "" if best is alone else f", against {alone.r2_lm} for the Quantity Margin, the true difference"
        gain = f" Beyond a curve of their sum, the two cues add an R² of {self.cue_gain}." if self.cue_gain else ""
        return f"The margin is best predicted by “{best.features}”: R² {best.r2_lm}{rival}.{gain}"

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


def _r2(weights: np.ndarray, parts: list[np.ndarray], wanted: np.ndarray) -> np.ndarray:
    """The held-out R² of some features together, in the sample and in each resample."""
    total = weights @ wanted**2 - (weights @ wanted) ** 2 / len(wanted)
    return 1 - weights @ held_out_errors(np.hstack(parts), wanted) / np.where(total > 1e-12, total, np.nan)


def _cue_gain(rows: pd.DataFrame, target: np.ndarray, controls: np.ndarray) -> Estimate | None:
    weights = resamples(len(rows))
    converting = [curves(rows["quantity_margin"].to_numpy()), FEATURE_SETS["Quantity Margin, signs"](rows), controls]
    cues = [FEATURE_SETS[name](rows) for name in ("two cues, signs", "two cues, thresholded")]
    return bootstrapped(_r2(weights, converting + cues, target) - _r2(weights, converting, target), len(rows))


def _fits(rows: pd.DataFrame, target: np.ndarray, length_control: bool) -> list[Fit]:
    n, r2 = len(rows), partial(_r2, resamples(len(rows)))
    rule = rows["quantity_margin"].to_numpy()
    length = answer_length(rows)
    controls = [length] if length_control else []
    alone, fits = r2([rule[:, None], *controls], target), []
    for name, features in {
        **{name: make(rows) for name, make in FEATURE_SETS.items()},
        "answer length": length,
    }.items():
        to_model, to_rule = r2([features, *controls], target), r2([features], rule)
        together = r2([features, rule[:, None], *controls], target)
        predictivity = np.maximum(to_model, 0) ** 2 / np.where(to_rule > 0.01, to_rule, np.nan)
        share = (together - alone) / np.where(alone < 1 - 1e-9, 1 - alone, np.nan)
        fits.append(
            Fit(name, *(bootstrapped(v, n) for v in (to_model, to_rule, predictivity, to_model - alone, share)))
        )
    return fits


def with_cues(study: Study) -> pd.DataFrame:
    rows = study.rows.dropna(subset="quantity_margin")
    if len(rows) < LEAST_ROWS:
        raise InputError(
            f"Surrogates need at least {LEAST_ROWS} pairs of positive, comparable quantities, and this study has "
            f"{len(rows)}. Run a larger sweep."
        )
    return rows


def surrogates(study: Study, target: Target = "summed", length_control: bool = True) -> Surrogates:
    """Fit every feature set. With `length_control`, each fit to the margin also gets the answers' lengths."""
    if target not in _TARGETS:
        raise InputError(f"Unknown target {target!r}. Choose summed or per-token.")
    rows = with_cues(study)

    def compute() -> Surrogates:
        margin = rows[_TARGETS[target]].to_numpy()
        near = rows["quantity_margin"].abs().to_numpy() <= BOUNDARY + 1e-9
        controls = answer_length(rows) if length_control else np.empty((len(rows), 0))
        return Surrogates(
            target,
            length_control,
            len(rows),
            _fits(rows, margin, length_control),
            int(near.sum()),
            _fits(rows[near], margin[near], length_control) if near.sum() >= LEAST_ROWS else [],
            exchange_rate(FEATURE_SETS["two cues"](rows), margin, controls),
            _cue_gain(rows, margin, controls),
        )

    return cache.remembered(cache.key("surrogates", study.digest, target, length_control), Surrogates, compute)
