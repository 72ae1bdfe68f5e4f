"""The variables that a setting's pairs differ in, and that a model may go by.

All are formulas of four base-10 logs: of the two numerals, r1 and r2, and of the two units' sizes, u1 and u2. In
decimals the fraction is the quantity: the .11 of 9.11 is 11 hundredths, so r is log 11 and u is −2.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from numlens.quantities.records import Pair

#: r1, r2, u1 and u2.
Logs = tuple[float, float, float, float]

_DECIMAL = re.compile(r"(\d*)[.,](\d{1,15})")


@dataclass(frozen=True)
class Variable:
    noun: str  # in a sentence, after "the"
    reads: tuple[str, ...]
    formula: Callable[..., Any]  # of what it reads, numbers or arrays; positive where it favours the first

    def of(self, logs: Any) -> Any:
        """From the four logs, or four arrays of them."""
        named = dict(zip(("r1", "r2", "u1", "u2"), logs, strict=True))
        return self.formula(*(named[name] for name in self.reads))


@dataclass(frozen=True, eq=False)
class Variables:
    named: Mapping[str, Variable]
    cues: tuple[str, str]  # the one of the numerals alone, and the one of the units alone
    thirds: tuple[str, str, str]  # of a balanced set: numeral and unit agree, the unit decides, the numeral decides
    rare_third: bool = False  # one is so rare that probes and subspaces are tested on balanced pairs


UNIT_CUES = Variables(
    {
        "number": Variable("number cue", ("r1", "r2"), lambda r1, r2: r1 - r2),
        "unit": Variable("unit cue", ("u1", "u2"), lambda u1, u2: u1 - u2),
    },
    ("number", "unit"),
    ("cues agree", "unit decides", "number decides"),
)
DECIMAL_CUES = Variables(
    {
        "difference": Variable(
            "true difference", ("r1", "r2", "u1", "u2"), lambda r1, r2, u1, u2: 10 ** (r1 + u1) - 10 ** (r2 + u2)
        ),
        "digits": Variable("whole-number cue", ("r1", "r2"), lambda r1, r2: r1 - r2),
        "length": Variable("length cue", ("u1", "u2"), lambda u1, u2: u2 - u1),
    },
    ("digits", "length"),
    ("length misleads", "digits and length mislead", "all agree"),
    rare_third=True,  # pairs like 9.05 against 9.9 are one in thirty as they come
)
VARIABLES = {**UNIT_CUES.named, **DECIMAL_CUES.named}


def fraction_logs(first: str, second: str) -> Logs:
    """From the digits after each point."""
    return math.log10(int(first)), math.log10(int(second)), -len(first), -len(second)


def decimal_logs(pair: Pair) -> Logs | None:
    """None unless the pair is two bare decimals with one whole part, and fractions other than zero."""
    fractions = []
    for quantity in (pair.first, pair.second):
        match = _DECIMAL.fullmatch(quantity.text)
        if not (match and int(match[2]) and quantity.value % 1 == Fraction(int(match[2]), 10 ** len(match[2]))):
            return None
        fractions.append(match[2])
    return fraction_logs(*fractions) if int(pair.first.value) == int(pair.second.value) else None


def unitless(pair: Pair) -> bool:
    return not (pair.first.unit or pair.second.unit)


def values_of(pair: Pair) -> dict[str, float]:
    """Each of the pair's variables. They are NaN where it has no cues."""
    logs = decimal_logs(pair)
    if logs:
        return {name: variable.of(logs) for name, variable in DECIMAL_CUES.named.items()}
    cues = (pair.cues.number, pair.cues.unit) if pair.cues else (math.nan, math.nan)
    return dict(zip(UNIT_CUES.named, cues, strict=True))
