"""float32 linear layers through oneDNN, which on x86 is up to twice as fast as torch's default at our sizes.

The op is private and gives no gradient, so the backward is written here. It needs the weights in their plain
layout. Pre-packing spares each pass a reordering; `loading` then leaves the plain ones in their file where it can.
"""

import os
import platform
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from numlens.engine import torch_internals
from numlens.store import turns

_USUAL_ROWS = 48


@cache
def available() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


@cache
def torch_keeps_up() -> bool:
    """torch's own product is MKL's on x86, which is at its best on Intel's processors alone."""
    return not available() or "intel" in str(torch.cpu.get_capabilities().get("cpu_name")).lower()


def prepacks(device: str, dtype: str) -> bool:
    """Whether the user asked for pre-packed weights, and oneDNN multiplies this dtype here."""
    if os.environ.get("NUMLENS_PREPACK") != "on" or device != "cpu" or not available():
        return False
    return dtype == "float32" or (dtype == "bfloat16" and torch_internals.onednn_has_bfloat16())


def product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1]).contiguous()
    return torch_internals.onednn_linear(flat, weight, bias).view(*rows.shape[:-1], len(weight))


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return product(rows, packed, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        turns.give_way()
        if torch_keeps_up() and ctx.weight.dtype == torch.float32:  # oneDNN is slow on a wide weight's transpose
            return gradients[0] @ ctx.weight, None, None, None
        transposed = ctx.weight.t()
        return _FrozenLinear.apply(gradients[0], transposed, transposed, None), None, None, None


class _Packed:
    """A weight in oneDNN's layout."""

    def __init__(self, weight: Tensor) -> None:
        self.values: Tensor | None = torch_internals.onednn_prepack(weight, _USUAL_ROWS)

    def __deepcopy__(self, memo: dict[int, Any]) -> None:
        """A copy of a network, which may be given other weights, multiplies by its own."""


def _linear(layer: nn.Linear, packed: _Packed | None, rows: Tensor) -> Tensor:
    weight, bias = layer.weight, layer.bias
    if weight.requires_grad or (bias is not None and bias.requires_grad):
        return nn.functional.linear(rows, weight, bias)
    fastest = weight if packed is None or packed.values is None else packed.values
    return _FrozenLinear.apply(rows, weight, fastest, bias) if rows.requires_grad else product(rows, fastest, bias)


def accelerate(network: nn.Module, prepack: bool = False) -> None:
    """Route the linear layers of a frozen network through oneDNN: on an x86 CPU, in float32 or to be pre-packed."""
    for module in network.modules() if available() else ():
        if (
            type(module) is nn.Linear
            and (weight := module.weight).is_cpu
            and (prepack or weight.dtype == torch.float32)
        ):
            module.forward = partial(_linear, module, _Packed(weight) if prepack else None)  # type: ignore[method-assign]


def unpack(network: nn.Module) -> None:
    """Drop the pre-packed copies, which would not follow an edit of their weights."""
    for module in network.modules():
        forward = vars(module).get("forward")
        while isinstance(forward, partial):
            if forward.func is _linear and forward.args[1]:
                forward.args[1].values = None
            forward = forward.args[-1] if forward.args else None  # a tap lies around it
