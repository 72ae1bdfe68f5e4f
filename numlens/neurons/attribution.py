"""Attribution by activation × gradient: what each neuron at one token adds to a metric, to first order."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import Edit
from numlens.neurons.decisions import Decision, Reader, batches, read_under
from numlens.store import turns


def gradients(model: Model, node: int, metric: Callable[[Sequence[Edit]], Tensor]) -> tuple[Tensor, Tensor]:
    """The neurons at `node` and the metric's gradient to them, each (layers, neurons).

    `metric` reruns the model under the edits that it is given, and returns one number.
    """
    nudges = torch.zeros(model.layers, model.neurons, device=model.identity.device, requires_grad=True)
    activations = torch.zeros_like(nudges)

    def nudge(layer: int, values: Tensor) -> Tensor:
        activations[layer] = values.detach()
        return values + nudges[layer]

    with torch.enable_grad(), turns.turn():
        value = metric([Edit(layer, node, partial(nudge, layer), "neurons") for layer in range(model.layers)])
        return activations, torch.autograd.grad(value, nudges)[0]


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
        with torch.enable_grad(), turns.turn():
            lead = read_under(model, read, decisions[batch], edits).lead.sum()
            found += torch.autograd.grad(lead, [nudge for own in nudges for nudge in own])
    return torch.stack(found).view(len(decisions), len(layers), model.neurons)


def _set(index: int, value: float, activations: Tensor) -> Tensor:
    changed = activations.clone()
    changed[index] = value
    return changed


def ablation(layer: int, index: int, node: int, value: float) -> Edit:
    """Hold one neuron at `value`."""
    return Edit(layer, node, partial(_set, index, value), "neurons")
