"""Neurons clamped to given values at named tokens. The edit holds all that it needs, so it means the same anywhere.

The control moves as many other neurons of the same layer and token, each as far as a clamped one is moved.
"""

from collections import defaultdict
from functools import partial

import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.atlas import require_neuron
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted
from numlens.task.positions import PairRun


def _clamped(indices: Tensor, values: Tensor, activations: Tensor) -> Tensor:
    return activations.index_copy(0, indices, values)


def _others_moved(indices: Tensor, values: Tensor, others: Tensor, activations: Tensor) -> Tensor:
    return activations.index_add(0, others, values - activations[indices])


def _other_neurons(model: Model, count: int, clamped: set[int], draw: Draw) -> list[int]:
    """A clamped neuron is drawn only where its layer has too few others."""
    drawn = draw.rng.choice(model.neurons, min(model.neurons, count + len(clamped)), replace=False).tolist()
    return sorted(drawn, key=clamped.__contains__)[:count]


def check(model: Model, edits: Edits) -> None:
    for clamp in edits.clamp:
        require_neuron(clamp.layer, clamp.neuron, model.layers, model.neurons)


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    if not edits.clamp:
        return []
    model = asked.model
    check(model, edits)
    nodes = asked.nodes
    by_place: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for clamp in edits.clamp:
        by_place[clamp.layer, nodes[clamp.token]][clamp.neuron] = clamp.value

    as_indices = partial(torch.tensor, device=model.identity.device)
    made = []
    for (layer, node), by_neuron in by_place.items():
        indices = as_indices(list(by_neuron))
        values = model.tensor(list(by_neuron.values()))
        if draw:
            clamped = {clamp.neuron for clamp in edits.clamp if clamp.layer == layer}
            others = as_indices(_other_neurons(model, len(by_neuron), clamped, draw))
            change = partial(_others_moved, indices, values, others)
        else:
            change = partial(_clamped, indices, values)
        made.append(NodeEdit(layer, node, change, "neurons"))
    return made
