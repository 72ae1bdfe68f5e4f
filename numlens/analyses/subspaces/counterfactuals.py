"""Activation patching between twins, in which one variable favours opposite sides, and the heads that carry a patch.

A patched run changes the heads' outputs at the later tokens. Each head is ranked by that change × gradient on
some twins. On the others, the best heads' outputs alone are copied into the unpatched run.
"""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice, product

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.findings import Head, Heads
from numlens.analyses.subspaces.lab import Base, Place
from numlens.core.intervals import mean
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe, Split, natural_numeral, split_of
from numlens.quantities.variables import DECIMAL_CUES, VARIABLES, fraction_logs, values_of
from numlens.task.positions import nodes
from numlens.task.prompts import Prompt
from numlens.task.questions import ask, run
from numlens.task.scoring import decisions, edited_decisions

_SEARCHED = 200  # pairs for each one wanted
MAX_TWINS, TOP = 200, 6
_SHARD = 4

#: By layer and node, the heads' outputs side by side.
Outputs = dict[tuple[int, int], Tensor]


class NoTwins(InputError):
    """Among these units, one cue alone does not flip the answer."""


def _respelled(fraction: str, cue: str) -> list[str]:
    """Only the true difference needs another first digit, which is the one that decides between the answers."""
    if cue == "difference":
        return [digit + fraction[1:] for digit in "123456789"]
    places = [len(fraction)] if cue == "digits" else (1, 2, 3)
    others = (fraction[0] + "".join(rest) for n in places for rest in product("0123456789", repeat=n - 1))
    return [other for other in others if not other.endswith("0")]


def _decimal_twin(pair: Pair, cue: str) -> Pair | None:
    """The pair with one fraction changed, so that this variable favours the other side and the other two do not."""

    def signs(fractions: tuple[str, str]) -> list[int]:
        logs = fraction_logs(*fractions)
        return [(value > 0) - (value < 0) for value in (one.of(logs) for one in DECIMAL_CUES.named.values())]

    (whole, _, a), b = pair.first.text.partition("."), pair.second.text.partition(".")[2]
    wanted = [-sign if name == cue else sign for name, sign in zip(DECIMAL_CUES.named, signs((a, b)), strict=True)]
    changed = [*product(_respelled(a, cue), [b]), *product([a], _respelled(b, cue))]
    fitting = [two for two in changed if two[0][0] != two[1][0] and signs(two) == wanted]
    if a[0] == b[0] or 0 in wanted or not fitting:
        return None
    return read_pair(*(f"{whole}.{fraction}" for fraction in random.Random(f"{whole}/{a}/{b}").choice(fitting)))


def favoured(base: Pair, source: Pair) -> int:
    """The side, 1 for the first, that the source's answer favours or, with the same answer, its changed variable."""
    if base.truth != source.truth:
        return 1 if source.truth == "first" else -1
    before = values_of(base)
    return next(1 if value > 0 else -1 for name, value in values_of(source).items() if value * before[name] < 0)


def counterfactual(pair: Pair, cue: str) -> Pair | None:
    """The pair with its units, or its numerals' powers of ten, exchanged; None unless that flips the truth.

    The numerals keep their digits and begin with different ones, so both pairs are decided by the same digits.
    """
    if cue in DECIMAL_CUES.named:
        return _decimal_twin(pair, cue)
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


@lru_cache(maxsize=8)
def draw_twins(recipe: Recipe, cue: str, n: int, split: Split | None = None) -> list[tuple[Pair, Pair]]:
    """With a `split`, both pairs of each twin belong to it."""
    pairs = islice(recipe.studied.stream(), _SEARCHED * n * (20 if split else 1))
    candidates = ((pair, counterfactual(pair, cue)) for pair in pairs if split in (None, split_of(pair)))
    found = list(islice(((pair, other) for pair, other in candidates if other and split in (None, split_of(other))), n))
    if len(found) < n:
        raise NoTwins(
            f"In {recipe.setting}, the {VARIABLES[cue].noun} alone hardly ever flips the answer. Choose other units."
        )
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
        towards = prompt.sign * favoured(pairs[i], pairs[i + 1])
        found.append(Twin(bases[i], bases[i + 1], scores[i], towards, towards * (scores[i + 1] - scores[i])))
    return found


