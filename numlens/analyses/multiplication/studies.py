"""The same products in several modalities: accuracy against load, and where the failures come from."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from numlens.analyses.multiplication.problems import Problem, ProductSet
from numlens.analyses.multiplication.products import NAMES, OUTCOMES, Product, Respondent, short
from numlens.core import files, home
from numlens.core.cache import digest
from numlens.core.intervals import Estimate, bootstrapped, paired_difference, proportion, resamples
from numlens.core.keeping import keeping_earlier
from numlens.core.result import Result
from numlens.core.store import Entry, Saved, Store
from numlens.errors import InputError
from numlens.prose import counted, listed

FILE = "multiplication.json"
RECORDED = "recorded"  # that study's name
#: What accuracy is fitted to: each is a property of `Problem`.
COUNTS = {"load": "load C", "multiplications": "digit multiplications", "carries": "carries"}

_STEPS = 30
#: A ridge on the standardised coefficients, which keeps them finite where one count parts right from wrong.
_RIDGE = 1e-3


@dataclass(frozen=True)
class LoadFit:
    """P(right) = σ(intercept + slope · count). All are None if every answer is alike, or every count is."""

    intercept: Estimate | None = None
    slope: Estimate | None = None
    #: The count at which the curve falls through 50%. None unless it does so within the counts that were tried.
    half: Estimate | None = None
    #: Of the accuracy at each count, weighted by its items; and McFadden's, of single answers.
    r2: Estimate | None = None
    pseudo_r2: Estimate | None = None

    def curve(self, counts: np.ndarray) -> np.ndarray | None:
        return expit(self.intercept.value + self.slope.value * counts) if self.intercept and self.slope else None


def _newton(design: np.ndarray, hits: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """(resamples, 2) coefficients, from each resample's hits and tries at each row of the design."""
    weights = np.zeros((len(hits), 2))
    for _ in range(_STEPS):
        chance = expit(weights @ design.T)
        gradient = (hits - tries * chance) @ design - _RIDGE * weights
        curvature = np.einsum("rc,ci,cj->rij", tries * chance * (1 - chance), design, design) + _RIDGE * np.eye(2)
        weights += np.linalg.solve(curvature, gradient[..., None])[..., 0]
    return weights


def _deviance(logits: np.ndarray, hits: np.ndarray, tries: np.ndarray) -> np.ndarray:
    return (tries * np.logaddexp(0, logits) - hits * logits).sum(1)


def fit(counts: np.ndarray, right: np.ndarray) -> LoadFit:
    """By maximum likelihood, with intervals from resampling the items."""
    levels, level = np.unique(np.asarray(counts, float), return_inverse=True)
    right, n = np.asarray(right, bool), len(level)
    if len(levels) < 2 or right.all() or not right.any():
        return LoadFit()
    drawn, at = resamples(n), np.eye(len(levels))[level]
    tries, hits = drawn @ at, drawn @ (at * right[:, None])
    centre, spread = np.mean(counts), np.std(counts)
    design = np.column_stack([np.ones(len(levels)), (levels - centre) / spread])
    weights = _newton(design, hits, tries)
    logits, overall = weights @ design.T, hits.sum(1, keepdims=True) / n
    weights[(overall[:, 0] % 1 == 0) | ((tries > 0).sum(1) < 2)] = np.nan
    slope = weights[:, 1] / spread
    intercept = weights[:, 0] - slope * centre
    with np.errstate(divide="ignore", invalid="ignore"):
        accuracy = hits / np.maximum(tries, 1)
        r2 = 1 - (tries * (accuracy - expit(logits)) ** 2).sum(1) / (tries * (accuracy - overall) ** 2).sum(1)
        pseudo = 1 - _deviance(logits, hits, tries) / _deviance(np.log(overall / (1 - overall)), hits, tries)
        half = np.where(slope < 0, -intercept / slope, np.nan)
    return LoadFit(
        bootstrapped(intercept, n),
        bootstrapped(slope, n),
        bootstrapped(half, n) if levels[0] <= half[0] <= levels[-1] else None,
        bootstrapped(r2, n),
        bootstrapped(pseudo, n),
    )


@dataclass(frozen=True)
class ModalityRun:
    """One model's replies in one modality."""

    source: Respondent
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
    def fits(self) -> dict[str, LoadFit]:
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
        return self.sentence_against("load")

    def sentence_against(self, count: str) -> str:
        opening = f"From {NAMES[self.source.modality]}, {self.source.who} gets {self.accuracy.value:.0%} right"
        half = self.fits[count].half
        point = half and (f"a load of {half.value:.0f}" if count == "load" else f"{half.value:.1f} {COUNTS[count]}")
        drop = f", falling through 50% at {point}" if point else ""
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
class ProductStudy(Result):
    """One set of problems, as each model answered it in each modality."""

    shown_by = "multiplication.page:study_view"

    recipe: ProductSet
    runs: list[ModalityRun]

    def __post_init__(self) -> None:
        if not self.runs or any(len(run.replies) != self.recipe.n for run in self.runs):
            raise InputError("A study needs at least one modality, and a reply to every problem in each.")

    @property
    def name(self) -> str:
        sources = digest([run.source for run in self.runs])[:6]
        return f"n{self.recipe.n}-seed{self.recipe.seed}-digits{self.recipe.max_digits}-{sources}"

    @property
    def sentence(self) -> str:
        return self.runs[0].sentence

    @property
    def failure_sentence(self) -> str:
        counts = {outcome: sum(run.outcomes[outcome] for run in self.runs) for outcome in OUTCOMES}
        return (
            f"Of {counted(sum(counts.values()), 'question')}, the product was right in {counts['right']:,}, "
            f"miscomputed in {counts['miscomputed']:,}, misread in {counts['misread']:,} and missing in "
            f"{counts['no answer']:,}."
        )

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

    def gaps(self) -> list[tuple[Respondent, Estimate]]:
        """Accuracy less that of the same model on numerals, paired by problem."""
        numerals = {run.source.model: run for run in self.runs if run.source.modality == "text"}
        return [
            (run.source, paired_difference(run.right, base.right))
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
        with keeping_earlier(path) if path else PRODUCT_STUDIES.saving(self.name) as place:
            files.write(place, files.to_json("multiplication", self))
        return path or PRODUCT_STUDIES.path(self.name)


def _entry(study: ProductStudy) -> Entry:
    modalities = listed(list(dict.fromkeys(NAMES[run.source.modality] for run in study.runs)))
    models = ", ".join(dict.fromkeys(short(run.source.model.name) for run in study.runs))
    return Entry(f"Products as {modalities}", models, size=str(study.recipe))


_read = partial(files.load_json, kind="multiplication", shape=ProductStudy)
PRODUCT_STUDIES = Store("product study", "multiplication", "{}.json", _read, _entry, prefix="n")


def list_product_studies() -> list[Saved[ProductStudy]]:
    """The recorded one, then the user's."""
    path = home.RECORDED / FILE
    return [Saved(PRODUCT_STUDIES, RECORDED, path, True, _entry(PRODUCT_STUDIES.open(path))), *PRODUCT_STUDIES.list()]


def load_product_study(name: str | Path = RECORDED) -> ProductStudy:
    """The recorded study, a saved one by name or title, or a file."""
    return PRODUCT_STUDIES.open(home.RECORDED / FILE) if name == RECORDED else PRODUCT_STUDIES.load(name)
