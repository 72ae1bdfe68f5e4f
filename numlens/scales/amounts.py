"""Scores and quantities as amounts, and the triplets that set an equal value against an equal numeral."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.scales.sentences import Scale

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_SCORE = re.compile(rf"{_NUMBER} ?(?:%|(?:/|out of) ?{_NUMBER})", re.IGNORECASE)


@dataclass(frozen=True)
class Amount:
    numeral: Fraction
    unit: str  # of a score, what it is out of
    value: Fraction


@dataclass(frozen=True)
class Triplet:
    """Indices of levels. All but the anchor are in one other unit: for 100 cm, 1 m and 100 m."""

    anchor: int
    equal: int
    lookalike: int
    unrelated: tuple[int, ...]  # the control: the rest of that unit


def _score(text: str) -> Amount:
    if not (parts := _SCORE.fullmatch(text)):
        raise InputError(f"“{text}” is no score. Write scores such as 7/10, 4 out of 5 or 70%.")
    numeral, top = (Fraction(number.replace(",", ".")) for number in (parts[1], parts[2] or "100"))
    if not top:
        raise InputError(f"“{text}” is out of zero. Write scores such as 7/10.")
    return Amount(numeral, f"/{float(top):g}" if parts[2] else "%", numeral / top)


def _quantity(text: str, first: str) -> Amount:
    pair = read_pair(first, text)
    if pair.truth == "none":
        raise InputError(f"“{first}” and “{text}” cannot be compared. Give quantities of one kind.")
    if min(pair.second.numeral, pair.second.value) <= 0:
        raise InputError(f"“{text}” is not above zero, so it has no logarithm. Give positive quantities.")
    return Amount(pair.second.numeral, pair.second.unit, pair.second.value)


def read_amounts(scale: Scale) -> list[Amount]:
    return [_score(text) if scale.kind == "scores" else _quantity(text, scale.levels[0]) for text in scale.levels]


def triplets(amounts: Sequence[Amount]) -> list[Triplet]:
    units: dict[str, list[int]] = {}
    for i, amount in enumerate(amounts):
        units.setdefault(amount.unit, []).append(i)
    found = []
    for anchor, amount in enumerate(amounts):
        for members in units.values():
            equal = next((i for i in members if amounts[i].value == amount.value), None)
            lookalike = next((i for i in members if amounts[i].numeral == amount.numeral), None)
            if equal is not None and lookalike is not None and equal != lookalike:
                rest = tuple(i for i in members if i not in (equal, lookalike))
                found.append(Triplet(anchor, equal, lookalike, rest))
    if not found:
        raise InputError(
            "No level has both its value and its numeral in another unit. Include three such as 100 cm, 1 m and "
            "100 m, or 10/100, 1/10 and 10/10."
        )
    return found