def _keep(outputs: Outputs, key: tuple[int, int], values: Tensor) -> Tensor:
    outputs[key] = values
    return values


def _watched(model: Model, twins: Sequence[Twin], place: Place, first: Sequence[Edit]) -> tuple[Tensor, list[Outputs]]:
    """Run each twin's base under one edit, and keep the heads' outputs after it."""
    cases, kept = [], list[Outputs]()
    for twin, edit in zip(twins, first, strict=True):
        placed = twin.base.placed
        later = [node for node in placed.trace.tree.path(placed.decision) if node > edit.node]
        kept.append({})
        keys = [(layer, node) for layer in range(place.layer, model.layers) for node in later]
        cases.append((placed, [edit, *(Edit(*key, partial(_keep, kept[-1], key), "heads") for key in keys)]))
    return edited_decisions(model, cases), kept


@torch.enable_grad()
def first_order(model: Model, twins: Sequence[Twin], place: Place) -> np.ndarray:
    """(twins, layers from the place's up, heads): nats towards the source's answer."""
    _, patched = _watched(model, twins, place, [twin.patch(place) for twin in twins])
    zero = torch.zeros((), device=model.identity.device, requires_grad=True)  # makes what follows differentiable
    scores, plain = _watched(
        model, twins, place, [Edit(place.layer, t.base.nodes[place.token], zero.add) for t in twins]
    )
    cells = [(i, key) for i, outputs in enumerate(plain) for key in outputs]
    effects = np.zeros((len(twins), model.layers - place.layer, model.heads))
    slopes = torch.autograd.grad(scores.sum(), [plain[i][key] for i, key in cells]) if cells else ()
    for (i, key), slope in zip(cells, slopes, strict=True):
        by_head = ((patched[i][key] - plain[i][key].detach()) * slope).view(model.heads, -1).sum(1)
        effects[i, key[0] - place.layer] += twins[i].towards * by_head.cpu().numpy()
    return effects


def _copy_head(index: int, heads: int, source: Tensor, values: Tensor) -> Tensor:
    changed = values.clone()
    changed.view(heads, -1)[index] = source.view(heads, -1)[index]
    return changed


def measured(
    model: Model, twins: Sequence[Twin], place: Place, groups: Iterable[Sequence[tuple[int, int]]]
) -> np.ndarray:
    """(twins, 1 + groups): the effect of the patch itself, then of each group of heads alone."""
    scores, patched = _watched(model, twins, place, [twin.patch(place) for twin in twins])
    groups, effects = list(groups), []
    for twin, score, outputs in zip(twins, scores, patched, strict=True):
        unchanged = Edit(place.layer, twin.base.nodes[place.token], torch.clone)
        copies = [
            [
                Edit(layer, node, partial(_copy_head, index, model.heads, values), "heads")
                for (layer, node), values in outputs.items()
                for at, index in group
                if at == layer
            ]
            for group in groups
        ]
        after = edited_decisions(model, [(twin.base.placed, edits or [unchanged]) for edits in copies])
        effects.append(twin.effect(torch.cat([score[None], after])).cpu().numpy())
    return np.array(effects)


def trace_heads(job: Job, model: Model, twins: Sequence[Twin], place: Place, seed: int) -> Heads:
    ranking, held_out = twins[::2], twins[1::2]
    grid = job.gather(
        "Ranking heads",
        len(ranking),
        _SHARD,
        lambda at: {"effects": first_order(model, ranking[at.start : at.stop], place)},
    )["effects"].mean(0)
    order = [divmod(int(cell), model.heads) for cell in np.argsort(-grid, axis=None)[:TOP]]
    top, rng = [(place.layer + row, index) for row, index in order], np.random.default_rng(seed)
    random = [
        (layer, int(rng.choice([i for i in range(model.heads) if (layer, i) not in top] or [0]))) for layer, _ in top
    ]
    groups = [top, random, *([head] for head in top)]
    whole, together, control, *alone = job.gather(
        "Patching heads",
        len(held_out),
        _SHARD,
        lambda at: {"effects": measured(model, held_out[at.start : at.stop], place, groups)},
    )["effects"].T
    heads = [Head(*head, float(grid[cell]), mean(own)) for head, cell, own in zip(top, order, alone, strict=True)]
    return Heads(place.layer, grid.round(4).tolist(), heads, mean(whole), mean(together), mean(control))
