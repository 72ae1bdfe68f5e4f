"""What this machine can do at best: its rate of multiplication, and one read of the weights."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from benchmarks.session import timed
from numlens.engine import onednn, taps
from numlens.engine.model import Model
from numlens.task.questions import Question

T = TypeVar("T")

_TRIES = 4
_CPU_LENGTHS = (192, 384, 1024)
_GPU_LENGTHS = (2048, 16384)


def _layers(model: Model) -> list[nn.Module]:
    """The linear layers of the blocks. GPT-2's are of a class of their own."""
    modules = taps.stack(model.tapped).modules()
    return [module for module in modules if any(weight.ndim == 2 for weight in module.parameters(recurse=False))]


def _size(layer: nn.Module) -> int:
    return layer.get_parameter("weight").numel()


def _random_rows(model: Model, count: int, width: int) -> Tensor:
    return torch.randn(count, width, device=model.identity.device, dtype=getattr(torch, model.identity.dtype))


@cache
def multiply_rate(model: Model) -> float:
    """Operations a second: the best burst of torch's product or NumLens's, on long rows, at any layer's shape."""
    lengths = _GPU_LENGTHS if model.identity.device.startswith("cuda") else _CPU_LENGTHS
    by_shape = {layer.get_parameter("weight").shape: layer for layer in _layers(model)}
    rates = []
    for layer in by_shape.values():
        inputs = taps.inputs_of(layer)
        weight = _random_rows(model, _size(layer) // inputs, inputs)
        for length in lengths:
            rows = _random_rows(model, length, inputs)
            for product in (partial(nn.functional.linear, rows, weight), partial(layer, rows)):
                quickest = min(timed(product)[0] for _ in range(_TRIES))
                rates.append(2 * length * _size(layer) / quickest)
    return max(rates)


@cache
def read_seconds(model: Model) -> float:
    """The quickest of a few sums over the bytes of the blocks' matrices and the head."""
    layers = [*_layers(model), model.tapped.get_output_embeddings()]
    words = [layer.get_parameter("weight").flatten().view(torch.float32) for layer in layers]  # float32 sums fastest
    seconds = min(timed(lambda: [part.sum() for part in words])[0] for _ in range(_TRIES))
    onednn.release_plain_weights(model.tapped)
    return seconds


def multiply_seconds(model: Model, tokens: float, questions: Sequence[Question]) -> float:
    """The blocks for so many tokens, and the head for those that predict an answer. Attention and lens are free."""
    reads = sum(sum(map(len, question.answer_ids)) - question.shared - 1 for question in questions)
    head = model.tapped.get_output_embeddings().weight.numel()
    blocks = sum(map(_size, _layers(model)))
    return 2 * (tokens * blocks + reads * head) / multiply_rate(model)


def product_seconds(model: Model, tokens: int) -> float:
    """The blocks' linear layers alone, on a row of this length, which may be too short for the best rate."""
    layers = _layers(model)
    rows = {width: _random_rows(model, tokens, width) for width in set(map(taps.inputs_of, layers))}

    def multiply() -> None:
        for layer in layers:
            layer(rows[taps.inputs_of(layer)])

    return timed(multiply)[0]


def counted(model: Model, work: Callable[[], T]) -> tuple[float, float, T]:
    """The work's seconds, its tokens and its result. A token that goes through half of the blocks counts as half."""
    layers = [taps.projection(block, taps.ATTENTION_OUTPUTS) for block in taps.blocks(model.tapped)]
    lengths = []

    def count(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        lengths.append(arguments[0].shape[:-1].numel())

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(count))
        seconds, result = timed(work)
    return seconds, sum(lengths) / len(layers), result
