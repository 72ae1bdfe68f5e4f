"""An adapter study's results, what follows from them, and their store."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.multiplication.products import read_answer
from numlens.analyses.strategies.adapters import AdapterPlan, Operands
from numlens.analyses.strategies.checking import fault
from numlens.analyses.strategies.traces import KINDS, LABELS, STRATEGIES, STYLE
from numlens.core import export, files, home, intervals
from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.engine.identity import Identity
from numlens.prose import counted

BASE = "base"
NAMES = {BASE: "no adapter", **LABELS}
PUBLISHED = (
    "Published, for about 1,000 traces a strategy on larger models: accuracy falls, and the cosine is 0.03–0.12 "
    "across strategies and 0.15–0.26 between reruns."
)

RERUNS, ACROSS = "reruns of one strategy", "across strategies"
WITH_STYLE, SHARED = "a strategy and the style control", "across strategies, from one start"


@dataclass(frozen=True)
class Trained:
    name: str  # of the saved adapter
    kind: str
    run: int
    losses: tuple[float, ...]

    @property
    def label(self) -> str:
        return f"{LABELS[self.kind]} {self.run + 1}"


@dataclass(frozen=True)
class Reply:
    text: str
    finished: bool  # False if it was cut off, which counts as no answer

    @cached_property
    def answer(self) -> int | None:
        return read_answer(self.text) if self.finished else None


@dataclass(frozen=True)
class Worked:
    """One product, as a model with an adapter on works it out."""

    adapter: str
    kind: str
    a: int
    b: int
    reply: Reply

    @property
    def fault(self) -> str | None:
        return fault(self.kind, self.a, self.b, self.reply.text)

    @property
    def sentence(self) -> str:
        answer, product = self.reply.answer, self.a * self.b
        verdict = "which is right" if answer == product else f"and the product is {product}"
        said = "gives no answer" if answer is None else f"answers {answer}"
        steps = f"The first fault: {self.fault}" if self.fault else "Every step checks."
        return f"With the {LABELS[self.kind]} adapter the model {said}, {verdict}. {steps}"

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "answer": self.reply.answer, "fault": self.fault, "sentence": self.sentence}


def _group(first: Trained, second: Trained) -> str | None:
    """Adapters of one run share their initial A and their problems, so those pairs are kept apart."""
    styles = (first.kind, second.kind).count(STYLE)
    if first.run == second.run:
        return None if styles else SHARED
    return (RERUNS if first.kind == second.kind else ACROSS, WITH_STYLE, None)[styles]


@dataclass(frozen=True)
class AdapterStudy(Result):
    """Adapters of each kind: their replies on held-out products, and the cosines of their updates."""

    shown_by = "strategies.page:adapters_view"

    model: Identity
    plan: AdapterPlan
    problems: tuple[Operands, ...]  # held out
    replies: dict[str, tuple[Reply, ...]]  # of the base model, and of each kind's first run
    adapters: tuple[Trained, ...]
    cosines: tuple[tuple[float, ...], ...]  # between the adapters' updates

    def hits(self, kind: str) -> np.ndarray:
        return np.array([one.answer == a * b for one, (a, b) in zip(self.replies[kind], self.problems, strict=True)])

    def accuracy(self, kind: str) -> Estimate:
        return intervals.proportion(self.hits(kind))

    def change(self, kind: str, against: str = BASE) -> Estimate:
        """The difference in accuracy, paired by problem."""
        return intervals.paired_difference(self.hits(kind), self.hits(against))

    def faults(self, kind: str) -> list[str | None]:
        """What the checker of the training traces finds wrong with each of an adapter's replies."""
        return [fault(kind, a, b, one.text) for one, (a, b) in zip(self.replies[kind], self.problems, strict=True)]

    def sound(self, kind: str) -> Estimate:
        return intervals.proportion([found is None for found in self.faults(kind)])

    @property
    def groups(self) -> dict[str, list[float]]:
        """The cosines of each sort of pair."""
        found: dict[str, list[float]] = {group: [] for group in (RERUNS, ACROSS, WITH_STYLE, SHARED)}
        for (i, first), (j, second) in combinations(enumerate(self.adapters), 2):
            if group := _group(first, second):
                found[group].append(self.cosines[i][j])
        return found

    @property
    def size(self) -> str:
        plan = self.plan
        digits = "two-digit operands" if plan.digits == 2 else f"operands of 2 to {plan.digits} digits"
        return (
            f"Rank {plan.rank}, {counted(plan.traces, 'trace')} an adapter, {plan.runs} runs, {plan.tests:,} held-out "
            f"problems, {digits}, seed {plan.seed}."
        )

    @property
    def sentence(self) -> str:
        def span(values: list[float]) -> str:
            low, high = (f"{value:.0%}" for value in (min(values), max(values)))
            return low if low == high else f"{low} to {high}"

        changes = [self.change(kind) for kind in STRATEGIES]
        clear = {"fall": sum(one.high < 0 for one in changes), "rise": sum(one.low > 0 for one in changes)}
        verdict = " and ".join(f"a clear {way} for {count} of 3" for way, count in clear.items() if count)
        return (
            f"Accuracy is {self.hits(BASE).mean():.0%} with no adapter, "
            f"{span([self.hits(kind).mean() for kind in STRATEGIES])} with a strategy's "
            f"({verdict or 'no clear change'}), and {self.hits(STYLE).mean():.0%} with the style-only control."
        )

    @property
    def cosine_sentence(self) -> str:
        across, reruns = (np.mean(self.groups[group]) for group in (ACROSS, RERUNS))
        return f"The updates' mean cosine is {across:z.3f} across strategies and {reruns:z.3f} between reruns of one."

    def accuracy_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "adapter": NAMES[kind],
                "accuracy": str(self.accuracy(kind)),
                "against no adapter": "" if kind == BASE else str(self.change(kind)),
                "against style only": str(self.change(kind, STYLE)) if kind in STRATEGIES else "",
                "every step checks": "" if kind == BASE else str(self.sound(kind)),
                "cut off": sum(not one.finished for one in self.replies[kind]),
            }
            for kind in NAMES
        )

    def cosine_table(self) -> pd.DataFrame:
        """Ranges, not intervals: the pairs are few, and share their adapters."""
        return pd.DataFrame(
            {"pairs": group, "n": len(found), "mean": np.mean(found), "least": min(found), "most": max(found)}
            for group, found in self.groups.items()
        )

    def reply_table(self) -> pd.DataFrame:
        faults = {BASE: [None] * len(self.problems)} | {kind: self.faults(kind) for kind in KINDS}
        return pd.DataFrame(
            {"adapter": NAMES[kind], "problem": f"{a} × {b}", "product": a * b, "right": one.answer == a * b}
            | {"reply": one.text, "first fault": found or ""}
            for kind in NAMES
            for (a, b), one, found in zip(self.problems, self.replies[kind], faults[kind], strict=True)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": asdict(self.model),
            "plan": asdict(self.plan),
            "sentence": f"{self.sentence} {self.cosine_sentence}",
            "accuracy": {kind: asdict(self.accuracy(kind)) for kind in NAMES},
            "change": {kind: asdict(self.change(kind)) for kind in KINDS},
            "change_from_style": {kind: asdict(self.change(kind, STYLE)) for kind in STRATEGIES},
            "every_step_checks": {kind: asdict(self.sound(kind)) for kind in KINDS},
            "cosine_groups": export.records(self.cosine_table()),
            "adapters": [asdict(one) for one in self.adapters],
            "cosines": self.cosines,
            "replies": export.records(self.reply_table()),
        }


def _entry(study: AdapterStudy) -> Entry:
    return Entry("Strategy adapters", study.model.name, size=study.size.removesuffix("."))


_read = partial(files.load_json, kind="adapters", shape=AdapterStudy)
ADAPTER_STUDIES = Store("adapter study", "strategies", "{}.json", _read, _entry, prefix="adapters")
RECORDED_STUDY = "adapters"


def recorded_adapter_study() -> AdapterStudy:
    return ADAPTER_STUDIES.open(home.RECORDED / ADAPTER_STUDIES.folder / f"{RECORDED_STUDY}.json")


def load_adapter_study(name: str | Path) -> AdapterStudy:
    """A saved adapter study by name or title, or a file."""
    return ADAPTER_STUDIES.load(name)
