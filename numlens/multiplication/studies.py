"""The same problems in several modalities: accuracy against load, and where the failures come from."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.errors import InputError
from numlens.intervals import Estimate, mean, proportion
from numlens.multiplication.fits import Fit, fit
from numlens.multiplication.problems import DEFAULT_DIGITS, Problem, generate
from numlens.multiplication.products import NAMES, OUTCOMES, Product, Source
from numlens.store import files, home
from numlens.store.cache import key
from numlens.store.shown import Shown

FILE = "multiplication.json"
#: What accuracy is fitted to: each is a property of `Problem`.
COUNTS = {"load": "load C", "multiplications": "digit multiplications", "carries": "carries"}


@dataclass(frozen=True)
class ProductSet:
    n: int = 200
    seed: int = 0
    max_digits: int = DEFAULT_DIGITS

    def __str__(self) -> str:
        return f"{self.n:,} problems of seed {self.seed}, with up to {self.max_digits} digits"

    def problems(self) -> list[Problem]:
        return generate(self.n, self.seed, self.max_digits)


@dataclass(frozen=True)
class Run:
    """One model's replies in one modality."""

    source: Source
    #: Each problem's operands, the reply with its product, and the reply with its operands.
    replies: list[tuple[int, int, str, str]]

    @cached_property
    def products(self) -> list[Product]:
        return [Product(self.source, Problem(a, b), reply, reading) for a, b, reply, reading in self.replies]

    @cached_property
    def right(self) -> np.ndarray:
        return np.array([product.outcome == "right" for product in self.products])

    def counts(self, name: str) -> np.ndarray:
        return np.array([getattr(product.problem, name) for product in self.products])

    @cached_property
    def fits(self) -> dict[str, Fit]:
        return {name: fit(self.counts(name), self.right) for name in COUNTS}

    @cached_property
    def accuracy(self) -> Estimate:
        return proportion(self.right)

    @cached_property
    def perception(self) -> Estimate:
        return proportion([bool(product.read_right) for product in self.products])

    @cached_property
    def perception_when_wrong(self) -> Estimate | None:
        """The share of failures in which both operands were read right."""
        read = [bool(product.read_right) for product in self.products if product.outcome != "right"]
        return proportion(read) if read else None

    @property
    def outcomes(self) -> dict[str, int]:
        return dict.fromkeys(OUTCOMES, 0) | Counter(product.outcome for product in self.products)

    @property
    def copies(self) -> int:
        """Wrong answers that only repeat an operand."""
        return sum(p.outcome != "right" and p.answer in r[:2] for p, r in zip(self.products, self.replies, strict=True))

    @property
    def sentence(self) -> str:
        opening = f"From {NAMES[self.source.modality]}, {self.source.who} gets {self.accuracy.value:.0%} right"
        half = self.fits["load"].half
        drop = f", falling through 50% at a load of {half.value:.0f}" if half else ""
        read = self.perception_when_wrong
        return opening + drop + (f"; it had read both operands in {read.value:.0%} of its failures." if read else ".")

    def to_dict(self) -> dict[str, Any]:
        estimates = {name: getattr(self, name) for name in ("accuracy", "perception", "perception_when_wrong")}
        return {
            **asdict(self.source),
            "label": self.source.label,
            **{name: estimate and asdict(estimate) for name, estimate in estimates.items()},
            "outcomes": self.outcomes,
            "copies": self.copies,
            "fits": {name: asdict(one) for name, one in self.fits.items()},
            "rows": [product.row() for product in self.products],
        }


def _shown(estimate: Estimate | None, digits: int = 2) -> str:
    if estimate is None:
        return "–"
    return f"{estimate.value:z.{digits}f} [{estimate.low:z.{digits}f}, {estimate.high:z.{digits}f}]"


@dataclass(frozen=True)
class ProductStudy(Shown):
    recipe: ProductSet
    runs: list[Run]

    def __post_init__(self) -> None:
        if not self.runs or any(len(run.replies) != self.recipe.n for run in self.runs):
            raise InputError("A study needs at least one modality, and a reply to every problem in each.")

    @property
    def name(self) -> str:
        sources = key([run.source for run in self.runs])[:6]
        return f"n{self.recipe.n}-seed{self.recipe.seed}-digits{self.recipe.max_digits}-{sources}"

    @property
    def sentence(self) -> str:
        return self.runs[0].sentence

    def accuracies(self) -> list[dict[str, Any]]:
        return [
            {
                "modality": NAMES[run.source.modality],
                "model": run.source.who,
                "n": run.accuracy.n,
                "accuracy": _shown(run.accuracy),
                "operands read": _shown(run.perception),
                "read in failures": _shown(run.perception_when_wrong),
                **{outcome: run.outcomes[outcome] for outcome in OUTCOMES[1:]},
                "repeats an operand": run.copies,
            }
            for run in self.runs
        ]

    def fit_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "modality": NAMES[run.source.modality],
                "model": run.source.who,
                "against": COUNTS[name],
                "50% point": _shown(one.half, 1),
                "slope": _shown(one.slope, 3),
                "R²": _shown(one.r2),
                "McFadden's R²": _shown(one.pseudo_r2),
            }
            for run in self.runs
            for name, one in run.fits.items()
        ]

    def gaps(self) -> list[tuple[Source, Estimate]]:
        """Accuracy less that of the same model on numerals, paired by problem."""
        numerals = {run.source.model: run for run in self.runs if run.source.modality == "text"}
        return [
            (run.source, mean(run.right.astype(float) - base.right))
            for run in self.runs
            if (base := numerals.get(run.source.model)) and base is not run
        ]

    def gap_rows(self) -> list[dict[str, Any]]:
        return [
            {"modality": NAMES[source.modality], "model": source.who, "accuracy less that on numerals": _shown(gap)}
            for source, gap in self.gaps()
        ]

    def rows(self) -> pd.DataFrame:
        """Every answer. A long one is text, since a spreadsheet would round it."""
        rows = [{"model": run.source.who, **product.row()} for run in self.runs for product in run.products]
        for row in rows:
            row["answer"] = "" if row["answer"] is None else str(row["answer"])
            row["perceived"] = " and ".join(map(str, row["perceived"] or ()))
        return pd.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **asdict(self.recipe),
            "sentence": self.sentence,
            "runs": [run.to_dict() for run in self.runs],
            "gaps": [{"label": source.label, **asdict(gap)} for source, gap in self.gaps()],
        }

    def save(self, path: Path | None = None) -> Path:
        """By default among the saved studies, which the page lists."""
        path = path or home.folder("multiplication") / f"{self.name}.json"
        files.write(path, files.to_json("multiplication", self))
        return path


def saved_studies() -> list[str]:
    """Their names, the newest first."""
    paths = sorted(home.folder("multiplication").glob("n*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [path.stem for path in paths]


@cache
def _recorded() -> ProductStudy:
    return files.load_json(home.RECORDED / FILE, "multiplication", ProductStudy)


def load_product_study(name: str | Path = "recorded") -> ProductStudy:
    """The recorded study, a saved one by name, or a file."""
    if name == "recorded":
        return _recorded()
    path = home.folder("multiplication") / f"{name}.json" if name in saved_studies() else Path(name)
    return files.load_json(path, "multiplication", ProductStudy)
