"""Work cut into rows of tokens, which are shorter for a while after the device runs out of memory."""

import functools
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from numlens.core import memory
from numlens.engine.model import SHORTEST_ROW, Model
from numlens.engine.traces import Prefix, Trace
from numlens.engine.tree import Tree

P = ParamSpec("P")
T = TypeVar("T")

#: Seconds that rows stay short. Where the shortage lasts, finding that out again costs a few failed passes.
SHORT_FOR = 60
#: A rest that is at most this share of a row joins it, since a pass of its own would read all the weights again.
_SMALL_REST = 0.35
_shortened: WeakKeyDictionary[Model, float] = WeakKeyDictionary()


def row_length(model: Model) -> int:
    """The model's `row_tokens`, fitted to the device again once a shortage is past."""
    if monotonic() - _shortened.get(model, monotonic()) > SHORT_FOR:
        _shortened.pop(model, None)
        model.row_tokens = model.fitting_row()
    return model.row_tokens


def shrinking(work: Callable[Concatenate[Model, P], T]) -> Callable[Concatenate[Model, P], T]:
    """After an out-of-memory error, halve the model's rows and do the work again. It must be safe to repeat."""

    @functools.wraps(work)
    def run(model: Model, /, *args: P.args, **kwargs: P.kwargs) -> T:
        length = row_length(model)  # its own count: work inside it, or on another thread, changes the model's too
        while True:
            try:
                return work(model, *args, **kwargs)
            except (RuntimeError, MemoryError) as error:
                if length <= SHORTEST_ROW or not memory.exhausted(error):
                    raise
            # Outside the handler, whose traceback holds the failed pass's tensors.
            model.row_tokens = length = max(SHORTEST_ROW, length // 2)
            _shortened[model] = monotonic()
            memory.empty_device_cache()

    return run


def batches(model: Model, items: Sequence[T], tokens: int) -> Iterator[Sequence[T]]:
    """Items of at most so many tokens each, a row at a time."""
    step = max(1, model.row_tokens // tokens)
    return (items[start : start + step] for start in range(0, len(items), step))


@shrinking
def differentiate(
    model: Model,
    items: Sequence[T],
    tokens: int,
    values: Callable[[Sequence[T]], Tensor],
    leaves: Sequence[Tensor],
    total: Callable[[Tensor], Tensor] = torch.sum,
) -> tuple[Tensor, list[Tensor]]:
    """The `values` of all the items, and the gradients of their `total`, which must be a sum over them.

    Each row is differentiated before the next is run, so that shorter rows do take less memory.
    """
    parts = []
    gradients: Sequence[Tensor] = ()
    for batch in batches(model, items, tokens):
        with torch.enable_grad():
            part = values(batch)
            added = torch.autograd.grad(total(part), leaves, materialize_grads=True)
        gradients = list(map(torch.add, gradients, added)) if gradients else added
        parts.append(part.detach())
    return torch.cat(parts), list(gradients)


def run_in_rows(
    model: Model,
    prefix: Prefix,
    sequences: Sequence[Sequence[int]],
    add: Callable[[Tree, int], T],
    watched: Callable[[T], Sequence[int]] = lambda nodes: (),
    stop: int | None = None,
) -> Iterator[tuple[Trace, dict[int, T]]]:
    """Each row's trace, and by place in `sequences` the nodes that `add` gave. Those that begin alike share a row."""
    waiting = sorted(range(len(sequences)), key=lambda i: list(sequences[i]), reverse=True)

    @shrinking
    def next_row(model: Model) -> tuple[Trace, dict[int, T]]:
        tree = Tree()
        nodes: dict[int, T] = {}
        for index in reversed(waiting):
            nodes[index] = add(tree, index)
            left = len(waiting) - len(nodes)
            if len(tree) >= model.row_tokens and left > _SMALL_REST * len(nodes):
                break
        watch = [node for added in nodes.values() for node in watched(added)]
        return model.passes.run(prefix, tree, stop=stop, watch=watch), nodes

    while waiting:
        trace, nodes = next_row(model)
        del waiting[-len(nodes) :]
        yield trace, nodes
