"""One typed quantity to the ways it can be read: sign, number, unit, and further parts as in "6 ft 9 in".

Every character must be accounted for. Text that is left over is refused, never dropped. An error's message
continues a sentence that names the quantity.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from numlens.errors import InputError
from numlens.quantities.currencies import SIGN
from numlens.quantities.number_words import NUMBER_START, added_fraction, read_number
from numlens.quantities.numerals import Numeral, check_range
from numlens.quantities.senses import money_senses, senses
from numlens.quantities.spelling import simplify
from numlens.quantities.units import Measure, find_measure

_LEAD = re.compile(
    r"(?P<roughly>[~∼≈≃≅] ?|(?:about|around|roughly|approximately|approx\.?|circa|ca\.) )?"
    r"(?P<sign>[+-] ?|(?:minus|negative|plus) )?",
    re.IGNORECASE,
)
# What may be a currency before its number: "$", "US $", "CAD", "Rs.".
_CURRENCY = re.compile(rf"((?:[A-Za-z.]{{1,4}} ?)?{SIGN}|[^\W\d]{{2,3}}(?![^\W\d])\.?) ?(-)?")
_BELOW_ZERO = re.compile(r"(.+) (below|above) (?:zero|0|sea level)( [^\d]+)?", re.IGNORECASE)
_QUARTERS = re.compile(r"(.+) quarters?", re.IGNORECASE)
_BETWEEN_PARTS = re.compile(r",?(?: and| \+)? ?$", re.IGNORECASE)
_HYPHEN_BEFORE_UNIT = re.compile(r"^-(?=[^\W\d])")
_RANGE = re.compile(r"\d\D{0,12}?(?:-|\.\.|±|\+/?-| to | or ) ?[$€£]?\.?\d|^between ", re.IGNORECASE)
_TWO_SIGNS = "has a sign and also says below or above. Use one of them, as in -4 °C."
# The unit that a last part without one is in: "5 ft 4", "1h30", "1m80".
_IMPLIED = {"ft": "in", "st": "lb", "lb": "oz", "h": "min", "min": "s", "m": "cm"}


@dataclass(frozen=True)
class Reading:
    numeral: Fraction
    measure: Measure
    notes: tuple[str, ...] = ()

    @property
    def value(self) -> Fraction:
        return self.numeral * self.measure.size + self.measure.offset


def readings(text: str) -> list[Reading]:
    """At least one reading, the usual one first."""
    text = simplify(text)
    lead = _LEAD.match(text)
    assert lead is not None, "every part of the pattern is optional"
    body = text[lead.end() :]
    signs = [lead["sign"]] if lead["sign"] else []
    currency = _leading_currency(body)
    if currency:
        body = body[currency.end() :]
        if currency[2]:
            signs.append("-")
    side = _BELOW_ZERO.fullmatch(body)
    if side:
        body = side[1] + (side[3] or "")
        signs.append("-" if side[2].lower() == "below" else "+")
    number = read_number(body)
    if number is None or len(signs) > 1:
        raise InputError(_TWO_SIGNS if number and side else _why_unreadable(text, None))
    check_range(number.value)
    candidates = _money(currency[1], number) if currency else _measured(number) + _coins(body)
    if body[:2].lower() in ("a ", "an") and number.value == 1:
        # "A mile" is one mile, but "a lot" is not one lot.
        candidates = [reading for reading in candidates if not reading.measure.noun]
    if not candidates:
        raise InputError(_why_unreadable(text, number))
    if signs and signs[0].strip().lower() not in ("+", "plus"):
        candidates = [replace(reading, numeral=-reading.numeral) for reading in candidates]
    if lead["roughly"]:
        note = f"“{lead['roughly'].strip()}” is left out: the value is taken as exact."
        candidates = [replace(reading, notes=(*reading.notes, note)) for reading in candidates]
    return candidates


def _leading_currency(text: str) -> re.Match[str] | None:
    match = _CURRENCY.match(text)
    measure = find_measure(match[1]) if match else None
    return match if measure and measure.is_money and measure.root_size == 1 else None


def _coins(text: str) -> list[Reading]:
    """Beside money, "3 quarters" is not 3/4."""
    match = _QUARTERS.fullmatch(text)
    count = read_number(match[1]) if match else None
    if count is None or count.rest:
        return []
    return _single(replace(count, notes=("Quarters are read here as coins of 25 cents.",)), " quarter dollars")


def _money(currency: str, number: Numeral) -> list[Reading]:
    meanings = money_senses(currency, number.rest.strip())
    return [Reading(number.value * sense.scale, sense.measure, number.notes) for sense in meanings]


def _single(number: Numeral, phrase: str) -> list[Reading]:
    meanings = senses(_HYPHEN_BEFORE_UNIT.sub("", phrase).strip(), glued=not phrase.startswith(" "))
    return [Reading(number.value * sense.scale, sense.measure, number.notes) for sense in meanings]


def _measured(number: Numeral) -> list[Reading]:
    whole = _single(number, number.rest)
    parts = _in_parts(number) or _and_a_fraction(number)
    if not (whole and parts):
        return whole or parts
    # Both read where a last 2 or 3 may be a power. "1h2" is a time, "5ft2" a height, "500 ft2" an area.
    if parts[0].measure.symbol != "ft":
        return parts
    if number.value >= 8:
        return whole
    note = "The digit after “ft” is read as inches; for square or cubic feet, write ft² or ft³."
    heights = [replace(reading, notes=(*reading.notes, note)) for reading in parts]
    return whole + heights if number.rest.startswith(" ") else heights + whole


def _and_a_fraction(number: Numeral) -> list[Reading]:
    """As in "an hour and a half"."""
    start = number.rest.lower().find(" and ")
    part = added_fraction(number.rest[start:]) if start > 0 else None
    if part is None or part.rest:
        return []
    return _single(replace(number, value=number.value + part.value), number.rest[:start])


def _in_parts(number: Numeral) -> list[Reading]:
    """Parts of one kind in ever smaller units, summed in the first part's unit."""
    start = NUMBER_START.search(number.rest)
    if start is None or start[0][0] in ".,":
        return []
    phrase = number.rest[: start.start()]
    remainder = number.rest[start.start() :]
    following = read_number(remainder)
    if following is None:
        return []
    # Drawings write 5'-4" and newspapers 6-foot-2. Any other dash between parts is a range or a minus.
    phrase = re.sub(r"('|^-foot) ?- ?$", r"\1", phrase, flags=re.IGNORECASE)
    if phrase.rstrip().endswith("-"):
        return []
    heads = [reading for reading in _single(number, _BETWEEN_PARTS.sub("", phrase)) if _can_add(reading.measure)]
    if not heads:
        return []
    if following.rest in ("", "."):
        tails = _implied(heads[0].measure, following, remainder)
    else:
        tails = _single(following, following.rest) or _in_parts(following)
    return [_sum(head, tail) for head in heads for tail in tails if _continues(head, tail)]


