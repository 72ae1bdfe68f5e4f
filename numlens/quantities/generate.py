"""Seeded generators of pairs. The first n pairs of a seed are the same whatever n is asked for."""

import math
import random
import zlib
from bisect import bisect
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Literal, NamedTuple, get_args

from numlens.errors import InputError
from numlens.quantities import Pair, read_pair, read_unit
from numlens.quantities.settings import LONG_NAMES, Setting, setting
from numlens.quantities.variables import UNIT_CUES, fraction_logs

Numerals = Literal["natural", "published"]
Names = Literal["short", "long"]
Sampling = Literal["natural", "balanced", "bins", "grid"]
Split = Literal["train", "validation", "test"]

#: Inner edges of |Quantity Margin|: nine bins on each side of zero.
MARGIN_EDGES = (0.2, 0.4, 0.6, 0.8, 1.0, 2.0, 3.0, 4.0)
THIRDS = UNIT_CUES.thirds
NATURAL_RANGE = (0.1, 1000.0)

_PILOT = 20_000


def third(number: float, unit: float) -> str:
    """Which third of a balanced set these cues belong to."""
    if number * unit > 0:
        return THIRDS[0]
    return THIRDS[1] if abs(unit) > abs(number) else THIRDS[2]


def margin_bin(margin: float) -> int:
    """1 to 9 outwards for a positive Quantity Margin, -1 to -9 for a negative one."""
    return int(math.copysign(1 + bisect(MARGIN_EDGES, round(abs(margin), 9)), margin))


def split_of(pair: Pair) -> Split:
    """A pair's fixed share in fitting: nothing is trained on a test pair, in either order or spelling."""
    values = sorted(f"{quantity.numeral} {quantity.unit}" for quantity in (pair.first, pair.second))
    splits: dict[int, Split] = {0: "test", 1: "validation"}
    return splits.get(zlib.crc32(repr(values).encode()) % 8, "train")


def natural_numeral(value: float, digits: int = 2) -> str:
    """A value as people write it: two significant digits, no exponent, no trailing zeros."""
    text = f"{float(f'{value:.{digits}g}'):.{max(0, digits - 1 - math.floor(math.log10(value)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def numeral(rng: random.Random, style: Numerals = "natural") -> str:
    if style == "published":
        return f"{min(10 ** rng.uniform(-3, 4), 9999.999):.3f}"
    return natural_numeral(10 ** rng.uniform(*map(math.log10, NATURAL_RANGE)))


def written(numeral: str, unit: str, names: Names = "short") -> str:
    return f"{numeral} {LONG_NAMES.get(unit, unit) if names == 'long' else unit}".strip()


class _Draw(NamedTuple):
    first: str
    second: str
    number: float
    unit: float
    third: str | None


def _fraction(rng: random.Random, places: int) -> str:
    return f"{rng.randrange(10 ** (places - 1)) * 10 + rng.randint(1, 9):0{places}d}"


def _decimal_third(first: str, second: str) -> str | None:
    r1, r2, u1, u2 = fraction_logs(first.partition(".")[2], second.partition(".")[2])
    return third(r1 - r2, u1 - u2) if r1 != r2 and u1 != u2 else None


def _decimals(rng: random.Random) -> tuple[str, str]:
    """One whole part and fractions of different lengths, as in 9.11 against 9.9."""
    whole = rng.randrange(100)
    first, second = (f"{whole}.{_fraction(rng, places)}" for places in rng.sample((1, 2, 3), 2))
    return first, second


def _decimal_family(rng: random.Random) -> Iterator[tuple[str, str]]:
    first = _decimals(rng)[0]
    taken = Counter[str | None]()
    whole = first.partition(".")[0]
    for second in dict.fromkeys(f"{whole}.{_fraction(rng, rng.randint(1, 3))}" for _ in range(200)):
        kind = _decimal_third(first, second)
        taken[kind] += 1
        if kind and taken[kind] <= 4:
            yield first, second


