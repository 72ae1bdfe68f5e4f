"""The rules that a neuron may follow in a comparison, each in plain words."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from numlens.fitted.rule_wording import IMPERIAL, is_metric
from numlens.prose import counted
from numlens.quantities import Pair, Quantity
from numlens.task.activations import cue_array, variable_array

#: Each rule's wording, and which of the pairs satisfy it.
Rules = Iterator[tuple[str, np.ndarray]]

_STEPS = (1, 3, 10, 30, 100, 300)
_OUTER_STEPS = (0.01, 0.1, 1000, 10_000, 100_000)  # tried only where numerals lie on both sides
_LONGEST_ABBREVIATION = 3  # letters, for a spelling that is not the unit's symbol, such as mcg


def _ratio_rules(noun: str, plural: str, decades: np.ndarray) -> Rules:
    yield f"the first {noun} is larger", decades > 0
    yield f"the second {noun} is larger", decades < 0
    yield f"the {plural} are within 10× of each other", np.abs(decades) <= 1
    for steps in (1, 2, 3, 4):
        for side, other, ratio in (("first", "second", decades), ("second", "first", -decades)):
            yield f"the {side} {noun} is over {10**steps:,}× the {other}", ratio > steps + 1e-9
            yield f"the {side} {noun} is at most {10**steps:,}× the {other}", ratio <= steps + 1e-9


def _numeral_rules(side: str, quantities: Sequence[Quantity]) -> Rules:
    numerals = np.array([float(quantity.numeral) for quantity in quantities])
    digits = np.array([quantity.text.partition(" ")[0] for quantity in quantities])
    outer_steps = [step for step in _OUTER_STEPS if numerals.min() < step < numerals.max()]
    for step in (*_STEPS, *outer_steps):
        yield f"the {side} numeral is {step:,} or more", numerals >= step
        yield f"the {side} numeral is under {step:,}", numerals < step
    for low, high in pairwise(_STEPS[::2]):
        yield f"the {side} numeral is from {low} to under {high}", (low <= numerals) & (numerals < high)
    for digit in "123456789":
        yield f"the {side} numeral starts with {digit}", np.char.startswith(digits, digit)
    has_point = np.char.find(digits, ".") >= 0
    yield f"the {side} numeral has a decimal point", has_point
    yield f"the {side} numeral is whole", ~has_point


def _unit_rules(side: str, quantities: Sequence[Quantity]) -> Rules:
    units = np.array([quantity.unit for quantity in quantities])
    spellings = np.array([quantity.text.partition(" ")[2] for quantity in quantities])
    distinct = np.unique(units).tolist()
    for unit in distinct:
        yield f"the {side} unit is {unit}", units == unit
    yield f"the {side} unit is imperial", np.isin(units, list(IMPERIAL))
    yield f"the {side} unit is metric", np.isin(units, list(filter(is_metric, distinct)))
    spelled_out = (spellings != units) & (np.char.str_len(spellings) > _LONGEST_ABBREVIATION)
    yield f"the {side} unit is spelled out", spelled_out
    yield f"the {side} unit is abbreviated", ~spelled_out


def _size_rules(side: str, quantities: Sequence[Quantity]) -> Rules:
    """Thresholds at each unit's size: on the unit, and on the whole quantity."""
    values = np.array([float(quantity.value) for quantity in quantities])
    sizes = np.array([float(quantity.value / quantity.numeral) for quantity in quantities])
    units = np.array([quantity.unit for quantity in quantities])
    kinds = np.array([quantity.kind for quantity in quantities])
    for kind in np.unique(kinds):
        of_kind = kinds == kind
        size_of = dict(zip(units[of_kind], sizes[of_kind], strict=True))
        ladder = sorted(size_of, key=lambda unit: size_of[unit])
        for unit in ladder[1:-1]:
            yield f"the {side} unit is a {kind} of 1 {unit} or more", of_kind & (sizes >= size_of[unit])
            yield f"the {side} unit is a {kind} of 1 {unit} or less", of_kind & (sizes <= size_of[unit])
        for unit in ladder[1:]:
            if unit not in IMPERIAL:
                yield f"the {side} quantity is over 1 {unit}", of_kind & (values > size_of[unit])
                yield f"the {side} quantity is under 1 {unit}", of_kind & (values < size_of[unit])


def _quantity_rules(side: str, pairs: Sequence[Pair]) -> Rules:
    quantities = [getattr(pair, side) for pair in pairs]
    return chain(_numeral_rules(side, quantities), _unit_rules(side, quantities), _size_rules(side, quantities))


def comparison_rules(pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
    """Each rule's wording, and which of these generated pairs satisfy it."""
    number, unit = cue_array(pairs).T
    kinds = np.array([pair.first.kind for pair in pairs])
    return {
        **dict(_ratio_rules("numeral", "numerals", number)),
        **dict(_ratio_rules("unit", "units", unit)),
        **dict(_ratio_rules("quantity", "quantities", number + unit)),
        "the cues conflict": number * unit < 0,
        "the cues agree": number * unit > 0,
        **{f"the quantities measure {kind}": kinds == kind for kind in np.unique(kinds)},
        **dict(_quantity_rules("first", pairs)),
        **dict(_quantity_rules("second", pairs)),
    }


def _fraction_rules(side: str, pairs: Sequence[Pair]) -> Rules:
    fractions = np.array([getattr(pair, side).text.partition(".")[2] for pair in pairs])
    for places in (1, 2, 3):
        yield f"the {side} fraction has {counted(places, 'digit')}", np.char.str_len(fractions) == places
    for digit in "0123456789":
        yield f"the {side} fraction starts with {digit}", np.char.startswith(fractions, digit)
        yield f"the {side} fraction ends with {digit}", np.char.endswith(fractions, digit)
    for tenths in "357":  # fractions compare as their digits do as text
        yield f"the {side} fraction is 0.{tenths} or more", fractions >= tenths
        yield f"the {side} fraction is under 0.{tenths}", fractions < tenths


def decimal_rules(pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
    """As `comparison_rules`, for pairs like 9.11 against 9.9."""
    difference, digits, length = variable_array(pairs).T
    rules = {
        "the whole-number cue misleads": digits * difference < 0,
        "the whole-number cue is right": digits * difference > 0,
        "the length cue misleads": length * difference < 0,
        "the length cue is right": length * difference > 0,
        "the numbers are within 0.1 of each other": abs(difference) < 0.1,
    }
    for side, sign in (("first", 1), ("second", -1)):
        rules[f"the {side} number is larger"] = sign * difference > 0
        rules[f"the {side} number is larger by over 0.3"] = sign * difference > 0.3
        rules[f"the {side} fraction is larger as a whole number"] = sign * digits > 0
        rules[f"the {side} fraction is over 10× the other as a whole number"] = sign * digits > 1
        rules[f"the {side} fraction is longer"] = sign * length > 0
        rules.update(_fraction_rules(side, pairs))
    wholes = np.array([int(pair.first.value) for pair in pairs])
    for step in (10, 30, 60):
        rules[f"the whole part is {step} or more"] = wholes >= step
        rules[f"the whole part is under {step}"] = wholes < step
    return rules