def _implied(measure: Measure, number: Numeral, written: str) -> list[Reading]:
    # "1 m 80" is 1.80 m, but "1 m 8" could be 1.8 m or 1.08 m.
    if measure.symbol not in _IMPLIED or (measure.symbol == "m" and not re.fullmatch(r"\d\d\.?", written)):
        return []
    return [reading for reading in _single(number, _IMPLIED[measure.symbol]) if reading.value < measure.size]


def _can_add(measure: Measure) -> bool:
    return bool(measure.dimension) and not measure.noun and measure.kind != "temperature"


def _continues(head: Reading, tail: Reading) -> bool:
    larger = head.measure
    smaller = tail.measure
    # A fraction before a smaller unit ("1.8 m 180 cm") is two quantities, not one.
    whole = head.numeral.denominator == 1
    return whole and larger.dimension == smaller.dimension and larger.root_size > smaller.root_size


def _sum(head: Reading, tail: Reading) -> Reading:
    numeral = head.numeral + tail.numeral * tail.measure.root_size / head.measure.root_size
    return Reading(numeral, head.measure, head.notes + tail.measure.notes + tail.notes)


def _why_unreadable(text: str, number: Numeral | None) -> str:
    if not NUMBER_START.search(text):
        return "has no number in it. Write a number and a unit, such as 110 cm."
    if _RANGE.search(text):
        return "looks like a range, a date or a calculation. Give one value, such as 110 cm."
    if re.search(r"\d:\d", text):
        return "looks like a clock time or a ratio. Write the units out, such as 1 h 30 min."
    if number is None:
        return "does not start with its number. Remove what comes before it, as in 110 cm."
    return f"has “{number.rest.strip()}” after its number, which is not a unit. Write one number and one unit."
