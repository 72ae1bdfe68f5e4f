"""Comparison rules as a person would write them. Files hold the conditions as they were fitted, joined by "and"."""

import re
from collections.abc import Sequence
from functools import lru_cache

from numlens.quantities.settings import IMPERIAL_LENGTH, IMPERIAL_MASS

#: The units that rules are fitted on, the smallest first.
LADDERS = {"length": ("mm", "cm", "in", "ft", "yd", "m", "km", "mi"), "mass": ("mg", "g", "oz", "lb", "kg", "t")}
UNITS = tuple(unit for ladder in LADDERS.values() for unit in ladder)
SIDES = ("first", "second")

_IMPERIAL = frozenset({*IMPERIAL_LENGTH, *IMPERIAL_MASS})
_SYSTEMS = {"metric": frozenset(UNITS) - _IMPERIAL, "imperial": _IMPERIAL}
_READABLE = {"in": "inch", "t": "tonne"}
_SPELLING = re.compile(r"the (?:first|second) unit is (abbreviated|spelled out)")
_KIND = re.compile(r"the quantities measure (length|mass)")
_SUBJECT = re.compile(r"the \w+ (?:numeral|unit|quantity) (?:is )?")

#: A rule's type, by the first of these that its wording matches.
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


def rule_type(conditions: Sequence[str]) -> str:
    """The type of one condition, or of a conjunction of two."""
    if len(conditions) == 1:
        return next(name for name, pattern in _TYPES.items() if re.search(pattern, conditions[0]))
    sides = {text.partition(" unit is ")[0] for text in conditions if rule_type([text]) == "unit"}
    return "unit pair" if sides == {"the first", "the second"} else "conjunction"


def _allowed(condition: str) -> tuple[str, frozenset[str]] | None:
    """For a condition on which unit one quantity has: that side, and the units that meet it."""
    if not (found := re.fullmatch(r"the (first|second) unit is (.+)", condition)):
        return None
    side, what = found.groups()
    if what in UNITS or what in _SYSTEMS:
        return side, _SYSTEMS.get(what, frozenset({what}))
    if bound := re.fullmatch(rf"a (length|mass) of 1 ({'|'.join(UNITS)}) or (more|less)", what):
        at = (ladder := LADDERS[bound[1]]).index(bound[2])
        return side, frozenset(ladder[at:] if bound[3] == "more" else ladder[: at + 1])
    return None


def _units_by_side(conditions: Sequence[str]) -> dict[str, frozenset[str]]:
    kind = next((LADDERS[found[1]] for found in map(_KIND.fullmatch, conditions) if found), UNITS)
    sides: dict[str, frozenset[str]] = {}
    for side, units in filter(None, map(_allowed, conditions)):
        sides[side] = units.intersection(sides.get(side, kind))
    return sides


def one_unit(conditions: Sequence[str]) -> tuple[str, frozenset[str]] | None:
    """For a rule that names the unit of just one quantity: "first" or "second", and the units that it allows."""
    sides = _units_by_side(conditions)
    return sides.popitem() if len(sides) == 1 else None


def _either(units: frozenset[str]) -> str:
    *others, last = (_READABLE.get(unit, unit) for unit in UNITS if unit in units)
    return f"{', '.join(others)} or {last}" if others else last


def _named(units: frozenset[str]) -> str:
    """A list or, where that is shorter, the units' kind or system."""
    for system, own in _SYSTEMS.items():
        if units == own:
            return system
    for kind, ladder in LADDERS.items():
        for system, own in _SYSTEMS.items():
            if units == own.intersection(ladder) and len(units) > 2:
                return f"{'an' if system == 'imperial' else 'a'} {system} {kind}"
        if units <= set(ladder) and len(units) > 4 and len(rest := frozenset(ladder) - units) <= 2:
            return f"a {kind} other than {_either(rest)}" if rest else f"a {kind}"
    return _either(units)


@lru_cache(maxsize=8192)
def reworded(text: str) -> str:
    """A rule or a whole label. Any other text, and text that is reworded already, stays as it is."""
    verb, when, rule = text.rpartition(" when ")
    conditions = rule.split(" and ")
    sides = _units_by_side(conditions)
    if not all(sides.values()):  # no pair meets it
        return text
    parts, spelled = [], ""
    for condition in conditions:
        if allowed := _allowed(condition):
            parts.append(f"the {allowed[0]} unit is {_named(sides[allowed[0]])}")
        elif spelling := _SPELLING.fullmatch(condition):  # a generated pair spells its two units alike
            spelled = f", {spelling[1]}" if sides else ""
            parts += [] if sides else [f"the units are {spelling[1]}"]
        elif not (sides and _KIND.fullmatch(condition)):
            parts.append(condition)
    parts = list(dict.fromkeys(parts))
    if len(parts) == 2 and all(subjects := [_SUBJECT.match(part) for part in parts]):
        one, other = (subject[0] for subject in subjects if subject)
        if one == other:
            parts[1] = parts[1].removeprefix(other)
    return verb + when + " and ".join(parts) + spelled
