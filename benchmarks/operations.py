"""Count what work asks of a device. On a fast GPU, launching operations and waiting take most of the time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
#: They launch nothing.
_FREE = (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten._unsafe_view)
#: The host waits for their value, or for the size of their result.
_WAITING = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.is_nonzero)


@dataclass
class Counts:
    """By operator."""

    operations: Counter[str] = field(default_factory=Counter)  # without views
    syncs: Counter[str] = field(default_factory=Counter)  # waits for the device, and copies to or from it


class _Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts = Counts()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, Tensor)]
        if all(tensor.is_cpu for tensor in tensors):
            return result
        crosses = any(tensor.is_cpu and tensor.ndim > 0 for tensor in tensors)
        from_a_list = op.overloadpacket is aten.lift_fresh
        by_a_mask = op.overloadpacket is aten.index and any(tensor.dtype == torch.bool for tensor in tensors[1:-1])
        if crosses or from_a_list or by_a_mask or op.overloadpacket in _WAITING:
            self.counts.syncs[op.overloadpacket.__name__] += 1
        elif not op.is_view and op.overloadpacket not in _FREE:
            self.counts.operations[op.overloadpacket.__name__] += 1
        return result


def count(work: Callable[[], object]) -> Counts:
    with _Counting() as counting:
        work()
    return counting.counts
