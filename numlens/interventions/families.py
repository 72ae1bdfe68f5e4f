"""Families of neurons silenced: held at their means. The control holds as many random neurons."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.families import Families, Held
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted
from numlens.quantities import Pair
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun, nodes
from numlens.task.questions import Placed


def neuron_nodes(named: Mapping[str, int]) -> dict[int, str]:
    """By node, the token whose neurons are read there. A bare numeral is also its quantity's end: the first counts."""
    return {named[name]: name for name in reversed(NEURON_TOKENS)}


def _held(indices: Tensor, values: Tensor, activations: Tensor) -> Tensor:
    return activations.index_copy(0, indices, values)


def holding(model: Model, held: Iterable[Held], tokens: Mapping[int, str]) -> list[NodeEdit]:
    """`tokens` names the nodes to edit."""
    edits = []
    for token, layer, indices, values in held:
        change = partial(_held, torch.tensor(indices, device=model.identity.device).long(), model.tensor(values))
        edits += [NodeEdit(layer, node, change, "neurons") for node, name in tokens.items() if name == token]
    return edits


def silenced(
    model: Model,
    families: Families,
    names: Sequence[str],
    placed: Placed,
    pair: Pair,
    swapped: bool = False,
    draw: int | None = None,
) -> list[NodeEdit]:
    """Hold these families at their means; or, for a `draw`, as many random neurons."""
    return holding(model, families.held(names, draw), neuron_nodes(nodes(model, placed, pair, swapped)))


def check(model: Model, edits: Edits) -> None:
    """Families are fitted to their model, so it has all of their neurons."""


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    if fitted.families is None:
        return []
    number = draw.number if draw else None
    return silenced(asked.model, fitted.families, edits.silence, asked.placed, asked.pair, asked.swapped, number)
