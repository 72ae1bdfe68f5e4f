"""A unit phrase ("km per hour", "sq ft", "W/(m·K)", "apples") to its exact size and kind."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from numlens.errors import InputError
from numlens.quantities import definitions
from numlens.quantities.definitions import UNKNOWN, Dimension
from numlens.quantities.lexicon import closest, is_noun, look_up, size_of, undotted
from numlens.quantities.numerals import read_digits
from numlens.quantities.records import Unit
from numlens.quantities.spelling import simplify, tidy
from numlens.quantities.vocabulary import Entry

_MAX_FACTORS = 5
_MAX_BRACKETS = 3
_PER = re.compile(r" ?/ ?|(?:^| )(?:per|an?|each|every) ", re.IGNORECASE)
# A bare space multiplies only in a formula, which has a slash or a negative power: "5 ft kg" could be a slip.
_FORMULA = re.compile(r"/|-\d")
_SPACE = re.compile(" ")
_TIMES = re.compile(r" ?(?:·|(?<!\*)\*(?!\*)) ?| (?=[^\W\d]+[\^ ]?-\d)")
_POWER_BEFORE = re.compile(r"(square|sq|cubic|cu) (.+)", re.IGNORECASE)
_POWER_AFTER = re.compile(
    r"(.+?)(?: ?(?:\^|\*\*) ?(?:(-?[1-4])|[({](-?[1-4])[)}])|([23]| ?-[1-3])| (squared|sq|cubed))", re.IGNORECASE
)
# "Of water" is a depth sooner than a pressure, so only a literal reading takes it for one.
_COLUMN = re.compile(r"(.+?) ?(?:of )?(?:(mercury|Hg)|H2O|water (?:column|gauge)|(water))", re.IGNORECASE)
_POWER_WORDS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cu": 3, "cubed": 3}


@dataclass(frozen=True)
class Measure:
    """A unit, with all that reading needs to know about it."""

    symbol: str
    singular: str
    plural: str
    root_size: Fraction
    dimension: Dimension
    offset: Fraction = Fraction(0)
    noun: str = ""
    """The thing counted, where that is no known unit: "apples" in "apples per day"."""
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return definitions.kind_of(self.dimension)[0]

    @property
    def base_symbol(self) -> str:
        return definitions.kind_of(self.dimension)[1].replace(UNKNOWN, self.noun)

    @property
    def size(self) -> Fraction:
        return self.root_size / definitions.kind_of(self.dimension)[2]

    @property
    def is_money(self) -> bool:
        return self.kind.startswith("money in") and len(self.dimension) == 1

    def noting(self, note: str) -> "Measure":
        return replace(self, notes=(note, *self.notes))


BARE = Measure("", "", "", Fraction(1), ())


def read_unit(name: str) -> Unit:
    """A unit on its own, as in a list of units to sweep over."""
    name = tidy(name)
    phrase = "°" + name if name in ("C", "F") else simplify(name)
    measure = find_measure(phrase) if len(name) <= 200 else None
    if measure is None or measure.noun or not measure.symbol:
        guess = closest(name[:200])
        advice = f"Did you mean {guess}?" if guess else "Use a symbol or a name, such as km or pounds."
        raise InputError(f"“{name[:40]}” is not a known unit. {advice}")
    if measure.offset:
        raise InputError(f"“{name}” does not start at zero, so it has no size to compare by. Use kelvins.")
    return Unit(measure.symbol, measure.kind, measure.size)


@lru_cache(maxsize=4096)
def find_measure(phrase: str, literal: bool = False) -> Measure | None:
    """A phrase's usual meaning, or None where it is neither a unit nor a plain noun. For `literal`, see `look_up`."""
    phrase = undotted(phrase)
    if not phrase:
        return BARE
    # Brackets around a whole unit make a heading, not a quantity: "2020 (kg)".
    if phrase.count("(") > _MAX_BRACKETS or re.fullmatch(r"\([^()]*\)", phrase):
        return None
    return _Grammar(literal, spaced=bool(_FORMULA.search(phrase))).quotient(phrase)


def measure_of(entry: Entry) -> Measure:
    size, dimension = size_of(entry)
    offset = definitions.zero_point(entry.definition) if dimension == (("kelvin", 1),) else Fraction(0)
    return Measure(entry.symbol, entry.singular, entry.plural, size, dimension, offset, notes=entry.notes)


