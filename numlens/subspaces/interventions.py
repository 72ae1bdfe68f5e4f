"""Interchange interventions: a base pair, a source for each cue, and the answer that the two cues then give."""

import random
from dataclasses import dataclass
from typing import Literal

import numpy as np

from numlens.quantities.generate import THIRDS, third

Mix = Literal["natural", "balanced"]


@dataclass(frozen=True)
class Intervention:
    base: int
    sources: tuple[int, int]  # of the number cue and of the unit cue
    number: float
    unit: float

    @property
    def first_is_larger(self) -> bool:
        return self.number + self.unit > 0


def draw(
    cues: np.ndarray, bases: np.ndarray, sources: np.ndarray, n: int, mix: Mix, seed: object
) -> list[Intervention]:
    """Half of them flip the base's true answer; a balanced mix has equal thirds over the swapped-in cues.

    `bases` and `sources` index `cues`, which is (pairs, 2).
    """
    rng = random.Random(f"interventions/{seed}")
    drawn: list[Intervention] = []
    while len(drawn) < n:
        base, a, b = int(rng.choice(bases)), int(rng.choice(sources)), int(rng.choice(sources))
        number, unit = float(cues[a, 0]), float(cues[b, 1])
        if min(abs(number), abs(number + unit)) < 1e-9:
            continue
        flips = (number + unit > 0) != (cues[base].sum() > 0)
        if flips == len(drawn) % 2 and (mix == "natural" or third(number, unit) == THIRDS[len(drawn) % 3]):
            drawn.append(Intervention(base, (a, b), number, unit))
    return drawn
