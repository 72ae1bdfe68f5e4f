"""Labels that were fitted on lengths and masses say nothing about a pair without units, so it is shown none."""

from dataclasses import replace

from numlens.comparison.explanations import Family, FamilyRule
from numlens.comparison.results import Neuron

UNLABELLED = "no label for bare numbers"


def unlabelled_neurons(neurons: list[Neuron]) -> list[Neuron]:
    return [replace(neuron, label=UNLABELLED, score=None, coverage=None) for neuron in neurons]


def unlabelled_family(family: Family) -> Family:
    """With all its neurons under one heading, the strongest first."""
    neurons = [replace(neuron, label=UNLABELLED) for rule in family.rules for neuron in rule.neurons]
    merged = FamilyRule(UNLABELLED, family.effect, family.size, sorted(neurons, key=lambda one: -abs(one.effect)))
    return replace(family, rules=[merged] if neurons else [])
