"""The listeners that record and edit a row of tokens: as a plain sequence, or packed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

from numlens.engine import attention
from numlens.engine.taps import Listener
from numlens.engine.traces import JointEdit, Memory, NodeEdit, Prefix, Trace, Visit

#: How many tokens a growing trace makes room for at a time.
_SPARE_TOKENS = 256


class Recorder(Listener):
    """Runs a range of layers, applies edits to their rows, and keeps residuals and some rows' neurons."""

    def __init__(self, layers: range, edits: Iterable[tuple[int, NodeEdit]], watch: Sequence[int] = ()) -> None:
        self.layers = layers
        self.layer = layers.start  # the one that is running
        self.watch = list(watch)
        self.edits: dict[tuple[str, int], list[tuple[int, Callable[[Tensor], Tensor]]]] = defaultdict(list)
        #: For each place and each function that visits it, the rows of its nodes.
        self._visits: dict[tuple[str, int], dict[Visit, dict[int, int]]] = defaultdict(dict)
        for row, edit in edits:
            if isinstance(edit, JointEdit):
                self._visits[edit.where, edit.layer].setdefault(edit.visit, {})[edit.node] = row
            else:
                self.edits[edit.where, edit.layer].append((row, edit.change))
        self.residuals: dict[int, Tensor] = {}
        self.activations: dict[int, Tensor] = {}
        self._indices: dict[tuple[int, ...], Tensor] = {}
        self._seen_keys: dict[tuple[int, int], tuple[Any, Tensor]] = {}  # with the mask, which keeps its id its own

    @property
    def last(self) -> Tensor:
        """What left the last block that ran."""
        return self.residuals[self.layers.stop]

    def runs(self, layer: int) -> bool:
        return layer in self.layers

    def enter(self, layer: int, residual: Tensor) -> Tensor:
        self.layer = layer
        self.residuals[layer] = residual[0]
        return self._edit("residual", layer, residual)

    def leave(self, layer: int, residual: Tensor) -> Tensor:
        if layer in self.layers:
            residual = self._edit("output", layer, residual)
            self.residuals[layer + 1] = residual[0]
        return residual

    def neurons(self, layer: int, activations: Tensor) -> Tensor:
        if self.watch:
            self.activations[layer] = activations.flatten(0, -2)[self._index(self.watch, activations)]
        return self._edit("neurons", layer, activations)

    def heads(self, layer: int, outputs: Tensor) -> Tensor:
        return self._edit("heads", layer, outputs)

    def look(self, query: Tensor, key: Tensor, mask: Any, scale: float | None, cap: float | None) -> None:
        for row, read in self.edits.get(("attention", self.layer), ()):
            read(attention.pattern(query, key, row, self._seen(mask, row, key), scale, cap))

    def _seen(self, mask: Any, row: int, key: Tensor) -> Tensor:
        """The keys that a row attends to. They are found once for all layers, since a GPU must be waited for."""
        if (id(mask), row) not in self._seen_keys:
            self._seen_keys[id(mask), row] = mask, attention.seen_keys(mask, row, key)
        return self._seen_keys[id(mask), row][1]

    def _index(self, rows: Iterable[int], into: Tensor) -> Tensor:
        """An index is sent to the device once for all layers, since each such copy makes a GPU's queue drain."""
        key = tuple(rows)
        if key not in self._indices:
            self._indices[key] = torch.tensor(key, device=into.device)
        return self._indices[key]

    def _edit(self, where: str, layer: int, values: Tensor) -> Tensor:
        values = self._edit_rows(where, layer, values)
        for visit, rows in self._visits.get((where, layer), {}).items():
            values = visit(layer, values, tuple(rows), self._index(rows.values(), values))
        return values

    def _edit_rows(self, where: str, layer: int, values: Tensor) -> Tensor:
        if (where, layer) not in self.edits:
            return values
        rows = values.flatten(0, -2)
        changed: dict[int, Tensor] = {}
        for row, change in self.edits[where, layer]:
            changed[row] = change(changed[row] if row in changed else rows[row].float())
        index = self._index(changed, rows)
        return rows.index_copy(0, index, torch.stack(list(changed.values())).to(rows.dtype)).view_as(values)


@dataclass(frozen=True)
class Segment:
    """A stretch of a packed row: the `live` nodes of a trace, which also attend to its `settled` ones."""

    trace: Trace
    settled: Sequence[int]
    live: Sequence[int]


