"""Run many token sequences that share an opening, and keep the neurons at some of their tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.engine.traces import Trace
from numlens.engine.tree import Tree

_ROW_TOKENS = 384


@dataclass(frozen=True)
class Run:
    """One sequence in a trace."""

    trace: Trace
    nodes: list[int]  # of its watched positions
    neurons: Tensor  # (watched positions, layers, neurons)
    last: int  # the node of its last token


def watched_neurons(trace: Trace) -> Tensor:
    """(watched nodes, layers, neurons)."""
    return torch.stack(list(trace.neurons.values()), 1)


def run_sequences(
    model: Model, opening: Sequence[int], sequences: Sequence[Sequence[int]], watched: Sequence[Sequence[int]]
) -> Iterator[dict[int, Run]]:
    """A row at a time, keyed by place in `sequences`. Each sequence has at least one watched position."""
    skip = min(min(common_length(opening, ids), *at) for ids, at in zip(sequences, watched, strict=True))
    prefix = model.prefix(opening).cut(skip)
    waiting = sorted(range(len(sequences)), key=lambda i: list(sequences[i]), reverse=True)
    while waiting:
        tree, paths = Tree(), {}
        while waiting and len(tree) < _ROW_TOKENS:
            index = waiting.pop()
            paths[index] = tree.add(sequences[index][skip:])
        nodes = {index: [path[at - skip] for at in watched[index]] for index, path in paths.items()}
        trace = model.passes.run(prefix, tree, watch=[node for own in nodes.values() for node in own])
        neurons = watched_neurons(trace).split([len(own) for own in nodes.values()])
        yield {i: Run(trace, nodes[i], own, paths[i][-1]) for i, own in zip(nodes, neurons, strict=True)}
