"""One backward pass through a question, read at its named tokens: residuals, neurons and attention heads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from numlens.core import scheduler
from numlens.engine.traces import Edit
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import Asked
from numlens.task.scoring import score


class Probe:
    """Edits that read some nodes at every layer, and let a gradient be taken to them.

    With `values`, (layers, width) by node, the pass goes on from those values, while gradients flow as they would.
    """

    def __init__(
        self,
        where: Literal["residual", "neurons", "heads"],
        layers: int,
        nodes: Iterable[int],
        values: Mapping[int, Tensor] | None = None,
    ) -> None:
        self.layers, self._set = range(layers), values
        self.edits = [
            Edit(layer, node, partial(self._read, layer, node), where)
            for node in dict.fromkeys(nodes)
            for layer in self.layers
        ]
        self._values: dict[tuple[int, int], Tensor] = {}
        self.nudges: dict[tuple[int, int], Tensor] = {}

    def _read(self, layer: int, node: int, values: Tensor) -> Tensor:
        if (layer, node) not in self._values:  # the plain pass meets a node once for each sequence
            self._values[layer, node] = values.detach().clone()
            self.nudges[layer, node] = torch.zeros_like(values, requires_grad=True)
        if self._set:
            values = values + (self._set[node][layer] - values).detach()
        return values + self.nudges[layer, node]

    def values(self, nodes: Iterable[int]) -> Tensor:
        """(nodes, layers, width)."""
        return torch.stack([torch.stack([self._values[layer, node] for layer in self.layers]) for node in nodes])

    def products(self, node: int) -> dict[int, Tensor]:
        """Values times their gradients, in each layer that has this place. Its width may differ between layers."""
        reached = [layer for layer in self.layers if (layer, node) in self._values]
        return {layer: self._values[layer, node] * _slope(self.nudges[layer, node]) for layer in reached}

    def slopes(self, nodes: Iterable[int]) -> Tensor:
        """(nodes, layers, width), after a backward pass."""
        return torch.stack([torch.stack([_slope(self.nudges[at, node]) for at in self.layers]) for node in nodes])


def backward(value: Tensor, probes: Iterable[Probe]) -> None:
    value.backward(inputs=[nudge for probe in probes for nudge in probe.nudges.values()])


def _slope(nudge: Tensor) -> Tensor:
    return torch.zeros_like(nudge) if nudge.grad is None else nudge.grad


@dataclass(frozen=True)
class Slopes:
    """The margin's gradients in an unedited question. Parts that the architecture lacks are empty."""

    residuals: Tensor  # (named tokens, layers, width)
    activations: dict[str, Tensor]  # by token, (layers, neurons)
    neurons: dict[str, Tensor]  # the gradients to those
    heads: Tensor  # (layers, heads) at the decision token: output × gradient
    attention: dict[int, Tensor]  # by layer, the decision token's (heads, tokens that it sees)


def slopes(asked: Asked, states: Sequence[Tensor] = ()) -> tuple[Slopes, list[Tensor]]:
    """The question's own slopes, and the residuals' gradients at other states of its named tokens.

    States are (named tokens, layers, width). One backward pass serves all, and the own slopes are kept.
    """
    others: list[Tensor] = []

    def together() -> Slopes:
        model, named, decision = asked.model, asked.nodes, asked.placed.decision
        at = {name: named[name] for name in NEURON_TOKENS if model.neurons}
        residuals = Probe("residual", model.layers, named.values())
        neurons = Probe("neurons", model.layers, at.values())
        heads = Probe("heads", model.layers, [decision] if model.heads else [])
        attention: dict[int, Tensor] = {}
        looks = [Edit(layer, decision, partial(attention.setdefault, layer), "attention") for layer in heads.layers]
        others.extend(_rerun(asked, states, [residuals, neurons, heads], looks))
        pushes = model.tensor(torch.zeros(model.layers, model.heads))
        for layer, products in heads.products(decision).items():
            pushes[layer] = products.view(model.heads, -1).sum(1)
        return Slopes(
            residuals.slopes(named.values()),
            {name: neurons.values([node])[0] for name, node in at.items()},
            {name: neurons.slopes([node])[0] for name, node in at.items()},
            pushes,
            attention,
        )

    own = asked.model.keep(("slopes", asked.prompt, asked.texts, asked.swapped), together)
    return own, others if len(others) == len(states) else _rerun(asked, states)


def _rerun(
    asked: Asked, states: Sequence[Tensor], own: Sequence[Probe] = (), looks: Sequence[Edit] = ()
) -> list[Tensor]:
    """Each state has its own stretch of the row, so the gradient of the summed margins is each one's own."""
    model, placed, nodes = asked.model, asked.placed, asked.nodes.values()
    probes = [Probe("residual", model.layers, nodes, dict(zip(nodes, state, strict=True))) for state in states]
    unedited = [*(edit for probe in own for edit in probe.edits), *looks]
    variants = [placed.under(edits) for edits in (unedited, *(probe.edits for probe in probes)) if edits]
    with torch.enable_grad(), scheduler.turn():
        rows = [one[model.layers] for one in model.passes.rerun(variants)]
        backward(score(model, [placed.question] * len(rows), rows).margins.sum(), [*own, *probes])
    return [probe.slopes(nodes) for probe in probes]