@dataclass(frozen=True)
class _Grammar:
    """Quotients of products of powers. In any of them, a degree Celsius or Fahrenheit is a difference."""

    literal: bool
    spaced: bool
    """Whether a bare space multiplies."""

    def quotient(self, phrase: str) -> Measure | None:
        whole = self.power(phrase)
        if whole:
            return whole
        above, *below = _split(_PER, phrase)
        if len(below) >= _MAX_FACTORS:
            return None
        top = self.product(above) or _noun(above) if above else BARE
        for index, part in enumerate(below):
            if top is None:
                return None
            if part[:1].isdigit():
                bottom = self.amount(top, part, below[index + 1 :], says_per="per " in phrase.casefold())
            else:
                bottom = self.product(part)
            if bottom is None:
                return None
            top = _per(top, bottom)
        return top

    def amount(self, top: Measure, part: str, further: list[str], says_per: bool) -> Measure | None:
        """A denominator with a number in it, as in "mg/5 mL" and "per 100,000"."""
        count = read_digits(part)
        if count is None or not count.value:
            return None
        name = count.rest.strip()
        unit = self.product(name) if name else BARE
        if unit is None or not (name or says_per):
            return None
        # "5 kg/11 lb" gives one quantity in two units, but "5 g/100 g" is a share.
        other = self.quotient("/".join([name, *further])) if name else None
        if other and other.dimension == top.dimension and not says_per:
            is_share = _is_power_of_ten(count.value) and _is_power_of_ten(top.root_size / other.root_size)
            if not is_share or other.offset or top.offset:
                return None
        number = part.removesuffix(count.rest)
        counted = f"{number} {unit.plural}".strip()
        symbol = f"{number} {unit.symbol}".strip()
        return Measure(symbol, counted, counted, count.value * unit.root_size, unit.dimension, notes=unit.notes)

    def product(self, phrase: str) -> Measure | None:
        whole = self.power(phrase)
        if whole:
            return whole
        parts = _split(_TIMES, phrase)
        if self.spaced:
            parts = [word for part in parts for word in ([part] if self.power(part) else _split(_SPACE, part))]
        if not 1 < len(parts) <= _MAX_FACTORS:
            return None
        product = BARE
        for part in parts:
            factor = self.power(part)
            if factor is None:
                return None
            product = factor if product is BARE else _times(product, factor)
        return product

    def power(self, phrase: str) -> Measure | None:
        whole = self.unit(phrase)
        if whole:
            return whole
        before = _POWER_BEFORE.fullmatch(phrase)
        after = _POWER_AFTER.fullmatch(phrase)
        if before:
            name = before[2]
            power = _POWER_WORDS[before[1].casefold()]
        elif after:
            name = after[1]
            digits = after[2] or after[3] or after[4]
            power = int(digits) if digits else _POWER_WORDS[after[5].casefold()]
        else:
            return None
        base = self.unit(name)
        if base is None or name in ("'", '"') or not (base.symbol.lstrip("°").isalpha() or name.endswith(")")):
            return None
        raised = _raised(base if base.symbol.isalpha() else _bracketed(base), abs(power))
        return raised if power > 0 else _per(BARE, raised)

    def unit(self, phrase: str) -> Measure | None:
        if phrase.startswith("(") and phrase.endswith(")"):
            inner = self.quotient(phrase[1:-1].strip())
            return inner if inner and inner.symbol and not inner.noun else None
        entry = look_up(phrase, self.literal)
        if entry:
            return measure_of(entry)
        match = _COLUMN.fullmatch(phrase)
        if match is None or (match[3] and not self.literal):
            return None
        height = look_up(match[1])
        return _column(measure_of(height), "mercury" if match[2] else "water") if height else None


def _split(separator: re.Pattern[str], phrase: str) -> list[str]:
    """At the separators that stand outside brackets."""
    parts = []
    start = 0
    for match in separator.finditer(phrase):
        if phrase.count("(", 0, match.start()) == phrase.count(")", 0, match.start()):
            parts.append(phrase[start : match.start()])
            start = match.end()
    return [*parts, phrase[start:]]


def _is_power_of_ten(value: Fraction) -> bool:
    return all(re.fullmatch("10*", str(part)) for part in (value.numerator, value.denominator))


def _noun(phrase: str) -> Measure | None:
    return Measure(phrase, phrase, phrase, Fraction(1), ((UNKNOWN, 1),), noun=phrase) if is_noun(phrase) else None


def _column(height: Measure, liquid: str) -> Measure | None:
    """The pressure under a column of mercury or water."""
    if height.kind != "length":
        return None
    formula = "Hg" if liquid == "mercury" else "H2O"
    size, dimension = definitions.define(f"inch_{formula}")
    size *= height.root_size / definitions.define("inch")[0]
    singular = f"{height.singular} of {liquid}"
    plural = f"{height.plural} of {liquid}"
    return Measure(height.symbol + formula, singular, plural, size, dimension, notes=height.notes)


def _bracketed(measure: Measure) -> Measure:
    return replace(
        measure, symbol=f"({measure.symbol})", singular=f"({measure.singular})", plural=f"({measure.plural})"
    )


def _raised(base: Measure, power: int) -> Measure:
    if power == 1:
        return base
    mark = "²³⁴"[power - 2]
    word = {2: "square", 3: "cubic"}.get(power) if base.kind == "length" else None
    return replace(
        base,
        symbol=base.symbol + mark,
        singular=f"{word} {base.singular}" if word else base.singular + mark,
        plural=f"{word} {base.plural}" if word else base.plural + mark,
        root_size=base.root_size**power,
        offset=Fraction(0),
        dimension=definitions.combine((root, exponent * power) for root, exponent in base.dimension),
    )


def _times(left: Measure, right: Measure) -> Measure:
    inverse = right.symbol.startswith("/")
    return Measure(
        symbol=left.symbol + ("" if inverse else "·") + right.symbol,
        singular=f"{left.singular} {right.singular}",
        plural=f"{left.plural if inverse else left.singular} {right.plural}",
        root_size=left.root_size * right.root_size,
        dimension=definitions.combine([*left.dimension, *right.dimension]),
        notes=left.notes + right.notes,
    )


def _per(above: Measure, below: Measure) -> Measure:
    below = _bracketed(below) if "/" in below.symbol else below
    inverted = [(root, -power) for root, power in below.dimension]
    return Measure(
        symbol=f"{above.symbol}/{below.symbol}",
        singular=f"{above.singular} per {below.singular}".strip(),
        plural=f"{above.plural} per {below.singular}".strip(),
        root_size=above.root_size / below.root_size,
        dimension=definitions.combine([*above.dimension, *inverted]),
        noun=above.noun,
        notes=above.notes + below.notes,
    )
