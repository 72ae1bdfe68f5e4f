"""An account of one pair's margin, in parts that add up to it.

1. The **bias of position** is half the difference between the two orders. All that follows is of their mean.
2. The **families** are moved together to their means. Each neuron is credited with its gradient along that path, so
   neurons that act through one another share their credit, and the pulls sum to what silencing them all does.
3. From there, the **heads** at the decision token are moved to a counterfactual in which there is nothing to decide:
   the mean of their outputs when each quantity is asked against itself.
4. The cost of **copying** is what that counterfactual still prefers, and what the answers' later tokens add.

Nothing is fitted to make the parts add up. What is left over is the error of integrating over a few points.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.special import roots_sh_legendre
from torch import Tensor

from numlens.core import scheduler
from numlens.engine.model import Model
from numlens.engine.rows import differentiate
from numlens.engine.traces import NodeEdit, Trace
from numlens.engine.tree import Tree
from numlens.fitted.families import Families, by_place
from numlens.interventions.families import holding, neuron_nodes
from numlens.task.explanations import FAMILIES, Family, FamilyName, FamilyNeuron, FamilyRule, HeadPull, Heuristics
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun
from numlens.task.questions import Placed, Question, add_question, ask
from numlens.task.routes import TOP_HEADS
from numlens.task.scoring import decisions, edited_decisions

#: Gradients along each path, in each order. One of the heads' path costs only one token.
FAMILY_POINTS = 2
HEAD_POINTS = 5


@dataclass(frozen=True)
class _Starts:
    """The runs that the paths start from, and where the heads' path ends."""

    unedited: list[PairRun]
    silenced: list[PairRun]
    ties: list[Placed]
    tied_heads: dict[int, Tensor]  # by layer, (heads, width of one)
    activations: np.ndarray  # (orders, members), unedited


def _starts(orders: Sequence[PairRun], families: Families) -> _Starts:
    """All six questions are run in one pass."""
    model = orders[0].model
    prefix = orders[0].placed.trace.prefix
    tree = Tree()

    def place(question: Question) -> Placed:
        return Placed(question, Trace(prefix, tree), *add_question(tree, question, len(prefix.ids), "decision"))

    unedited = [replace(order, placed=place(order.placed.question)) for order in orders]
    ties = [place(ask(model, order.prompt, order.pair, order.swapped, tied=True)) for order in orders]
    silenced = []
    edits = []
    for order in orders:
        tree.start_apart()
        silenced.append(replace(order, placed=place(order.placed.question)))
        edits += holding(model, families.held(FAMILIES), neuron_nodes(silenced[-1].nodes))

    outputs: list[dict[int, Tensor]] = [{}, {}]
    for tie, by_layer in zip(ties, outputs, strict=True):
        for layer in range(model.layers):
            edits.append(NodeEdit(layer, tie.decision, partial(by_layer.setdefault, layer), "heads"))
    watched = [order.nodes[token] for order in unedited for token in NEURON_TOKENS]
    trace = model.passes.run(prefix, tree, watch=watched, edits=edits)

    def in_trace(runs: Sequence[PairRun]) -> list[PairRun]:
        return [replace(order, placed=replace(order.placed, trace=trace)) for order in runs]

    tied_heads = {layer: ((first + outputs[1][layer]) / 2).view(model.heads, -1) for layer, first in outputs[0].items()}
    neurons = torch.stack([trace.neurons[layer] for layer in range(model.layers)], 1).float().cpu().numpy()
    by_order = neurons.reshape(len(orders), len(NEURON_TOKENS), model.layers, -1)
    activations = by_order[:, *families.arrays["place"].T]
    ties = [replace(tie, trace=trace) for tie in ties]
    return _Starts(in_trace(unedited), in_trace(silenced), ties, tied_heads, activations)


@dataclass(frozen=True)
class _Members:
    """The families' neurons of one layer at one named token, on the model's device."""

    token: str
    layer: int
    rows: Tensor  # in the families' arrays
    indices: Tensor  # in the layer
    means: Tensor


def _members_by_place(model: Model, families: Families) -> list[_Members]:
    arrays = families.arrays
    on_device = partial(torch.tensor, dtype=torch.long, device=model.identity.device)
    return [
        _Members(token, layer, on_device(rows), on_device(indices), model.tensor(arrays["mean"][rows]))
        for token, layer, indices, rows in by_place(arrays["place"], np.arange(len(arrays["place"])))
    ]


@dataclass(frozen=True)
class _Paths:
    """Edits at a point of either path, from 0 to 1. The gradient of each offset is that of its own neuron or head."""

    model: Model
    members_by_place: Sequence[_Members]
    tied_heads: Mapping[int, Tensor]
    neuron_offsets: Tensor  # zeros, (members,)
    head_offsets: Tensor  # zeros, (layers, heads)

    def _move_neurons(self, point: float, members: _Members, neurons: Tensor) -> Tensor:
        moved = neurons[members.indices].lerp(members.means, point + self.neuron_offsets[members.rows])
        return neurons.index_copy(0, members.indices, moved)

    def neurons_at(self, point: float, tokens: Mapping[int, str]) -> Iterator[NodeEdit]:
        for members in self.members_by_place:
            change = partial(self._move_neurons, point, members)
            nodes = [node for node, name in tokens.items() if name == members.token]
            yield from (NodeEdit(members.layer, node, change, "neurons") for node in nodes)

    def _move_heads(self, point: float, layer: int, outputs: Tensor) -> Tensor:
        tied = self.tied_heads[layer]
        return outputs.view_as(tied).lerp(tied, point + self.head_offsets[layer, :, None]).flatten()

    def heads_at(self, point: float, node: int) -> list[NodeEdit]:
        return [NodeEdit(layer, node, partial(self._move_heads, point, layer), "heads") for layer in self.tied_heads]


