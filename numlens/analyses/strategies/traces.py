"""What a model is made to say in each strategy: worked solutions for training, and openings and steps for the probe.

`checking.py` checks the worked solutions, and shares no code with this.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

from numlens.analyses.multiplication.problems import Problem, generate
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

ITEMS, MAX_ITEMS = 12, 2000


def places(number: int) -> list[int]:
    """407 is 400, 0 and 7."""
    return [int(digit) * 10**power for power, digit in enumerate(reversed(str(number)))][::-1]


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
    lines, rows = ["In columns:"], []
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
    near = nearest_round(a)
    gap, sign = abs(a - near), "-" if near > a else "+"
    products = [f"{near}×{b}={near * b}", f"{gap}×{b}={gap * b}"]
    return ["Round it:", f"{a}={near}{sign}{gap}", *products, f"{near * b}{sign}{gap * b}={a * b}"]


def _style(a: int, b: int) -> list[str]:
    return ["Work it:", "read both numbers", "multiply with care", "write the result", f"{a}×{b}={a * b}"]


_WRITERS: dict[str, Callable[[int, int], list[str]]] = dict(
    zip(KINDS, (_columnar, _decomposition, _rounding, _style), strict=True)
)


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


def _contrast(lead: str, x: int, y: int) -> Contrast:
    """Only the last digit before the factors' own zeros is changed, and it keeps its parity: neither gives it away."""
    unit = 10 ** sum(len(str(factor)) - len(str(factor).rstrip("0")) for factor in (x, y)) if x * y else 1
    rest, last = divmod(x * y // unit, 10)
    digits = [digit for digit in range(last % 2, 10, 2) if digit != last and (digit or rest)]
    wrong = (10 * rest + random.Random(f"{x} {y}").choice(digits)) * unit
    return Contrast(f"{lead}: {x} × {y} =", x * y, wrong)


def _last_digit(operand: int) -> int:
    """Before any trailing zeros, whose products would be no test."""
    return int(str(operand).rstrip("0")[-1:] or 0)


def contrasts(problem: Problem) -> list[Contrast]:
    """In the order of STRATEGIES."""
    a, b = problem.a, problem.b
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
    """The shared generator's first `n` problems with operands of two or three digits, traps apart."""
    if not 2 <= n <= MAX_ITEMS:
        raise InputError(f"The probe takes 2 to {MAX_ITEMS:,} problems.")
    drawn = generate(5 * n + 100, seed, max_digits=3)
    return [problem for problem in drawn if min(problem.a, problem.b) >= 10 and problem not in TRAPS][:n]
