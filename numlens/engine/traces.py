"""What a pass is asked for and what it leaves behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import torch
from torch import Tensor

from numlens.engine.tree import Tree
from numlens.errors import ModelError

#: By layer, keys and values of shape (1, heads, tokens, head size).
Memory = dict[int, tuple[Tensor, Tensor]]


class NotFinite(ModelError):
    """A pass met an infinity. It spoils every sequence of its packed row, so the others are worth running again."""


def require_finite(values: Tensor, dtype: torch.dtype | None = None) -> None:
    """`dtype` is the one that they were computed in, by default their own."""
    if values.isfinite().all():
        return
    if (dtype or values.dtype) == torch.float16:
        cause = "They overflow in float16: use --dtype bfloat16 or float32."
    else:
        cause = "Its weights are faulty, or an edit or a training step is too large."
    raise NotFinite(f"The model's activations are not finite on this input. {cause}")


@dataclass(frozen=True)
class Prefix:
    """Tokens that every sequence starts with. `memory` is empty for a model on the plain pass."""

    ids: tuple[int, ...] = ()
    memory: Memory = field(default_factory=dict)

    def cut(self, length: int) -> "Prefix":
        memory = {layer: (k[:, :, :length], v[:, :, :length]) for layer, (k, v) in self.memory.items()}
        return Prefix(self.ids[:length], memory)


@dataclass(frozen=True)
class NodeEdit:
    """Change one node's vector: the residual entering a block, its neurons, its heads' outputs, or its "output".

    At "attention", `change` only reads: it is given (heads, tokens that the node sees), and its result is ignored.
    """

    layer: int
    node: int
    change: Callable[[Tensor], Tensor]  # takes and gives float32
    where: Literal["residual", "neurons", "heads", "attention", "output"] = "residual"


#: Takes a layer, a pass's (…, rows, width) there, some nodes and their rows, and gives what the pass goes on with.
Visit = Callable[[int, Tensor, tuple[int, ...], Tensor], Tensor]


@dataclass(frozen=True)
class JointEdit(NodeEdit):
    """All edits at one place that have the same `visit` are made by one call of it, after the ordinary ones.

    That takes a few operations for each layer, where ordinary edits take a dozen for each node.
    """

    visit: Visit = field(kw_only=True)


@dataclass
class Trace:
    """A pass, with all that a later one needs to start in the middle."""

    prefix: Prefix
    tree: Tree
    #: [l] enters block l and [layers] leaves the last one; each is (nodes, width).
    residuals: dict[int, Tensor] = field(default_factory=dict)
    memory: Memory = field(default_factory=dict)
    #: By layer, (watched nodes, neurons).
    neurons: dict[int, Tensor] = field(default_factory=dict)
    #: What it was run under. A trace that has grown is not rerun.
    edits: Sequence[NodeEdit] = ()
    #: Once it has grown: the prefix's keys and values, its own, and room for more. They take the place of `memory`.
    buffers: Memory = field(default_factory=dict)

    @property
    def final(self) -> Tensor:
        return self.residuals[max(self.residuals)]

    def rows(self, nodes: Sequence[int]) -> dict[int, Tensor]:
        """By layer, the residuals of some nodes."""
        index = torch.tensor(nodes, device=self.final.device)
        return {layer: residual[index] for layer, residual in self.residuals.items()}

    def prune(self, start: int, tips: Sequence[int]) -> dict[int, int]:
        """Of the nodes that grew from `start` on, keep those that lead to a tip. Gives their new numbers."""
        renumbered = self.tree.prune(start, tips)
        end = len(self.tree)
        if any(old != new for old, new in renumbered.items()):
            kept = torch.tensor(list(renumbered), device=self.final.device)
            for rows in self.residuals.values():
                rows[start:end] = rows[kept]
            offset = len(self.prefix.ids)
            slots = kept + offset
            for buffer in chain.from_iterable(self.buffers.values()):
                buffer[:, :, offset + start : offset + end] = buffer.index_select(2, slots)
        self.residuals = {layer: rows[:end] for layer, rows in self.residuals.items()}
        return renumbered

    def forget_below(self, layer: int) -> None:
        """Free what an edit at this layer or above does not need."""
        self.residuals = {at: rows for at, rows in self.residuals.items() if at >= layer}
        self.memory = {at: pair for at, pair in self.memory.items() if at >= layer}


@dataclass(frozen=True)
class Variant:
    """A trace under some edits, of which only the `wanted` nodes are read."""

    trace: Trace
    edits: Sequence[NodeEdit]
    wanted: Sequence[int]

    @property
    def all_edits(self) -> list[NodeEdit]:
        """A node that is run again gets the trace's own edits first."""
        return [*self.trace.edits, *self.edits]

    def split(self) -> tuple[list[int], list[int]]:
        """The nodes whose keys and values are reused, and those that are run again."""
        return self.trace.tree.split(self.wanted, [*self.wanted, *(edit.node for edit in self.edits)])
