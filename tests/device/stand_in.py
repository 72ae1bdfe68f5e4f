"""A device that is the CPU inside and as strict as CUDA outside.

It refuses to mix its tensors with the host's, to take the host's generators and to give NumPy its memory, and
autograd runs its backward passes on a thread of their own. Importing this adds it to torch for good.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin:0"
_setup_privateuseone_for_python_backend(NAME.partition(":")[0])

aten = torch.ops.aten
_TRANSFERS = (aten._to_copy, aten.copy_)
_TAKE_HOST_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Remote(torch.Tensor):
    """Looks like a tensor on the device. `host` has its values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        made = cls._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device=NAME)
        made.host = host
        return made

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return compute(op, args, kwargs or {})

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        self.host = other.host

    def __repr__(self):
        return f"Remote({self.host!r})"

    def new_tensor(self, values, dtype=None):
        return torch.tensor(values, dtype=dtype or self.dtype, device=NAME)

    def numpy(self, force=False):
        if not force:
            raise TypeError(f"can't convert {NAME} device type tensor to numpy")
        return self.host.numpy()

    def tolist(self):
        return self.host.tolist()


def _require_one_device(op, args, kwargs):
    if op.overloadpacket in _TAKE_HOST_INDICES and isinstance(args[0], Remote):
        args = args[:1] + args[2:]
    for given in tree_leaves((args, kwargs)):
        of_the_host = torch.is_tensor(given) and not isinstance(given, Remote) and given.ndim > 0
        if of_the_host or isinstance(given, torch.Generator):
            raise RuntimeError(f"{op} got a {type(given).__name__} of the host's on {NAME}")


def compute(op, args, kwargs):
    if op is aten._copy_from.default:
        op, args = aten.copy_.default, args[1::-1]
    if op.overloadpacket not in _TRANSFERS:
        _require_one_device(op, args, kwargs)
    plain_args, plain_kwargs = tree_map_only(Remote, lambda one: one.host, (args, kwargs))
    if target := kwargs.get("device"):
        plain_kwargs["device"] = "cpu"
    result = op(*plain_args, **plain_kwargs)
    if target and torch.device(target).type == "cpu":
        return result
    written = (
        {id(getattr(one, "host", one)): one for one in tree_leaves((args, kwargs))} if op._schema.is_mutable else {}
    )
    return tree_map_only(torch.Tensor, lambda one: written[id(one)] if id(one) in written else Remote(one), result)


# What has no tensor of the device among its arguments never reaches the class.
_library = torch.library.Library("aten", "IMPL")
for _name in [
    "empty.memory_format",
    "empty_strided",
    "_copy_from",
    "arange",
    "arange.start",
    "arange.start_step",
    "eye",
]:
    _packet, _, _overload = _name.partition(".")
    _op = getattr(getattr(aten, _packet), _overload or "default")
    _library.impl(_op, lambda *args, _op=_op, **kwargs: compute(_op, args, kwargs), "PrivateUse1")
