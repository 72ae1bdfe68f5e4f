"""The tour's glimpse of one result of each other study."""

import numlens
from numlens.analyses.arithmetic import figures as arithmetic_figures
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import recorded_solutions
from numlens.analyses.multiplication import figures as multiplication_figures
from numlens.analyses.multiplication.studies import COUNTS, RECORDED, load_product_study
from numlens.analyses.scales import figures as scales_figures
from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import RATINGS
from numlens.analyses.scales.embedding import DEFAULT_EMBEDDER
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import analyse
from numlens.analyses.tour.step import Source, Step
from numlens.analyses.tour.subject import Subject
from numlens.engine.identity import describe, short_name
from numlens.errors import InputError
from numlens.views.links import Link
from numlens.views.view import Origin

_TITLE = "The other studies"
#: What each is asked unless something else is typed.
ASKED = {"arithmetic": "226-68=", "scales": "x/10", "multiplication": "load"}
#: For those that show recorded results alone, all that can be asked.
OPTIONS = {"scales": list(RATINGS), "multiplication": list(COUNTS)}


def _link(subject: Subject, page: str, **choices: str) -> Link:
    return Link.to(page, model=short_name(subject.name) or subject.name, **choices)


def _arithmetic(subject: Subject, asked: str) -> Step:
    problem = read_problem(asked)
    if subject.model:
        solution = numlens.solve(subject.model, problem)
    else:
        recorded = recorded_solutions(subject.recorded_model)
        solution = next((candidate for candidate in recorded if candidate.problem == problem), recorded[0])
    notice = ""
    if solution.problem != problem:
        notice = f"Your problem needs the model, so this is {solution.problem.shown}."
        asked = str(solution.problem)
    source = Source(Origin(f"{describe(solution.model)}.", recorded=subject.model is None), notice)
    further = _link(subject, "Arithmetic", problem=asked)
    if not solution.steps:
        return Step("votes", _TITLE, solution.sentence, " ".join(solution.notes), None, source, further)
    step = solution.telling_step
    note = f"Arithmetic is a vote of neurons too. After {solution.problem}{step.before}, {step.sentence}"
    return Step("votes", _TITLE, solution.sentence, note, arithmetic_figures.votes(step), source, further)


def _scales(subject: Subject, asked: str) -> Step:
    """It needs an embedding model, not the running one."""
    scale = make_scale(asked)
    measurement = stored.recorded(DEFAULT_EMBEDDER, scale) if scale.name in RATINGS else None
    if measurement is None:
        raise InputError(f"The tour shows the rating scales {', '.join(RATINGS)}. The Scales page takes others.")
    result = analyse(measurement)
    note = "Sentences that differ only in their rating were embedded. Ratings that the model finds alike lie close."
    source = Source(Origin(measurement.provenance, recorded=True))
    further = _link(subject, "Scales", scale=scale.name)
    return Step("scale-map", _TITLE, result.sentence, note, scales_figures.scale_map(result), source, further)


def _multiplication(subject: Subject, asked: str) -> Step:
    """Accuracy against one count of the work, for the model that reads numerals."""
    if asked not in COUNTS:
        raise InputError(f"Unknown count {asked[:40]!r}. Choose from: {', '.join(COUNTS)}.")
    study = load_product_study()
    runs = [run for run in study.runs if run.source.model == study.runs[0].source.model]
    note = (
        "The load C of a product is the digits of both operands times their non-zero digits. Lines are logistic fits."
    )
    source = Source(Origin(f"{describe(runs[0].source.model)}. {study.recipe}.", recorded=True))
    further = _link(subject, "Multiplication", view="many products", products=RECORDED, against=COUNTS[asked])
    figure = multiplication_figures.load_curves(runs, asked)
    return Step("load-curves", _TITLE, runs[0].sentence_against(asked), note, figure, source, further)


def glimpse(subject: Subject, study: str, asked: str | None) -> Step:
    if study not in ASKED:
        raise InputError(f"Unknown study {study[:40]!r}. Choose from: {', '.join(ASKED)}.")
    steps = {"arithmetic": _arithmetic, "scales": _scales, "multiplication": _multiplication}
    return steps[study](subject, ASKED[study] if asked is None else asked)
