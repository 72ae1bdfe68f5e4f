"""The conversion test's verdicts on scorers whose account is known: `python -m benchmarks.planted`."""

import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

import typer

from numlens.analyses.conversion.study import SCORER_PAIRS, conversion
from numlens.analyses.conversion.verdicts import Verdict
from numlens.task.scorers import Scorer

#: Each unit's rank in its family, and the log of its true size.
UNITS = {"mm": (0, -3), "cm": (1, -2), "m": (2, 0), "km": (3, 3), "mg": (0, -3), "g": (1, 0), "kg": (2, 3), "t": (3, 6)}
SETTINGS = ("metric-length", "metric-mass")

#: A margin without noise, from the first quantity's log numeral `a` and unit `u`, and the second's `b` and `v`.
Rule = Callable[[float, str, float, str], float]


def _sign(x: float) -> int:
    return (x > 1e-9) - (x < -1e-9)


@dataclass(frozen=True)
class Converter:
    sizes: tuple[float, ...] | None = None  # by rank; None for the true ones
    bend: Callable[[float], float] = field(default=lambda x: x)
    link: Callable[[float], float] = field(default=lambda x: x)
    bias: float = 0.0
    quirks: float = 0.0  # each quantity's number is off by a fixed amount, with this spread

    def number(self, numeral: float, unit: str) -> float:
        rank, size = UNITS[unit]
        quirk = self.quirks and random.Random(f"{numeral} {unit}").gauss(0, self.quirks)
        return self.bend(numeral) + (self.sizes[rank] if self.sizes else size) + quirk

    def __call__(self, a: float, u: str, b: float, v: str) -> float:
        return self.link(self.number(a, u) - self.number(b, v) + self.bias)


def _follower(margin: Callable[[float, float], float]) -> Rule:
    return lambda a, u, b, v: margin(a - b, UNITS[u][1] - UNITS[v][1])


def _saturating(x: float) -> float:
    return 4 * math.tanh(x / 1.5)


def _sloped(numeral: float, unit: str) -> float:
    rank, size = UNITS[unit]
    return (0.4, 1.0, 1.6, 0.7)[rank] * numeral + size / 2


CONVERTERS: dict[str, Rule] = {
    "exact": Converter(),
    "exact, saturating": Converter(link=_saturating),
    "exact, a step": Converter(link=lambda x: 3 * _sign(x)),
    "exact, position bias": Converter(link=_saturating, bias=1.0),
    "unit sizes in steps of ×100": Converter((0, 2, 4, 6)),
    "disordered unit sizes": Converter((1, 0, 3.5, 2.5), link=_saturating),
    "bent numerals": Converter(bend=lambda x: 10 ** (x / 4)),
    "steps of ×10, bent, clipped, biased": Converter(
        (0, 1, 2, 3), lambda x: 2 * math.tanh(x - 1), lambda x: 2 * max(-2, min(2, x)), 0.5
    ),
    "a quirk for each quantity": Converter((0, 2, 4, 6), link=_saturating, quirks=0.5),
    "a slope for each unit": lambda a, u, b, v: _saturating(_sloped(a, u) - _sloped(b, v)),
    "unit sizes as good as infinitely far apart": Converter((0, 1, 30, 60), link=_saturating),
    "1.5 × number + 0.6 × unit": _follower(lambda number, unit: 1.5 * number + 0.6 * unit),
}
FOLLOWERS: dict[str, Rule] = {
    "additive: 2 tanh(number) + 3 tanh(unit / 2)": _follower(lambda n, u: 2 * math.tanh(n) + 3 * math.tanh(u / 2)),
    "additive: 2 tanh(2 number) + 0.6 unit": _follower(lambda n, u: 2 * math.tanh(2 * n) + 0.6 * u),
    "thresholded: number + 2 sign(unit)": _follower(lambda n, u: n + 2 * _sign(u)),
    "thresholded: sign(number) + 2 sign(unit)": _follower(lambda n, u: _sign(n) + 2 * _sign(u)),
    "thresholded: 2 sign(number) + sign(unit)": _follower(lambda n, u: 2 * _sign(n) + _sign(u)),
    "thresholded: the number's sign beyond 10×, else the unit's": _follower(
        lambda n, u: 3 * _sign(n if abs(n) > 1 or not u else u)
    ),
}


