"""An adapter study's results, what follows from them, and their store."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.multiplication.reading import read_answer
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

#: The sorts of pairs of adapters whose cosines are reported.
RERUNS = "reruns of one strategy"
ACROSS = "across strategies"
WITH_STYLE = "a strategy and the style control"
SHARED = "across strategies, from one start"


@dataclass(frozen=True)
class Trained:
    """What a study keeps of one of its adapters."""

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
        answer = self.reply.answer
        product = self.a * self.b
        answers = "gives no answer" if answer is None else f"answers {answer}"
        verdict = "which is right" if answer == product else f"and the product is {product}"
        steps = f"The first fault: {self.fault}" if self.fault else "Every step checks."
        return f"With the {LABELS[self.kind]} adapter the model {answers}, {verdict}. {steps}"

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "answer": self.reply.answer, "fault": self.fault, "sentence": self.sentence}


def _group(first: Trained, second: Trained) -> str | None:
    """Which sort of pair two adapters are, if any that is reported.

    Adapters of one run share their initial A and their problems, so those pairs are kept apart.
    """
    controls = (first.kind, second.kind).count(STYLE)
    if first.run == second.run:
        return SHARED if controls == 0 else None
    if controls:
        return WITH_STYLE if controls == 1 else None
    return RERUNS if first.kind == second.kind else ACROSS


@dataclass(frozen=True)
class AdapterStudy(Result):
    """Adapters of each kind: their replies on held-out products, and the cosines of their updates."""

    shown_by = "strategies.view:adapters_view"

    model: Identity
    plan: AdapterPlan
    problems: tuple[Operands, ...]  # held out
    replies: dict[str, tuple[Reply, ...]]  # of the base model, and of each kind's first run
    adapters: tuple[Trained, ...]
    cosines: tuple[tuple[float, ...], ...]  # between the adapters' updates

    def hits(self, kind: str) -> np.ndarray:
        """For each held-out problem, whether it was answered right."""
        answered = zip(self.problems, self.replies[kind], strict=True)
        return np.array([reply.answer == a * b for (a, b), reply in answered])

    def accuracy(self, kind: str) -> Estimate:
        return intervals.proportion(self.hits(kind))

    def change(self, kind: str, against: str = BASE) -> Estimate:
        """The difference in accuracy, paired by problem."""
        return intervals.paired_difference(self.hits(kind), self.hits(against))

    def faults(self, kind: str) -> list[str | None]:
        """What the checker of the training traces finds wrong with each of an adapter's replies."""
        answered = zip(self.problems, self.replies[kind], strict=True)
        return [fault(kind, a, b, reply.text) for (a, b), reply in answered]

    def sound(self, kind: str) -> Estimate:
        """The share of an adapter's replies in which every step checks."""
        return intervals.proportion([first_fault is None for first_fault in self.faults(kind)])

    @property
    def groups(self) -> dict[str, list[float]]:
        """The cosines of each sort of pair."""
        cosines: dict[str, list[float]] = {group: [] for group in (RERUNS, ACROSS, WITH_STYLE, SHARED)}
        for (i, first), (j, second) in combinations(enumerate(self.adapters), 2):
            group = _group(first, second)
            if group:
                cosines[group].append(self.cosines[i][j])
        return cosines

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
        accuracies = [self.hits(kind).mean() for kind in STRATEGIES]
        lowest = f"{min(accuracies):.0%}"
        highest = f"{max(accuracies):.0%}"
        span = lowest if lowest == highest else f"{lowest} to {highest}"
        changes = [self.change(kind) for kind in STRATEGIES]
        clear_changes = {
            "fall": sum(change.high < 0 for change in changes),
            "rise": sum(change.low > 0 for change in changes),
        }
        verdict = " and ".join(f"a clear {way} for {count} of 3" for way, count in clear_changes.items() if count)
        return (
            f"Accuracy is {self.hits(BASE).mean():.0%} with no adapter, {span} with a strategy's "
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
                "cut off": sum(not reply.finished for reply in self.replies[kind]),
            }
            for kind in NAMES
        )

    def cosine_table(self) -> pd.DataFrame:
        """It gives ranges and no intervals, since the pairs are few and share their adapters."""
        return pd.DataFrame(
            {"pairs": group, "n": len(cosines), "mean": np.mean(cosines), "least": min(cosines), "most": max(cosines)}
            for group, cosines in self.groups.items()
        )

    def reply_table(self) -> pd.DataFrame:
        rows = []
        for kind in NAMES:
            faults = [None] * len(self.problems) if kind == BASE else self.faults(kind)
            for (a, b), reply, first_fault in zip(self.problems, self.replies[kind], faults, strict=True):
                rows.append(
                    {
                        "adapter": NAMES[kind],
                        "problem": f"{a} × {b}",
                        "product": a * b,
                        "right": reply.answer == a * b,
                        "reply": reply.text,
                        "first fault": first_fault or "",
                    }
                )
        return pd.DataFrame(rows)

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
            "adapters": [asdict(adapter) for adapter in self.adapters],
            "cosines": self.cosines,
            "replies": export.records(self.reply_table()),
        }


def _entry(study: AdapterStudy) -> Entry:
    entry = Entry("Strategy adapters", study.model.name, size=study.size.removesuffix("."), identities=(study.model,))
    return entry.opened_on("Multiplication", "adapters", view="strategy adapters")


_read = partial(files.load_json, kind="adapters", shape=AdapterStudy)
_write = files.json_writer("adapters")
ADAPTER_STUDIES = Store("adapter study", "strategies", "{}.json", _read, _entry, prefix="adapters", write=_write)
RECORDED_STUDY = "adapters"


def recorded_adapter_study() -> AdapterStudy:
    return ADAPTER_STUDIES.open(home.RECORDED / ADAPTER_STUDIES.folder / f"{RECORDED_STUDY}.json")


def load_adapter_study(name: str | Path) -> AdapterStudy:
    """A saved adapter study by name or title, or a file."""
    return ADAPTER_STUDIES.load(name)
