"""The Surrogates page: which simple account predicts a model's margins."""

from typing import Literal

from numlens import figures
from numlens.comparison.surrogates import LEAST_ROWS, METRICS, Surrogates, surrogates
from numlens.present.presenter import Code, Models, Presenter, call
from numlens.present.studies import StudyOptions, study_origin
from numlens.views.view import Chart, Finding, Note, Part, Table, View

_MEANINGS = {
    "r2_lm": "R²_LM is how much of the model's margin a feature set predicts, on pairs that it was not fitted to.",
    "r2_rule": "R²_Rule is how much of the true difference, the Quantity Margin (QM), a feature set predicts.",
    "predictivity": "Predictivity is R²_LM × (R²_LM / R²_Rule): high for a set that fits the model but not the truth.",
    "delta_r2": "ΔR² is a feature set's gain over the true difference, the Quantity Margin, in predicting the model.",
    "partial_r2": "Partial R² is the share of what the Quantity Margin leaves that a feature set explains when added.",
}
MEASURES = {label: name for name, label in METRICS.items()}


class SurrogatesOptions(StudyOptions):
    page = "Surrogates"
    metric: Literal[*MEASURES] = METRICS["r2_lm"]  # type: ignore[valid-type]
    target: Literal["summed", "per-token"] = "summed"
    subset: Literal["all", "boundary"] = "all"
    length: bool = True


def fits_view(found: Surrogates, metric: str = "r2_lm", boundary: bool = False) -> View:
    parts: list[Part] = [Finding(found.sentence), Note(found.best_sentence)]
    if boundary and not found.boundary_fits:
        few = f"This study has {found.boundary_n} boundary pairs, and a fit needs {LEAST_ROWS}."
        return View("Surrogates", [*parts, Note(f"{few} A sweep sampled by bins has more.", warning=True)])
    parts.append(Note(f"{_MEANINGS[metric]} n = {found.boundary_n if boundary else found.n:,}."))
    parts += [Chart("surrogates", figures.surrogate_fits(found, metric, boundary))]
    return View("Surrogates", [*parts, Table("surrogates", found.table(boundary))])


def compute(options: SurrogatesOptions, models: Models) -> Surrogates:
    return surrogates(options.saved.load(), options.target, options.length)


def view(options: SurrogatesOptions, found: Surrogates) -> View:
    origin = View(options.page, [study_origin(options.saved.load())])
    return origin + found.view(metric=MEASURES[options.metric], boundary=options.subset == "boundary")


def script(options: SurrogatesOptions) -> list[str]:
    shown = call("result.view", metric=MEASURES[options.metric], boundary=options.subset == "boundary")
    fitted = call("numlens.surrogates", Code("study"), options.target, length_control=options.length)
    return [options.loading, f"result = {fitted}", f"view = {shown}"]


PRESENTER = Presenter(SurrogatesOptions, compute, view, script)
