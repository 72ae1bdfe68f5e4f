"""Causal hypotheses: which variables a model holds apart, and the answer that they give together.

With r and u the logs of the numerals and of the units' sizes, four give the true answer: the two cues (r1 − r2 and
u1 − u2), the two globals (r1 + u1 and r2 + u2), the four primitives, and the number cue with the two units. By the rule
of thumb, the larger unit wins unless the other numeral is over 100 times as large. Decimals have their own hypotheses.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from numlens.analyses.sweep.table import describe_pairs
from numlens.core import files
from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.quantities.settings import variables_in
from numlens.quantities.variables import DECIMAL_CUES, UNIT_CUES, VARIABLES, decimal_logs

#: The base-10 logs of the two numerals and of the two units' sizes. In decimals, of the fractions' digits and places.
PRIMITIVES = ("r1", "r2", "u1", "u2")

Formula = Callable[..., np.ndarray]


def primitives(pairs: Sequence[Pair]) -> np.ndarray:
    """(pairs, 4), in the order of `PRIMITIVES`."""
    columns = ["log_first_numeral", "log_second_numeral", "log_first_unit", "log_second_unit"]
    logs = describe_pairs(pairs)[columns].to_numpy()
    return np.array([decimal_logs(pair) or row for pair, row in zip(pairs, logs, strict=True)])


def _arguments(formula: Formula) -> tuple[str, ...]:
    return tuple(inspect.signature(formula).parameters)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Some variables, and the answer that they give together.

    Formulas take NumPy arrays, and their arguments' names say what they read. A variable reads some of r1, r2, u1
    and u2. `answer` reads the variables, and is positive where the first quantity is taken to be the larger.
    """

    name: str
    variables: Mapping[str, Formula]
    answer: Formula

    def __post_init__(self) -> None:
        if not self.variables:
            raise InputError(f"The hypothesis {self.name!r} has no variable. Give it at least one.")
        for name, reads in self.reads.items():
            if not reads or set(reads) - set(PRIMITIVES):
                raise InputError(f"The variable {name!r} must name its arguments from: {', '.join(PRIMITIVES)}.")
        if set(_arguments(self.answer)) != set(self.variables):
            raise InputError(f"The answer of {self.name!r} must take its variables: {', '.join(self.variables)}.")

    @cached_property
    def reads(self) -> dict[str, tuple[str, ...]]:
        return {name: _arguments(formula) for name, formula in self.variables.items()}

    def values(self, logs: np.ndarray) -> np.ndarray:
        """(pairs, variables), from `primitives`."""
        named = dict(zip(PRIMITIVES, logs.T, strict=True))
        columns = [formula(*(named[log] for log in self.reads[name])) for name, formula in self.variables.items()]
        return np.column_stack(columns).astype(float)

    def predicted(self, logs: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The answer when each variable is that of its own source. `sources` is (n, variables) rows of `logs`."""
        values = self.values(logs)
        return np.asarray(self.answer(**{name: values[sources[:, i], i] for i, name in enumerate(self.variables)}))

    @cached_property
    def digest(self) -> str:
        """A digest of what the formulas compute, so that a changed declaration meets no cached result."""
        rng = np.random.default_rng(0)
        logs = rng.uniform(-4, 4, (500, 4))
        sources = rng.integers(500, size=(500, len(self.variables)))
        computed = {"values": self.values(logs).round(6), "answers": self.predicted(logs, sources) > 0}
        return f"{self.name}/{self.reads}/{files.digest(computed)}"


def _formulas(*names: str) -> dict[str, Formula]:
    return {name: VARIABLES[name].formula for name in names}


TWO_CUES = Hypothesis("two cues", _formulas("number", "unit"), lambda number, unit: number + unit)
GLOBALS = Hypothesis(
    "two globals",
    variables={"first": lambda r1, u1: r1 + u1, "second": lambda r2, u2: r2 + u2},
    answer=lambda first, second: first - second,
)
FOUR_PRIMITIVES = Hypothesis(
    "four primitives",
    variables={"r1": lambda r1: r1, "r2": lambda r2: r2, "u1": lambda u1: u1, "u2": lambda u2: u2},
    answer=lambda r1, r2, u1, u2: r1 - r2 + u1 - u2,
)
NUMBER_AND_UNITS = Hypothesis(
    "number and two units",
    variables={"number": lambda r1, r2: r1 - r2, "u1": lambda u1: u1, "u2": lambda u2: u2},
    answer=lambda number, u1, u2: number + u1 - u2,
)
#: These all give the true answer, and differ only in what is held apart on the way to it.
EXACT = (TWO_CUES, GLOBALS, FOUR_PRIMITIVES, NUMBER_AND_UNITS)
#: The larger unit wins, unless the other numeral is over 100 times as large. No single scale gives that: it has
#: 1000 mm above 5 m, 5 m above 20 cm, and 20 cm above 1000 mm.
RULE_OF_THUMB = Hypothesis(
    "rule of thumb",
    variables={
        "number": lambda r1, r2: np.sign(r1 - r2) * np.where(abs(r1 - r2) > 2 + 1e-9, 3, 1),
        "unit": lambda u1, u2: np.sign(u1 - u2),
    },
    answer=lambda number, unit: number + 2 * unit,
)
HYPOTHESES = {hypothesis.name: hypothesis for hypothesis in (*EXACT, RULE_OF_THUMB)}

#: The first two give the true answer. By the others, 9.11 is above 9.9.
DECIMAL_HYPOTHESES = {
    hypothesis.name: hypothesis
    for hypothesis in (
        Hypothesis("digits and length", _formulas("digits", "length"), lambda digits, length: digits - length),
        Hypothesis("true difference", _formulas("difference"), lambda difference: difference),
        Hypothesis("whole numbers", _formulas("digits"), lambda digits: digits),
        Hypothesis("longer wins", _formulas("length"), lambda length: length),
    )
}
_BY_VARIABLES = {UNIT_CUES: HYPOTHESES, DECIMAL_CUES: DECIMAL_HYPOTHESES}

#: A control. The model can read this variable and has no use for it, so IIA here is DAS's own doing.
UNRELATED = Hypothesis(
    "unrelated",
    variables={"odd": lambda r2: np.floor(10 ** ((r2 + 1e-9) % 1)) % 2},  # the second numeral's leading digit
    answer=lambda odd: odd - 0.5,
)


def hypotheses_of(setting: str) -> dict[str, Hypothesis]:
    """The hypotheses on offer for a setting, by name. The first is that of its two cues."""
    return _BY_VARIABLES[variables_in(setting)]


def as_hypothesis(hypothesis: Hypothesis | str, setting: str = "metric-length") -> Hypothesis:
    """From a name, however it is spaced. "two cues" stands for the two cues of any setting."""
    if isinstance(hypothesis, Hypothesis):
        return hypothesis
    offered = hypotheses_of(setting)
    name = re.sub(r"[\s_-]+", " ", hypothesis.strip().lower())
    if name == TWO_CUES.name:
        return next(iter(offered.values()))
    if name not in offered:
        raise InputError(
            f"Unknown hypothesis {hypothesis[:60]!r} for {setting}. Choose from: {', '.join(offered)}. "
            "One of your own is passed in Python, as a `Hypothesis`."
        )
    return offered[name]
