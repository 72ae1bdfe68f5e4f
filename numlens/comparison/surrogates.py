"""Which simple account of a pair predicts the model's margin?

R²_LM is a feature set's held-out fit to the margin, and R²_Rule its fit to the true Quantity Margin (QM).
Predictivity is R²_LM × (R²_LM / R²_Rule). ΔR² is the gain over QM alone, and partial R² the share of what
QM leaves that the set explains when added to it.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from numlens.comparison.exchange import ExchangeRate, exchange_rate
from numlens.comparison.features import FEATURE_SETS, answer_length
from numlens.comparison.study import Study
from numlens.errors import InputError
from numlens.intervals import Estimate, bootstrapped, resamples
from numlens.store import cache

Target = Literal["summed", "per-token"]

BOUNDARY = 0.2
LEAST_ROWS = 20
METRICS = {
    "r2_lm": "R²_LM",
    "r2_rule": "R²_Rule",
    "predictivity": "Predictivity",
    "delta_r2": "ΔR²",
    "partial_r2": "partial R²",
}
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
class Surrogates:
    target: Target
    length_control: bool
    n: int
    fits: list[Fit]
    boundary_n: int
    boundary_fits: list[Fit]  # refitted on |QM| ≤ 0.2; empty under 20 such pairs
    exchange: ExchangeRate | None

    @property
    def sentence(self) -> str:
        if self.exchange is None:
            return "These pairs do not vary both numeral and unit, so they give no exchange rate."
        rate = self.exchange.rate
        ending = {
            "converts": "as it would be to a model that converts",
            "adds unequal cues": "so it adds unequal cues and does not convert, which would give 1",
            "cannot tell": "and these pairs cannot tell that from converting, which would give 1",
        }[self.exchange.reading]
        return (
            f"To this model one decade of unit is worth {rate.value:.2f} decades of numeral ({rate.low:.2f} to "
            f"{rate.high:.2f}), {ending}."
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
        return f"The margin is best predicted by “{best.features}”: R² {best.r2_lm}{rival}."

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
        rate = self.exchange and self.exchange.rate.value
        return {"finding": self.sentence, "exchange_rate": rate, "best": self.best.features, **asdict(self)}


def _fits(rows: pd.DataFrame, target: np.ndarray, length_control: bool) -> list[Fit]:
    from numlens.comparison.ridge import held_out_errors  # scikit-learn takes a second to import

    n, weights = len(rows), resamples(len(rows))
    rule = rows["quantity_margin"].to_numpy()
    length = answer_length(rows)
    controls = [length] if length_control else []

    def r2(parts: list[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        total = weights @ wanted**2 - (weights @ wanted) ** 2 / n
        return 1 - weights @ held_out_errors(np.hstack(parts), wanted) / np.where(total > 1e-12, total, np.nan)

    alone, fits = r2([rule[:, None], *controls], target), []
    for name, features in {
        **{name: make(rows) for name, make in FEATURE_SETS.items()},
        "answer length": length,
    }.items():
        to_model, to_rule = r2([features, *controls], target), r2([features], rule)
        together = r2([features, rule[:, None], *controls], target)
        predictivity = np.maximum(to_model, 0) ** 2 / np.where(to_rule > 0.01, to_rule, np.nan)
        partial = (together - alone) / np.where(alone < 1 - 1e-9, 1 - alone, np.nan)
        fits.append(
            Fit(name, *(bootstrapped(v, n) for v in (to_model, to_rule, predictivity, to_model - alone, partial)))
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
        )

    return cache.remembered(cache.key("surrogates", study.digest, target, length_control), Surrogates, compute)
