"""Two typed quantities to their truth and cues."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import product

from numlens.errors import InputError
from numlens.quantities.decimals import decimal_text
from numlens.quantities.lexicon import closest, same_noun
from numlens.quantities.numerals import TWO_VALUED, check_range, settle_decimal_comma
from numlens.quantities.readings import Reading, readings
from numlens.quantities.records import Cues, Pair, Quantity, Truth
from numlens.quantities.spelling import tidy
from numlens.quantities.units import Measure

MAX_CHARACTERS = 200


def read_pair(first: str, second: str, *, decimal: str = ".") -> Pair:
    """Read both quantities, each in the light of the other. `InputError` names the one at fault.

    With `decimal=","`, 12.000 is twelve thousand and 1,250 is one and a quarter.
    """
    if decimal not in (".", ","):
        raise InputError(f"The decimal mark is a point or a comma, not “{str(decimal)[:20]}”.")
    first = tidy(first)
    second = tidy(second)
    left, right = _agreeing(_readings("first", first, decimal), _readings("second", second, decimal))
    a = _quantity("first", first, left)
    b = _quantity("second", second, right)
    notes = [*left.notes, *left.measure.notes, *right.notes, *right.measure.notes]
    truth: Truth = "none"
    cues = None
    if not _comparable(left.measure, right.measure):
        notes.append(_why_no_truth(a, left.measure, b, right.measure))
    else:
        truth = _larger(a.value, b.value)
        if left.measure.offset or right.measure.offset:
            notes.append("The log cues do not apply: Celsius and Fahrenheit do not start at zero.")
        elif a.numeral <= 0 or b.numeral <= 0:
            notes.append("The log cues do not apply: zero and negative numbers have no logarithm.")
        else:
            cues = Cues(_decades(a.numeral / b.numeral), _decades(left.measure.root_size / right.measure.root_size))
    has_two_values = TWO_VALUED.search(first) or TWO_VALUED.search(second)
    return Pair(a, b, truth, cues, tuple(dict.fromkeys(notes)), decimal=decimal if has_two_values else ".")


def _larger(first: Fraction, second: Fraction) -> Truth:
    if first == second:
        return "tie"
    return "first" if first > second else "second"


def distinct(pair: Pair) -> Pair:
    """The pair, if a model can be asked about it."""
    text = pair.first.text
    if text == pair.second.text:
        raise InputError(
            f"Both quantities are “{text}”, so the model's two answers would be the same text. Change one of them."
        )
    return pair


def check_length(field: str, text: str) -> str:
    if not text:
        raise InputError(f"The {field} quantity is empty. Write a number and a unit, such as 110 cm.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {field} quantity has {len(text)} characters. Shorten it to {MAX_CHARACTERS} at most.")
    return text


@lru_cache(maxsize=8192)  # generated pairs are made of a few thousand texts
def _readings(field: str, text: str, decimal: str) -> tuple[Reading, ...]:
    check_length(field, text)
    settled, notes = settle_decimal_comma(text) if decimal == "," else (text, [])
    try:
        if not notes:
            return tuple(readings(text))
        return tuple(replace(reading, notes=(*notes, *reading.notes)) for reading in readings(settled))
    except InputError as error:
        raise _naming(field, text, error) from None


def _naming(field: str, text: str, cause: InputError) -> InputError:
    return InputError(f"The {field} quantity, “{text}”, {cause}")


def _agreeing(firsts: Sequence[Reading], seconds: Sequence[Reading]) -> tuple[Reading, Reading]:
    """The most usual readings that can be compared, or else the most usual of each."""
    # The kind's name breaks ties, so that the order of typing never changes a reading.
    ranked = [
        ((i + j, left.measure.kind), left, right)
        for (i, left), (j, right) in product(enumerate(firsts), enumerate(seconds))
        if _comparable(left.measure, right.measure)
    ]
    if not ranked:
        return firsts[0], seconds[0]
    candidates = [(left, right) for _, left, right in sorted(ranked, key=lambda each: each[0])]
    usual = candidates[0]
    # Within that kind, "degrees" and "kb" are on the scale that the other quantity names.
    for left, right in candidates:
        if left.measure.kind == usual[0].measure.kind and _scale(left.measure) == _scale(right.measure):
            return left, right
    return usual


def _scale(measure: Measure) -> tuple[Fraction, bool]:
    """What tells Celsius from Fahrenheit, and bits from bytes."""
    return measure.offset, "bit" in measure.singular


def _comparable(left: Measure, right: Measure) -> bool:
    return left.dimension == right.dimension and same_noun(left.noun, right.noun)


def _quantity(field: str, text: str, reading: Reading) -> Quantity:
    measure = reading.measure
    value = reading.value
    try:
        check_range(reading.numeral)
        check_range(value)
    except InputError as error:
        raise _naming(field, text, error) from None
    return Quantity(text, reading.numeral, measure.symbol, measure.kind, value, _described(reading, value))


def _described(reading: Reading, value: Fraction) -> str:
    measure = reading.measure
    numeral, exact = decimal_text(reading.numeral)
    name = measure.singular if abs(reading.numeral) == 1 else measure.plural
    written = f"{'' if exact else 'about '}{numeral} {name}".strip()
    if value == reading.numeral:
        return written
    converted, exact = decimal_text(value)
    return f"{written} {'=' if exact else '≈'} {converted} {measure.base_symbol}".strip()


def _decades(ratio: Fraction) -> float:
    """log10 past the range of floats, and exactly antisymmetric, so that a tie's margin is exactly zero."""
    if ratio < 1:
        return -_decades(1 / ratio)
    if ratio < 2:
        return math.log1p(ratio - 1) / math.log(10)
    if ratio < 10**300:
        return math.log10(ratio)
    return math.log10(ratio.numerator) - math.log10(ratio.denominator)


def _why_no_truth(a: Quantity, left: Measure, b: Quantity, right: Measure) -> str:
    note = f"There is no true answer: {_what(a, left)} and {_what(b, right)}."
    if left.noun and right.noun:
        note = f"There is no true answer: “{a.unit}” and “{b.unit}” differ, and neither is a known unit."
    kinds = {a.kind, b.kind}
    symbols = {a.unit, b.unit}
    for measure in (left, right):
        guess = closest(measure.noun)
        if guess:
            return f"{note} Did you mean {guess}?"
    if "m" in symbols and "time" in kinds:
        return f"{note} For minutes, write min."
    if all(kind.startswith("money") for kind in kinds):
        return f"{note} Exchange rates are not fixed."
    return note


def _what(quantity: Quantity, measure: Measure) -> str:
    if measure.noun:
        return f"“{measure.noun}” is not a known unit"
    return f"“{quantity.text}” " + ("has no unit" if quantity.kind == "number" else f"measures {quantity.kind}")
