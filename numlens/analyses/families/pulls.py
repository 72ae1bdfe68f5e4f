"""How hard each family of neurons pulls on the margin of one question."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from numlens.fitted.families import Families
from numlens.interventions.families import neuron_nodes
from numlens.task.explanations import FAMILIES, Family, FamilyName, FamilyNeuron, FamilyRule
from numlens.task.gradients import margin_gradients
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun


def pulls(asked: PairRun, families: Families) -> list[Family]:
    """Each family's effect on the margin, to first order, by rule and by neuron."""
    reading, _ = margin_gradients(asked)
    arrays = families.arrays

    def of_members(by_token: Mapping[str, Tensor]) -> np.ndarray:
        return torch.stack([by_token[token] for token in NEURON_TOKENS]).cpu().numpy()[tuple(arrays["place"].T)]

    activations = of_members(reading.activations)
    effects = (activations - arrays["mean"]) * of_members(reading.neurons)
    figures = np.column_stack([activations, arrays["mean"], effects]).tolist()
    read_tokens = set(neuron_nodes(asked.nodes).values())
    grouped: dict[FamilyName, dict[str, list[FamilyNeuron]]] = {name: defaultdict(list) for name in FAMILIES}
    for member, (token_index, layer, index) in enumerate(arrays["place"].tolist()):
        token = NEURON_TOKENS[token_index]
        if token not in read_tokens:
            continue
        score, coverage = (round(float(arrays[key][member]), 3) for key in ("score", "coverage"))
        activation, mean, effect = figures[member]
        neuron = FamilyNeuron(layer, index, token, activation, mean, effect, families.label(member), score, coverage)
        grouped[FAMILIES[arrays["family"][member]]][families.rule(member)].append(neuron)
    return [_family(name, by_rule) for name, by_rule in grouped.items()]


def _strength(part: FamilyNeuron | FamilyRule) -> float:
    return -abs(part.effect)


def _family(name: FamilyName, by_rule: Mapping[str, list[FamilyNeuron]]) -> Family:
    rules = [
        FamilyRule(label, sum(neuron.effect for neuron in neurons), len(neurons), sorted(neurons, key=_strength))
        for label, neurons in by_rule.items()
    ]
    effect = sum((rule.effect for rule in rules), 0.0)
    size = sum(rule.size for rule in rules)
    return Family(name, effect, size, sorted(rules, key=_strength))
