"""The Surrogates page: which simple account predicts a model's margins, and whether it keeps one scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from numlens.analyses.conversion.study import CONVERSIONS, MOST_PAIRS, Conversion, conversion, least_pairs
from numlens.analyses.decimals.study import EXAMPLES, Decimals, decimal_rows, weigh_decimals
from numlens.analyses.spelling.study import PAIRS, SPELLINGS, SpellingStudy, spelling_study
from numlens.analyses.surrogates import figures
from numlens.analyses.surrogates.study import METRICS, Surrogates, surrogates
from numlens.analyses.sweep.choosing import StudyOptions, pair_table, study_origin
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.core.store import Saved, Store
from numlens.errors import InputError
from numlens.quantities.settings import DECIMALS
from numlens.views.presenter import Code, Models, Presenter, call
from numlens.views.view import Chart, Finding, Note, Part, Table, View

_MEANINGS = {
    "r2_lm": "R²_LM is how much of the model's margin a feature set predicts, on pairs that it was not fitted to.",
    "r2_rule": "R²_Rule is how much of the true difference, the Quantity Margin (QM), a feature set predicts.",
    "predictivity": "Predictivity is R²_LM × (R²_LM / R²_Rule): high for a set that fits the model but not the truth.",
    "delta_r2": "ΔR² is a feature set's gain over the true difference, the Quantity Margin, in predicting the model.",
    "partial_r2": "Partial R² is the share of what the Quantity Margin leaves that a feature set explains when added.",
}
MEASURES = {label: name for name, label in METRICS.items()}


@dataclass(frozen=True)
class ScaleTest:
    """A study that asks the model pairs of its own."""

    store: Store[Any]
    result: type
    run: Callable[..., object]
    usual_pairs: Callable[[str], int]  # of a setting
    tokens_a_pair: int  # roughly


TESTS = {
    "conversion": ScaleTest(CONVERSIONS, Conversion, conversion, least_pairs, 30),
    "spelling": ScaleTest(SPELLINGS, SpellingStudy, spelling_study, lambda _: PAIRS, 330),
}


class SurrogatesOptions(StudyOptions):
    page = "Surrogates"
    metric: Literal[*MEASURES] = METRICS["r2_lm"]  # type: ignore[valid-type]
    target: Literal["summed", "per-token"] = "summed"
    subset: Literal["all", "boundary"] = "all"
    length: bool = True
    view: Literal["surrogates", "conversion", "spelling", "decimals"] = "surrogates"
    test: str | None = None  # the name of a saved conversion test or spelling study; by default the model's
    new: bool = False  # the form for another is open
    setting: str = "metric-length"
    n: int | None = Field(None, ge=2, le=MOST_PAIRS)
    seed: int = Field(0, ge=0, le=10**9)

    @property
    def saved(self) -> Saved[Study]:
        if self.view != DECIMALS or self.study:
            return super().saved
        offered = decimal_studies()
        if not offered:
            raise InputError("There is no study of decimals yet. Run a new one.")
        return self.nearest(offered)

    @property
    def saved_test(self) -> Saved[Any]:
        store = TESTS[self.view].store
        if self.test:
            return store.require(self.test)
        offered = store.list()
        if not offered:
            raise InputError(f"There is no {store.kind} yet. Run a new one.")
        return self.nearest(sorted(offered, key=lambda saved: saved.load().setting != self.setting))


def decimal_studies() -> list[Saved[Study]]:
    """Those that begin with such a pair, the largest first."""
    found = [saved for saved in STUDIES.list() if len(decimal_rows(saved.load().rows.head(1)))]
    return sorted(found, key=lambda saved: -saved.load().about.n)


def decimals_view(found: Decimals) -> View:
    kinds = "; ".join(f"{kind}, as in {example}" for kind, example in EXAMPLES.items())
    parts: list[Part] = [study_origin(found.study), Finding(found.sentence)]
    parts += [Chart("decimal-accuracy", figures.decimal_accuracy(found))]
    if found.weights:
        parts += [Chart("decimal-weights", figures.decimal_weights(found), found.weights_sentence)]
    parts += [
        Note(found.weights_sentence),
        Note(
            "The digits read a fraction as a whole number, so that .11 beats .9, and the length favours the longer "
            f"fraction. The kinds of pair: {kinds}. n = {len(found.rows):,}."
        ),
        Table("decimal-accuracy", found.accuracy_table()),
        *[Table("decimal-weights", found.weight_table())] * bool(found.weights),
        pair_table("decimal-pairs", found.rows, found.study.about.made_for),
    ]
    return View("Decimals", parts)


def fits_view(found: Surrogates, metric: str = "r2_lm", boundary: bool = False) -> View:
    parts: list[Part] = [Finding(found.sentence)]
    if boundary and not found.boundary_fits:
        few = Note(f"{found.boundary_sentence} A sweep sampled by bins has more.", warning=True)
        return View("Surrogates", [*parts, few])
    parts.append(Note(found.boundary_sentence if boundary else found.best_sentence))
    parts.append(Note(f"{_MEANINGS[metric]} n = {found.boundary_n if boundary else found.n:,}."))
    parts += [Chart("surrogates", figures.surrogate_fits(found, metric, boundary))]
    return View("Surrogates", [*parts, Table("surrogates", found.table(boundary))])


def compute(options: SurrogatesOptions, models: Models) -> Surrogates | Decimals | Conversion | SpellingStudy:
    if options.view in TESTS:
        found: Conversion | SpellingStudy = options.saved_test.load()
        return found
    if options.view == DECIMALS:
        return weigh_decimals(options.saved.load())
    return surrogates(options.saved.load(), options.target, options.length)


def view(options: SurrogatesOptions, found: Surrogates | Decimals | Conversion | SpellingStudy) -> View:
    if not isinstance(found, Surrogates | Decimals):
        other = [] if options.test else options.stand_in(options.saved_test.entry.model)
        return View(options.page, other) + found.view()
    other = [] if options.study else options.stand_in(options.saved.entry.model)
    if isinstance(found, Decimals):
        return View(options.page, other) + found.view()
    origin = View(options.page, [*other, study_origin(options.saved.load())])
    return origin + found.view(metric=MEASURES[options.metric], boundary=options.subset == "boundary")


def script(options: SurrogatesOptions) -> list[str]:
    test = TESTS.get(options.view)
    if test:
        loading = call(f"numlens.{test.result.__name__}.load", options.test or options.saved_test.name)
        return [f"# numlens.{test.run.__name__} makes a new one.", f"result = {loading}", "view = result.view()"]
    if options.view == DECIMALS:
        return [options.loading, "result = numlens.weigh_decimals(study)", "view = result.view()"]
    shown = call("result.view", metric=MEASURES[options.metric], boundary=options.subset == "boundary")
    fitted = call("numlens.surrogates", Code("study"), options.target, length_control=options.length)
    return [options.loading, f"result = {fitted}", f"view = {shown}"]


PRESENTER = Presenter(SurrogatesOptions, compute, view, script)
