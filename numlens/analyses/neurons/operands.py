"""What a rule about two operands and their result means. A stored catalogue is read by these definitions."""

import re
from functools import cache

import numpy as np

from numlens.fitted.rules import Rule

LARGEST_OPERAND = 300
LARGEST_RESULT = 999
OPERATIONS = {"addition": np.add, "subtraction": np.subtract, "multiplication": np.multiply, "division": np.divide}
VARIABLES = ("the first operand", "the second operand", "the result")
RESULT = 2
ANY_DIGIT = -1

_TASK_OF_SYMBOL = dict(zip("+-*/", OPERATIONS, strict=True))


def variables_of(problem: str) -> tuple[int, int, int]:
    """The two operands and the result's whole part, for a problem of the grid as a catalogue stores it: "226-68="."""
    first, symbol, second = re.split(r"([-+*/])", problem.removesuffix("="))
    result = OPERATIONS[_TASK_OF_SYMBOL[symbol]](int(first), int(second))
    return int(first), int(second), int(result)


@cache
def operand_grid(task: str) -> np.ndarray:
    """(problems, 3): every pair of operands whose result is from 0 to 999, with that result's whole part."""
    first, second = np.indices((LARGEST_OPERAND + 1,) * 2).reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.floor(OPERATIONS[task](first, second))
    return np.column_stack([first, second, result])[(result >= 0) & (result <= LARGEST_RESULT)].astype(int)


@cache
def _one_of_each_result(task: str) -> np.ndarray:
    return operand_grid(task)[np.unique(operand_grid(task)[:, RESULT], return_index=True)[1]]


def satisfied(rule: Rule, variables: np.ndarray) -> np.ndarray:
    """Which rows of (first operand, second operand, result) satisfy a rule. A negative entry satisfies none."""
    x = variables[:, rule.variable]
    values = rule.values
    match rule.type:
        case "range":
            inside = (values[0] <= x) & (x <= values[1])
        case "modulo":
            inside = x % values[0] == values[1]
        case "digit pattern":
            digits = zip((x // 100, x // 10 % 10, x % 10), values, strict=True)
            inside = np.all([digit == wanted for digit, wanted in digits if wanted != ANY_DIGIT], axis=0)
        case "equal operands":
            inside = x == variables[:, 1]
        case _:
            inside = np.isin(x, values)
    return inside & (x >= 0)


@cache
def given_away(rule: Rule, place: int, task: str) -> bool:
    """Whether the answer's digits before this place, which the model is given, already decide the rule."""
    if rule.variable != RESULT:
        return False
    rows = _one_of_each_result(task)
    if place > 0:  # a shorter result has no such digit
        rows = rows[rows[:, RESULT] >= 10**place]
    earlier_digits = rows[:, RESULT] // 10 ** (place + 1)
    met = satisfied(rule, rows)
    return set(earlier_digits[met]).isdisjoint(earlier_digits[~met])
