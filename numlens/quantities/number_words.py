"""English words in and around a number: "twenty-one", "1.2 million", "two and a half", "half a"."""

import re
from dataclasses import replace
from fractions import Fraction

from text_to_num import text2num

from numlens.errors import InputError
from numlens.quantities.numerals import Numeral, read_digits

_SCALES = {
    "dozen": 12,
    "hundred": 10**2,
    "thousand": 10**3,
    "grand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "mln": 10**6,
    "mio": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "bln": 10**9,
    "bn": 10**9,
    "trillion": 10**12,
    "trn": 10**12,
    "quadrillion": 10**15,
    "quintillion": 10**18,
    "sextillion": 10**21,
    "septillion": 10**24,
    "octillion": 10**27,
    "nonillion": 10**30,
    "decillion": 10**33,
    "googol": 10**100,
}
_DENOMINATORS = {
    "half": 2,
    "halve": 2,
    "third": 3,
    "quarter": 4,
    "fourth": 4,
    "fifth": 5,
    "sixth": 6,
    "seventh": 7,
    "eighth": 8,
    "ninth": 9,
    "tenth": 10,
    "twelfth": 12,
    "sixteenth": 16,
    "hundredth": 10**2,
    "thousandth": 10**3,
    "millionth": 10**6,
    "billionth": 10**9,
}
_DIGIT = "zero|one|two|three|four|five|six|seven|eight|nine"
_SMALL = (
    f"(?:{_DIGIT}|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"
)
_ROUND = r"(?:hundred|thousand|million|billion)\b"
_SCALE_WORD = "|".join(_SCALES)
_DENOMINATOR = "|".join(_DENOMINATORS)

# "and" continues a cardinal only after a round word, and not where a fraction follows it.
_CARDINAL = re.compile(
    rf"(?:{_SMALL}|(?:a )?(?={_ROUND}))"
    rf"(?:[ -]?{_ROUND}(?:,? and(?= {_SMALL}(?![ -](?:{_DENOMINATOR})))|,(?= {_SMALL}))?|[ -]{_SMALL})*",
    re.IGNORECASE,
)
_POINT = re.compile(rf" ?point((?: (?:{_DIGIT}|oh)\b)+)", re.IGNORECASE)
_IMPLIED_ONE = re.compile(r"an?(?= )|(?=(?:half|quarter|dozen)\b)", re.IGNORECASE)
_SCALE = re.compile(rf"[ -]?({_SCALE_WORD})s?\b", re.IGNORECASE)
_PART = re.compile(rf"[ -]?({_DENOMINATOR})(s?)\b", re.IGNORECASE)
_OF_A = re.compile(r"(?: of)?[ -]an?(?=[ -])", re.IGNORECASE)
_AND = re.compile(r"[ -](?:and|&)[ -]", re.IGNORECASE)

NUMBER_START = re.compile(rf"[.,]?\d|\b{_SMALL}", re.IGNORECASE)
NUMBER_WORD = re.compile(rf"{_SMALL}|(?:{_SCALE_WORD}|{_DENOMINATOR})s?", re.IGNORECASE)


def read_number(text: str) -> Numeral | None:
    """The unsigned number, in digits or words, that `text` starts with, times its scale words."""
    numeral = _count(text)
    if numeral is None:
        return None
    if numeral.value.denominator == 1 and (added := added_fraction(numeral.rest)):
        if _ends_in_scale(text.removesuffix(numeral.rest)):
            raise InputError("adds a fraction to a scale word. Write it like 1.5 million.")
        numeral = replace(numeral, value=numeral.value + added.value, rest=added.rest)
    if 0 < numeral.value < 1 and (match := _OF_A.match(numeral.rest)):
        numeral = replace(numeral, rest=numeral.rest[match.end() :])
    while match := _SCALE.match(numeral.rest):
        scale = _SCALES[match[1].casefold()]
        numeral = replace(numeral, value=numeral.value * scale, rest=numeral.rest[match.end() :])
    return numeral


def added_fraction(text: str) -> Numeral | None:
    """The proper fraction in a leading " and a half" or " and 3/4"."""
    match = _AND.match(text)
    part = match and _count(text[match.end() :].replace("a-", "a ", 1))
    return part if part and 0 < part.value < 1 else None


def _ends_in_scale(text: str) -> bool:
    return bool(_SCALE.fullmatch(re.split("[ -]", text)[-1]))


def _count(text: str) -> Numeral | None:
    numeral = read_digits(text) or _cardinal(text)
    if numeral and (match := _PART.match(numeral.rest)):
        word = match[1].casefold()
        # "Twenty-fifth" is an ordinal, but "three-quarter inch" is a fraction.
        if not (numeral.value == 1 or match[2] or word == "quarter"):
            raise InputError("is an ordinal or an unclear fraction. Write it in digits, like 3/4.")
        return replace(numeral, value=numeral.value / _DENOMINATORS[word], rest=numeral.rest[match.end() :])
    return numeral


def _cardinal(text: str) -> Numeral | None:
    match = _CARDINAL.match(text)
    words = match[0] if match else ""
    point = _POINT.match(text, len(words))
    if not words and not point:
        one = _IMPLIED_ONE.match(text)
        return one and Numeral(Fraction(1), text[one.end() :])
    value = Fraction(_whole(words) if words else 0)
    if not point:
        return Numeral(value, text[len(words) :])
    digits = [0 if word == "oh" else _whole(word) for word in point[1].lower().split()]
    value += sum(Fraction(digit, 10**place) for place, digit in enumerate(digits, 1))
    return Numeral(value, text[point.end() :])


def _whole(words: str) -> int:
    try:
        return text2num(re.sub("^a ", "one ", words.lower()).replace(",", "").replace("-", " "), "en")
    except ValueError:
        raise InputError(f"has words, “{words}”, that are not one number. Write it in digits.") from None
