"""What a model is made to say in each strategy: worked solutions for training, and openings and steps for the probe.

`checking.py` checks the worked solutions, and shares no code with this.
"""

import random
from dataclasses import dataclass
from typing import Annotated

from numlens.analyses.multiplication.problems import Problem, generate
from numlens.core.limits import Limit, within
from numlens.errors import InputError

STRATEGIES = ("columnar", "decomposition", "rounding")
#: The control: a heading, lines and a closing equation as in a trace, with the right product and no working.
STYLE = "style"
KINDS = (*STRATEGIES, STYLE)
LABELS = {
    "columnar": "columnar",
    "decomposition": "decomposition",
    "rounding": "round and compensate",
    STYLE: "style only",
}


NEUTRAL = "Let me work out the answer."
#: No opening names an operand. The nth of each strategy begins with the same words.
OPENINGS = {
    "columnar": (
        "Let me multiply in columns, digit by digit.",
        "We can use long multiplication with carries.",
        "First, line up the digits in columns.",
        "I will multiply each digit and carry.",
    ),
    "decomposition": (
        "Let me split it by place value.",
        "We can use the distributive property.",
        "First, break one number into parts.",
        "I will add up the partial products.",
    ),
    "rounding": (
        "Let me round it and then adjust.",
        "We can use a nearby round number.",
        "First, round one of the numbers.",
        "I will round, multiply and compensate.",
    ),
}

NO_STRATEGY = "none"
#: Each with the strategy that it looks suited to: no carries, an easy split, or an operand next to a round number.
TRAPS = {
    Problem(21, 32): "columnar",
    Problem(150, 24): "decomposition",
    Problem(99, 99): "rounding",
    Problem(101, 98): "rounding",
    Problem(67, 43): NO_STRATEGY,
    Problem(764, 583): NO_STRATEGY,
}

ITEMS = 12  # the ordinary products of a probe, by default
ProbeItems = Annotated[int, Limit(2, 2000, "The probe takes {low} to {high} problems")]


def places(number: int) -> list[int]:
    """The number's parts by place value: 407 is 400, 0 and 7."""
    digits = str(number)
    return [int(digit) * 10 ** (len(digits) - 1 - place) for place, digit in enumerate(digits)]


def nearest_round(number: int) -> int:
    """The nearest number with one significant digit; a tie goes up."""
    unit = 10 ** (len(str(number)) - 1)
    return (number + unit // 2) // unit * unit


def rounder_first(a: int, b: int) -> tuple[int, int]:
    """The operand that is nearer to a round number, for its length, and then the other."""
    first, second = sorted((a, b), key=lambda number: abs(number - nearest_round(number)) / 10 ** len(str(number)))
    return first, second


def _sum(terms: list[int]) -> str:
    return "+".join(map(str, terms))


def _columnar(a: int, b: int) -> list[str]:
    lines = ["In columns:"]
    rows = []
    for power, lower in enumerate(map(int, reversed(str(b)))):
        carry = 0
        for upper in map(int, reversed(str(a))):
            value = upper * lower + carry
            lines.append(f"{upper}×{lower}+{carry}={value}" if carry else f"{upper}×{lower}={value}")
            carry = value // 10
        rows.append(a * lower * 10**power)
        lines.append(f"row {rows[-1]}")
    return [*lines, f"{_sum(rows)}={a * b}"]


def _decomposition(a: int, b: int) -> list[str]:
    parts = places(a)
    products = [f"{part}×{b}={part * b}" for part in parts]
    return ["Split it:", f"{a}={_sum(parts)}", *products, f"{_sum([part * b for part in parts])}={a * b}"]


def _rounding(a: int, b: int) -> list[str]:
    a, b = rounder_first(a, b)
    rounded = nearest_round(a)
    gap = abs(a - rounded)
    sign = "-" if rounded > a else "+"
    return [
        "Round it:",
        f"{a}={rounded}{sign}{gap}",
        f"{rounded}×{b}={rounded * b}",
        f"{gap}×{b}={gap * b}",
        f"{rounded * b}{sign}{gap * b}={a * b}",
    ]


def _style(a: int, b: int) -> list[str]:
    return ["Work it:", "read both numbers", "multiply with care", "write the result", f"{a}×{b}={a * b}"]


_WRITERS = {"columnar": _columnar, "decomposition": _decomposition, "rounding": _rounding, STYLE: _style}


def require_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"Unknown strategy {kind!r}. Choose from: {', '.join(KINDS)}.")


def trace(kind: str, a: int, b: int) -> str:
    """a × b worked out, a step a line. The last number is the product."""
    require_kind(kind)
    if min(a, b) < 10:
        raise InputError("A trace needs operands of at least two digits.")
    return "\n".join(_WRITERS[kind](a, b))


@dataclass(frozen=True)
class Contrast:
    """A strategy's first multiplication, with its result and a wrong one of the same length."""

    stem: str
    right: int
    wrong: int

    @property
    def texts(self) -> tuple[str, str]:
        return f"{self.stem} {self.right}.", f"{self.stem} {self.wrong}."


def _trailing_zeros(number: int) -> int:
    return len(str(number)) - len(str(number).rstrip("0"))


def _contrast(lead: str, x: int, y: int) -> Contrast:
    """The wrong result differs in its last digit before the factors' own zeros, and that digit keeps its parity.

    So neither the zeros nor the parity gives it away.
    """
    product = x * y
    place = 10 ** (_trailing_zeros(x) + _trailing_zeros(y)) if product else 1
    leading, last = divmod(product // place, 10)
    others = [digit for digit in range(last % 2, 10, 2) if digit != last]
    if leading == 0:  # a zero would make the result shorter
        others = [digit for digit in others if digit != 0]
    wrong = (10 * leading + random.Random(f"{x} {y}").choice(others)) * place
    return Contrast(f"{lead}: {x} × {y} =", product, wrong)


def _last_digit(operand: int) -> int:
    """The last digit before any trailing zeros, whose products would be no test."""
    significant = str(operand).rstrip("0")
    return int(significant[-1]) if significant else 0


def contrasts(problem: Problem) -> list[Contrast]:
    """Each strategy's first step, in the order of STRATEGIES."""
    a = problem.a
    b = problem.b
    rounded, other = rounder_first(a, b)
    return [
        _contrast("In columns", _last_digit(a), _last_digit(b)),
        _contrast("By place value", places(a)[0], b),
        _contrast("By rounding", nearest_round(rounded), other),
    ]


def continuations(problem: Problem) -> list[str]:
    """The neutral opening, each strategy's openings, then each strategy's right and wrong step."""
    openings = [opening for strategy in STRATEGIES for opening in OPENINGS[strategy]]
    return [NEUTRAL, *openings, *(text for contrast in contrasts(problem) for text in contrast.texts)]


def ordinary_problems(n: int, seed: int) -> list[Problem]:
    """The shared generator's first `n` problems with operands of two or three digits, without the trap items."""
    within(ProbeItems, n)
    candidates = generate(5 * n + 100, seed, max_digits=3)
    return [problem for problem in candidates if min(problem.a, problem.b) >= 10 and problem not in TRAPS][:n]
