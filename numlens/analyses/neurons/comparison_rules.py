"""The rules that a neuron may follow in a comparison, each in plain words."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from numlens.prose import counted
from numlens.quantities import Pair, Quantity
from numlens.quantities.settings import IMPERIAL_LENGTH, IMPERIAL_MASS
from numlens.task.activations import cue_array, variable_array

Rules = Iterator[tuple[str, np.ndarray]]

_STEPS = (1, 3, 10, 30, 100, 300)
_OUTER_STEPS = (0.01, 0.1, 1000, 10_000, 100_000)  # tried only where numerals lie on both sides


def _ratio_rules(noun: str, decades: np.ndarray) -> Rules:
    yield f"the first {noun} is larger", decades > 0
    yield f"the second {noun} is larger", decades < 0
    yield f"the {noun.replace('y', 'ie')}s are within 10× of each other", np.abs(decades) <= 1
    for steps in (1, 2, 3, 4):
        for one, other, ratio in (("first", "second", decades), ("second", "first", -decades)):
            yield f"the {one} {noun} is over {10**steps:,}× the {other}", ratio > steps + 1e-9
            yield f"the {one} {noun} is at most {10**steps:,}× the {other}", ratio <= steps + 1e-9


def _quantity_rules(which: str, quantities: Sequence[Quantity]) -> Rules:
    numerals = np.array([float(quantity.numeral) for quantity in quantities])
    values = np.array([float(quantity.value) for quantity in quantities])
    units = np.array([quantity.unit for quantity in quantities])
    kinds = np.array([quantity.kind for quantity in quantities])
    digits, _, spellings = np.array([quantity.text.partition(" ") for quantity in quantities]).T
    for step in (*_STEPS, *(outer for outer in _OUTER_STEPS if numerals.min() < outer < numerals.max())):
        yield f"the {which} numeral is {step:,} or more", numerals >= step
        yield f"the {which} numeral is under {step:,}", numerals < step
    for low, high in pairwise(_STEPS[::2]):
        yield f"the {which} numeral is from {low} to under {high}", (low <= numerals) & (numerals < high)
    for digit in "123456789":
        yield f"the {which} numeral starts with {digit}", np.char.startswith(digits, digit)
    yield f"the {which} numeral has a decimal point", np.char.find(digits, ".") >= 0
    yield f"the {which} numeral is whole", np.char.find(digits, ".") < 0
    for unit in np.unique(units):
        yield f"the {which} unit is {unit}", units == unit
    imperial = np.isin(units, (*IMPERIAL_LENGTH, *IMPERIAL_MASS))
    yield f"the {which} unit is imperial", imperial
    yield f"the {which} unit is metric", ~imperial & (kinds != "time")
    yield f"the {which} unit is spelled out", spellings != units
    yield f"the {which} unit is abbreviated", spellings == units
    sizes = values / numerals
    for kind in np.unique(kinds):
        own = kinds == kind
        ladder = sorted(dict(zip(units[own], sizes[own], strict=True)).items(), key=lambda u: u[1])
        for unit, size in ladder[1:-1]:
            yield f"the {which} unit is a {kind} of 1 {unit} or more", own & (sizes >= size * 0.999)
            yield f"the {which} unit is a {kind} of 1 {unit} or less", own & (sizes <= size * 1.001)
        for unit, size in ladder[1:]:
            if unit not in (*IMPERIAL_LENGTH, *IMPERIAL_MASS):
                yield f"the {which} quantity is over 1 {unit}", own & (values > size)
                yield f"the {which} quantity is under 1 {unit}", own & (values < size)


def decimal_rules(pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
    """As `comparison_rules`, for pairs like 9.11 against 9.9."""
    difference, digits, length = variable_array(pairs).T
    found = {
        "the whole-number cue misleads": digits * difference < 0,
        "the whole-number cue is right": digits * difference > 0,
        "the length cue misleads": length * difference < 0,
        "the length cue is right": length * difference > 0,
        "the numbers are within 0.1 of each other": abs(difference) < 0.1,
    }
    for which, sign in (("first", 1), ("second", -1)):
        found[f"the {which} number is larger"] = sign * difference > 0
        found[f"the {which} number is larger by over 0.3"] = sign * difference > 0.3
        found[f"the {which} fraction is larger as a whole number"] = sign * digits > 0
        found[f"the {which} fraction is over 10× the other as a whole number"] = sign * digits > 1
        found[f"the {which} fraction is longer"] = sign * length > 0
        wholes, _, fractions = np.array([getattr(pair, which).text.partition(".") for pair in pairs]).T
        for places in (1, 2, 3):
            found[f"the {which} fraction has {counted(places, 'digit')}"] = np.char.str_len(fractions) == places
        for digit in "0123456789":
            found[f"the {which} fraction starts with {digit}"] = np.char.startswith(fractions, digit)
            found[f"the {which} fraction ends with {digit}"] = np.char.endswith(fractions, digit)
        for tenths in "357":
            found[f"the {which} fraction is 0.{tenths} or more"] = fractions >= tenths
            found[f"the {which} fraction is under 0.{tenths}"] = fractions < tenths
    for step in (10, 30, 60):
        found[f"the whole part is {step} or more"] = wholes.astype(int) >= step
        found[f"the whole part is under {step}"] = wholes.astype(int) < step
    return found


def comparison_rules(pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
    """Each rule's wording, and which of these generated pairs satisfy it."""
    number, unit = cue_array(pairs).T
    kinds = np.array([pair.first.kind for pair in pairs])
    return {
        **dict(_ratio_rules("numeral", number)),
        **dict(_ratio_rules("unit", unit)),
        **dict(_ratio_rules("quantity", number + unit)),
        "the cues conflict": number * unit < 0,
        "the cues agree": number * unit > 0,
        **{f"the quantities measure {kind}": kinds == kind for kind in np.unique(kinds)},
        **dict(_quantity_rules("first", [pair.first for pair in pairs])),
        **dict(_quantity_rules("second", [pair.second for pair in pairs])),
    }
