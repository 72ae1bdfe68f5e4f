"""The attention heads that carry a patch of the residual to the answer.

A patched run changes the heads' outputs at the later tokens. Each head is ranked by that change × gradient on half of
the counterfactuals. On the others, the best heads' outputs alone are copied into the unpatched run.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.counterfactuals import Counterfactual
from numlens.analyses.subspaces.findings import Head, Heads
from numlens.analyses.subspaces.plan import Place
from numlens.core.files import Arrays
from numlens.core.intervals import mean
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.task.scoring import edited_decisions

TOP = 6
_SHARD = 4

#: By layer and node, the heads' outputs side by side.
Outputs = dict[tuple[int, int], Tensor]
#: Some heads, each as its layer and its index.
Group = Sequence[tuple[int, int]]


def _keep(outputs: Outputs, layer: int, node: int, values: Tensor) -> Tensor:
    outputs[layer, node] = values
    return values


def _watched(
    model: Model, counterfactuals: Sequence[Counterfactual], place: Place, edits: Sequence[NodeEdit]
) -> tuple[Tensor, list[Outputs]]:
    """Run each base under its edit. Returns the logit differences, and the heads' outputs at the later tokens."""
    cases = []
    kept = []
    for counterfactual, edit in zip(counterfactuals, edits, strict=True):
        placed = counterfactual.base.placed
        later = [node for node in placed.trace.tree.path(placed.decision) if node > edit.node]
        outputs: Outputs = {}
        watchers = [
            NodeEdit(layer, node, partial(_keep, outputs, layer, node), "heads")
            for layer, node in product(range(place.layer, model.layers), later)
        ]
        cases.append((placed, [edit, *watchers]))
        kept.append(outputs)
    return edited_decisions(model, cases), kept


def _patched(model: Model, counterfactuals: Sequence[Counterfactual], place: Place) -> tuple[Tensor, list[Outputs]]:
    return _watched(model, counterfactuals, place, [counterfactual.patch(place) for counterfactual in counterfactuals])


@torch.enable_grad()
def first_order(model: Model, counterfactuals: Sequence[Counterfactual], place: Place) -> np.ndarray:
    """(counterfactuals, layers from the place's up, heads): estimated nats towards the source's answer."""
    _, patched = _patched(model, counterfactuals, place)
    zero = torch.zeros((), device=model.identity.device, requires_grad=True)  # makes what follows differentiable
    nudges = [counterfactual.base.edit(place, zero.add) for counterfactual in counterfactuals]
    scores, unpatched = _watched(model, counterfactuals, place, nudges)

    effects = np.zeros((len(counterfactuals), model.layers - place.layer, model.heads))
    cells = [(i, layer, node) for i, outputs in enumerate(unpatched) for layer, node in outputs]
    if not cells:  # no token follows the place
        return effects
    gradients = torch.autograd.grad(scores.sum(), [unpatched[i][layer, node] for i, layer, node in cells])
    for (i, layer, node), gradient in zip(cells, gradients, strict=True):
        change = patched[i][layer, node] - unpatched[i][layer, node].detach()
        by_head = (change * gradient).view(model.heads, -1).sum(1)
        effects[i, layer - place.layer] += counterfactuals[i].towards * by_head.cpu().numpy()
    return effects


def _copy_head(index: int, heads: int, source: Tensor, values: Tensor) -> Tensor:
    changed = values.clone()
    changed.view(heads, -1)[index] = source.view(heads, -1)[index]
    return changed


def _copies(model: Model, outputs: Outputs, group: Group) -> list[NodeEdit]:
    """Edits that give these heads their outputs from a patched run."""
    edits = []
    for (layer, node), values in outputs.items():
        for head_layer, index in group:
            if head_layer == layer:
                edits.append(NodeEdit(layer, node, partial(_copy_head, index, model.heads, values), "heads"))
    return edits


def measured(
    model: Model, counterfactuals: Sequence[Counterfactual], place: Place, groups: Sequence[Group]
) -> np.ndarray:
    """(counterfactuals, 1 + groups): the effect of the patch itself, and then that of each group of heads alone."""
    scores, patched = _patched(model, counterfactuals, place)
    effects = []
    for counterfactual, score, outputs in zip(counterfactuals, scores, patched, strict=True):
        base = counterfactual.base
        unchanged = [base.edit(place, torch.clone)]
        cases = [(base.placed, _copies(model, outputs, group) or unchanged) for group in groups]
        after = torch.cat([score[None], edited_decisions(model, cases)])
        effects.append(counterfactual.effect(after).cpu().numpy())
    return np.array(effects)


def _matched_controls(model: Model, top: Group, seed: int) -> Group:
    """For each of these heads, a random other one of its layer."""
    rng = np.random.default_rng(seed)
    controls = []
    for layer, _ in top:
        others = [index for index in range(model.heads) if (layer, index) not in top]
        controls.append((layer, int(rng.choice(others or [0]))))
    return controls


def trace_heads(job: Job, model: Model, counterfactuals: Sequence[Counterfactual], place: Place, seed: int) -> Heads:
    ranking = counterfactuals[::2]
    held_out = counterfactuals[1::2]

    def estimate(span: range) -> Arrays:
        return {"effects": first_order(model, ranking[span.start : span.stop], place)}

    estimates = job.gather("Ranking heads", len(ranking), _SHARD, estimate)["effects"].mean(0)
    cells = [divmod(int(cell), model.heads) for cell in np.argsort(-estimates, axis=None)[:TOP]]
    top = [(place.layer + row, index) for row, index in cells]
    groups = [top, _matched_controls(model, top, seed), *([head] for head in top)]

    def patch(span: range) -> Arrays:
        return {"effects": measured(model, held_out[span.start : span.stop], place, groups)}

    whole, together, control, *alone = job.gather("Patching heads", len(held_out), _SHARD, patch)["effects"].T
    heads = [
        Head(layer, index, float(estimates[layer - place.layer, index]), mean(effects))
        for (layer, index), effects in zip(top, alone, strict=True)
    ]
    return Heads(place.layer, estimates.round(4).tolist(), heads, mean(whole), mean(together), mean(control))
