"""What a model does with one problem, as plain data, and the examples that are recorded."""

from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from numlens.analyses.arithmetic.problems import OFF_GRID, Problem
from numlens.analyses.arithmetic.reading import read_answer, read_problem
from numlens.analyses.neurons.operands import LARGEST_OPERAND, LARGEST_RESULT
from numlens.core import files, home
from numlens.core.result import Result
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, Identity, hub_name
from numlens.fitted.atlas import UNEXPLAINED

#: How a step shows the token that ends an answer.
LINE_BREAK = "↵"

_NAMES = {"-": "the minus sign", ".": "the decimal point", LINE_BREAK: "the end of the line"}
_DECIMALS = 6


@dataclass(frozen=True)
class LensRow:
    """The residual after one block, read through the final norm and the head."""

    layer: int
    probability: float  # of the step's token
    top: str
    top_probability: float


@dataclass(frozen=True)
class Voter:
    """A neuron that is listed for a step, with its rule if an atlas gives it one."""

    layer: int
    index: int
    activation: float
    label: str
    score: float | None  # None without an atlas
    direct: bool
    satisfied: bool | None  # whether this problem satisfies its rule; None without one
    votes: list[float]  # its direct share of each candidate's logit, centred over the candidates

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"

    @property
    def kind(self) -> str:
        if self.label == UNEXPLAINED:
            return ""
        return "direct" if self.direct else "indirect"


@dataclass(frozen=True)
class Step:
    """One decision: the next token of the true answer, given those before it."""

    place: int  # how many digits follow it
    before: str
    token: str
    lens: list[LensRow]
    candidates: list[str]
    neurons: list[Voter]  # those with the largest votes, whichever candidate gets them
    rest: list[float]  # the summed votes of the other voters
    voters: int
    from_atlas: bool  # whether the voters are the atlas's neurons, or else the most active ones

    @property
    def chosen(self) -> str:
        return self.lens[-1].top

    @property
    def name(self) -> str:
        """Its token, as a sentence calls it."""
        return _NAMES.get(self.token, self.token)

    @property
    def totals(self) -> list[float]:
        return np.sum([self.rest, *(neuron.votes for neuron in self.neurons)], axis=0).tolist()

    def rows(self) -> list[dict[str, object]]:
        """The listed neurons, as a table."""
        right = self.candidates.index(self.token)
        return [
            {
                "neuron": neuron.name,
                "rule": neuron.label if self.from_atlas else "not in an atlas",
                "kind": neuron.kind,
                "satisfied": {True: "yes", False: "no", None: ""}[neuron.satisfied],
                "activation": neuron.activation,
                f"vote for {self.token}": neuron.votes[right],
                "votes most for": self.candidates[int(np.argmax(neuron.votes))],
            }
            for neuron in self.neurons
        ]

    def chance(self, problem: Problem) -> str:
        """A sentence on the probability of its token."""
        last = self.lens[-1]
        sentence = f"After {problem}{self.before}, the model gives {self.name} a probability of {last.probability:.0%}"
        if self.chosen != self.token:
            sentence += f", and {self.chosen!r} {last.top_probability:.0%}"
        return f"{sentence}."

    @property
    def sentence(self) -> str:
        rivals = dict(zip(self.candidates, self.totals, strict=True))
        total = rivals.pop(self.token)
        rival = max(rivals, key=lambda candidate: rivals[candidate])
        lead = total - rivals[rival]
        subject = self.name.capitalize()
        if lead > 0:
            return f"{subject} stands out: {self.voters:,} neurons put it {lead:.2f} logits ahead of {rival}."
        return (
            f"{subject} fails to stand out: {self.voters:,} neurons put {rival} ahead of it by {abs(lead):.2f} logits."
        )