def _integrate(starts: _Starts, paths: _Paths) -> tuple[np.ndarray, np.ndarray]:
    """The members' pulls and the heads', (layers, heads), from one backward pass."""
    model = paths.model
    points: list[tuple[float, Placed, list[NodeEdit]]] = []
    for point, weight in np.transpose(roots_sh_legendre(FAMILY_POINTS)).tolist():
        for order in starts.unedited:
            points.append((weight, order.placed, list(paths.neurons_at(point, neuron_nodes(order.nodes)))))
    for point, weight in np.transpose(roots_sh_legendre(HEAD_POINTS)).tolist():
        for order in starts.silenced:
            points.append((weight, order.placed, paths.heads_at(point, order.placed.decision)))
    points = [(weight, placed, edits) for weight, placed, edits in points if edits]
    offsets = [paths.neuron_offsets, paths.head_offsets]
    if not points:
        return np.zeros(paths.neuron_offsets.shape), np.zeros(paths.head_offsets.shape)

    def weighted(batch: Sequence[tuple[float, Placed, list[NodeEdit]]]) -> Tensor:
        weights = model.tensor([weight for weight, _, _ in batch])
        return weights * edited_decisions(model, [(placed, edits) for _, placed, edits in batch])

    tokens = max(len(placed.trace.tree.path(placed.decision)) for _, placed, _ in points)
    with scheduler.turn():
        gradients = differentiate(model, points, tokens, weighted, offsets)[1]
    # The paths lead away from the pair, and their gradients are summed over both orders.
    neuron_pulls, head_pulls = (-gradient.cpu().numpy() / 2 for gradient in gradients)
    return neuron_pulls, head_pulls


def _tied_preference(starts: _Starts, paths: _Paths) -> float:
    """The logit difference where both paths end. It is read in the ties, so it knows nothing of the pair."""
    if not starts.tied_heads:
        return 0.0
    cases = [
        (tie, [*paths.neurons_at(1, {tie.decision: "decision"}), *paths.heads_at(1, tie.decision)])
        for tie in starts.ties
    ]
    with torch.no_grad():
        return float(edited_decisions(paths.model, cases).mean())


def account(orders: Sequence[PairRun], margins: Sequence[float], families: Families) -> Heuristics:
    """`orders` are the pair's two, unedited and with the typed one first, and `margins` are theirs."""
    typed = orders[0]
    model = typed.model
    placed = [order.placed for order in orders]
    margin, swapped_margin = margins
    at_decision = decisions(model, placed, [run.trace.final[[run.decision]] for run in placed])
    later_tokens = (margin + swapped_margin) / 2 - float(at_decision.mean())

    starts = _starts(orders, families)
    neuron_offsets = model.tensor(np.zeros(len(families.arrays["place"]))).requires_grad_()
    head_offsets = model.tensor(np.zeros((model.layers, model.heads))).requires_grad_()
    paths = _Paths(model, _members_by_place(model, families), starts.tied_heads, neuron_offsets, head_offsets)
    neuron_pulls, head_pulls = _integrate(starts, paths)
    heads = [
        HeadPull(layer, index, float(head_pulls[layer, index]))
        for layer in starts.tied_heads
        for index in range(model.heads)
    ]
    heads.sort(key=_strength)
    return Heuristics(
        typed.made_for,
        typed.texts,
        margin,
        _by_rule(orders, families, starts.activations, neuron_pulls),
        position_bias=(margin - swapped_margin) / 2,
        copying=later_tokens + _tied_preference(starts, paths),
        heads=heads[:TOP_HEADS],
        other_heads=sum((head.effect for head in heads[TOP_HEADS:]), 0.0),
    )


def _by_rule(orders: Sequence[PairRun], families: Families, activations: np.ndarray, pulls: np.ndarray) -> list[Family]:
    arrays = families.arrays
    figures = np.column_stack([*activations, arrays["mean"], pulls]).tolist()
    read_tokens = {token for order in orders for token in neuron_nodes(order.nodes).values()}
    grouped: dict[FamilyName, dict[str, list[FamilyNeuron]]] = {name: defaultdict(list) for name in FAMILIES}
    for member, (token_index, layer, index) in enumerate(arrays["place"].tolist()):
        token = NEURON_TOKENS[token_index]
        if token not in read_tokens:
            continue
        score, coverage = (round(float(arrays[key][member]), 3) for key in ("score", "coverage"))
        activation, swapped, mean, effect = figures[member]
        label = families.label(member)
        neuron = FamilyNeuron(layer, index, token, activation, swapped, mean, effect, label, score, coverage)
        grouped[FAMILIES[arrays["family"][member]]][families.rule(member)].append(neuron)
    return [_family(name, by_rule) for name, by_rule in grouped.items()]


def _strength(part: FamilyNeuron | FamilyRule | HeadPull) -> float:
    return -abs(part.effect)


def _family(name: FamilyName, by_rule: Mapping[str, list[FamilyNeuron]]) -> Family:
    rules = [
        FamilyRule(label, sum(neuron.effect for neuron in neurons), len(neurons), sorted(neurons, key=_strength))
        for label, neurons in by_rule.items()
    ]
    effect = sum((rule.effect for rule in rules), 0.0)
    size = sum(rule.size for rule in rules)
    return Family(name, effect, size, sorted(rules, key=_strength))
