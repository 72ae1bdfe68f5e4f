"""Where the time goes, by torch's profiler, which sees backward passes too and itself adds a little to the rest."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any
from unittest import mock

from torch import Tensor
from torch.profiler import profile, record_function

import numlens
from benchmarks import das
from benchmarks.pair import dialled
from benchmarks.session import Session, texts, timed
from numlens.engine import attention, tiles
from numlens.engine.model import Model

PARTS = ("Linear layers", "Attention", "Head", "The rest")
_PRODUCTS = {"aten::linear", "aten::mm", "aten::addmm", "mkldnn::_linear_pointwise"}
_SWEPT = 18

Split = tuple[str, float, dict[str, float]]


def _costs(events: Iterable[Any], model: Model) -> Iterator[tuple[str, float]]:
    """Each outermost product or attention, with its seconds. Products of other shapes than a layer's are the rest."""
    head = frozenset(model.tapped.get_output_embeddings().weight.shape)
    layers = {frozenset(weight.shape) for weight in model.tapped.parameters() if weight.dim() == 2}
    waiting = [event for event in events if event.cpu_parent is None]
    while waiting:
        event = waiting.pop()
        microseconds = event.cpu_time_total if model.identity.device == "cpu" else event.device_time_total
        seconds = microseconds / 1e6
        matrices = set()
        if event.name in _PRODUCTS:
            matrices = {frozenset(shape) for shape in event.input_shapes if len(shape) == 2}
        if event.name in PARTS:
            yield event.name, seconds
        elif "scaled_dot_product" in event.name:
            yield "Attention", seconds
        elif head in matrices:
            yield "Head", seconds
        elif matrices & layers:
            yield "Linear layers", seconds
        else:
            waiting += event.cpu_children


def split(model: Model, name: str, work: Callable[[], object]) -> Split:
    """The profiler cannot tell the kernel for 16-bit weights, or attention by products, so those are named for it."""
    head = model.tapped.get_output_embeddings().weight
    product = tiles.product

    def named_product(rows: Tensor, weight: Tensor) -> Tensor:
        with record_function("Head" if weight.data_ptr() == head.data_ptr() else "Linear layers"):
            return product(rows, weight)

    with (
        mock.patch.object(tiles, "product", named_product),
        mock.patch.object(attention, "by_products", record_function("Attention")(attention.by_products)),
        profile(record_shapes=True) as profiler,
    ):
        seconds, _ = timed(work)
    parts = dict.fromkeys(PARTS, 0.0)
    for part, cost in _costs(profiler.events(), model):
        parts[part] += cost
    return name, seconds, parts | {"The rest": seconds - sum(parts.values())}


def splits(session: Session) -> Iterator[Split]:
    model = session.model
    warm_up, pair = session.fresh(2)
    dialled(session, warm_up)()
    split(model, "The profiler's own start", lambda: None)
    yield split(model, "A new pair", dialled(session, pair))
    result = dialled(session, pair)()
    yield split(model, "A toggled edit", lambda: result.edited)
    yield split(model, "The neurons panel", lambda: result.neurons)
    yield split(model, f"A sweep of {_SWEPT} pairs", partial(numlens.sweep, model, map(texts, session.fresh(_SWEPT))))
    yield split(model, "A DAS step", partial(das.step, das.prepare(model), 0))
