"""The Arithmetic page: one typed problem, the neurons that vote on its answer, and how much they explain."""

from contextlib import suppress
from dataclasses import dataclass

import numlens
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import Solution, recorded_solution
from numlens.analyses.arithmetic.view import TITLE, solution_sections
from numlens.analyses.neurons.catalogue import Catalogue, Subject, find_catalogue, recorded_catalogue
from numlens.analyses.neurons.choosing import SizeName, loading, sidebar_subject
from numlens.analyses.neurons.sections import Sections, catalogue_origin, findings_sections, joined
from numlens.engine import hub
from numlens.errors import ModelError
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Models, Presenter, call, load_call
from numlens.views.view import Finding, Note, View


class ArithmeticOptions(ModelOptions):
    page = TITLE
    problem: str = "226-68="
    step: int | None = None  # a token of the answer, from 1
    size: SizeName = "quick"


@dataclass(frozen=True)
class SolvedProblem:
    solution: Solution | None  # None for a problem that needs the model, without it
    subject: Subject | None  # of the sidebar's model
    catalogue: Catalogue


def _atlas(name: str, task: str, models: Models) -> tuple[Subject | None, Catalogue | None]:
    """The named model with this operator, and its atlas if it has one."""
    subject = sidebar_subject(name, task, None, models)
    return subject, find_catalogue(subject) if subject else None


def compute(options: ArithmeticOptions, models: Models) -> SolvedProblem:
    problem = read_problem(options.problem)
    task = problem.operator.task
    model = models.language(options.model)
    solution = numlens.solve(model, problem) if model else recorded_solution(problem, options.model)
    subject, catalogue = _atlas(options.model, task, models)
    return SolvedProblem(solution, subject, catalogue or recorded_catalogue(task, options.model))


def sections(options: ArithmeticOptions, result: SolvedProblem) -> Sections:
    if result.solution:
        answer = solution_sections(result.solution, options.step)
    else:
        notice = "Without the model, only the example problems have answers. This is the operator's atlas."
        answer = {"head": View(TITLE, [Note(notice, warning=True), Finding(result.catalogue.sentence)])}
    origin = View(TITLE, [catalogue_origin(result.catalogue)])
    return answer | {"origin": origin} | findings_sections(result.catalogue)


def view(options: ArithmeticOptions, result: SolvedProblem) -> View:
    return joined(TITLE, sections(options, result))


def _is_here(name: str) -> bool:
    with suppress(ModelError):  # loading it says what is wrong with the name
        return hub.find(name) is not None
    return False


def script(options: ArithmeticOptions) -> list[str]:
    """The script asks the model if that is on this machine, or if the problem is not among the recorded ones."""
    problem = read_problem(options.problem)
    task = problem.operator.task
    name = options.model
    if not _is_here(name) and recorded_solution(problem, name):
        lines = [f"result = {call('numlens.recorded_solution', str(problem), name)}  # numlens.solve asks a model"]
    else:
        lines = [f"model = {load_call(name)}", f"result = {call('numlens.solve', MODEL, str(problem))}"]
    _, catalogue = _atlas(name, task, Models())
    catalogue = catalogue or recorded_catalogue(task, name)
    return [
        *lines,
        loading(catalogue.about.subject.name),
        f"view = {call('result.view', step=options.step)} + catalogue.view(findings_only=True)",
    ]


PRESENTER = Presenter(ArithmeticOptions, compute, view, script)
