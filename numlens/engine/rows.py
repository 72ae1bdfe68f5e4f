"""Work cut into rows of tokens, which get shorter after the device runs out of memory."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Concatenate, ParamSpec, TypeVar

import torch

from numlens.engine.model import SHORTEST_ROW, Model
from numlens.engine.traces import Prefix, Trace
from numlens.engine.tree import Tree

P = ParamSpec("P")
T = TypeVar("T")


def shrinking(work: Callable[Concatenate[Model, P], T]) -> Callable[Concatenate[Model, P], T]:
    """After an out-of-memory error, halve the model's rows and do the work again. It must be safe to repeat."""

    @functools.wraps(work)
    def run(model: Model, /, *args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            try:
                return work(model, *args, **kwargs)
            except torch.OutOfMemoryError:
                if model.row_tokens <= SHORTEST_ROW:
                    raise
            # Outside the handler, whose traceback holds the failed pass's tensors.
            model.row_tokens //= 2
            torch.cuda.empty_cache()

    return run


def batches(model: Model, items: Sequence[T], tokens: int) -> Iterator[Sequence[T]]:
    """Items of at most so many tokens each, a row at a time."""
    step = max(1, model.row_tokens // tokens)
    return (items[start : start + step] for start in range(0, len(items), step))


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
        tree, nodes = Tree(), {}
        for index in reversed(waiting):
            nodes[index] = add(tree, index)
            if len(tree) >= model.row_tokens:
                break
        watch = [node for own in nodes.values() for node in watched(own)]
        return model.passes.run(prefix, tree, stop=stop, watch=watch), nodes

    while waiting:
        trace, nodes = next_row(model)
        del waiting[-len(nodes) :]
        yield trace, nodes
