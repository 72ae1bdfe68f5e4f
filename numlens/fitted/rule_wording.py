"""Comparison rules as a person would write them. Files hold the conditions as they were fitted, joined by "and"."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from numlens.quantities import read_unit
from numlens.quantities.settings import IMPERIAL_LENGTH, IMPERIAL_MASS

#: The units that rules are always fitted on, by kind and with the smallest first. A user may add others.
LADDERS = {"length": ("mm", "cm", "in", "ft", "yd", "m", "km", "mi"), "mass": ("mg", "g", "oz", "lb", "kg", "t")}
UNITS = tuple(unit for ladder in LADDERS.values() for unit in ladder)
SIDES = ("first", "second")
IMPERIAL = frozenset({*IMPERIAL_LENGTH, *IMPERIAL_MASS})

_READABLE = {"in": "inch", "t": "tonne"}
_UNIT_CONDITION = re.compile(r"the (first|second) unit is (.+)")
_BOUND = re.compile(r"a (.+) of 1 (.+) or (more|less)")
_SPELLING = re.compile(r"the (?:first|second) unit is (abbreviated|spelled out)")
_KIND = re.compile(r"the quantities measure (.+)")
_SUBJECT = re.compile(r"the \w+ (?:numeral|unit|quantity) (?:is )?")

#: A rule has the first of these types whose pattern its wording matches.
_TYPES = {
    "conflict": r"cue (misleads|is right)",
    "true difference": r"number is larger|numbers are within",
    "whole number": r"as a whole number",
    "fraction length": r"fraction (is longer|has)",
    "fraction digit": r"fraction (starts|ends)",
    "fraction range": r"fraction",
    "whole part": r"whole part",
    "cue sign": r"(numeral|unit) is larger|the cues",
    "margin sign": r"quantity is larger",
    "margin range": r"quantit\w+ .*×",
    "cue range": r"×",
    "first digit": r"starts with",
    "digit count": r"numeral (is from|is 100 or more|has a decimal point|is whole)",
    "numeral range": r"numeral",
    "quantity range": r"quantity",
    "unit": r"",
}


class UnitRule(NamedTuple):
    """A rule about which unit one quantity has."""

    side: str  # "first" or "second"
    allowed: frozenset[str]


def rule_type(conditions: Sequence[str]) -> str:
    """The type of one condition, or of a conjunction of two."""
    if len(conditions) == 1:
        return next(name for name, pattern in _TYPES.items() if re.search(pattern, conditions[0]))
    sides = {text.partition(" unit is ")[0] for text in conditions if rule_type([text]) == "unit"}
    return "unit pair" if sides == {"the first", "the second"} else "conjunction"


def is_metric(unit: str) -> bool:
    """Whether it is a metre, a gram or a litre times some power of ten."""
    if unit in UNITS:
        return unit not in IMPERIAL
    measure = read_unit(unit)
    decades = math.log10(measure.size)
    return measure.kind in ("length", "mass", "volume") and abs(decades - round(decades)) < 1e-9


@lru_cache(maxsize=32)
def ladders_of(units: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """The usual units and these, by kind and with the smallest first."""
    if set(units) <= set(UNITS):
        return LADDERS
    by_kind = defaultdict(list)
    for unit in dict.fromkeys((*UNITS, *units)):
        by_kind[read_unit(unit).kind].append(unit)
    return {kind: tuple(sorted(ladder, key=lambda unit: read_unit(unit).size)) for kind, ladder in by_kind.items()}


class _Wording:
    """Reads and words conditions about the units that some rules were fitted on.

    Which units those were matters: "a mass of 1 mg or less" is mg alone among the usual ones, but may include μg.
    """

    def __init__(self, units: tuple[str, ...]) -> None:
        self.ladders = ladders_of(units)
        self.units = [unit for ladder in self.ladders.values() for unit in ladder]
        self.systems = {"metric": frozenset(filter(is_metric, self.units)), "imperial": IMPERIAL}

    def unit_rule(self, condition: str) -> UnitRule | None:
        """None unless the condition is about which unit one quantity has."""
        match = _UNIT_CONDITION.fullmatch(condition)
        if not match:
            return None
        side, description = match.groups()
        if description in self.systems:
            return UnitRule(side, self.systems[description])
        if description in self.units:
            return UnitRule(side, frozenset({description}))
        bound = _BOUND.fullmatch(description)
        if not bound or bound[2] not in self.ladders.get(bound[1], ()):
            return None
        kind, unit, direction = bound.groups()
        ladder = self.ladders[kind]
        rung = ladder.index(unit)
        return UnitRule(side, frozenset(ladder[rung:] if direction == "more" else ladder[: rung + 1]))

    def units_of_kind(self, condition: str) -> Sequence[str]:
        """Empty unless the condition says what the quantities measure."""
        match = _KIND.fullmatch(condition)
        return self.ladders.get(match[1], ()) if match else ()

    def allowed_by_side(self, conditions: Sequence[str]) -> dict[str, frozenset[str]]:
        """For each side whose unit the conditions name, the units that meet them all."""
        possible = next(filter(None, map(self.units_of_kind, conditions)), self.units)
        allowed: dict[str, frozenset[str]] = {}
        for rule in filter(None, map(self.unit_rule, conditions)):
            allowed[rule.side] = rule.allowed.intersection(allowed.get(rule.side, possible))
        return allowed

    def named(self, units: frozenset[str]) -> str:
        """A list of the units or, where that is shorter, their kind or system."""
        for system, members in self.systems.items():
            if units == members:
                return system
        for kind, ladder in self.ladders.items():
            for system, members in self.systems.items():
                if units == members.intersection(ladder) and len(units) > 2:
                    article = "an" if system == "imperial" else "a"
                    return f"{article} {system} {kind}"
            rest = frozenset(ladder) - units
            if units <= set(ladder) and len(units) > 4 and len(rest) <= 2:
                return f"a {kind} other than {self._either(rest)}" if rest else f"a {kind}"
        return self._either(units)

    def _either(self, units: frozenset[str]) -> str:
        *others, last = (_READABLE.get(unit, unit) for unit in self.units if unit in units)
        return f"{', '.join(others)} or {last}" if others else last


_wording = lru_cache(maxsize=32)(_Wording)


def one_unit(conditions: Sequence[str], units: tuple[str, ...] = UNITS) -> UnitRule | None:
    """None unless the rule names the unit of just one quantity. `units` are those that it was fitted on."""
    allowed = _wording(units).allowed_by_side(conditions)
    return UnitRule(*allowed.popitem()) if len(allowed) == 1 else None


def _joined(parts: list[str]) -> str:
    """Two conditions about the same thing name it once."""
    parts = list(dict.fromkeys(parts))
    if len(parts) == 2:
        first, second = map(_SUBJECT.match, parts)
        if first and second and first[0] == second[0]:
            parts[1] = parts[1].removeprefix(second[0])
    return " and ".join(parts)


@lru_cache(maxsize=8192)
def reworded(text: str, units: tuple[str, ...] = UNITS) -> str:
    """A rule or a whole label that was fitted on `units`. Other text, and text that is reworded already, stays."""
    wording = _wording(units)
    verb, when, rule = text.rpartition(" when ")
    conditions = rule.split(" and ")
    allowed = wording.allowed_by_side(conditions)
    if not all(allowed.values()):  # no pair meets the rule
        return text
    parts = []
    ending = ""
    for condition in conditions:
        unit_rule = wording.unit_rule(condition)
        spelling = _SPELLING.fullmatch(condition)
        if unit_rule:
            parts.append(f"the {unit_rule.side} unit is {wording.named(allowed[unit_rule.side])}")
        elif spelling and allowed:
            ending = f", {spelling[1]}"
        elif spelling:  # a generated pair spells its two units alike
            parts.append(f"the units are {spelling[1]}")
        elif not (allowed and wording.units_of_kind(condition)):  # named units imply their kind
            parts.append(condition)
    return verb + when + _joined(parts) + ending
