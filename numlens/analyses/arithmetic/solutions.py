"""What a model does with one problem, as plain data, and the examples that are recorded."""

from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from numlens.analyses.arithmetic.problems import Problem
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
        at = self.candidates.index(self.token)
        return [
            {
                "neuron": neuron.name,
                "rule": neuron.label if self.from_atlas else "not in an atlas",
                "kind": "" if neuron.label == UNEXPLAINED else "direct" if neuron.direct else "indirect",
                "satisfied": {True: "yes", False: "no", None: ""}[neuron.satisfied],
                "activation": neuron.activation,
                f"vote for {self.token}": neuron.votes[at],
                "votes most for": self.candidates[int(np.argmax(neuron.votes))],
            }
            for neuron in self.neurons
        ]

    def chance(self, problem: Problem) -> str:
        """A sentence on the probability of its token."""
        last = self.lens[-1]
        other = f", and {self.chosen!r} {last.top_probability:.0%}" * (self.chosen != self.token)
        chance = f"a probability of {last.probability:.0%}{other}"
        return f"After {problem}{self.before}, the model gives {self.name} {chance}."

    @property
    def sentence(self) -> str:
        totals = dict(zip(self.candidates, self.totals, strict=True))
        own = totals.pop(self.token)
        rival = max(totals, key=totals.__getitem__)
        gap = f"{abs(own - totals[rival]):.2f}"
        if own > totals[rival]:
            return f"{self.name.capitalize()} stands out: {self.voters:,} neurons put it {gap} logits ahead of {rival}."
        return (
            f"{self.name.capitalize()} fails to stand out: {self.voters:,} neurons put {rival} ahead of it by {gap} "
            "logits."
        )


@dataclass(frozen=True)
class Solution(Result):
    shown_by = "arithmetic.page:solution_view"

    model: Identity
    problem: Problem
    answer: str  # what greedy decoding writes, up to the end of its line
    steps: list[Step]
    recorded: bool = field(default=False, compare=False)  # whether it ships with NumLens

    @property
    def telling_step(self) -> Step:
        """The first that the model gets wrong, or else the last."""
        return next((step for step in self.steps if step.chosen != step.token), self.steps[-1])

    def step(self, number: int | None = None) -> Step:
        """Counted from 1. Where there is no such step, the telling one."""
        return self.steps[number - 1] if number and 0 < number <= len(self.steps) else self.telling_step

    @property
    def _written(self) -> tuple[Fraction, int | None] | None:
        return read_answer(self.answer, self.problem.operands[1] if self.problem.symbol == "/" else None)

    @property
    def truth(self) -> str | None:
        """The exact result, or its first decimals. None for a division by zero."""
        if (result := self.problem.result) is None:
            return None
        whole, rest = divmod(abs(result), 1)
        decimals = f"{int(rest * 10**_DECIMALS):0{_DECIMALS}d}"
        tail = decimals + "…" if (rest * 10**_DECIMALS).denominator > 1 else decimals.rstrip("0")
        return f"{'-' * (result < 0)}{whole}{'.' * bool(tail)}{tail}"

    @property
    def correct(self) -> bool | None:
        """A quotient may be cut off at any digit, as the worked examples do, or rounded at a decimal."""
        if (result := self.problem.result) is None:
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
        result, digits = self.problem.result, self.problem.whole_part
        if result is None or digits is None or self.correct or not self.answer.startswith(digits):
            return ""
        if result.denominator == 1:
            return "\n"
        if not self.answer.removeprefix(digits)[:1].isdigit():
            return ""
        return "\n" if self.problem.symbol == "/" else "."

    @property
    def sentence(self) -> str:
        said = f"The model says {self.problem.shown} = {self.answer.replace('-', '−') or '(nothing)'}"
        if self.truth is None:
            return f"{said}, but there is no true answer."
        truth = self.truth.replace("-", "−")
        if not self.correct:
            return f"{said}, and it is wrong: the result is {truth}{'.' * (not truth.endswith('…'))}"
        exact = self._written and self._written[0] == self.problem.result
        return f"{said}, and it is right." if exact else f"{said}, which is right as far as it goes ({truth})."

    @property
    def notes(self) -> list[str]:
        """What still applies to a problem outside the atlas."""
        result, (first, second, whole), notes = self.problem.result, self.problem.variables, []
        if result is None:
            notes.append(
                "Division by zero has no result, so the lens and the votes follow the digits that the model writes, "
                "and only rules about the operands apply."
            )
        elif whole < 0:
            reason = "is negative" if result < 0 else f"is over {LARGEST_RESULT}"
            notes.append(
                f"The result {reason}, and the atlas covers 0 to {LARGEST_RESULT}. The answer, the lens and the votes "
                "on its digits still hold; rules about the result do not apply."
            )
        if result is not None and result.denominator > 1:
            parts = "The lens and the votes" if whole < 0 else "The lens, the votes and the rules"
            notes.append(f"The result is fractional. {parts} are about what comes before its decimal point.")
        if min(first, second) < 0:
            notes.append(
                f"The atlas covers whole operands from 0 to {LARGEST_OPERAND}. The answer, the lens and the votes "
                "still hold, but other neurons may matter here, and rules about an operand outside it do not apply."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        named = ("truth", "correct", "sentence", "notes")
        steps = [asdict(step) | {"chosen": step.chosen, "totals": step.totals} for step in self.steps]
        return asdict(self) | {"problem": str(self.problem), "steps": steps} | {n: getattr(self, n) for n in named}


@dataclass(frozen=True)
class Solutions:
    solutions: list[Solution]


def solutions_file(model: Identity) -> str:
    return "arithmetic.json" if model.name == SMALLER_MODEL else f"arithmetic-{model.fingerprint[:12]}.json"


@cache
def _recorded(folder: Path) -> dict[str, list[Solution]]:
    found = (files.load_json(path, "solutions", Solutions).solutions for path in folder.glob("arithmetic*.json"))
    return {solutions[0].model.name: [replace(one, recorded=True) for one in solutions] for solutions in found}


def recorded_solutions(model: str = DEFAULT_MODEL) -> list[Solution]:
    """The examples that ship for a model, by its short name or hub name. Without any, the default model's."""
    known = _recorded(home.RECORDED)
    return known.get(hub_name(model), known[DEFAULT_MODEL])


def recorded_solution(problem: str | Problem, model: str = DEFAULT_MODEL) -> Solution | None:
    """This problem's, among `recorded_solutions(model)`."""
    wanted = read_problem(problem) if isinstance(problem, str) else problem
    return next((one for one in recorded_solutions(model) if one.problem == wanted), None)