def _gated(weight: Callable[[float], float], pull: Callable[[float], float]) -> Rule:
    """The numeral's weight and the unit's pull both follow the decades between the units."""
    return _follower(lambda number, unit: weight(abs(unit)) * number + _sign(unit) * pull(abs(unit)))


def _gated_by_rank(a: float, u: str, b: float, v: str) -> float:
    steps = UNITS[u][0] - UNITS[v][0]
    return 1.5 * (a - b) + 2 * steps if abs(steps) < 2 else 4 * _sign(steps)


GATED: dict[str, Rule] = {
    "gated: the numeral counts within one unit or decade only": _gated(
        lambda gap: 1.5 if gap <= 1 else 0, lambda gap: gap
    ),
    "gated: its weight falls from 1.6 to −0.5": _gated(
        lambda gap: max(1.6 - 0.45 * gap, -0.5), lambda gap: min(gap, 4)
    ),
    "gated: its weight halves with each decade": _gated(lambda gap: 2 * 0.5**gap, lambda gap: 3),
    "gated: it counts between neighbouring units only": _gated_by_rank,
}


def _unsure(confidence: Callable[[str, str], float]) -> Rule:
    return lambda a, u, b, v: confidence(u, v) * Converter()(a, u, b, v)


#: Exact converters. Their margins have no single scale, and their choices do.
UNSURE: dict[str, Rule] = {
    "exact, less sure of distant units": _unsure(lambda u, v: 3 / (1 + abs(UNITS[u][1] - UNITS[v][1]))),
    "exact, a confidence for each pair of units": _unsure(
        lambda u, v: (0.3, 2.5, 1.0)[(UNITS[u][0] + UNITS[v][0]) % 3]
    ),
}


def _interaction(a: float, u: str, b: float, v: str) -> float:
    return Converter(link=_saturating)(a, u, b, v) * (1 + 0.6 * math.cos(2 * (a + b)))


#: None of the accounts fits these.
UNEXPLAINED: dict[str, Rule] = {
    "exact, with a confidence that waves along the numerals": _interaction,
    "noise alone": lambda *_: 0.0,
}


def planted(rule: Rule, seed: int, noise: float = 0.5, kind: Literal["random", "fixed"] = "random") -> Scorer:
    """With noise that is drawn anew at each call, or is fixed for each question as a model's is."""
    rng = random.Random(seed)
    drawn: dict[tuple[str, str], float] = {}

    def scorer(first: str, second: str) -> float:
        a, u = first.split()
        b, v = second.split()
        if kind == "random" or (first, second) not in drawn:
            drawn[first, second] = rng.gauss(0, noise)
        return rule(math.log10(float(a)), u, math.log10(float(b)), v) + drawn[first, second]

    return scorer


def verdicts(rule: Rule, seeds: range, n: int, noise: float = 0.5) -> tuple[Counter[Verdict], Counter[Verdict]]:
    """On the margins, and on the choices. The seeds take turns over lengths and masses, and both kinds of noise."""
    results = [
        conversion(planted(rule, seed, noise, "fixed" if seed // 2 % 2 else "random"), SETTINGS[seed % 2], n, seed)
        for seed in seeds
    ]
    return Counter(result.verdict for result in results), Counter(result.choices for result in results)


def main(first_seed: int = 1000, seeds: int = 50, noise: float = 0.5, n: int = SCORER_PAIRS) -> None:
    """How many seeds were called exact, own scale, no single scale and cannot tell.

    The verdicts' rules were settled on seeds under 1000.
    """
    print("| Scorer | Margins | Choices |")
    for name, rule in (CONVERTERS | GATED | FOLLOWERS | UNSURE | UNEXPLAINED).items():
        counts = verdicts(rule, range(first_seed, first_seed + seeds), n, noise)
        cells = (" · ".join(str(count[verdict]) for verdict in get_args(Verdict)) for count in counts)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