class Packed(Recorder):
    """Lays segments side by side in one row. Keys are ordered: prefix, all settled nodes, all live ones."""

    def __init__(
        self,
        prefix: Prefix,
        segments: Sequence[Segment],
        layers: range,
        edits: Iterable[tuple[int, NodeEdit]] = (),
        watch: Sequence[int] = (),
    ) -> None:
        super().__init__(layers, edits, watch)
        self.prefix = prefix
        self.segments = segments
        self.memory: Memory = {}
        self.tokens: list[int] = []
        self.positions: list[int] = []
        offset = len(prefix.ids)
        settled_positions = []
        sees_settled = []
        sees_live = []
        for segment in segments:
            tree = segment.trace.tree
            self.tokens += [tree.tokens[node] for node in segment.live]
            self.positions += [offset + tree.depths[node] for node in segment.live]
            settled_positions += [offset + tree.depths[node] for node in segment.settled]
            settled = len(segment.settled)
            sees = tree.visibility([*segment.settled, *segment.live])[settled:]
            sees_settled.append(sees[:, :settled])
            sees_live.append(sees[:, settled:])
        self._key_positions = [*range(offset), *settled_positions, *self.positions]
        sees_prefix = np.ones((len(self.tokens), offset), dtype=bool)
        among_live = block_diag(*sees_live)
        #: (rows, keys): whether a row attends to a key.
        self.visible = np.hstack([sees_prefix, block_diag(*sees_settled), among_live])
        #: The rows that end a sequence. Whatever overflows before them, and matters, reaches them.
        self.leaves = np.flatnonzero(among_live.sum(0) == 1)
        self._masks: list[Tensor] = []

    def enter(self, layer: int, residual: Tensor) -> Tensor:
        if layer == self.layers.start and layer > 0:  # a pass that starts in the middle resumes from its traces
            parts = [segment.trace.residuals[layer][self._index(segment.live, residual)] for segment in self.segments]
            residual = torch.cat(parts)[None]
        return super().enter(layer, residual)

    def mask(self, build: Callable[..., Any], **arguments: Any) -> Tensor:
        """The tree's mask, cut by the architecture's own rule on positions, such as a sliding window or chunks."""
        device = arguments["device"]
        keys = torch.tensor(self._key_positions, device=device)[None]
        queries = keys[0, -len(self.positions) :, None]
        first = queries.new_zeros(1, 1)  # the batch's only row, and its first head
        allowed = arguments["mask_function"](first, first, queries, keys) & torch.from_numpy(self.visible).to(device)
        mask = torch.zeros_like(allowed, dtype=arguments["dtype"]).masked_fill(~allowed, -torch.inf)[None, None]
        self._masks.append(mask)
        return mask

    def attend(self, key: Tensor, value: Tensor, mask: Any) -> tuple[Tensor, Tensor, Any]:
        if not any(mask is made for made in self._masks):
            raise ValueError("This architecture makes an attention mask of its own, so it cannot be packed.")
        self.memory[self.layer] = key, value
        parts = [self.prefix.memory[self.layer]] if self.prefix.ids else []
        for segment in self.segments:
            if segment.settled:
                keys, values = segment.trace.memory[self.layer]
                nodes = self._index(segment.settled, key)
                parts.append((keys.index_select(2, nodes), values.index_select(2, nodes)))
        key, value = (torch.cat(column, dim=2) for column in zip(*parts, (key, value), strict=True))
        return key, value, mask.to(key.dtype)


class Growing(Packed):
    """Runs a trace's new nodes. Their keys and values are written into its buffers, so the old ones are not copied."""

    def __init__(self, trace: Trace, layers: range) -> None:
        old = len(trace.final)
        super().__init__(trace.prefix, [Segment(trace, range(old), range(old, len(trace.tree)))], layers)
        self._trace = trace
        self._start = len(trace.prefix.ids) + old
        self._end = len(trace.prefix.ids) + len(trace.tree)

    def _filled(self) -> list[tuple[Tensor, Tensor]]:
        """This layer's keys and values so far, in parts."""
        trace = self._trace
        if self.layer in trace.buffers:
            keys, values = trace.buffers[self.layer]
            return [(keys[:, :, : self._start], values[:, :, : self._start])]
        return [memory[self.layer] for memory in (trace.prefix.memory, trace.memory) if memory]

    def attend(self, key: Tensor, value: Tensor, mask: Any) -> tuple[Tensor, Tensor, Any]:
        buffers = self._trace.buffers
        if self.layer not in buffers or buffers[self.layer][0].shape[2] < self._end:
            spare = self._end - self._start + _SPARE_TOKENS
            room = [new.new_empty(*new.shape[:2], spare, new.shape[3]) for new in (key, value)]
            keys, values = (torch.cat(parts, dim=2) for parts in zip(*self._filled(), room, strict=True))
            buffers[self.layer] = keys, values
        keys, values = (buffer[:, :, : self._end] for buffer in buffers[self.layer])
        keys[:, :, self._start :] = key
        values[:, :, self._start :] = value
        return keys, values, mask.to(key.dtype)
