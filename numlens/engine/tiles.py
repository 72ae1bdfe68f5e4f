"""float32 arithmetic on weights that stay in the 16 bits that they were published in.

A weight is widened a tile at a time, into one buffer that fits the processor's cache. Widening loses nothing, so the
results are those of float32 weights, for half the memory.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from numlens.engine import onednn
from numlens.store import turns

#: Weights in a tile. With few rows of input the widening dominates, and with many the product does.
_SMALL_TILE, _LARGE_TILE, _MANY_ROWS = 2**20, 2**22, 192


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows @ weight.T` in float32, for a 16-bit weight on the CPU that may be a transposed view."""
    multiply = onednn.product if onednn.available() else nn.functional.linear
    flat = rows.reshape(-1, rows.shape[-1]).float().contiguous()
    size = _LARGE_TILE if len(flat) >= _MANY_ROWS else _SMALL_TILE
    tiles = weight.split(max(128, size // weight.shape[1] // 64 * 64))
    buffer = torch.empty_like(tiles[0], dtype=torch.float32)
    parts = [multiply(flat, buffer.copy_(tile) if tile.shape == buffer.shape else tile.float(), None) for tile in tiles]
    return torch.cat(parts, 1).view(*rows.shape[:-1], len(weight))


class _TiledProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return product(rows, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        turns.give_way()
        return product(gradients[0], ctx.weight.t()), None


def _linear(layer: nn.Linear, rows: Tensor) -> Tensor:
    found = _TiledProduct.apply(rows, layer.weight)
    return found if layer.bias is None else found + layer.bias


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
