"""One backward pass through a question, read at its named tokens: residuals, neurons and attention heads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from numlens.core import scheduler
from numlens.engine.traces import JointEdit, NodeEdit
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun
from numlens.task.scoring import score


@dataclass
class _Reading:
    """What a probe read in one sequence or packed row. Values and gradients are by layer, (…, nodes, width)."""

    nodes: tuple[int, ...]
    given: Tensor | None  # (layers, nodes, width)
    values: dict[int, Tensor] = field(default_factory=dict)
    gradients: dict[int, Tensor] = field(default_factory=dict)

    def all_gradients(self) -> dict[int, Tensor]:
        """With zeros where none arrived."""
        return {
            layer: self.gradients[layer] if layer in self.gradients else torch.zeros_like(values)
            for layer, values in self.values.items()
        }


def _keep_rows(gradients: dict[int, Tensor], layer: int, rows: Tensor, gradient: Tensor) -> None:
    gradients[layer] = gradient.index_select(-2, rows)


def _stacked(by_layer: Mapping[int, Tensor]) -> Tensor:
    """(nodes, layers, width), in float32."""
    shape = next(iter(by_layer.values())).shape
    rows = [values if values.shape == shape else values.view(shape) for values in by_layer.values()]
    return torch.stack(rows, -2).flatten(0, -3).float()


class Probe:
    """Edits that read some nodes at each layer from `lowest` up, and keep the gradients that reach them.

    With `values`, (layers, width) by node, the pass goes on from those values, while gradients flow as they would.
    """

    def __init__(
        self,
        where: Literal["residual", "neurons", "heads"],
        layers: int,
        nodes: Iterable[int],
        values: Mapping[int, Tensor] | None = None,
        lowest: int = 0,
    ) -> None:
        self.layers = range(lowest, layers)
        self.edits: list[NodeEdit] = [
            JointEdit(layer, node, torch.clone, where, visit=self._visit)
            for node in dict.fromkeys(nodes)
            for layer in self.layers
        ]
        #: Zeros that are added where the pass is first met, so that a backward pass to them crosses every layer.
        self.anchors: list[Tensor] = []
        self._given = values
        self._readings: list[_Reading] = []  # the plain pass has one for each sequence

    def _visit(self, layer: int, activations: Tensor, nodes: tuple[int, ...], rows: Tensor) -> Tensor:
        starts_a_sequence = not self._readings or layer in self._readings[-1].values
        if starts_a_sequence:
            given = torch.stack([self._given[node] for node in nodes], 1) if self._given else None
            self._readings.append(_Reading(nodes, None if given is None else given.to(activations.dtype)))
        reading = self._readings[-1]
        reading.values[layer] = activations.detach().index_select(-2, rows)
        if torch.is_grad_enabled() and (starts_a_sequence or not activations.requires_grad):
            self.anchors.append(activations.new_zeros((), requires_grad=True))
            activations = activations + self.anchors[-1]
        if reading.given is not None:
            activations = activations.clone()
            activations.detach()[..., rows, :] = reading.given[layer]  # unseen by autograd
        if activations.requires_grad:
            activations.register_hook(partial(_keep_rows, reading.gradients, layer, rows))
        return activations

    def values(self, nodes: Iterable[int]) -> Tensor:
        """(nodes, layers, width)."""
        by_node: dict[int, Tensor] = {}
        for reading in self._readings:
            by_node.update(zip(reading.nodes, _stacked(reading.values), strict=True))
        return torch.stack([by_node[node] for node in nodes])

    def gradients(self, nodes: Iterable[int]) -> Tensor:
        """The gradients, (nodes, layers, width), after a backward pass."""
        by_node: dict[int, Tensor] = {}
        for reading in self._readings:
            for node, gradient in zip(reading.nodes, _stacked(reading.all_gradients()), strict=True):
                by_node[node] = by_node[node] + gradient if node in by_node else gradient
        return torch.stack([by_node[node] for node in nodes])

    def products(self, node: int) -> dict[int, Tensor]:
        """Values times their gradients, in each layer that has this place. Its width may differ between layers."""
        products: dict[int, Tensor] = {}
        for reading in self._readings:
            if node not in reading.nodes:
                continue
            row = reading.nodes.index(node)
            for layer, gradients in reading.all_gradients().items():
                product = (reading.values[layer].float() * gradients).flatten(0, -2)[row]
                products[layer] = products[layer] + product if layer in products else product
        return products


def backward(value: Tensor, probes: Iterable[Probe]) -> None:
    value.backward(inputs=[anchor for probe in probes for anchor in probe.anchors])


@dataclass(frozen=True)
class Gradients:
    """The margin's gradients in an unedited question. Parts that the architecture lacks are empty."""

    residuals: Tensor  # (named tokens, layers, width)
    activations: dict[str, Tensor]  # by token, (layers, neurons)
    neurons: dict[str, Tensor]  # the gradients to those
    heads: Tensor  # (layers, heads) at the decision token: output × gradient
    attention: dict[int, Tensor]  # by layer, the decision token's (heads, tokens that it sees)


