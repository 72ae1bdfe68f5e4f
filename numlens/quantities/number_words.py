"""English words in and around a number: "twenty-one", "1.2 million", "two and a half", "6 hundred and 4"."""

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
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "eleventh"),
    *("twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth", "seventeenth", "eighteenth", "nineteenth"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_POWERS = {word + "th": scale for word, scale in _SCALES.items() if word.endswith(("hundred", "thousand", "illion"))}
_DENOMINATORS = {
    **{"half": 2, "halve": 2, "quarter": 4},
    **{word: number for number, word in enumerate(_ORDINALS, 1) if number > 2},
    **{word[:-1] + "ieth": 10 * number for number, word in enumerate(_TENS, 2)},
    **_POWERS,
}
# A hyphen makes one denominator of two words: "seven hundred-thousandths", "three thirty-seconds".
_HYPHENATED = {
    **{f"{tens}-{word}": 10 * i + j for i, tens in enumerate(_TENS, 2) for j, word in enumerate(_ORDINALS[:9], 1)},
    **{
        f"{many}-{word}": times * scale
        for many, times in (("one", 1), ("ten", 10), ("hundred", 100), ("one-hundred", 100))
        for word, scale in _POWERS.items()
    },
}
_DIGIT = "zero|one|two|three|four|five|six|seven|eight|nine"
_SMALL = rf"(?:{_DIGIT}|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|{'|'.join(_TENS)})\b"
_ROUND = r"(?:hundred|thousand|million|billion)\b"
_SCALE_WORD = "|".join(_SCALES)
_DENOMINATOR = "|".join(_DENOMINATORS)
_TWO_WORDS = (
    rf"(?:(?:{'|'.join(_TENS)})-(?:{'|'.join(_ORDINALS[:9])})|(?:one|ten|(?:one-)?hundred)-(?:{'|'.join(_POWERS)}))"
)

_FRACTION_WORDS = rf"(?:[ -](?:{_SMALL}|{_ROUND}))*[ -](?:{_DENOMINATOR}|{_TWO_WORDS})s?\b"


def _cardinal_pattern(after_and: str) -> re.Pattern[str]:
    """An "and" continues a cardinal only after a round word, and only where `after_and` matches."""
    return re.compile(
        rf"(?:{_SMALL}|(?:a )?(?={_ROUND})(?!{_TWO_WORDS}))(?:(?! {_TWO_WORDS})"
        rf"(?:[ -]?{_ROUND}(?:,? and(?= {_SMALL}){after_and}|,(?= {_SMALL}))?|[ -]{_SMALL}))*",
        re.IGNORECASE,
    )


# Before a fraction, "and" ends the whole number: three hundred and twenty-five hundredths is 300.25.
_CARDINAL = _cardinal_pattern(f"(?!{_FRACTION_WORDS})")
_NUMERATOR = _cardinal_pattern("")
_BELOW_A_HUNDRED = rf"{_SMALL}(?:(?<=ty)[ -](?:{_DIGIT})\b)?"
_GROUP = re.compile(_BELOW_A_HUNDRED, re.IGNORECASE)
_POINT = re.compile(rf" ?point((?: (?:{_DIGIT}|oh|\d+)\b(?![.,/]\d))+| {_BELOW_A_HUNDRED})", re.IGNORECASE)
_IMPLIED_ONE = re.compile(r"an?(?= )|(?=(?:half|quarter|dozen)\b)", re.IGNORECASE)
_SCALE = re.compile(rf"[ -]?({_SCALE_WORD})s?\b", re.IGNORECASE)
_PART = re.compile(rf"(?: ({_TWO_WORDS})|[ -]?({_DENOMINATOR}))(s?)\b", re.IGNORECASE)
_OF_A = re.compile(r"(?: of)?[ -]an?(?=[ -])", re.IGNORECASE)
_AND = re.compile(r"[ -](?:and|&)[ -]", re.IGNORECASE)
_DECIMAL_PART = re.compile(rf"(?:tenth|{'|'.join(_POWERS)})s?$", re.IGNORECASE)
_GOES_ON = re.compile(rf",? (?:and )?(?=\d|{_SMALL})", re.IGNORECASE)

NUMBER_START = re.compile(rf"[.,]?\d|\b{_SMALL}", re.IGNORECASE)
NUMBER_WORD = re.compile(rf"{_SMALL}|(?:{_SCALE_WORD}|{_DENOMINATOR})s?", re.IGNORECASE)


def read_number(text: str) -> Numeral | None:
    """The unsigned number, in digits or words, that `text` starts with, times its scale words."""
    text = text.replace(" & ", " and ")
    numeral = _count(text)
    if numeral is None:
        return None
    added = added_fraction(numeral.rest) if numeral.value.denominator == 1 else None
    if added:
        # "A million and a half" may be 1.5 million, but nobody says so in tenths or hundredths.
        is_decimal = _DECIMAL_PART.search(numeral.rest.removesuffix(added.rest))
        if _last_scale(text.removesuffix(numeral.rest)) not in (1, 100) and not is_decimal:
            raise InputError("adds a fraction to a scale word. Write it like 1.5 million.")
        numeral = replace(numeral, value=numeral.value + added.value, rest=added.rest)
    match = _OF_A.match(numeral.rest)
    if match and 0 < numeral.value < 1:
        numeral = replace(numeral, rest=numeral.rest[match.end() :])
    if _last_scale(text.removesuffix(numeral.rest)) > 1 and _GOES_ON.match(numeral.rest):
        # Words that digits continue are read again, a group at a time: "two million one hundred and 5 thousand".
        numeral = _count(text, _GROUP) or numeral
    return _scaled(numeral)


def scale_of(word: str) -> int | None:
    """What a word such as "millions" multiplies by."""
    match = _SCALE.fullmatch(word)
    return _SCALES[match[1].casefold()] if match else None


def added_fraction(text: str) -> Numeral | None:
    """The proper fraction in a leading " and a half" or " and 3/4"."""
    match = _AND.match(text)
    part = match and _count(text[match.end() :].replace("a-", "a ", 1), _NUMERATOR)
    return part if part and 0 < part.value < 1 else None


def _last_scale(text: str) -> int:
    return scale_of(re.split("[ -]", text)[-1]) or 1


def _scaled(numeral: Numeral) -> Numeral:
    """Scale words, and the smaller groups that may follow them: "2 million 300 thousand and 4"."""
    groups = [(numeral.value, 1)]
    rest = numeral.rest
    notes = numeral.notes
    while True:
        match = _SCALE.match(rest)
        if match:
            scale = _SCALES[match[1].casefold()]
            # It takes the last group, and those before it that ended in a smaller scale: "2 hundred and 5 thousand".
            taken = [groups.pop()[0]]
            while groups and groups[-1][1] < scale:
                taken.append(groups.pop()[0])
            if (len(taken) > 1 and sum(taken) >= scale) or (groups and sum(taken) * scale >= groups[-1][1]):
                raise InputError("has scale words that are not one number. Write it in digits.")
            groups.append((sum(taken, Fraction(0)) * scale, scale))
            rest = rest[match.end() :]
            continue
        match = _GOES_ON.match(rest) if groups[-1][1] % 100 == 0 else None
        more = match and _count(rest[match.end() :], _GROUP)
        if not more or not 1 <= more.value < groups[-1][1]:
            return Numeral(sum((value for value, _ in groups), Fraction(0)), rest, notes)
        groups.append((more.value, 1))
        rest = more.rest
        notes = notes + more.notes


def _count(text: str, words: re.Pattern[str] = _CARDINAL) -> Numeral | None:
    numeral = read_digits(text) or _cardinal(text, words)
    if numeral is None:
        return None
    match = _POINT.match(numeral.rest)
    if match and numeral.value.denominator == 1:
        numeral = replace(numeral, value=numeral.value + _decimals(match[1]), rest=numeral.rest[match.end() :])
    if numeral.rest.casefold().startswith("-first"):
        raise InputError("is an ordinal. Write the number itself.")
    match = _PART.match(numeral.rest)
    if match:
        word = (match[1] or match[2]).casefold()
        # "Twenty-fifth" is an ordinal, but "three-quarter inch" is a fraction.
        if not (numeral.value == 1 or match[3] or word == "quarter"):
            raise InputError("is an ordinal or an unclear fraction. Write it in digits, like 3/4.")
        denominator = _HYPHENATED[word] if match[1] else _DENOMINATORS[word]
        return replace(numeral, value=numeral.value / denominator, rest=numeral.rest[match.end() :])
    return numeral


def _cardinal(text: str, words: re.Pattern[str]) -> Numeral | None:
    match = words.match(text)
    if match and match[0]:
        return Numeral(Fraction(_whole(match[0])), text[match.end() :])
    if _POINT.match(text):
        return Numeral(Fraction(0), text)
    implied = _IMPLIED_ONE.match(text)
    return implied and Numeral(Fraction(1), text[implied.end() :])


def _decimals(words: str) -> Fraction:
    """What follows "point": digit by digit, or one number such as "twenty-five"."""
    parts = re.split("(?<!ty) ", words.lower().strip())
    digits = "".join(map(_as_digits, parts))
    return Fraction(int(digits), 10 ** len(digits))


def _as_digits(word: str) -> str:
    if word == "oh":
        return "0"
    return word if word.isdigit() else str(_whole(word))


def _whole(words: str) -> int:
    try:
        return text2num(re.sub("^a ", "one ", words.lower()).replace(",", "").replace("-", " "), "en")
    except ValueError:
        raise InputError(f"has words, “{words}”, that are not one number. Write it in digits.") from None
