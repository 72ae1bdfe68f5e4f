"""The view of one solved problem, in named sections that the page lays out."""

import pandas as pd

from numlens.analyses.arithmetic import figures
from numlens.analyses.arithmetic.solutions import Solution, Step
from numlens.analyses.neurons.catalogue import PLACES, Subject
from numlens.analyses.neurons.sections import Sections, joined, neuron_links, said_with
from numlens.engine.identity import describe
from numlens.views.view import Finding, Note, Origin, Table, View

TITLE = "Arithmetic"
_LENS = "Each layer's output is read through the model's final norm and head, as if the model ended there."
_VOTE = "A vote is what a neuron adds to a candidate's logit directly, less the mean over the candidates."
_KINDS = (
    "A direct heuristic adds most to the right token's logit on its own problems. An indirect one's rule holds only "
    "for its activation, though it may still vote. “Satisfied” says whether this problem meets the rule."
)


def _by_digit(solution: Solution, step: Step) -> bool:
    """Whether the step's voters are an atlas's neurons for one digit among several."""
    return step.from_atlas and len(solution.steps) > 1


def _who_votes(solution: Solution, step: Step) -> str:
    if _by_digit(solution, step):
        return "The atlas's neurons for this digit vote."
    return "The atlas's neurons vote." if step.from_atlas else "The most active neurons vote."


def _voters_table(solution: Solution, step: Step) -> Table:
    rows = pd.DataFrame(step.rows())
    digits = pd.Series([PLACES[step.place]] * len(rows)) if _by_digit(solution, step) else None
    links = neuron_links(Subject(solution.model, solution.problem.operator.task), rows["neuron"], digits)
    return Table("voters", rows.assign(link=links))


def solution_sections(solution: Solution, step_number: int | None) -> Sections:
    problem = solution.problem
    examples = " and ".join(problem.prompt.split()[:-1])
    origin = Origin(f"{describe(solution.model)}. It read {problem} after {examples}.", solution.recorded)
    warnings = [Note(note, warning=True) for note in solution.notes]
    head = View(TITLE, [Finding(solution.sentence), origin, *warnings])
    if not solution.steps:
        return {"head": head}
    step = solution.step(step_number)
    lens = said_with("digit-lens", figures.digit_lens(step), step.chance(problem))
    votes = said_with("votes", figures.votes(step), step.sentence)
    return {
        "head": head,
        "lens": View(TITLE, [*lens, Note(_LENS)]),
        "votes": View(TITLE, [*votes, Note(f"{_VOTE} {_who_votes(solution, step)}")]),
        "voters": View(TITLE, [_voters_table(solution, step), Note(_KINDS)]),
    }


def solution_view(solution: Solution, step: int | None = None) -> View:
    """`step` is the number of a token of the answer, as `Solution.step` takes it."""
    return joined(TITLE, solution_sections(solution, step))
