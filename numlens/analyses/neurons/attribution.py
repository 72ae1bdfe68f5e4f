"""Attribution by activation × gradient: what each neuron at one token adds to a metric, to first order."""

from collections.abc import Sequence

import torch
from torch import Tensor

from numlens.analyses.neurons.decisions import Decision, Reader, batches, read_under
from numlens.core import scheduler
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import Edit


@shrinking
def slopes(model: Model, read: Reader, decisions: Sequence[Decision], lowest: int) -> Tensor:
    """(decisions, layers from `lowest` up, neurons): the gradient of each decision's lead to the neurons at its site.

    Each decision is rerun on its own stretch of a row, so one backward pass serves a whole batch.
    """
    layers = range(lowest, model.layers)
    found: list[Tensor] = []
    for batch in batches(model, decisions):
        # One leaf each: slices of a shared tensor would each get a gradient of the whole tensor's size.
        nudges = [
            [torch.zeros(model.neurons, device=model.identity.device, requires_grad=True) for _ in layers]
            for _ in decisions[batch]
        ]
        edits = [
            [Edit(layer, decision.site, nudge.add, "neurons") for layer, nudge in zip(layers, own, strict=True)]
            for decision, own in zip(decisions[batch], nudges, strict=True)
        ]
        with torch.enable_grad(), scheduler.turn():
            lead = read_under(model, read, decisions[batch], edits).lead.sum()
            found += torch.autograd.grad(lead, [nudge for own in nudges for nudge in own])
    return torch.stack(found).view(len(decisions), len(layers), model.neurons)
