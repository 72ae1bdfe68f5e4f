"""The tour's glimpse of one result of each other study."""

from typing import TYPE_CHECKING

import numlens
from numlens.analyses.arithmetic import figures as arithmetic_figures
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import recorded_solutions
from numlens.analyses.multiplication import figures as multiplication_figures
from numlens.analyses.multiplication.studies import COUNTS, load_product_study
from numlens.analyses.scales import figures as scales_figures
from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import RATINGS
from numlens.analyses.scales.embedding import DEFAULT_EMBEDDER
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import analyse
from numlens.analyses.tour.step import Step
from numlens.engine.identity import describe
from numlens.errors import InputError
from numlens.views.view import Origin

if TYPE_CHECKING:
    from numlens.engine.model import Model

_TITLE = "The other studies"
#: What each is asked unless something else is typed.
ASKED = {"arithmetic": "226-68=", "scales": "x/10", "multiplication": "load"}
#: For those that show recorded results alone, all that can be asked.
OPTIONS = {"scales": list(RATINGS), "multiplication": list(COUNTS)}


def _arithmetic(model: "Model | None", asked: str, name: str) -> Step:
    problem, recorded = read_problem(asked), recorded_solutions(name)
    if model:
        solution = numlens.solve(model, problem)
    else:
        solution = next((one for one in recorded if one.problem == problem), recorded[0])
    notice = (
        "" if solution.problem == problem else f"Your problem needs the model, so this is {solution.problem.shown}."
    )
    origin = Origin(f"{describe(solution.model)}.", model is None)
    if not solution.steps:
        return Step("votes", _TITLE, solution.sentence, " ".join(solution.notes), None, origin, notice)
    step = solution.telling_step
    note = f"Arithmetic is a vote of neurons too. After {solution.problem}{step.before}, {step.sentence}"
    return Step("votes", _TITLE, solution.sentence, note, arithmetic_figures.votes(step), origin, notice)


def _scales(asked: str) -> Step:
    """It needs an embedding model, not the running one."""
    scale = make_scale(asked)
    if scale.name not in RATINGS or (measurement := stored.recorded(DEFAULT_EMBEDDER, scale)) is None:
        raise InputError(f"The tour shows the rating scales {', '.join(RATINGS)}. The Scales page takes others.")
    result = analyse(measurement)
    note = "Sentences that differ only in their rating were embedded. Ratings that the model finds alike lie close."
    origin = Origin(measurement.provenance, recorded=True)
    return Step("scale-map", _TITLE, result.sentence, note, scales_figures.scale_map(result), origin)


def _multiplication(asked: str) -> Step:
    """Accuracy against one count of the work, for the model that reads numerals."""
    if asked not in COUNTS:
        raise InputError(f"Unknown count {asked[:40]!r}. Choose from: {', '.join(COUNTS)}.")
    study = load_product_study()
    runs = [run for run in study.runs if run.source.model == study.runs[0].source.model]
    note = (
        "The load C of a product is the digits of both operands times their non-zero digits. Lines are logistic fits."
    )
    origin = Origin(f"{describe(runs[0].source.model)}. {study.recipe}.", recorded=True)
    return Step("load-curves", _TITLE, study.sentence, note, multiplication_figures.load_curves(runs, asked), origin)


def glimpse(model: "Model | None", study: str, asked: str | None, name: str) -> Step:
    """`name` is the model whose recorded results stand in for a running one."""
    if study not in ASKED:
        raise InputError(f"Unknown study {study[:40]!r}. Choose from: {', '.join(ASKED)}.")
    asked = ASKED[study] if asked is None else asked
    if study == "arithmetic":
        return _arithmetic(model, asked, name)
    return _scales(asked) if study == "scales" else _multiplication(asked)
