"""Families of neurons in one question: how hard each pulls, and the edits that hold them at their means."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.comparison.explanations import FAMILIES, Family, FamilyName, FamilyNeuron, FamilyRule
from numlens.comparison.gradients import slopes
from numlens.comparison.named_tokens import NEURON_TOKENS
from numlens.comparison.positions import Asked, nodes
from numlens.comparison.questions import Placed
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.neurons.families import Families, Held
from numlens.quantities import Pair


def neuron_nodes(named: Mapping[str, int]) -> dict[int, str]:
    """By node, the token whose neurons are read there. A bare numeral is also its quantity's end: the first counts."""
    return {named[name]: name for name in reversed(NEURON_TOKENS)}


def _held(indices: Tensor, values: Tensor, activations: Tensor) -> Tensor:
    return activations.index_copy(0, indices, values)


def holding(model: Model, held: Iterable[Held], tokens: Mapping[int, str]) -> list[Edit]:
    """`tokens` names the nodes to edit."""
    edits = []
    for token, layer, indices, values in held:
        change = partial(_held, torch.tensor(indices, device=model.identity.device).long(), model.tensor(values))
        edits += [Edit(layer, node, change, "neurons") for node, name in tokens.items() if name == token]
    return edits


def silenced(
    model: Model,
    families: Families,
    names: Sequence[str],
    placed: Placed,
    pair: Pair,
    swapped: bool = False,
    draw: int | None = None,
) -> list[Edit]:
    """Hold these families at their means; or, for a `draw`, as many random neurons."""
    return holding(model, families.held(names, draw), neuron_nodes(nodes(model, placed, pair, swapped)))


def pulls(asked: Asked, families: Families) -> list[Family]:
    """Each family's effect on the margin, to first order, by rule and by neuron."""
    (found, _), arrays = slopes(asked), families.arrays
    activations, gradients = (
        torch.stack([part[token] for token in NEURON_TOKENS]).cpu().numpy()[tuple(arrays["place"].T)]
        for part in (found.activations, found.neurons)
    )
    means, read = arrays["mean"], set(neuron_nodes(asked.nodes).values())
    figures = np.column_stack([activations, means, (activations - means) * gradients]).tolist()
    grouped: dict[FamilyName, dict[str, list[FamilyNeuron]]] = {name: defaultdict(list) for name in FAMILIES}
    for member, (token, layer, index) in enumerate(arrays["place"].tolist()):
        if (name := NEURON_TOKENS[token]) in read:
            score, coverage = (round(float(arrays[key][member]), 3) for key in ("score", "coverage"))
            activation, mean, effect = figures[member]
            neuron = FamilyNeuron(layer, index, name, activation, mean, effect, families.label(member), score, coverage)
            grouped[FAMILIES[arrays["family"][member]]][families.rule(member)].append(neuron)
    return [_family(name, by_rule) for name, by_rule in grouped.items()]


def _strength(part: FamilyNeuron | FamilyRule) -> float:
    return -abs(part.effect)


def _family(name: FamilyName, by_rule: Mapping[str, list[FamilyNeuron]]) -> Family:
    rules = [
        FamilyRule(label, sum(neuron.effect for neuron in own), len(own), sorted(own, key=_strength))
        for label, own in by_rule.items()
    ]
    effect, size = sum((rule.effect for rule in rules), 0.0), sum(rule.size for rule in rules)
    return Family(name, effect, size, sorted(rules, key=_strength))