def margin_gradients(asked: PairRun, states: Sequence[Tensor] = ()) -> tuple[Gradients, list[Tensor]]:
    """The question's own gradients, and those of the residuals at other states of its named tokens.

    States are (named tokens, layers, width). One backward pass serves all, and the question's own gradients are kept.
    """
    at_states: list[Tensor] = []

    def compute() -> Gradients:
        gradients, state_gradients = _unedited_gradients(asked, states)
        at_states.extend(state_gradients)
        return gradients

    unedited = asked.model.keep(("gradients", asked.prompt, asked.texts, asked.swapped), compute)
    if len(at_states) < len(states):  # the question's own were kept from before
        return unedited, _differentiate(asked, states)
    return unedited, at_states


def _unedited_gradients(asked: PairRun, states: Sequence[Tensor]) -> tuple[Gradients, list[Tensor]]:
    model = asked.model
    named_nodes = asked.nodes
    decision = asked.placed.decision
    neuron_nodes = {name: named_nodes[name] for name in NEURON_TOKENS} if model.neurons else {}

    residuals = Probe("residual", model.layers, named_nodes.values())
    neurons = Probe("neurons", model.layers, neuron_nodes.values())
    heads = Probe("heads", model.layers, [decision] if model.heads else [])
    attention: dict[int, Tensor] = {}
    looks = [NodeEdit(layer, decision, partial(attention.setdefault, layer), "attention") for layer in heads.layers]
    state_gradients = _differentiate(asked, states, [residuals, neurons, heads], looks)

    activations: dict[str, Tensor] = {}
    neuron_gradients: dict[str, Tensor] = {}
    if neuron_nodes:
        activations = dict(zip(neuron_nodes, neurons.values(neuron_nodes.values()), strict=True))
        neuron_gradients = dict(zip(neuron_nodes, neurons.gradients(neuron_nodes.values()), strict=True))
    by_layer = {layer: products.view(model.heads, -1).sum(1) for layer, products in heads.products(decision).items()}
    no_heads = model.tensor([0] * model.heads)
    head_effects = torch.stack([by_layer.get(layer, no_heads) for layer in heads.layers])
    unedited = Gradients(
        residuals.gradients(named_nodes.values()), activations, neuron_gradients, head_effects, attention
    )
    return unedited, state_gradients


def _differentiate(
    asked: PairRun, states: Sequence[Tensor], own_probes: Sequence[Probe] = (), looks: Sequence[NodeEdit] = ()
) -> list[Tensor]:
    """Each state has its own stretch of the row, so the gradient of the summed margins is each one's own."""
    model = asked.model
    nodes = asked.nodes.values()
    state_probes = [Probe("residual", model.layers, nodes, dict(zip(nodes, state, strict=True))) for state in states]
    variants = [asked.placed.under(probe.edits) for probe in state_probes]
    if own_probes:
        own_edits = [edit for probe in own_probes for edit in probe.edits]
        variants.insert(0, asked.placed.under([*own_edits, *looks]))
    with torch.enable_grad(), scheduler.turn():
        final_rows = [rows[model.layers] for rows in model.passes.rerun(variants)]
        margins = score(model, [asked.placed.question] * len(variants), final_rows).margins
        backward(margins.sum(), [*own_probes, *state_probes])
    return [probe.gradients(nodes) for probe in state_probes]
