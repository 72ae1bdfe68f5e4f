"""float32 arithmetic on weights that stay in the 16 bits that they were published in.

Widening loses nothing, so the results are those of float32 weights, for half the memory. Where `kernel` does not serve,
a weight is widened a tile at a time, into one buffer that fits the processor's cache, for a library to multiply.

Widening is then a step of its own, so a short pass is slower than on float32 weights.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from numlens.core import scheduler
from numlens.engine import kernel, onednn

#: Weights in a tile. With few rows of input the widening dominates, and with many the product does.
_SMALL_TILE = 2**20
_LARGE_TILE = 2**22
_MANY_ROWS = 192

_this_thread = threading.local()


def _widened(weight: Tensor, size: int) -> Iterator[tuple[slice, Tensor]]:
    """Bands of a weight's rows in float32, each in the place of the last: the thread's buffer, which is kept."""
    band = max(128, size // weight.shape[1] // 32 * 32)
    needed = band * weight.shape[1]
    if len(getattr(_this_thread, "buffer", ())) < needed:
        with torch.inference_mode(False):
            _this_thread.buffer = torch.empty(needed, dtype=torch.float32)
    buffer = _this_thread.buffer[:needed]
    buffer = buffer.view(band, -1) if weight.stride(1) == 1 else buffer.view(-1, band).t()
    for start, tile in zip(count(0, band), weight.split(band)):
        widened = buffer.copy_(tile) if len(tile) == band else tile.float()  # the last band may be short
        yield slice(start, start + band), widened


def _transposed(rows: Tensor, weight: Tensor, size: int) -> Tensor:
    """`rows @ weight`, which reads the weight in the order in which it lies."""
    result = rows.new_zeros(len(rows), weight.shape[1])
    for band, tile in _widened(weight, size):
        result.addmm_(rows[:, band], tile)
    return result


@torch.no_grad()
def product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows @ weight.T` in float32, for a 16-bit weight on the CPU that may be a transposed view."""
    flat = rows.reshape(-1, rows.shape[-1]).float().contiguous()
    size = _LARGE_TILE if len(flat) >= _MANY_ROWS else _SMALL_TILE
    if kernel.serves(weight):
        result = kernel.product(flat, weight)
    elif onednn.torch_keeps_up() and weight.stride(1) != 1:
        result = _transposed(flat, weight.t(), size)
    else:
        multiply = onednn.product if onednn.available() else nn.functional.linear
        result = torch.cat([multiply(flat, tile, None) for _, tile in _widened(weight, size)], 1)
    return result.view(*rows.shape[:-1], len(weight))


class _TiledProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return product(rows, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        scheduler.give_way()
        return _TiledProduct.apply(gradients[0], ctx.weight.t()), None  # which can be differentiated in turn


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As torch's `linear`, in float32, for a frozen 16-bit weight."""
    result = _TiledProduct.apply(rows, weight)
    return result if bias is None else result + bias


def _linear(layer: nn.Linear, rows: Tensor) -> Tensor:
    if layer.weight.requires_grad:  # the user's own training
        return nn.functional.linear(rows, layer.weight.float(), layer.bias)
    return linear(rows, layer.weight, layer.bias)


def _embedding(layer: nn.Embedding, ids: Tensor) -> Tensor:
    return nn.Embedding.forward(layer, ids).float()


def widen(network: nn.Module) -> None:
    """Make a frozen 16-bit network compute in float32. Only plain linear and embedding weights stay 16-bit."""
    forwards: dict[type, Any] = {nn.Linear: _linear, nn.Embedding: _embedding}
    stays: dict[Tensor, bool] = defaultdict(lambda: True)  # a tied weight has several owners
    for module in network.modules():
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
            stays[tensor] &= type(module) in forwards and name == "weight"
        if type(module) in forwards:
            module.forward = partial(forwards[type(module)], module)
    for tensor, narrow in stays.items():
        if tensor.is_floating_point() and not narrow:
            tensor.data = tensor.data.float()
