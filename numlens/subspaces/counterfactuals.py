"""Pairs of pairs that differ in one cue and in their answer, run side by side for activation patching."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from torch import Tensor

from numlens.comparison.positions import nodes
from numlens.comparison.prompts import Prompt
from numlens.comparison.questions import ask, run
from numlens.comparison.scoring import decisions
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe, natural_numeral
from numlens.subspaces.lab import Base, Place

_SEARCHED = 200  # pairs for each one wanted


def counterfactual(pair: Pair, cue: str) -> Pair | None:
    """The pair with its units, or its numerals' powers of ten, exchanged; None unless that flips the truth.

    The numerals keep their digits and begin with different ones, so both pairs have the same decision tokens.
    """
    (r1, _, u1), (r2, _, u2) = pair.first.text.partition(" "), pair.second.text.partition(" ")
    if r1[0] == r2[0] or "0" in (r1[0], r2[0]):
        return None
    if cue == "unit":
        u1, u2 = u2, u1
    else:
        gap = math.floor(math.log10(float(r2))) - math.floor(math.log10(float(r1)))
        r1, r2 = natural_numeral(float(r1) * 10**gap), natural_numeral(float(r2) / 10**gap)
    other = read_pair(f"{r1} {u1}", f"{r2} {u2}")
    return other if other.truth not in (pair.truth, "tie") else None


def draw_twins(recipe: Recipe, cue: str, n: int) -> list[tuple[Pair, Pair]]:
    candidates = ((pair, counterfactual(pair, cue)) for pair in islice(recipe.stream(), _SEARCHED * n))
    found = list(islice(((pair, other) for pair, other in candidates if other), n))
    if len(found) < n:
        raise InputError(f"In {recipe.setting}, the {cue} cue alone hardly ever flips the answer. Choose other units.")
    return found


def replaced_by(values: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda _: values


@dataclass(frozen=True)
class Twin:
    base: Base
    source: Base
    before: float  # the base's logit difference
    towards: int  # its sign for the source's answer
    whole: float  # how far the source's own logit difference lies that way

    def patch(self, place: Place) -> Edit:
        """Give the base the source's whole residual at a place."""
        return Edit(place.layer, self.base.nodes[place.token], replaced_by(self.source.residual(place)))

    def effect(self, after: Tensor) -> Tensor:
        """Nats towards the source's answer."""
        return self.towards * (after - self.before)


def run_twins(model: Model, prompt: Prompt, twins: list[tuple[Pair, Pair]]) -> list[Twin]:
    pairs = [pair for twin in twins for pair in twin]
    placed = run(model, [ask(model, prompt, pair) for pair in pairs], "decision")
    bases = [Base(one, nodes(model, one, pair)) for one, pair in zip(placed, pairs, strict=True)]
    scores, found = decisions(model, placed, [one.trace.final[[one.decision]] for one in placed]).tolist(), []
    for i in range(0, len(pairs), 2):
        towards = prompt.sign * (1 if pairs[i + 1].truth == "first" else -1)
        found.append(Twin(bases[i], bases[i + 1], scores[i], towards, towards * (scores[i + 1] - scores[i])))
    return found
