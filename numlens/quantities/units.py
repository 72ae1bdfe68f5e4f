"""A unit phrase ("km per hour", "sq ft", "apples") to its exact size and kind."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from numlens.errors import InputError
from numlens.quantities import definitions
from numlens.quantities.definitions import UNKNOWN, Dimension
from numlens.quantities.lexicon import closest, look_up, undotted
from numlens.quantities.nouns import is_noun
from numlens.quantities.records import Unit
from numlens.quantities.spelling import simplify, tidy
from numlens.quantities.vocabulary import Entry

_MAX_FACTORS = 5
_PER = re.compile(r" ?/ ?|(?:^| )(?:per|an?|each|every) ", re.IGNORECASE)
# A bare space multiplies only before a negative power ("km h-1"): "5 ft lb" could be a height and a slip.
_TIMES = re.compile(r" ?(?:·|(?<!\*)\*(?!\*)) ?| (?=[^\W\d]+\^?-\d)")
_POWER_BEFORE = re.compile(r"(square|sq|cubic|cu) (.+)", re.IGNORECASE)
_POWER_AFTER = re.compile(r"(.+?)(?: ?(?:\^|\*\*) ?(-?[1-4])|([23]|-[1-3])| (squared|sq|cubed))", re.IGNORECASE)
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
def find_measure(phrase: str) -> Measure | None:
    """The usual meaning of a phrase, or None where it is neither a unit nor a plain noun."""
    phrase = undotted(phrase)
    if not phrase:
        return BARE
    if whole := _power(phrase):
        return whole
    above, *below = _PER.split(phrase)
    top = _product(above) or _noun(above) if above else BARE
    if top is None or not below:
        return top
    if len(below) >= _MAX_FACTORS or top.offset:
        return None
    for part in below:
        bottom = _product(part)
        if bottom is None or bottom.offset:
            return None
        top = _per(top, bottom)
    return top


def _named(entry: Entry) -> Measure:
    size, dimension = definitions.define(entry.definition)
    offset = definitions.zero_point(entry.definition) if dimension == (("kelvin", 1),) else Fraction(0)
    return Measure(entry.symbol, entry.singular, entry.plural, size, dimension, offset, notes=entry.notes)


def _noun(phrase: str) -> Measure | None:
    return Measure(phrase, phrase, phrase, Fraction(1), ((UNKNOWN, 1),), noun=phrase) if is_noun(phrase) else None


def _product(phrase: str) -> Measure | None:
    if whole := _power(phrase):
        return whole
    parts = _TIMES.split(phrase)
    if not 1 < len(parts) <= _MAX_FACTORS:
        return None
    product = BARE
    for part in parts:
        factor = _power(part)
        if factor is None or factor.offset:
            return None
        product = factor if product is BARE else _times(product, factor)
    return product


def _power(phrase: str) -> Measure | None:
    if entry := look_up(phrase):
        return _named(entry)
    if match := _POWER_BEFORE.fullmatch(phrase):
        name, power = match[2], _POWER_WORDS[match[1].casefold()]
    elif match := _POWER_AFTER.fullmatch(phrase):
        name, power = match[1], _POWER_WORDS[match[4].casefold()] if match[4] else int(match[2] or match[3])
    else:
        return None
    entry = look_up(name)
    if entry is None or not entry.symbol.isalpha() or name in ("'", '"'):
        return None
    raised = _raised(_named(entry), abs(power))
    return raised if power > 0 else _per(BARE, raised)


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
        dimension=definitions.combine((root, own * power) for root, own in base.dimension),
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
