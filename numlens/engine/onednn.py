"""float32 linear layers through oneDNN, which on x86 is up to twice as fast as torch's default at our sizes.

The op is private and gives no gradient, so the backward is written here. It needs the weights in their plain
layout, so pre-packing them, which spares each pass a reordering, takes a second copy and is done on request only.
"""

import os
import platform
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from numlens.store import turns

_USUAL_ROWS = 48


@cache
def available() -> bool:
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


@cache
def torch_keeps_up() -> bool:
    """torch's own product is MKL's on x86, which is at its best on Intel's processors alone."""
    return not available() or "intel" in str(torch.cpu.get_capabilities().get("cpu_name")).lower()


def prepacks(device: str, dtype: str) -> bool:
    """Whether the user asked for pre-packed weights, and oneDNN multiplies this dtype here."""
    if os.environ.get("NUMLENS_PREPACK") != "on" or device != "cpu" or not available():
        return False
    return dtype == "float32" or (dtype == "bfloat16" and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1]).contiguous()
    return torch.ops.mkldnn._linear_pointwise(flat, weight, bias, "none", [], "").view(*rows.shape[:-1], len(weight))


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
        return product(gradients[0], ctx.weight.t(), None), None, None, None


def _linear(layer: nn.Linear, packed: Tensor | None, of: tuple[Tensor, int], rows: Tensor) -> Tensor:
    """`of` is the weight that was packed, and its count of writes then: the user may have changed it since."""
    weight, bias = layer.weight, layer.bias
    if weight.requires_grad or (bias is not None and bias.requires_grad):
        return nn.functional.linear(rows, weight, bias)
    if packed is None or weight is not of[0] or weight._version != of[1]:
        packed = weight
    return _FrozenLinear.apply(rows, weight, packed, bias) if rows.requires_grad else product(rows, packed, bias)


def accelerate(network: nn.Module, prepack: bool = False) -> None:
    """Route the linear layers of a frozen network through oneDNN: on an x86 CPU, in float32 or to be pre-packed."""
    for module in network.modules() if available() else ():
        if (
            type(module) is nn.Linear
            and (weight := module.weight).is_cpu
            and (prepack or weight.dtype == torch.float32)
        ):
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS) if prepack else None
            module.forward = partial(_linear, module, packed, (weight, weight._version))  # type: ignore[method-assign]
