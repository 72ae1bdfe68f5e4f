"""The Surrogates page: which simple account predicts a model's margins, and whether it keeps one scale."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from numlens.analyses.conversion.study import CONVERSIONS, MOST_PAIRS, Conversion, conversion, least_pairs, require_size
from numlens.analyses.decimals.study import Decimals, decimal_rows, weigh_decimals
from numlens.analyses.spelling.study import PAIRS, SPELLINGS, SpellingStudy, require_spellable, spelling_study
from numlens.analyses.surrogates.study import LEAST_ROWS, METRICS, Surrogates, surrogates
from numlens.analyses.sweep.choosing import StudyOptions, study_origin
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.core.store import Saved, Store
from numlens.errors import InputError
from numlens.quantities.settings import DECIMALS
from numlens.views.presenter import Code, Models, Presenter, call
from numlens.views.saved import for_model, opening, stand_in
from numlens.views.view import Part, View

MEASURES = {label: name for name, label in METRICS.items()}


@dataclass(frozen=True)
class ScaleTest:
    """A study that asks the model pairs of its own."""

    store: Store[Any]
    result: type
    run: Callable[..., object]
    usual_pairs: Callable[[str], int]  # of a setting
    check: Callable[[str, int], object]  # refuses a setting or a number of pairs, with no model
    tokens_a_pair: int  # roughly


TESTS = {
    "conversion": ScaleTest(CONVERSIONS, Conversion, conversion, least_pairs, require_size, 30),
    "spelling": ScaleTest(SPELLINGS, SpellingStudy, spelling_study, lambda _: PAIRS, require_spellable, 330),
}
Computed = Surrogates | Decimals | Conversion | SpellingStudy


class SurrogatesOptions(StudyOptions):
    page = "Surrogates"
    metric: Literal[*MEASURES] = METRICS["r2_lm"]  # type: ignore[valid-type]
    target: Literal["summed", "per-token"] = "summed"
    subset: Literal["all", "boundary"] = "all"
    length: bool = True
    view: Literal["surrogates", "conversion", "spelling", "decimals"] = "surrogates"
    test: str | None = None  # the name of a saved conversion test or spelling study; by default the model's
    decimals: str | None = None  # the study of that view; by default `study` if it is of decimals, or else the model's
    new: bool = False  # the form for another is open
    setting: str = "metric-length"
    n: int | None = Field(None, ge=2, le=MOST_PAIRS)
    seed: int = Field(0, ge=0, le=10**9)

    def can_show(self, study: Study) -> bool:
        return study.rows["quantity_margin"].count() >= LEAST_ROWS

    @property
    def saved(self) -> Saved[Study]:
        if self.view != DECIMALS:
            return super().saved
        if self.decimals:
            return STUDIES.require(self.decimals)
        offered = decimal_studies()
        for saved in offered:
            if self.study in (saved.name, saved.entry.title):
                return saved
        return self._opening(offered, "study of decimals")

    @property
    def saved_test(self) -> Saved[Any]:
        """One that was chosen in the other of these two views is passed over, and so is kept for that view."""
        store = TESTS[self.view].store
        others = tuple(test.store.prefix for test in TESTS.values() if test.store is not store)
        if self.test and not self.test.startswith(others):
            return store.require(self.test)
        offered = store.list()
        of_the_setting = [saved for saved in for_model(offered, self.model) if saved.load().setting == self.setting]
        return self._opening(of_the_setting or offered, store.kind)

    def _opening(self, offered: list[Saved[Any]], kind: str) -> Saved[Any]:
        prompt = None
        with suppress(InputError):  # a page that shows saved work needs no usable template
            prompt = self.asked
        saved = opening(offered, self.model, prompt)
        if saved is None:
            raise InputError(f"There is no {kind} yet. Run a new one.")
        return saved


def decimal_studies() -> list[Saved[Study]]:
    """Those that begin with such a pair, the largest first."""
    studies = [saved for saved in STUDIES.list() if len(decimal_rows(saved.load().rows.head(1)))]
    return sorted(studies, key=lambda saved: -saved.load().about.n)


def compute(options: SurrogatesOptions, models: Models) -> Computed:
    if options.view in TESTS:
        test: Conversion | SpellingStudy = options.saved_test.load()
        return test
    if options.view == DECIMALS:
        return weigh_decimals(options.saved.load())
    return surrogates(options.saved.load(), options.target, options.length)


def _whose(options: SurrogatesOptions) -> list[Part]:
    """Says so where the result that opened by default is another model's."""
    if options.view in TESTS:
        shown = options.saved_test
        offered = TESTS[options.view].store.list()
    else:
        shown = options.saved
        offered = decimal_studies() if options.view == DECIMALS else STUDIES.list()
    if shown.name in (options.test, options.study, options.decimals):
        return []
    return [*stand_in(shown, offered, options.model)]


def view(options: SurrogatesOptions, result: Computed) -> View:
    head = View(options.page, _whose(options))
    if not isinstance(result, Surrogates):
        return head + result.view()
    head.parts.append(study_origin(options.saved.load()))
    return head + result.view(metric=MEASURES[options.metric], boundary=options.subset == "boundary")


def script(options: SurrogatesOptions) -> list[str]:
    test = TESTS.get(options.view)
    if test:
        loading = call(f"numlens.{test.result.__name__}.load", options.saved_test.name)
        return [f"# numlens.{test.run.__name__} makes a new one.", f"result = {loading}", "view = result.view()"]
    if options.view == DECIMALS:
        return [options.loading, "result = numlens.weigh_decimals(study)", "view = result.view()"]
    shown = call("result.view", metric=MEASURES[options.metric], boundary=options.subset == "boundary")
    fitted = call("numlens.surrogates", Code("study"), options.target, length_control=options.length)
    return [options.loading, f"result = {fitted}", f"view = {shown}"]


PRESENTER = Presenter(SurrogatesOptions, compute, view, script)
