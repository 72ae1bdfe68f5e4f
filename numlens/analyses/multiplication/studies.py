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
RECORDED = "recorded"  # the name of the study in that file
#: What accuracy is fitted to: each is a property of `Problem`.
COUNTS = {"load": "load C", "multiplications": "digit multiplications", "carries": "carries"}

#: A problem's operands, the reply with its product, and the reply with its operands.
Replies = tuple[int, int, str, str]

_NEWTON_STEPS = 30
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
        """The fitted accuracy at these counts, if there is a fit."""
        if self.intercept is None or self.slope is None:
            return None
        return expit(self.intercept.value + self.slope.value * counts)


def _logistic_regression(design: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """(resamples, 2) coefficients by Newton's method. Hits and trials are (resamples, rows of the design)."""
    weights = np.zeros((len(hits), 2))
    for _ in range(_NEWTON_STEPS):
        chance = expit(weights @ design.T)
        gradient = (hits - trials * chance) @ design - _RIDGE * weights
        curvature = np.einsum("rc,ci,cj->rij", trials * chance * (1 - chance), design, design) + _RIDGE * np.eye(2)
        weights += np.linalg.solve(curvature, gradient[..., None])[..., 0]
    return weights


def _deviance(logits: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return (trials * np.logaddexp(0, logits) - hits * logits).sum(axis=1)


def _goodness_of_fit(logits: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each resample, the R² of the accuracy at each count, and McFadden's R² of single answers."""
    overall = hits.sum(axis=1, keepdims=True) / trials.sum(axis=1, keepdims=True)
    accuracy = hits / np.maximum(trials, 1)
    residual = (trials * (accuracy - expit(logits)) ** 2).sum(axis=1)
    total = (trials * (accuracy - overall) ** 2).sum(axis=1)
    null_logits = np.log(overall / (1 - overall))
    return 1 - residual / total, 1 - _deviance(logits, hits, trials) / _deviance(null_logits, hits, trials)


def fit(counts: np.ndarray, right: np.ndarray) -> LoadFit:
    """Fit the accuracy to a count by maximum likelihood, with intervals from resampling the problems."""
    right = np.asarray(right, bool)
    n = len(right)
    levels, level_of_problem = np.unique(np.asarray(counts, float), return_inverse=True)
    if len(levels) < 2 or right.all() or not right.any():
        return LoadFit()
    is_at_level = np.eye(len(levels))[level_of_problem]  # (problems, levels)
    draws = resamples(n)
    trials = draws @ is_at_level  # (resamples, levels)
    hits = draws @ (is_at_level * right[:, None])

    centre = np.mean(counts)
    spread = np.std(counts)
    design = np.column_stack([np.ones(len(levels)), (levels - centre) / spread])
    weights = _logistic_regression(design, hits, trials)
    logits = weights @ design.T
    answers_alike = np.isin(hits.sum(axis=1), (0, n))
    counts_alike = (trials > 0).sum(axis=1) < 2
    weights[answers_alike | counts_alike] = np.nan  # such a resample has no fit
    slope = weights[:, 1] / spread
    intercept = weights[:, 0] - slope * centre
    with np.errstate(divide="ignore", invalid="ignore"):
        r2, pseudo_r2 = _goodness_of_fit(logits, hits, trials)
        half = np.where(slope < 0, -intercept / slope, np.nan)
    return LoadFit(
        intercept=bootstrapped(intercept, n),
        slope=bootstrapped(slope, n),
        half=bootstrapped(half, n) if levels[0] <= half[0] <= levels[-1] else None,
        r2=bootstrapped(r2, n),
        pseudo_r2=bootstrapped(pseudo_r2, n),
    )


@dataclass(frozen=True)
class ModalityRun:
    """One model's replies in one modality."""

    source: Respondent
    replies: list[Replies]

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
        """How many wrong answers only repeat an operand."""
        operands = [(a, b) for a, b, _, _ in self.replies]
        return sum(
            product.outcome != "right" and product.answer in pair
            for product, pair in zip(self.products, operands, strict=True)
        )

    @property
    def sentence(self) -> str:
        return self.sentence_against("load")

    def sentence_against(self, count: str) -> str:
        sentence = f"From {NAMES[self.source.modality]}, {self.source.who} gets {self.accuracy.value:.0%} right"
        half = self.fits[count].half
        if half:
            point = f"a load of {half.value:.0f}" if count == "load" else f"{half.value:.1f} {COUNTS[count]}"
            sentence += f", falling through 50% at {point}"
        if self.perception_when_wrong:
            sentence += f"; it had read both operands in {self.perception_when_wrong.value:.0%} of its failures"
        return f"{sentence}."

    def to_dict(self) -> dict[str, Any]:
        return {
            **asdict(self.source),
            "label": self.source.label,
            "accuracy": asdict(self.accuracy),
            "perception": asdict(self.perception),
            "perception_when_wrong": asdict(self.perception_when_wrong) if self.perception_when_wrong else None,
            "outcomes": self.outcomes,
            "copies": self.copies,
            "fits": {count: asdict(load_fit) for count, load_fit in self.fits.items()},
            "rows": [product.row() for product in self.products],
        }


def study_name(recipe: ProductSet, sources: list[Respondent]) -> str:
    return f"n{recipe.n}-seed{recipe.seed}-digits{recipe.max_digits}-{digest(sources)[:6]}"


def _shown(estimate: Estimate | None, digits: int = 2) -> str:
    if estimate is None:
        return "–"
    return f"{estimate.value:z.{digits}f} [{estimate.low:z.{digits}f}, {estimate.high:z.{digits}f}]"


@dataclass(frozen=True)
class ProductStudy(Result):
    """One set of problems, as each model answered it in each modality."""

    shown_by = "multiplication.view:study_view"

    recipe: ProductSet
    runs: list[ModalityRun]

    def __post_init__(self) -> None:
        if not self.runs or any(len(run.replies) != self.recipe.n for run in self.runs):
            raise InputError("A study needs at least one modality, and a reply to every problem in each.")

    @property
    def name(self) -> str:
        return study_name(self.recipe, [run.source for run in self.runs])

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
                "50% point": _shown(load_fit.half, 1),
                "slope": _shown(load_fit.slope, 3),
                "R²": _shown(load_fit.r2),
                "McFadden's R²": _shown(load_fit.pseudo_r2),
            }
            for run in self.runs
            for name, load_fit in run.fits.items()
        ]

    def gaps(self) -> list[tuple[Respondent, Estimate]]:
        """Each run's accuracy less that of the same model on numerals, paired by problem."""
        on_numerals = {run.source.model: run for run in self.runs if run.source.modality == "text"}
        gaps = []
        for run in self.runs:
            baseline = on_numerals.get(run.source.model)
            if baseline and baseline is not run:
                gaps.append((run.source, paired_difference(run.right, baseline.right)))
        return gaps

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
        """Write the study to a file or, by default, among the saved studies, which the page lists."""
        if path is None:
            PRODUCT_STUDIES.put(self.name, self)
            return PRODUCT_STUDIES.path(self.name)
        with keeping_earlier(path) as place:
            _write(self, place)
        return path


def _entry(study: ProductStudy) -> Entry:
    modalities = listed(list(dict.fromkeys(NAMES[run.source.modality] for run in study.runs)))
    models = tuple(dict.fromkeys(run.source.model for run in study.runs))
    names = ", ".join(dict.fromkeys(short(model.name) for model in models))
    entry = Entry(f"Products as {modalities}", names, size=str(study.recipe), identities=models)
    return entry.opened_on("Multiplication", "products", view="many products")


_read = partial(files.load_json, kind="multiplication", shape=ProductStudy)
_write = files.json_writer("multiplication")
PRODUCT_STUDIES = Store("product study", "multiplication", "{}.json", _read, _entry, prefix="n", write=_write)


def list_product_studies() -> list[Saved[ProductStudy]]:
    """The recorded study, then the user's."""
    path = home.RECORDED / FILE
    recorded = Saved(PRODUCT_STUDIES, RECORDED, path, recorded=True, entry=_entry(PRODUCT_STUDIES.open(path)))
    return [recorded, *PRODUCT_STUDIES.list()]


def load_product_study(name: str | Path = RECORDED) -> ProductStudy:
    """The recorded study, a saved one by name or title, or a file."""
    return PRODUCT_STUDIES.open(home.RECORDED / FILE) if name == RECORDED else PRODUCT_STUDIES.load(name)
