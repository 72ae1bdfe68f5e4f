"""Check a trace from its text alone: each equation must be true, and must follow from the lines before it.

Nothing here knows how traces are written, so it also judges what a trained model writes.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_NUMBER = r"[0-9]{1,40}"
_SIDE = rf"{_NUMBER}(?:[-+×]{_NUMBER})*"

#: A sum of products: 4×6+4 is [[4, 6], [4]], and 50-3 is [[50], [-3]].
Terms = list[list[int]]


class _Fault(Exception):
    pass


@dataclass(frozen=True)
class _Equation:
    line: str
    left: Terms
    right: Terms

    @property
    def value(self) -> int:
        return _value(self.right)


def _value(terms: Terms) -> int:
    return sum(map(math.prod, terms))


def _terms(side: str) -> Terms:
    return [[int(factor) for factor in term.split("×")] for term in re.findall(r"[-+]?[^-+]+", side)]


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _Fault(fault)


def _equation(lines: Iterator[str]) -> _Equation:
    """The next line, which must be a true equation."""
    line = next(lines, None)
    if line is None:
        raise _Fault("The trace ends before the product.")
    _require(re.fullmatch(f"{_SIDE}={_SIDE}", line), f"{line!r} is no equation.")
    left, right = line.split("=")
    equation = _Equation(line, _terms(left), _terms(right))
    _require(_value(equation.left) == equation.value, f"{line} is false.")
    return equation


def _step(lines: Iterator[str], expression: Terms) -> int:
    """The next line must work this expression out to one number, which is returned."""
    equation = _equation(lines)
    is_next = equation.left == expression and equation.right == [[equation.value]]
    _require(is_next, f"{equation.line} is not the next step.")
    return equation.value


def _columnar(lines: Iterator[str], a: int, b: int) -> int:
    rows = []
    for shift, lower in enumerate(reversed(str(b))):
        carry = 0
        written = ""
        for upper in reversed(str(a)):
            expression = [[int(upper), int(lower)]]
            if carry:
                expression.append([carry])
            carry, digit = divmod(_step(lines, expression), 10)
            written = f"{digit}{written}"
        row = int(f"{carry}{written}") * 10**shift
        _require(next(lines, None) == f"row{row}", f"The row {row} is not written down.")
        rows.append(row)
    return _step(lines, [[row] for row in rows])


def _distributed(lines: Iterator[str], a: int, b: int, fits: Callable[[list[int]], bool]) -> int:
    """One operand is split into parts that `fits` accepts, each part is multiplied, and the products are added."""
    split = _equation(lines)
    _require(split.left in ([[a]], [[b]]), f"{split.line} does not start from an operand.")
    parts = [math.prod(term) for term in split.right]
    _require(len(parts) > 1 and fits(parts), f"{split.line} does not split it as this strategy does.")
    other = b if split.value == a else a
    products = []
    for part in parts:
        product = _step(lines, [[abs(part), other]])
        products.append(-product if part < 0 else product)
    return _step(lines, [[product] for product in products])


def _is_round(number: int) -> bool:
    return bool(re.fullmatch("[0-9]0*", str(number)))


def _decomposition(lines: Iterator[str], a: int, b: int) -> int:
    return _distributed(lines, a, b, lambda parts: all(map(_is_round, parts)))


def _rounding(lines: Iterator[str], a: int, b: int) -> int:
    def is_nearest_round_number(parts: list[int]) -> bool:
        if len(parts) != 2:
            return False
        rounded, rest = parts
        leading_place = 10 ** (len(str(rounded + rest)) - 1)
        return _is_round(rounded) and 2 * abs(rest) <= leading_place

    return _distributed(lines, a, b, is_nearest_round_number)


def _style(lines: Iterator[str], a: int, b: int) -> int:
    return _step(lines, [[a, b]])


_CHECKS = {"columnar": _columnar, "decomposition": _decomposition, "rounding": _rounding, "style": _style}


def fault(kind: str, a: int, b: int, text: str) -> str | None:
    """The first thing wrong with a trace of a × b in this strategy, or None. Lines with no digit are prose."""
    lines = iter([line.replace(" ", "") for line in text.splitlines() if re.search(r"\d", line)])
    try:
        _require(_CHECKS[kind](lines, a, b) == a * b, "The steps do not reach the product.")
        _require(next(lines, None) is None, "The trace goes on after the product.")
    except _Fault as first_fault:
        return str(first_fault)
    return None
