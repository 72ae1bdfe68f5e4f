"""A device that is the CPU inside and as strict as CUDA outside.

It refuses to mix its tensors with the host's, to take the host's generators and to give NumPy its memory, and
autograd runs its backward passes on a thread of their own. Importing this adds it to torch and to NumLens for good.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from numlens.engine import hardware

NAME = "standin:0"
_setup_privateuseone_for_python_backend(NAME.partition(":")[0])
hardware.devices = lambda: ["cpu", NAME]

aten = torch.ops.aten
_TRANSFERS = (aten._to_copy, aten.copy_)
_TAKE_HOST_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Remote(Tensor):
    """Looks like a tensor on the device. `host` has its values."""

    host: Tensor
    __torch_function__: Any = torch._C._disabled_torch_function_impl

    def __new__(cls, host: Tensor) -> "Remote":
        layout = host.shape, host.stride(), host.storage_offset()
        remote: Any = cls._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device=torch.device(NAME))
        remote.host = host
        return remote

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return _compute(op, *args, **kwargs or {})

    @property
    def data(self) -> Any:
        return self.detach()

    @data.setter
    def data(self, other: Any) -> None:
        self.host = other.host

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Remote({self.host!r})"

    def new_tensor(self, values: Any, dtype: Any = None) -> Tensor:  # type: ignore[override]
        return torch.tensor(values, dtype=dtype or self.dtype, device=NAME)

    def numpy(self, *, force: bool = False) -> Any:
        if not force:
            raise TypeError(f"can't convert {NAME} device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self) -> Any:
        return self.detach().cpu().tolist()


def _require_one_device(op: Any, args: Any, kwargs: dict[str, Any]) -> None:
    if op.overloadpacket in _TAKE_HOST_INDICES and isinstance(args[0], Remote):
        args = args[:1] + args[2:]
    for argument in tree_leaves((args, kwargs)):
        on_the_host = torch.is_tensor(argument) and not isinstance(argument, Remote) and argument.ndim > 0
        if on_the_host or isinstance(argument, torch.Generator):
            raise RuntimeError(f"{op} got a {type(argument).__name__} of the host's on {NAME}")


def _rms_norm_backward(
    gradient: Tensor, values: Tensor, shape: Any, scale: Tensor, weight: Tensor, wanted: Any
) -> tuple[Tensor, Tensor]:
    """CUDA has this as one operation, and the CPU has none."""
    normed = values * scale
    weighted = gradient.float() * weight
    to_values = scale * (weighted - normed * (weighted * normed).mean(-1, keepdim=True))
    return to_values.to(values.dtype), (gradient * normed).sum_to_size(weight.shape).to(weight.dtype)


def _compute(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    if op is aten._copy_from.default:
        source, destination = args[:2]
        op = aten.copy_.default
        args = destination, source
    if op.overloadpacket not in _TRANSFERS:
        _require_one_device(op, args, kwargs)
    host_args, host_kwargs = tree_map_only(Remote, lambda remote: remote.host, (args, kwargs))
    target = kwargs.get("device")
    if target:
        host_kwargs["device"] = "cpu"
    on_the_host = _rms_norm_backward if op is aten._fused_rms_norm_backward.default else op
    result = on_the_host(*host_args, **host_kwargs)
    if target and torch.device(target).type == "cpu":
        return result
    # An operation in place gives back the very tensor that it was given.
    given = tree_leaves((args, kwargs)) if op._schema.is_mutable else []
    written = {id(getattr(argument, "host", argument)): argument for argument in given}
    return tree_map_only(Tensor, lambda host: written[id(host)] if id(host) in written else Remote(host), result)


# What has no tensor of the device among its arguments never reaches the class. Nor would a norm, which torch
# takes apart for a device that has no kernel for it.
_library = torch.library.Library("aten", "IMPL")
for _op in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten._copy_from.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.eye.default,
    aten._fused_rms_norm.default,
):
    _library.impl(_op, partial(_compute, _op), "PrivateUse1")
