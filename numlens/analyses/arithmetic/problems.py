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

_EQUAL_SHARE = 0.04  # of a sample. The grid's own 0.3% would leave the equal-operands rule untestable.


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
SYMBOLS = {one.task: symbol for symbol, one in OPERATORS.items()}


@dataclass(frozen=True)
class Problem:
    """The operands are plain decimal numerals, as the model gets them."""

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
        same = {self.operands, self.operands[::-1]} if self.symbol in "+*" else {self.operands}
        examples = [
            example
            for example in self.operator.examples.splitlines(keepends=True)
            if tuple(map(int, example.partition("=")[0].split(self.symbol))) not in same
        ]
        return "".join(examples) + str(self)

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
        """The result up to its decimal point: the digits that are studied."""
        result = self.result
        return None if result is None else f"{'-' * (result < 0)}{abs(int(result))}"

    @property
    def variables(self) -> tuple[int, int, int]:
        """The operands and the result's whole part, as heuristics see them: −1 where outside the grid."""
        first, second = (int(x) if x.denominator == 1 and 0 <= x <= LARGEST_OPERAND else -1 for x in self.operands)
        result = self.result
        return first, second, int(result) if result is not None and 0 <= result < LARGEST_RESULT + 1 else -1


def split_of(problem: Problem) -> Split:
    """Rules are chosen on training problems and scored on validation ones. Knock-outs use test ones."""
    share = zlib.crc32(str(problem).encode()) % 100
    return "train" if share < 52 else "validation" if share < 88 else "test"


def draw(symbol: str, n: int, seed: int, splits: tuple[Split, ...], among: np.ndarray | None = None) -> list[Problem]:
    """Up to n different problems of the grid, or of those that the mask `among` allows.

    A problem's weight is 1/√(problems with its result), or half of all divisions would give 0. The first n
    problems of a seed are the same whatever n is asked for.
    """
    first, second, result = operand_grid(OPERATORS[symbol].task).T
    weights, equal = np.bincount(result)[result] ** -0.5, first == second
    weights[equal] *= _EQUAL_SHARE * weights.sum() / weights[equal].sum()
    order = np.argsort(np.random.default_rng([seed, ord(symbol)]).exponential(size=len(weights)) / weights)
    found: list[Problem] = []
    for at in order if among is None else order[among[order]]:
        problem = Problem(str(first[at]), symbol, str(second[at]))
        if split_of(problem) in splits and f"\n{problem}" not in f"\n{problem.operator.examples}":
            found.append(problem)
            if len(found) == n:
                break
    return found
