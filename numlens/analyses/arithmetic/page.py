"""The Arithmetic page: one typed problem, the neurons that vote on its answer, and how much they explain."""

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

import numlens
from numlens.analyses.arithmetic import figures
from numlens.analyses.arithmetic.reading import read_problem
from numlens.analyses.arithmetic.solutions import Solution, recorded_solution
from numlens.analyses.neurons import choosing as catalogues
from numlens.analyses.neurons.catalogue import PLACES, Catalogue, Subject, find_catalogue, recorded_catalogue
from numlens.analyses.neurons.choosing import Sections, SizeName, joined, said_with
from numlens.engine import hub
from numlens.engine.identity import describe
from numlens.errors import ModelError
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Models, Presenter, call, load_call
from numlens.views.view import Finding, Note, Origin, Table, View

_TITLE = "Arithmetic"
_LENS = "Each layer's output is read through the model's final norm and head, as if the model ended there."
_VOTE = "A vote is what a neuron adds to a candidate's logit directly, less the mean over the candidates."
_KINDS = (
    "A direct heuristic adds most to the right token's logit on its own problems. An indirect one's rule holds only "
    "for its activation, though it may still vote. “Satisfied” says whether this problem meets the rule."
)


class ArithmeticOptions(ModelOptions):
    page = _TITLE
    problem: str = "226-68="
    step: int | None = None  # a token of the answer, from 1
    size: SizeName = "quick"


@dataclass(frozen=True)
class SolvedProblem:
    solution: Solution | None  # None for a problem that needs the model, without it
    subject: Subject | None  # of the sidebar's model
    built: bool  # whether the catalogue is that model's
    catalogue: Catalogue


def _sections(found: Solution, number: int | None) -> Sections:
    problem = found.problem
    read = f"It read {problem} after {' and '.join(problem.operator.examples.split())}."
    origin = Origin(f"{describe(found.model)}. {read}", found.recorded)
    head = View(_TITLE, [Finding(found.sentence), origin, *(Note(note, warning=True) for note in found.notes)])
    if not found.steps:
        return {"head": head}
    step = found.step(number)
    rows, by_digit = pd.DataFrame(step.rows()), step.from_atlas and len(found.steps) > 1
    digits = pd.Series([PLACES[step.place]] * len(rows)) if by_digit else None
    links = catalogues.neuron_links(Subject(found.model, problem.operator.task), rows["neuron"], digits)
    voters = f"The atlas's neurons{' for this digit' * by_digit}" if step.from_atlas else "The most active neurons"
    return {
        "head": head,
        "lens": View(_TITLE, [*said_with("digit-lens", figures.digit_lens(step), step.chance(problem)), Note(_LENS)]),
        "votes": View(
            _TITLE, [*said_with("votes", figures.votes(step), step.sentence), Note(f"{_VOTE} {voters} vote.")]
        ),
        "voters": View(_TITLE, [Table("voters", rows.assign(link=links)), Note(_KINDS)]),
    }


def solution_view(found: Solution, step: int | None = None) -> View:
    """`step` is a token of the answer, as `Solution.step` takes it."""
    return joined(_TITLE, _sections(found, step))


def compute(options: ArithmeticOptions, models: Models) -> SolvedProblem:
    problem, name = read_problem(options.problem), options.model
    model, task = models.language(name), problem.operator.task
    solution = numlens.solve(model, problem) if model else recorded_solution(problem, name)
    subject = catalogues.sidebar_subject(name, task, None, models)
    own = find_catalogue(subject) if subject else None
    return SolvedProblem(solution, subject, own is not None, own or recorded_catalogue(task, name))


def sections(options: ArithmeticOptions, found: SolvedProblem) -> Sections:
    lacking = Note("Without the model, only the example problems have answers. This is the operator's atlas.", True)
    first = {"head": View(_TITLE, [lacking, Finding(found.catalogue.sentence)])}
    origin = {"origin": View(_TITLE, [catalogues.catalogue_origin(found.catalogue)])}
    answer = _sections(found.solution, options.step) if found.solution else first
    return answer | origin | catalogues.findings_sections(found.catalogue)


def script(options: ArithmeticOptions) -> list[str]:
    """It asks the model if that is on this machine, or if the problem is not among the recorded ones."""
    problem, name, here = read_problem(options.problem), options.model, False
    with suppress(ModelError):
        here = hub.find(name) is not None
    if not here and recorded_solution(problem, name):
        lines = [f"result = {call('numlens.recorded_solution', str(problem), name)}  # numlens.solve asks a model"]
    else:
        lines = [f"model = {load_call(name)}", f"result = {call('numlens.solve', MODEL, str(problem))}"]
    subject = catalogues.sidebar_subject(name, problem.operator.task, None, Models())
    catalogue = (subject and find_catalogue(subject)) or recorded_catalogue(problem.operator.task, name)
    lines += [catalogues.loading(catalogue.about.subject.name)]
    return [*lines, f"view = {call('result.view', step=options.step)} + catalogue.view(findings_only=True)"]


PRESENTER = Presenter(ArithmeticOptions, compute, lambda *both: joined(_TITLE, sections(*both)), script)