def family(chosen: Setting, names: Names, rng: random.Random) -> Iterator[tuple[str, str]]:
    """About nine pairs that share their first quantity."""
    if not chosen.units:
        yield from _decimal_family(rng)
        return
    u1 = rng.choice(chosen.unit_pairs)[0]
    first = written(numeral(rng), u1, names)
    partners = [b for a, b in chosen.unit_pairs if a == u1]
    for r2 in dict.fromkeys(numeral(rng) for _ in range(3)):
        for u2 in rng.sample(partners, min(3, len(partners))):
            yield first, written(r2, u2, names)


def _draws(chosen: Setting, numerals: Numerals, names: Names, rng: random.Random) -> Iterator[_Draw]:
    size = {unit: math.log10(read_unit(unit).size) for unit in (*chosen.units, *chosen.others)} | {"": 0.0}
    unit_pairs = chosen.unit_pairs
    decimals = not chosen.units and numerals == "natural"
    while True:
        u1, u2 = rng.choice(unit_pairs)
        r1, r2 = _decimals(rng) if decimals else (numeral(rng, numerals), numeral(rng, numerals))
        number = math.log10(float(r1) / float(r2))
        unit = size[u1] - size[u2]
        if abs(number + unit) > 1e-9:
            kind = third(number, unit) if number else None
            if decimals:
                kind = _decimal_third(r1, r2)
            yield _Draw(written(r1, u1, names), written(r2, u2, names), number, unit, kind)


_STRATA: dict[str, Callable[[_Draw], Hashable | None]] = {
    "balanced": lambda draw: (draw.third, draw.number + draw.unit > 0) if draw.third else None,
    "bins": lambda draw: margin_bin(draw.number + draw.unit),
    "grid": lambda draw: (math.floor(draw.number), round(draw.unit, 6)) if -6 <= draw.number < 6 else None,
}


def _in_equal_shares(draws: Iterator[_Draw], stratum: Callable[[_Draw], Hashable | None]) -> Iterator[_Draw]:
    """Take from each stratum in turn. Strata that a pilot run hardly reaches are left out."""
    pilot = Counter(stratum(draw) for draw in islice(draws, _PILOT))
    waiting: dict[Hashable, deque[_Draw]] = {
        key: deque(maxlen=64) for key, count in pilot.items() if key is not None and count >= 10
    }
    if not waiting:
        raise InputError("These units give no pairs for this sampling. Use natural sampling.")
    for queue in cycle(waiting.values()):
        while not queue:
            draw = next(draws)
            key = stratum(draw)
            if key in waiting:
                waiting[key].append(draw)
        yield queue.popleft()


@dataclass(frozen=True)
class Recipe:
    """Everything that fixes a stream of pairs. Ties are never drawn."""

    setting: str = "metric-length"  # a name, or a list of units
    seed: int = 0
    sampling: Sampling = "natural"
    numerals: Numerals = "natural"
    names: Names = "short"

    def __post_init__(self) -> None:
        object.__setattr__(self, "setting", setting(self.setting).name)
        for name, kind in (("sampling", Sampling), ("numerals", Numerals), ("names", Names)):
            if getattr(self, name) not in get_args(kind):
                raise InputError(f"Unknown {name} {getattr(self, name)!r}. Choose from: {', '.join(get_args(kind))}.")

    @property
    def departures(self) -> list[str]:
        """How its quantities are written, where that is not the usual way."""
        departures = []
        if self.numerals != Recipe.numerals:
            departures.append(f"{self.numerals} numerals")
        if self.names != Recipe.names:
            departures.append(f"{self.names} names")
        return departures

    @property
    def studied(self) -> "Recipe":
        """Sampled so that the setting's variables come apart often enough to test probes and subspaces on."""
        return replace(self, sampling="balanced") if setting(self.setting).variables.rare_third else self

    def stream(self) -> Iterator[Pair]:
        chosen = setting(self.setting)
        draws = _draws(chosen, self.numerals, self.names, random.Random(f"{chosen.name}/{self.seed}"))
        if self.sampling != "natural":
            draws = _in_equal_shares(draws, _STRATA[self.sampling])
        return (read_pair(draw.first, draw.second) for draw in draws)

    def pairs(self, n: int, split: Split | None = None) -> list[Pair]:
        return list(islice((pair for pair in self.stream() if split in (None, split_of(pair))), n))
