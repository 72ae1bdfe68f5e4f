"""Linear layers through oneDNN: float32 weights as they lie, and bfloat16 ones pre-packed in oneDNN's layout.

On x86, its float32 product is up to twice as fast as torch's default at our sizes. In bfloat16 torch calls oneDNN
itself, but has it reorder every weight in every pass, which takes as long as multiplying 30 rows.

The operator is private and gives no gradient, so the backward pass is written here. That needs the plain weight. A
pre-packed layer's plain weight therefore stays in its file, and is in memory only while it is being read.

Where the system has no memory to spare for caching that file, gradients wait for the disk. Code that reads many layers'
`weight` calls `release_plain_weights` afterwards, or they stay in memory twice.
"""

import platform
import sys
import threading
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from numlens.core import scheduler
from numlens.engine import file_pages, torch_internals

#: oneDNN asks for this when it chooses a layout. The product is as fast for any other number of rows.
_USUAL_ROWS = 48
#: No release of a plain weight may follow the drop of its packed copy, since it would undo the user's edit.
_releasing = threading.Lock()


@cache
def available() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


@cache
def torch_keeps_up() -> bool:
    """torch's own product is MKL's on x86, which is at its best on Intel's processors alone."""
    return not available() or "intel" in str(torch.cpu.get_capabilities().get("cpu_name")).lower()


def can_prepack(device: str, dtype: str) -> bool:
    if (device, dtype) != ("cpu", "bfloat16") or sys.platform != "linux":
        return False
    return available() and torch_internals.onednn_has_bfloat16()


def product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`rows @ weight.T + bias`, for a plain or a pre-packed weight. It gives no gradient."""
    return torch_internals.onednn_linear(rows.contiguous(), weight, bias)


class _Prepacked:
    """A weight in oneDNN's layout, beside the plain one, which is a map of its file."""

    def __init__(self, weight: Tensor) -> None:
        self.values: Tensor | None = torch_internals.onednn_prepack(weight, _USUAL_ROWS)
        self._plain = weight.detach()
        self.release_plain()

    def release_plain(self) -> None:
        with _releasing:
            if self.values is not None:
                file_pages.release(self._plain)

    def drop(self) -> None:
        with _releasing:
            self.values = None

    def __deepcopy__(self, memo: dict[int, Any]) -> None:
        """A copy of a network, which may be given other weights, multiplies by its own."""


def _forward_product(rows: Tensor, weight: Tensor, prepacked: _Prepacked | None, bias: Tensor | None) -> Tensor:
    packed_values = prepacked.values if prepacked else None
    return product(rows, weight if packed_values is None else packed_values, bias)


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, prepacked: _Prepacked | None, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        ctx.prepacked = prepacked
        return _forward_product(rows, weight, prepacked, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        scheduler.give_way()
        if ctx.weight.dtype == torch.float32 and not torch_keeps_up():
            to_rows = _FrozenLinear.apply(gradients[0], ctx.weight.t(), None, None)
        else:
            to_rows = gradients[0] @ ctx.weight
        if ctx.prepacked:
            ctx.prepacked.release_plain()
        return to_rows, None, None, None


def _linear(layer: nn.Linear, prepacked: _Prepacked | None, rows: Tensor) -> Tensor:
    weight = layer.weight
    bias = layer.bias
    if weight.requires_grad or (bias is not None and bias.requires_grad):  # the user's own training
        return nn.functional.linear(rows, weight, bias)
    if rows.requires_grad:
        return _FrozenLinear.apply(rows, weight, prepacked, bias)
    return _forward_product(rows, weight, prepacked, bias)


def _linear_layers(network: nn.Module) -> list[nn.Linear]:
    """Not those of a subclass, which may multiply in a way of its own."""
    return [module for module in network.modules() if type(module) is nn.Linear and module.weight.is_cpu]


def accelerate(network: nn.Module) -> None:
    """On an x86 CPU, route the float32 linear layers of a frozen network through oneDNN."""
    if not available():
        return
    for layer in _linear_layers(network):
        if layer.weight.dtype == torch.float32:
            layer.forward = partial(_linear, layer, None)  # type: ignore[method-assign]


def prepack(network: nn.Module, files: Iterable[Path]) -> None:
    """Pre-pack those linear layers of a frozen network whose weights are maps of these files.

    A weight that transformers has converted is left alone, since it would be held twice.
    """
    regions = file_pages.mapped_from(files)
    for layer in _linear_layers(network):
        if file_pages.lies_in(layer.weight, regions):
            layer.forward = partial(_linear, layer, _Prepacked(layer.weight))  # type: ignore[method-assign]


def _prepacked_weights(network: nn.Module) -> Iterator[_Prepacked]:
    for module in network.modules():
        forward = vars(module).get("forward")
        while isinstance(forward, partial) and forward.args:
            forward = forward.args[-1]  # a tap's last argument is the call that it lies around
        if isinstance(forward, _Prepacked):
            yield forward


def is_prepacked(network: nn.Module) -> bool:
    return any(weight.values is not None for weight in _prepacked_weights(network))


def release_plain_weights(network: nn.Module) -> None:
    """Call this after reading the `weight` of a network's layers, or they would stay in memory in both layouts."""
    for weight in _prepacked_weights(network):
        weight.release_plain()


def unpack(network: nn.Module) -> None:
    """Drop the pre-packed copies, which would not follow an edit of their weights."""
    for weight in _prepacked_weights(network):
        weight.drop()
