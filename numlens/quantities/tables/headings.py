"""What a table's headings say: which side a column is, and its unit and scale."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from numlens.quantities.currencies import SIGN
from numlens.quantities.lexicon import is_plain
from numlens.quantities.number_words import scale_of
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.spelling import simplify
from numlens.quantities.units import Measure, find_measure

_SIDES = {
    **dict.fromkeys(("first", "1st", "1", "a", "left", "x"), 0),
    **dict.fromkeys(("second", "2nd", "2", "b", "right", "y"), 1),
    # Further options, among which the user has to choose two.
    **dict.fromkeys(("third", "3", "c"), 2),
    **dict.fromkeys(("fourth", "4", "d"), 3),
}
# In order of preference: a download may hold both "first" and "first_value".
AMOUNTS = (
    *("", "quantity", "quantities", "q", "qty", "text", "option", "options", "choice", "choices"),
    *("number", "numbers", "numeral", "num", "n", "value", "values", "amount"),
)
_UNITS = ("unit", "units", "u", "uom")
_TOKEN = re.compile(r"1st|2nd|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]")
_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)|\[([^\[\]]*)\]")
_WIDE_BRACKETS = str.maketrans("（）［］【】", "()[][]")
_UNIT_SIGN = re.compile(rf"{SIGN}|[%‰°]")
_BEFORE_A_TAIL = re.compile(r"^|(?:[,:]| /|[ _]in(?=[ _]))?[ _]")
# Marks of a missing value, which would otherwise be newtons per ampere and nanoamperes.
_MISSING = ("n/a", "na", "n.a.", "nan", "nd", "n.d.")

_SCALE_WORDS = {3: "thousand", 6: "million", 9: "billion", 12: "trillion"}
_SCALE_LETTERS = {"k": 3, "K": 3, "m": 6, "M": 6, "MM": 6, "mn": 6, "b": 9, "B": 9, "bn": 9, "T": 12, "tn": 12}
_MULTIPLIER = re.compile(
    r"(?:(?<![a-z])[x×*] ?)?(?<![\d.,^-])(?:10\^\(?(-?\d\d?)\)?|1e([+-]?\d\d?)|(?:1|'|(?=000))((?:[,.' ]?0){2,12}))"
    r"(?!\d)(?:'?s\b)?",
    re.IGNORECASE,
)
# A heading may begin with a year or an ordinal, and may number its column 1 or 2. Any other number makes a value.
_VALUE = re.compile(
    r"^[-+<>≤≥~∼≈$€£ ]*(?!(?:19|20)\d\d\b\D*$|1st|2nd|000)\.?\d|[ ~<>](?![12] |(?:19|20)\d\d )[\d.,]+ \S+$"
)
_WORD = re.compile(r"[^\W\d_]+\.?")


@dataclass(frozen=True)
class Stated:
    """What a heading says of the bare numbers below it."""

    unit: str = ""
    power: int = 0
    """Of ten: 6 for "in millions"."""
    unread: str = ""
    """What stood in brackets and is neither."""

    def __bool__(self) -> bool:
        return bool(self.unit or self.power)

    def __str__(self) -> str:
        return f"{self.scale} {self.unit}".strip()

    @property
    def scale(self) -> str:
        return _SCALE_WORDS.get(self.power, f"×10^{self.power}") if self.power else ""


@dataclass(frozen=True)
class Heading:
    side: int | None
    role: str
    """One of `AMOUNTS`, or "unit"."""
    stated: Stated
    has_tail: bool
    """Whether a unit without brackets had to be cut off: "a_min" is a side less surely than "a"."""


def words_of(cell: str) -> list[str]:
    return [word.lower() for word in _TOKEN.findall(cell[:MAX_CHARACTERS])]


def unit_in(cell: str) -> Measure | None:
    """The unit or counted thing that a whole cell names."""
    usable = 0 < len(cell) <= MAX_CHARACTERS and cell.casefold() not in _MISSING
    return find_measure(simplify(cell)) if usable else None


def is_known_unit(cell: str) -> bool:
    measure = unit_in(cell)
    return bool(measure and measure.symbol and not measure.noun)


def is_value(cell: str) -> bool:
    """Whether a cell is meant as a quantity, even if it cannot be read as one: "5-10 kg", "up to 3 m"."""
    name, stated = _bracketed(cell[:MAX_CHARACTERS])
    return not stated and bool(_VALUE.search(name))


@lru_cache(maxsize=4096)
def heading(cell: str) -> Heading | None:
    """A header cell that names a side or a role: "Unit B", "first (cm)", "second in thousands"."""
    if len(cell) > MAX_CHARACTERS or cell.isdigit():
        return None
    name, stated = _bracketed(cell)
    named = _side_and_role(name)
    if named:
        return Heading(*named, stated, has_tail=False)
    name, stated, _ = _tail(name)
    named = _side_and_role(name)
    return Heading(*named, stated, has_tail=True) if named else None


def _side_and_role(name: str) -> tuple[int | None, str] | None:
    words = words_of(name)
    sides = [_SIDES[word] for word in words if word in _SIDES]
    roles = [word for word in words if word not in _SIDES]
    if not words or len(sides) > 1 or any(word not in AMOUNTS + _UNITS for word in roles) or _UNIT_SIGN.search(name):
        return None
    side = sides[0] if sides else None
    if set(roles) & set(_UNITS):
        return side, "unit"
    return side, roles[-1] if roles else ""


def stated_by(first: str, second: str) -> tuple[Stated, Stated]:
    """What any two headings say. A bare last word, as in "length_cm", counts only beside another of its kind."""
    statements = []
    sure = []
    for cell in (first[:MAX_CHARACTERS], second[:MAX_CHARACTERS]):
        name, stated = _bracketed(cell)
        _, tail, marked = _tail(name)
        statements.append(stated if stated or not tail else replace(tail, unread=stated.unread))
        sure.append(bool(stated) or marked)
    measures = [unit_in(statement.unit) for statement in statements]
    kinds = [measure.kind if measure else None for measure in measures]
    left, right = (
        statement if is_sure or kinds[0] == kinds[1] else Stated(unread=statement.unread)
        for statement, is_sure in zip(statements, sure, strict=True)
    )
    return settled(left, right)


def stated_by_title(cell: str) -> Stated:
    """What a line such as "Masses (kg)" says of both columns."""
    name, stated = _bracketed(cell[:MAX_CHARACTERS])
    name, tail, marked = (name, stated, True) if stated else _tail(name)
    return tail if marked and name.strip() else Stated()


def settled(left: Stated, right: Stated) -> tuple[Stated, Stated]:
    """Each heading in the light of the other: "(M)" is millions beside "(K)", and "(A)" beside "(B)" is no unit."""
    if (left.unit.casefold(), right.unit.casefold()) == ("a", "b"):
        return Stated(), Stated()
    powers = [
        statement.power if not statement.unit else _SCALE_LETTERS.get(statement.unit, 0) for statement in (left, right)
    ]
    if all(powers) and left.unit.casefold() != right.unit.casefold():
        return replace(left, unit="", power=powers[0]), replace(right, unit="", power=powers[1])
    return left, right


def _bracketed(cell: str) -> tuple[str, Stated]:
    """A heading without its brackets, and what they state."""
    cell = cell.translate(_WIDE_BRACKETS)
    parts = [part for match in _BRACKETS.finditer(cell) for part in re.split("[,;] ", match[1] or match[2] or "")]
    statements = [_stated(part.strip()) for part in parts]
    unit = next((statement.unit for statement in statements if statement.unit), "")
    unread = ", ".join(statement.unread for statement in statements if statement.unread)
    return _BRACKETS.sub("", cell).strip(), Stated(unit, sum(statement.power for statement in statements), unread)


def _tail(name: str) -> tuple[str, Stated, bool]:
    """A heading without the unit or scale at its end; those; and whether anything marks them as such."""
    for cut in _BEFORE_A_TAIL.finditer(name):
        stated = _stated(name[cut.end() :].replace("_", " "), counted=False)
        if stated and not stated.unread:
            return name[: cut.start()], stated, bool(stated.power or cut[0].strip(" _"))
    return name, Stated(), False


def _stated(text: str, counted: bool = True) -> Stated:
    """As in "cm", "in thousands", "$m", "×10³ kg" and, if things may be `counted`, "millions of people"."""
    text = re.sub("^in (?=.)", "", text, flags=re.IGNORECASE)
    if is_known_unit(text) and not text.casefold().startswith("per 1"):
        return Stated(text)
    if text in _SCALE_LETTERS:
        return Stated(power=_SCALE_LETTERS[text])
    power, rest = _without_scale(simplify(text))
    if power and rest.casefold() == "per":
        return Stated(power=-power)
    if not power or "per" in rest.casefold().split()[:1] or rest.casefold().endswith(" per"):
        return Stated(unread=text)
    if is_known_unit(rest):
        return Stated(rest, power)
    return Stated(power=power, unread="" if not rest or (counted and is_plain(rest)) else text)


def _without_scale(text: str) -> tuple[int, str]:
    """The power of ten that a text names, and the rest of it."""
    power = 0
    match = _MULTIPLIER.search(text)
    if match:
        power = int(match[1] or match[2] or match[3].count("0"))
        text = f"{text[: match.start()]} {text[match.end() :]}"
    for word in _WORD.findall(text):
        scale = 10 if word.casefold() == "tens" else scale_of(word.removesuffix("."))
        if scale and scale % 10 == 0:
            power = power + len(str(scale)) - 1
            text = text.replace(word, " ", 1)
    text = " ".join(re.sub(r"^(?:\s*\b(?:of|in)\b(?= +\S))+|(?<=\S) (?:in|of)\s*$", "", text).split())
    for letters in () if power else _SCALE_LETTERS:
        # A letter is a scale only beside money: "$m", "k€", "USD bn".
        for rest in {text.removeprefix(letters).strip(), text.removesuffix(letters).strip()} - {text}:
            measure = unit_in(rest)
            if measure and measure.is_money:
                return _SCALE_LETTERS[letters], rest
    return power, text
