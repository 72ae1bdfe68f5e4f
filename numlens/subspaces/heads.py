"""Which attention heads carry a patch from its place to the answer.

A patched run changes the heads' outputs at the later tokens. Each head is ranked by that change × gradient on
some pairs. On other pairs, the best heads' outputs alone are copied into the unpatched run.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.comparison.scoring import edited_decisions
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.intervals import mean
from numlens.store.jobs import Job
from numlens.subspaces.counterfactuals import Twin
from numlens.subspaces.findings import Head, Heads
from numlens.subspaces.lab import Place

TOP = 6
_SHARD = 4

#: By layer and node, the heads' outputs side by side.
Outputs = dict[tuple[int, int], Tensor]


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
