"""All that NumLens needs of torch and that torch has no public interface for.

Any release can change these, so pyproject.toml admits only the tested one.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

#: The attribute of a module that `replace_call` sets.
CALL = "_call_impl"
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


def call_of(module: nn.Module) -> Callable[..., Any]:
    """What calling the module runs: its `forward`, with its hooks around it."""
    return module._call_impl


def replace_call(module: nn.Module, call: Callable[..., Any]) -> None:
    """Unlike a new `forward`, this lies outside the module's hooks."""
    setattr(module, CALL, call)


def hook_tables(module: nn.Module) -> list[dict[int, Callable[..., Any]]]:
    """The module's own dictionaries, and no copies."""
    return [getattr(module, table) for table in _HOOK_TABLES]


def has_global_hooks() -> bool:
    return bool(torch.nn.modules.module._has_any_global_hook())


def member_tables(module: nn.Module) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Its own dictionaries of parameters, buffers and children. Unlike the public lists, they also hold None."""
    return module._parameters, module._buffers, module._modules


def map_tensors(function: Callable[[Tensor], Any], nested: Any) -> Any:
    """The same lists, tuples, dictionaries and model outputs, with `function` of each tensor in its place."""
    return tree_map_only(Tensor, function, nested)


def shares_memory(tensor: Tensor, other: Tensor) -> bool:
    return bool(torch._C._is_alias_of(tensor, other))  # type: ignore[attr-defined]


def without_subclass_dispatch() -> AbstractContextManager[Any]:
    """Inside it, no subclass's `__torch_function__` is called."""
    return torch._C.DisableTorchFunctionSubclass()


def onednn_has_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """For contiguous rows, and a plain or pre-packed weight. It gives no gradient."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def onednn_prepack(weight: Tensor, usual_rows: int) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, usual_rows)
