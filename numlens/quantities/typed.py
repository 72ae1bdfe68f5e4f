"""Pairs as people type them: round numerals of any size, units in their usual spellings, and many near ties.

`prepare` trains the subspaces and the repair on these. Half of the numerals are log-uniform from 0.001 to 10,000,000,
and half from 0.1 to 10,000. Two fifths of the pairs lie within a factor of 2 of a tie, and two fifths within 20. A test
pair may share one quantity with a training pair.
"""

import math
import random
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice

from numlens.quantities import Pair, Quantity, read_pair, read_unit
from numlens.quantities.generate import Split, natural_numeral, split_of
from numlens.quantities.settings import setting

TYPED_RANGE = (0.001, 10_000_000.0)
#: No pair is closer to a tie than this ratio.
CLOSEST = Fraction(105, 100)

KINDS = {
    "length": ("mm", "cm", "m", "km", "in", "ft", "yd", "mi"),
    "mass": ("mcg", "mg", "g", "kg", "t", "oz", "lb"),
    "time": ("ms", "s", "min", "h", "d", "weeks"),
    "volume": ("ml", "cl", "dl", "l"),
}
#: The training pools of typed pairs, by the names that stand beside those of settings.
TYPED_POOLS = {f"typed {kind}": KINDS[kind] for kind in ("length", "mass", "time")}

_OTHER_SPELLINGS = {
    "mm": ("millimeters", "millimetres"),
    "cm": ("centimeters", "centimetres"),
    "m": ("meters", "metres", "meter"),
    "km": ("kilometers", "kilometres", "kilometer"),
    "in": ("inches", "inch"),
    "ft": ("feet", "foot"),
    "yd": ("yards", "yard"),
    "mi": ("miles", "mile"),
    "mcg": ("µg", "micrograms"),
    "mg": ("milligrams",),
    "g": ("grams", "gram"),
    "kg": ("kilograms", "kilogram"),
    "t": ("tonnes", "metric tons"),
    "oz": ("ounces", "ounce"),
    "lb": ("lbs", "pounds", "pound"),
    "ms": ("milliseconds",),
    "s": ("seconds", "sec", "second"),
    "min": ("minutes", "mins", "minute"),
    "h": ("hours", "hr", "hrs", "hour"),
    "d": ("days", "day"),
    "weeks": ("week",),
    "ml": ("mL", "milliliters"),
    "l": ("L", "liters", "litres", "liter"),
}
_EVERYDAY_RANGE = (0.1, 10_000.0)
_PLAIN = re.compile(r"(?P<numeral>(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d{1,6})?) ?(?P<unit>[^\d.,][^\d]*)?")


def units_of(name: str) -> tuple[str, ...]:
    """Of one of `KINDS`, a setting or a list of units. Bare numbers have the empty unit."""
    if name in KINDS:
        return KINDS[name]
    chosen = setting(name)
    return (*chosen.units, *chosen.others) or ("",)


def free_value(rng: random.Random) -> float:
    """Log-uniform: half over the whole range, and half over its everyday part."""
    low, high = rng.choice([TYPED_RANGE, _EVERYDAY_RANGE])
    return 10 ** rng.uniform(math.log10(low), math.log10(high))


def close_value(rng: random.Random, tie: float) -> float:
    """Half are within a factor of two of `tie`, and the others within a factor of twenty."""
    decades = math.log10(rng.choice([2, 20]))
    return tie * 10 ** rng.uniform(-decades, decades)


def typed_numeral(rng: random.Random, value: float) -> str:
    """Mostly round, and sometimes with fixed decimal places or with commas."""
    if value >= 1 and rng.random() < 0.08:
        text = f"{value:.{rng.randint(0, 3)}f}"
    else:
        text = natural_numeral(value, rng.choices([1, 2, 3, 4], weights=[30, 45, 20, 5])[0])
    whole, point, fraction = text.partition(".")
    if rng.random() < 0.3:
        whole = f"{int(whole):,}"
    return whole + point + fraction


def in_range(value: float) -> bool:
    return TYPED_RANGE[0] <= value <= TYPED_RANGE[1]


def _spelled(rng: random.Random, unit: str) -> str:
    return rng.choice([unit, rng.choice(_OTHER_SPELLINGS.get(unit, (unit,)))])


def _size(unit: str) -> float:
    return float(read_unit(unit).size) if unit else 1.0


def _written(rng: random.Random, value: float, unit: str) -> str:
    spelling = _spelled(rng, unit)
    space = "" if len(spelling) <= 3 and rng.random() < 0.15 else " "
    return f"{typed_numeral(rng, value)}{space}{spelling}".strip()


def plain_spelling(quantity: Quantity) -> str | None:
    """How its unit is spelled, if it is one numeral in plain digits and then that unit."""
    match = _PLAIN.fullmatch(quantity.text)
    if match is None or Fraction(match["numeral"].replace(",", "")) != quantity.numeral:
        return None
    return match["unit"] or ""


def too_close(pair: Pair) -> bool:
    smaller, larger = sorted((pair.first.value, pair.second.value))
    return larger < smaller * CLOSEST


def _stream(units: Sequence[str], seed: int) -> Iterator[Pair]:
    rng = random.Random(f"typed/{'/'.join(units)}/{seed}")
    sizes = {unit: _size(unit) for unit in units}
    while True:
        first_unit = rng.choice(units)
        second_unit = rng.choice(units)
        first = free_value(rng)
        tie = first * sizes[first_unit] / sizes[second_unit]
        second = free_value(rng) if rng.random() < 0.2 else close_value(rng, tie)
        if not in_range(second):
            continue
        texts = [_written(rng, first, first_unit), _written(rng, second, second_unit)]
        rng.shuffle(texts)
        pair = read_pair(*texts)
        if not too_close(pair):
            yield pair


def typed_family(units: Sequence[str], rng: random.Random) -> Iterator[tuple[str, str]]:
    """Up to nine pairs that share their first quantity. Each second numeral is close to a tie in one of three units."""
    first_unit = rng.choice(units)
    value = free_value(rng)
    first = f"{typed_numeral(rng, value)} {_spelled(rng, first_unit)}"
    others = rng.sample([unit for unit in units if unit != first_unit], min(3, len(units) - 1))
    for tied_unit in others:
        second = close_value(rng, value * _size(first_unit) / _size(tied_unit))
        numeral = typed_numeral(rng, second if in_range(second) else free_value(rng))
        for unit in others:
            yield first, f"{numeral} {_spelled(rng, unit)}"


def typed_pairs(units: Sequence[str], n: int, split: Split, seed: int = 0) -> list[Pair]:
    """The first `n` of a split, for units of one kind."""
    return list(islice((pair for pair in _stream(units, seed) if split_of(pair) == split), n))
