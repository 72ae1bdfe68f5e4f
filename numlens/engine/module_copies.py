"""A second tree of modules over a network's weights: its own hooks and configuration, and no memory."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from numlens.engine import tiles, torch_internals

#: torch promotes no dtype in these.
_PRODUCTS = frozenset(("linear", "matmul", "__matmul__", "__rmatmul__", "mm", "mv", "bmm", "addmm", "dot", "einsum"))


def second_tree(network: nn.Module, alias: Callable[[nn.Parameter], nn.Parameter], unwrap: bool = False) -> Any:
    """Copy a network's modules, without NumLens's taps and kernels. The user's own modules and hooks come along.

    With `unwrap`, the network is one whose modules a TransformerLens bridge has wrapped, and comes without those.
    """
    made: dict[int, Any] = {}
    configs: dict[int, Any] = {}

    def once(thing: Any, make: Callable[[Any], Any]) -> Any:
        if thing is not None and id(thing) not in made:
            made[id(thing)] = make(thing)
        return made.get(id(thing))

    def rebuilt(module: Any) -> nn.Module:
        while unwrap and getattr(module, "original_component", None) is not None:
            module = module.original_component
        new = object.__new__(type(module))
        for name, value in vars(module).items():
            if isinstance(value, PreTrainedConfig):
                vars(new)[name] = deepcopy(value, configs)
            elif name in ("forward", torch_internals.CALL) and (unwrap or _is_numlens(value)):
                continue
            elif isinstance(value, dict | list | set):
                vars(new)[name] = copy(value)
            else:
                vars(new)[name] = value
        parameters, buffers, children = torch_internals.member_tables(new)
        for table, make in ((parameters, alias), (buffers, Tensor.detach), (children, rebuilt)):
            table.update({name: once(member, make) for name, member in table.items()})
        return new

    return rebuilt(network)


def _is_numlens(function: Any) -> bool:
    return str(getattr(getattr(function, "func", function), "__module__", "")).startswith("numlens.")


class Alias(Tensor):
    """A weight, or a view of one. A value that is put in its `.data` is the weight's too."""

    #: Set on the alias of a whole weight.
    weight: nn.Parameter | None = None

    @classmethod
    def of(cls, weight: nn.Parameter) -> nn.Parameter:
        alias: Any = nn.Parameter(weight.detach().as_subclass(cls), requires_grad=False)
        alias.weight = weight
        return alias

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        """A new value is the weight's too. A move to another device or dtype is the alias's alone."""
        if self.weight is not None and value.device == self.device and value.dtype in (self.dtype, self.weight.dtype):
            self.weight.data = value
        else:
            self.weight = None
        Tensor.data.__set__(self, value)  # type: ignore[attr-defined]

    def __deepcopy__(self, memo: Any) -> Tensor:
        values = self.detach().clone()
        return nn.Parameter(values, self.requires_grad) if isinstance(self, nn.Parameter) else values

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().clone().__reduce_ex__(protocol)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in torch.overrides.get_default_nowrap_functions():
            return super().__torch_function__(func, types, args, kwargs)

        def kept(output: Tensor) -> Tensor:
            """A view of an alias is an alias too."""
            if isinstance(output, Alias):
                return output
            is_view = bool(args) and isinstance(args[0], Alias) and torch_internals.shares_memory(output, args[0])
            return output.as_subclass(cls) if is_view else cls._new(output)

        with torch_internals.without_subclass_dispatch():
            return torch_internals.map_tensors(kept, cls._call(func, args, kwargs or {}))

    @staticmethod
    def _call(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return func(*args, **kwargs)

    @staticmethod
    def _new(values: Tensor) -> Tensor:
        return values


class WideAlias(Alias):
    """The alias of a compact model's 16-bit weight: whatever is computed from it is float32."""

    @property
    def dtype(self) -> torch.dtype:  # type: ignore[override]
        """TransformerLens rounds activations to a weight's dtype. Views, which may be saved, give the stored one."""
        return super().dtype if self.weight is None else torch.float32

    @staticmethod
    def _call(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is nn.functional.linear and len(args) == 3 and args[1].ndim == 2 and not args[1].requires_grad:
            rows, weight, bias = args
            return tiles.linear(rows, weight.detach(), bias)
        if getattr(func, "__name__", "") in _PRODUCTS:
            args = torch_internals.map_tensors(Tensor.float, args)
        return func(*args, **kwargs)

    @staticmethod
    def _new(values: Tensor) -> Tensor:
        return values.float() if values.dtype in (torch.bfloat16, torch.float16) else values
