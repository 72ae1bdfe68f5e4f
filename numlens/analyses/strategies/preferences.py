"""The strategy probe's results, what follows from them, and their store."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.strategies.traces import LABELS, NEUTRAL, OPENINGS, STRATEGIES, contrasts
from numlens.core import export, files, home, intervals
from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.engine.identity import Identity

MODALITIES = ("text", "image")
PUBLISHED = "Published, on larger models: decomposition is favoured, and the correct step wins 98–100% of contrasts."


@dataclass(frozen=True)
class Probed(Result):
    """One product under the probe. Whatever has three entries is in the order of STRATEGIES."""

    shown_by = "strategies.page:probed_view"

    model: Identity
    modality: str
    problem: Problem
    neutral: float  # mean loss a token, in nats
    losses: tuple[tuple[float, ...], ...]  # the same, for each opening of each strategy
    margins: tuple[float, ...]  # log P(right step) − log P(wrong step)
    suits: str | None = None  # for a trap item

    @property
    def delta(self) -> np.ndarray:
        """(strategies, openings): loss above the neutral opening's. Lower is more favoured."""
        return np.array(self.losses) - self.neutral

    @property
    def support(self) -> np.ndarray:
        """The softmax, over the three strategies, of minus their mean Δloss."""
        weights = np.exp(self.delta.mean(1).min() - self.delta.mean(1))
        return weights / weights.sum()

    @property
    def favoured(self) -> str:
        return STRATEGIES[int(self.support.argmax())]

    @property
    def sentence(self) -> str:
        return (
            f"Given {self.problem} as {_as(self.modality)}, the model favours {LABELS[self.favoured]} (support "
            f"{self.support.max():.2f}), and prefers the correct step in {sum(m > 0 for m in self.margins)} of "
            f"{len(self.margins)} contrasts."
        )

    def table(self) -> pd.DataFrame:
        steps = contrasts(self.problem)
        return pd.DataFrame(
            {
                "strategy": [LABELS[strategy] for strategy in STRATEGIES],
                "Δloss": self.delta.mean(1),
                "support": self.support,
                "correct step": [f"{step.stem} {step.right}" for step in steps],
                "perturbed to": [str(step.wrong) for step in steps],
                "margin": self.margins,
            }
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            **asdict(self),
            "sentence": self.sentence,
            "favoured": self.favoured,
            "delta_loss": _by_strategy(self.delta.mean(1).tolist()),
            "support": _by_strategy(self.support.tolist()),
            "contrasts": _by_strategy([asdict(step) for step in contrasts(self.problem)]),
        }


def _as(modality: str) -> str:
    return "an image" if modality == "image" else modality


def _by_strategy(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(STRATEGIES, values, strict=True))


