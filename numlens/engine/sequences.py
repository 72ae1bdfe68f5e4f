"""Run many token sequences that share an opening, and keep the neurons at some of their tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.rows import run_in_rows
from numlens.engine.tokens import common_length
from numlens.engine.traces import Trace
from numlens.engine.tree import Tree


@dataclass(frozen=True)
class TracedSequence:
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
) -> Iterator[dict[int, TracedSequence]]:
    """A row at a time, keyed by place in `sequences`. Each sequence has at least one watched position."""
    skip = min(min(common_length(opening, ids), *at) for ids, at in zip(sequences, watched, strict=True))
    prefix = model.prefix(opening).cut(skip)

    def add(tree: Tree, index: int) -> tuple[list[int], int]:
        path = tree.add(sequences[index][skip:])
        return [path[at - skip] for at in watched[index]], path[-1]

    for trace, row in run_in_rows(model, prefix, sequences, add, itemgetter(0)):
        neurons = watched_neurons(trace).split([len(nodes) for nodes, _ in row.values()])
        traced = {}
        for (index, (nodes, last)), activations in zip(row.items(), neurons, strict=True):
            traced[index] = TracedSequence(trace, nodes, activations, last)
        yield traced
