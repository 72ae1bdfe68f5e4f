"""The conversion test's verdicts on scorers whose account is known: `python -m benchmarks.planted`."""

import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

import typer

from numlens.comparison.conversion import MODEL_PAIRS, SCORER_PAIRS, Verdict, conversion
from numlens.comparison.scorers import Scorer

#: Each unit's rank in its family, and the log of its true size.
UNITS = {"mm": (0, -3), "cm": (1, -2), "m": (2, 0), "km": (3, 3), "mg": (0, -3), "g": (1, 0), "kg": (2, 3), "t": (3, 6)}
SETTINGS = ("metric-length", "metric-mass")

#: From the log numeral and the unit of each quantity to a margin without noise.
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


def planted(rule: Rule, seed: int, noise: float = 0.5, kind: Literal["random", "fixed"] = "random") -> Scorer:
    """With noise that is drawn anew at each call, or is fixed for each question as a model's is."""
    rng, drawn = random.Random(seed), dict[tuple[str, str], float]()

    def scorer(first: str, second: str) -> float:
        (a, u), (b, v) = first.split(), second.split()
        if kind == "random" or (first, second) not in drawn:
            drawn[first, second] = rng.gauss(0, noise)
        return rule(math.log10(float(a)), u, math.log10(float(b)), v) + drawn[first, second]

    return scorer


def verdicts(rule: Rule, seeds: int, n: int, noise: float = 0.5) -> Counter[Verdict]:
    """The seeds take turns over lengths and masses, and over both kinds of noise."""
    return Counter(
        conversion(
            planted(rule, seed, noise, "fixed" if seed // 2 % 2 else "random"), SETTINGS[seed % 2], n, seed
        ).verdict
        for seed in range(seeds)
    )


def main(seeds: int = 50, noise: float = 0.5, n: list[int] = [SCORER_PAIRS, MODEL_PAIRS]) -> None:  # noqa: B006
    """For each size, how many seeds were called exact, own scale, no single scale and cannot tell."""
    print("| Scorer |", *(f"{size:,} pairs |" for size in n))
    for name, rule in (CONVERTERS | FOLLOWERS).items():
        counts = [verdicts(rule, seeds, size, noise) for size in n]
        print(f"| {name} |", *(" · ".join(str(c[v]) for v in get_args(Verdict)) + " |" for c in counts), flush=True)


if __name__ == "__main__":
    typer.run(main)
