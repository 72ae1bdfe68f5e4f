"""Labels say nothing about units that they were not fitted on, so a pair in other units is shown none."""

from collections.abc import Collection
from dataclasses import replace

from numlens.quantities import Pair
from numlens.task.explanations import Family, FamilyRule
from numlens.task.results import Neuron

UNLABELLED = "no label for such pairs"
#: Where the model and prompt have no atlas.
UNPREPARED = "not labelled until prepared"


def in_units(pair: Pair, units: Collection[str]) -> bool:
    """Whether it compares two quantities of one kind, both in some of these units."""
    return pair.truth != "none" and pair.first.unit in units and pair.second.unit in units


def unlabelled_neurons(neurons: list[Neuron]) -> list[Neuron]:
    return [replace(neuron, label=UNLABELLED, score=None, coverage=None) for neuron in neurons]


def unlabelled_family(family: Family) -> Family:
    """With all its neurons under one heading, the strongest first."""
    neurons = [replace(neuron, label=UNLABELLED) for neuron in family.neurons]
    merged = FamilyRule(UNLABELLED, family.effect, family.size, neurons)
    return replace(family, rules=[merged] if neurons else [])