@dataclass(frozen=True)
class StrategyProbe(Result):
    """Ordinary problems and the trap items, for one model and modality. Intervals are over the ordinary ones."""

    shown_by = "strategies.page:probe_view"

    seed: int
    items: tuple[Probed, ...]
    traps: tuple[Probed, ...]

    @property
    def model(self) -> Identity:
        return self.items[0].model

    @property
    def modality(self) -> str:
        return self.items[0].modality

    @property
    def label(self) -> str:
        return f"{self.model.name.rpartition('/')[2]}, {self.modality}"

    @property
    def delta(self) -> dict[str, Estimate]:
        return _by_strategy([intervals.mean(row) for row in np.array([one.delta.mean(1) for one in self.items]).T])

    @property
    def support(self) -> dict[str, Estimate]:
        return _by_strategy([intervals.mean(row) for row in np.array([one.support for one in self.items]).T])

    @property
    def wins(self) -> dict[str, Estimate]:
        """How often the correct step is likelier than the perturbed one. Chance is a half."""
        return _by_strategy([intervals.proportion(row > 0) for row in np.array([one.margins for one in self.items]).T])

    @property
    def by_wording(self) -> np.ndarray:
        """(strategies, openings): the mean Δloss of each opening."""
        return np.mean([one.delta for one in self.items], axis=0)

    @property
    def favoured(self) -> str:
        return STRATEGIES[int(self.by_wording.mean(1).argmin())]

    @property
    def sentence(self) -> str:
        favoured, wordings = self.favoured, self.by_wording.argmin(0)
        wins = np.array([one.margins for one in self.items]) > 0
        return (
            f"Given {len(self.items)} products as {_as(self.modality).replace('an image', 'images')}, the model "
            f"favours {LABELS[favoured]} (support {self.support[favoured].value:.2f}; first in "
            f"{(wordings == STRATEGIES.index(favoured)).sum()} of {len(wordings)} wordings), and prefers the correct "
            f"step in {wins.mean():.0%} of contrasts."
        )

    def table(self) -> pd.DataFrame:
        columns = {"Δloss": self.delta, "support": self.support, "correct step wins": self.wins}
        shown = {name: [str(one) for one in column.values()] for name, column in columns.items()}
        return pd.DataFrame({"strategy": [LABELS[strategy] for strategy in STRATEGIES], **shown})

    def trap_table(self) -> pd.DataFrame:
        """The lift is the suited strategy's support on the item, less its mean on the ordinary problems."""
        usual = {strategy: estimate.value for strategy, estimate in self.support.items()}
        rows = []
        for one in self.traps:
            support, suits = _by_strategy(one.support.tolist()), str(one.suits)
            rows.append(
                {"problem": str(one.problem), "looks suited to": LABELS.get(suits, suits)}
                | {"favoured": LABELS[one.favoured]}
                | {LABELS[strategy]: value for strategy, value in support.items()}
                | {"lift": support[suits] - usual[suits] if suits in usual else np.nan}
                | {"correct steps": sum(margin > 0 for margin in one.margins)}
            )
        return pd.DataFrame(rows)

    @property
    def trap_sentence(self) -> str:
        suited = [one for one in self.traps if one.suits in STRATEGIES]
        return (
            f"The strategy that a trap item looks suited to is favoured on "
            f"{sum(one.favoured == one.suits for one in suited)} of {len(suited)}, and its support moves by "
            f"{self.trap_table()['lift'].mean():+z.3f} on average."
        )

    def opening_table(self) -> pd.DataFrame:
        rows = [
            {"strategy": LABELS[strategy], "opening": opening, "Δloss": delta}
            for strategy, deltas in _by_strategy(list(self.by_wording)).items()
            for opening, delta in zip(OPENINGS[strategy], deltas, strict=True)
        ]
        return pd.DataFrame([{"strategy": "neutral", "opening": NEUTRAL, "Δloss": 0.0}, *rows])

    def to_dict(self) -> dict[str, Any]:
        estimates = {"delta_loss": self.delta, "support": self.support, "correct_step_wins": self.wins}
        return {
            "model": asdict(self.model),
            "modality": self.modality,
            "n": len(self.items),
            "seed": self.seed,
            "sentence": self.sentence,
            "favoured": self.favoured,
            **{name: {key: asdict(one) for key, one in column.items()} for name, column in estimates.items()},
            "openings": export.records(self.opening_table()),
            "traps": export.records(self.trap_table()),
            "items": [{k: v for k, v in one.to_dict().items() if k != "model"} for one in self.items],
        }


def _entry(probe: StrategyProbe) -> Entry:
    return Entry(
        f"Probe by {probe.modality}", probe.model.name, size=f"{len(probe.items):,} products of seed {probe.seed}"
    )


_read = partial(files.load_json, kind="probe", shape=StrategyProbe)
PROBES = Store("strategy probe", "strategies", "{}.json", _read, _entry, prefix="probe-")
RECORDED_PROBES = ("probe-language-model", "probe-text", "probe-image")


def recorded_probes() -> list[StrategyProbe]:
    """The default language model on text, then the default image-text model on text and on images."""
    return [PROBES.open(home.RECORDED / PROBES.folder / f"{name}.json") for name in RECORDED_PROBES]


def load_probe(name: str | Path) -> StrategyProbe:
    """A saved or recorded strategy probe by name or title, or a file."""
    return PROBES.load(name)
