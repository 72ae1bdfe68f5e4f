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

    shown_by = "strategies.view:probed_view"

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
        mean_delta = self.delta.mean(axis=1)
        weights = np.exp(mean_delta.min() - mean_delta)
        return weights / weights.sum()

    @property
    def correct_steps(self) -> int:
        """In how many contrasts the correct step is the likelier one."""
        return sum(margin > 0 for margin in self.margins)

    @property
    def favoured(self) -> str:
        return STRATEGIES[int(self.support.argmax())]

    @property
    def sentence(self) -> str:
        form = "an image" if self.modality == "image" else "text"
        return (
            f"Given {self.problem} as {form}, the model favours {LABELS[self.favoured]} (support "
            f"{self.support.max():.2f}), and prefers the correct step in {self.correct_steps} of "
            f"{len(self.margins)} contrasts."
        )

    def table(self) -> pd.DataFrame:
        steps = contrasts(self.problem)
        return pd.DataFrame(
            {
                "strategy": [LABELS[strategy] for strategy in STRATEGIES],
                "Δloss": self.delta.mean(axis=1),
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
            "delta_loss": _by_strategy(self.delta.mean(axis=1).tolist()),
            "support": _by_strategy(self.support.tolist()),
            "contrasts": _by_strategy([asdict(step) for step in contrasts(self.problem)]),
        }


def _by_strategy(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(STRATEGIES, values, strict=True))


@dataclass(frozen=True)
class StrategyProbe(Result):
    """Ordinary problems and the trap items, for one model and modality. Intervals are over the ordinary ones."""

    shown_by = "strategies.view:probe_view"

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
        deltas = np.array([item.delta.mean(axis=1) for item in self.items])  # (products, strategies)
        return _by_strategy([intervals.mean(column) for column in deltas.T])

    @property
    def support(self) -> dict[str, Estimate]:
        supports = np.array([item.support for item in self.items])
        return _by_strategy([intervals.mean(column) for column in supports.T])

    @property
    def _correct_step_won(self) -> np.ndarray:
        return np.array([item.margins for item in self.items]) > 0  # (products, strategies)

    @property
    def wins(self) -> dict[str, Estimate]:
        """How often the correct step is likelier than the perturbed one. Chance is a half."""
        return _by_strategy([intervals.proportion(column) for column in self._correct_step_won.T])

    @property
    def by_wording(self) -> np.ndarray:
        """(strategies, openings): the mean Δloss of each opening."""
        return np.mean([item.delta for item in self.items], axis=0)

    @property
    def favoured(self) -> str:
        return STRATEGIES[int(self.by_wording.mean(axis=1).argmin())]

    @property
    def sentence(self) -> str:
        form = "images" if self.modality == "image" else "text"
        winners = [STRATEGIES[place] for place in self.by_wording.argmin(axis=0)]  # of each set of wordings
        return (
            f"Given {len(self.items)} products as {form}, the model favours {LABELS[self.favoured]} (support "
            f"{self.support[self.favoured].value:.2f}; first in {winners.count(self.favoured)} of {len(winners)} "
            f"wordings), and prefers the correct step in {self._correct_step_won.mean():.0%} of contrasts."
        )

    def table(self) -> pd.DataFrame:
        table = {"strategy": [LABELS[strategy] for strategy in STRATEGIES]}
        columns = {"Δloss": self.delta, "support": self.support, "correct step wins": self.wins}
        for heading, estimates in columns.items():
            table[heading] = [str(estimate) for estimate in estimates.values()]
        return pd.DataFrame(table)

    def trap_table(self) -> pd.DataFrame:
        """The lift is the suited strategy's support on the item, less its mean on the ordinary problems."""
        ordinary = self.support
        rows = []
        for trap in self.traps:
            support = _by_strategy(trap.support.tolist())
            suited = str(trap.suits)
            rows.append(
                {
                    "problem": str(trap.problem),
                    "looks suited to": LABELS.get(suited, suited),
                    "favoured": LABELS[trap.favoured],
                    **{LABELS[strategy]: value for strategy, value in support.items()},
                    "lift": support[suited] - ordinary[suited].value if suited in STRATEGIES else np.nan,
                    "correct steps": trap.correct_steps,
                }
            )
        return pd.DataFrame(rows)

    @property
    def trap_sentence(self) -> str:
        suited = [trap for trap in self.traps if trap.suits in STRATEGIES]
        favoured = sum(trap.favoured == trap.suits for trap in suited)
        return (
            f"The strategy that a trap item looks suited to is favoured on {favoured} of {len(suited)}, and its "
            f"support moves by {self.trap_table()['lift'].mean():+z.3f} on average."
        )

    def opening_table(self) -> pd.DataFrame:
        rows = [{"strategy": "neutral", "opening": NEUTRAL, "Δloss": 0.0}]
        for strategy, deltas in zip(STRATEGIES, self.by_wording, strict=True):
            for opening, delta in zip(OPENINGS[strategy], deltas, strict=True):
                rows.append({"strategy": LABELS[strategy], "opening": opening, "Δloss": delta})
        return pd.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        def plain(estimates: dict[str, Estimate]) -> dict[str, Any]:
            return {strategy: asdict(estimate) for strategy, estimate in estimates.items()}

        items = [item.to_dict() for item in self.items]
        for item in items:
            del item["model"]  # it is given once, below
        return {
            "model": asdict(self.model),
            "modality": self.modality,
            "n": len(self.items),
            "seed": self.seed,
            "sentence": self.sentence,
            "favoured": self.favoured,
            "delta_loss": plain(self.delta),
            "support": plain(self.support),
            "correct_step_wins": plain(self.wins),
            "openings": export.records(self.opening_table()),
            "traps": export.records(self.trap_table()),
            "items": items,
        }


def _entry(probe: StrategyProbe) -> Entry:
    size = f"{len(probe.items):,} products of seed {probe.seed}"
    entry = Entry(f"Probe by {probe.modality}", probe.model.name, size=size, identities=(probe.model,))
    return entry.opened_on("Multiplication", "saved_probe", view="strategy probe")


_read = partial(files.load_json, kind="probe", shape=StrategyProbe)
_write = files.json_writer("probe")
PROBES = Store("strategy probe", "strategies", "{}.json", _read, _entry, prefix="probe-", write=_write)
RECORDED_PROBES = ("probe-language-model", "probe-text", "probe-image")


def recorded_probes() -> list[StrategyProbe]:
    """The probes that ship: a language model on text, then the default image-text model on text and on images."""
    return [PROBES.open(home.RECORDED / PROBES.folder / f"{name}.json") for name in RECORDED_PROBES]


def load_probe(name: str | Path) -> StrategyProbe:
    """A saved or recorded strategy probe by name or title, or a file."""
    return PROBES.load(name)
