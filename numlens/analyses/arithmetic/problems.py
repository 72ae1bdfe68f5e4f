"""Arithmetic problems: their exact results, their prompts, and seeded samples of the operand grid."""

import operator
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import numpy as np

from numlens.analyses.neurons.operands import LARGEST_OPERAND, LARGEST_RESULT, operand_grid

Split = Literal["train", "validation", "test"]

#: An operand or a result that no heuristic covers.
OFF_GRID = -1
#: The share of a sample with equal operands. The grid's own 0.3% would leave their rule untestable.
_EQUAL_SHARE = 0.04


@dataclass(frozen=True)
class Operator:
    task: str
    shown: str
    apply: Callable
    examples: str  # without them, small models often write something other than a result


OPERATORS = {
    "+": Operator("addition", "+", operator.add, "17+25=42\n140+73=213\n"),
    "-": Operator("subtraction", "−", operator.sub, "61-25=36\n240-73=167\n"),
    "*": Operator("multiplication", "×", operator.mul, "13*6=78\n24*15=360\n"),
    "/": Operator("division", "÷", operator.truediv, "96/8=12\n150/47=3\n"),
}
SYMBOLS = {OPERATORS[symbol].task: symbol for symbol in OPERATORS}


@dataclass(frozen=True)
class Problem:
    """Two operands and an operator. The operands are plain decimal numerals, as the model gets them."""

    first: str
    symbol: str
    second: str

    def __str__(self) -> str:
        return f"{self.first}{self.symbol}{self.second}="

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.symbol]

    @property
    def shown(self) -> str:
        return f"{self.first} {self.operator.shown} {self.second}".replace("-", "−")

    @property
    def prompt(self) -> str:
        """The worked examples and the problem. An example is left out if it is this problem, even turned round."""
        same_problem = {self.operands, self.operands[::-1]} if self.symbol in "+*" else {self.operands}
        examples = ""
        for example in self.operator.examples.splitlines(keepends=True):
            first, second = example.partition("=")[0].split(self.symbol)
            if (Fraction(first), Fraction(second)) not in same_problem:
                examples += example
        return examples + str(self)

    @property
    def operands(self) -> tuple[Fraction, Fraction]:
        return Fraction(Decimal(self.first)), Fraction(Decimal(self.second))

    @property
    def result(self) -> Fraction | None:
        """None for a division by zero."""
        first, second = self.operands
        return None if self.symbol == "/" and second == 0 else self.operator.apply(first, second)

    @property
    def whole_part(self) -> str | None:
        """The result up to its decimal point, which is what is studied. That of −0.5 is "-0"."""
        if self.result is None:
            return None
        sign = "-" if self.result < 0 else ""
        return f"{sign}{abs(int(self.result))}"

    @property
    def variables(self) -> tuple[int, int, int]:
        """The operands and the result's whole part, as heuristics see them. Each is `OFF_GRID` outside their range."""

        def on_grid(operand: Fraction) -> int:
            return int(operand) if operand.denominator == 1 and 0 <= operand <= LARGEST_OPERAND else OFF_GRID

        first, second = self.operands
        result = self.result
        whole_part = int(result) if result is not None and 0 <= result < LARGEST_RESULT + 1 else OFF_GRID
        return on_grid(first), on_grid(second), whole_part


def split_of(problem: Problem) -> Split:
    """Rules are chosen on training problems and scored on validation ones. Knock-outs use test ones."""
    percentile = zlib.crc32(str(problem).encode()) % 100
    if percentile < 52:
        return "train"
    return "validation" if percentile < 88 else "test"


def draw(symbol: str, n: int, seed: int, splits: tuple[Split, ...], among: np.ndarray | None = None) -> list[Problem]:
    """Up to n distinct problems of the grid, or of those that the mask `among` allows.

    A problem's weight is 1/√(problems with its result), since otherwise half of all divisions would give 0. The first
    n problems of a seed are the same whatever n is asked for.
    """
    first, second, result = operand_grid(OPERATORS[symbol].task).T
    weights = np.bincount(result)[result] ** -0.5
    equal = first == second
    weights[equal] *= _EQUAL_SHARE * weights.sum() / weights[equal].sum()
    # Sorting by exponential draws over the weights is sampling without replacement.
    order = np.argsort(np.random.default_rng([seed, ord(symbol)]).exponential(size=len(weights)) / weights)
    if among is not None:
        order = order[among[order]]
    problems = []
    for index in order:
        problem = Problem(str(first[index]), symbol, str(second[index]))
        is_worked_example = f"\n{problem}" in f"\n{problem.operator.examples}"
        if split_of(problem) in splits and not is_worked_example:
            problems.append(problem)
            if len(problems) == n:
                break
    return problems