@dataclass(frozen=True)
class Solution(Result):
    """A model's answer to one problem, and a step for each token of the true answer."""

    shown_by = "arithmetic.view:solution_view"

    model: Identity
    problem: Problem
    answer: str  # what greedy decoding writes, up to the end of its line
    steps: list[Step]
    recorded: bool = field(default=False, compare=False)  # whether it ships with NumLens

    @property
    def telling_step(self) -> Step:
        """The first step that the model gets wrong, or else the last."""
        return next((step for step in self.steps if step.chosen != step.token), self.steps[-1])

    def step(self, number: int | None = None) -> Step:
        """The step of this number, counted from 1. Where there is no such step, it is the telling one."""
        if number is not None and 1 <= number <= len(self.steps):
            return self.steps[number - 1]
        return self.telling_step

    @property
    def _written(self) -> tuple[Fraction, int | None] | None:
        """The value of the model's answer, and its decimals."""
        divisor = self.problem.operands[1] if self.problem.symbol == "/" else None
        return read_answer(self.answer, divisor)

    @property
    def truth(self) -> str | None:
        """The exact result, or its first decimals. None for a division by zero."""
        result = self.problem.result
        if result is None:
            return None
        if result.denominator == 1:
            return self.problem.whole_part
        scaled_fraction = abs(result) % 1 * 10**_DECIMALS
        decimals = f"{int(scaled_fraction):0{_DECIMALS}d}"
        if scaled_fraction.denominator == 1:
            return f"{self.problem.whole_part}.{decimals.rstrip('0')}"
        return f"{self.problem.whole_part}.{decimals}…"

    @property
    def correct(self) -> bool | None:
        """A quotient may be cut off at any digit, as the worked examples do, or rounded at a decimal."""
        result = self.problem.result
        if result is None:
            return None
        if self._written is None:
            return False
        value, decimals = self._written
        if decimals is None or self.problem.symbol != "/":
            return value == result
        cut_off = Fraction(int(result * 10**decimals), 10**decimals)
        return value == cut_off or (decimals > 0 and value == round(result, decimals))

    @property
    def missed_ending(self) -> str:
        """What should have followed, where the model writes the right digits and spoils them by going on."""
        result = self.problem.result
        digits = self.problem.whole_part
        if result is None or digits is None or self.correct or not self.answer.startswith(digits):
            return ""
        if result.denominator == 1:
            return "\n"
        if not self.answer.removeprefix(digits)[:1].isdigit():
            return ""
        return "\n" if self.problem.symbol == "/" else "."

    @property
    def sentence(self) -> str:
        claim = f"The model says {self.problem.shown} = {self.answer.replace('-', '−') or '(nothing)'}"
        if self.truth is None:
            return f"{claim}, but there is no true answer."
        truth = self.truth.replace("-", "−")
        if not self.correct:
            full_stop = "" if truth.endswith("…") else "."
            return f"{claim}, and it is wrong: the result is {truth}{full_stop}"
        if self._written and self._written[0] == self.problem.result:
            return f"{claim}, and it is right."
        return f"{claim}, which is right as far as it goes ({truth})."

    @property
    def notes(self) -> list[str]:
        """What still applies to a problem outside the atlas."""
        result = self.problem.result
        first, second, whole = self.problem.variables
        notes = []
        if result is None:
            notes.append(
                "Division by zero has no result, so the lens and the votes follow the digits that the model writes, "
                "and only rules about the operands apply."
            )
        elif whole == OFF_GRID:
            reason = "is negative" if result < 0 else f"is over {LARGEST_RESULT}"
            notes.append(
                f"The result {reason}, and the atlas covers 0 to {LARGEST_RESULT}. The answer, the lens and the votes "
                "on its digits still hold; rules about the result do not apply."
            )
        if result is not None and result.denominator > 1:
            parts = "The lens and the votes" if whole == OFF_GRID else "The lens, the votes and the rules"
            notes.append(f"The result is fractional. {parts} are about what comes before its decimal point.")
        if OFF_GRID in (first, second):
            notes.append(
                f"The atlas covers whole operands from 0 to {LARGEST_OPERAND}. The answer, the lens and the votes "
                "still hold, but other neurons may matter here, and rules about an operand outside it do not apply."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            "problem": str(self.problem),
            "steps": [asdict(step) | {"chosen": step.chosen, "totals": step.totals} for step in self.steps],
            "truth": self.truth,
            "correct": self.correct,
            "sentence": self.sentence,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Solutions:
    solutions: list[Solution]


def solutions_file(model: Identity) -> str:
    return "arithmetic.json" if model.name == SMALLER_MODEL else f"arithmetic-{model.fingerprint[:12]}.json"


@cache
def _recorded_by_model(folder: Path) -> dict[str, list[Solution]]:
    by_model = {}
    for path in folder.glob("arithmetic*.json"):
        solutions = files.load_json(path, "solutions", Solutions).solutions
        by_model[solutions[0].model.name] = [replace(solution, recorded=True) for solution in solutions]
    return by_model


def recorded_solutions(model: str = DEFAULT_MODEL) -> list[Solution]:
    """The examples that ship for a model, by its short name or hub name. Without any, they are the default model's."""
    by_model = _recorded_by_model(home.RECORDED)
    return by_model.get(hub_name(model), by_model[DEFAULT_MODEL])


def recorded_solution(problem: str | Problem, model: str = DEFAULT_MODEL) -> Solution | None:
    """This problem's solution among `recorded_solutions(model)`, if it is one of those."""
    wanted = read_problem(problem) if isinstance(problem, str) else problem
    return next((solution for solution in recorded_solutions(model) if solution.problem == wanted), None)
