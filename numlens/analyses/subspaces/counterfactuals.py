"""Counterfactual pairs, in which one variable alone favours the other side, and activation patching between them."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product

from torch import Tensor

from numlens.analyses.subspaces.lab import Base
from numlens.analyses.subspaces.plan import Place
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe, Split, natural_numeral, split_of
from numlens.quantities.variables import DECIMAL_CUES, VARIABLES, fraction_logs, values_of
from numlens.task.positions import nodes
from numlens.task.prompts import Prompt
from numlens.task.questions import ask, run
from numlens.task.scoring import decisions

_SEARCHED = 200  # pairs for each one that is wanted
_SEARCHED_IN_A_SPLIT = 4000


class NoCounterfactuals(InputError):
    """Among these units, one cue alone does not flip the answer."""


def _other_fractions(fraction: str, cue: str) -> list[str]:
    """Only the true difference needs another first digit, which is the one that decides between the answers."""
    if cue == "difference":
        return [digit + fraction[1:] for digit in "123456789"]
    lengths = [len(fraction)] if cue == "digits" else [1, 2, 3]
    others = (fraction[0] + "".join(rest) for length in lengths for rest in product("0123456789", repeat=length - 1))
    return [other for other in others if not other.endswith("0")]


def _signs(first: str, second: str) -> dict[str, float]:
    """For two fractions, the side that each variable favours: 1, −1 or 0."""
    logs = fraction_logs(first, second)
    values = {name: variable.of(logs) for name, variable in DECIMAL_CUES.named.items()}
    return {name: math.copysign(1, value) if value else 0 for name, value in values.items()}


def _decimal_counterfactual(pair: Pair, cue: str) -> Pair | None:
    """The pair with one fraction changed, so that this variable favours the other side and the other two do not."""
    whole, _, first = pair.first.text.partition(".")
    second = pair.second.text.partition(".")[2]
    wanted = _signs(first, second)
    wanted[cue] = -wanted[cue]
    if first[0] == second[0] or 0 in wanted.values():
        return None
    changed = [*product(_other_fractions(first, cue), [second]), *product([first], _other_fractions(second, cue))]
    fitting = [(a, b) for a, b in changed if a[0] != b[0] and _signs(a, b) == wanted]
    if not fitting:
        return None
    a, b = random.Random(f"{whole}/{first}/{second}").choice(fitting)
    return read_pair(f"{whole}.{a}", f"{whole}.{b}")


def counterfactual(pair: Pair, cue: str) -> Pair | None:
    """The pair with its units, or its numerals' powers of ten, exchanged. It is None unless that flips the truth.

    The numerals keep their digits and begin with different ones, so both pairs are decided by the same digits.
    """
    if cue in DECIMAL_CUES.named:
        return _decimal_counterfactual(pair, cue)
    r1, _, u1 = pair.first.text.partition(" ")
    r2, _, u2 = pair.second.text.partition(" ")
    if r1[0] == r2[0] or "0" in (r1[0], r2[0]):
        return None
    if cue == "unit":
        u1, u2 = u2, u1
    else:
        gap = math.floor(math.log10(float(r2))) - math.floor(math.log10(float(r1)))
        r1 = natural_numeral(float(r1) * 10**gap)
        r2 = natural_numeral(float(r2) / 10**gap)
    source = read_pair(f"{r1} {u1}", f"{r2} {u2}")
    return None if source.truth in (pair.truth, "tie") else source


@lru_cache(maxsize=8)
def draw_counterfactuals(recipe: Recipe, cue: str, n: int, split: Split | None = None) -> list[tuple[Pair, Pair]]:
    """`n` base pairs, each with its counterfactual as a source. With a `split`, both belong to it."""

    def belongs(pair: Pair) -> bool:
        return split is None or split_of(pair) == split

    def candidates() -> Iterator[tuple[Pair, Pair]]:
        searched = n * (_SEARCHED_IN_A_SPLIT if split else _SEARCHED)
        for base in filter(belongs, islice(recipe.studied.stream(), searched)):
            source = counterfactual(base, cue)
            if source and belongs(source):
                yield base, source

    drawn = list(islice(candidates(), n))
    if len(drawn) < n:
        raise NoCounterfactuals(
            f"In {recipe.setting}, the {VARIABLES[cue].noun} alone hardly ever flips the answer. Choose other units."
        )
    return drawn


def favoured(base: Pair, source: Pair) -> int:
    """The side, 1 for the first, that the source's answer favours or, with the same answer, its changed variable."""
    if base.truth != source.truth:
        return 1 if source.truth == "first" else -1
    before = values_of(base)
    changed = next(value for name, value in values_of(source).items() if value * before[name] < 0)
    return 1 if changed > 0 else -1


def replaced_by(values: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda _: values


@dataclass(frozen=True)
class Counterfactual:
    """A base pair and its counterfactual source, both run through the model."""

    base: Base
    source: Base
    before: float  # the base's logit difference
    towards: int  # the sign that the logit difference has for the source's answer
    whole: float  # how far the source's own logit difference lies that way

    def patch(self, place: Place) -> NodeEdit:
        """Give the base the source's whole residual at a place."""
        return self.base.edit(place, replaced_by(self.source.residual(place)))

    def effect(self, after: Tensor) -> Tensor:
        """The change from the base's logit difference, in nats towards the source's answer."""
        return self.towards * (after - self.before)


def run_counterfactuals(model: Model, prompt: Prompt, drawn: list[tuple[Pair, Pair]]) -> list[Counterfactual]:
    pairs = [pair for base_and_source in drawn for pair in base_and_source]
    questions = run(model, [ask(model, prompt, pair) for pair in pairs], "decision")
    passes = [Base(placed, nodes(model, placed, pair)) for placed, pair in zip(questions, pairs, strict=True)]
    scores = decisions(model, questions, [placed.trace.final[[placed.decision]] for placed in questions]).tolist()
    counterfactuals = []
    for base in range(0, len(pairs), 2):
        source = base + 1
        towards = prompt.sign * favoured(pairs[base], pairs[source])
        whole = towards * (scores[source] - scores[base])
        counterfactuals.append(Counterfactual(passes[base], passes[source], scores[base], towards, whole))
    return counterfactuals
