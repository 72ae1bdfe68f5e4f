"""Run a tree of tokens after a prefix, and rerun the part of it that an edit reaches.

`PackedPass` computes each node once, in one row under a tree-shaped mask, with the prefix's keys and values
given. An edit at layer L reruns only layers from L up, and only the tokens from the edited one on.
`PlainPass` gives the same results by running every whole sequence. It is the reference, and serves
architectures that cannot be packed.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from numlens.engine.listeners import Growing, Packed, Recorder, Segment
from numlens.engine.taps import listening
from numlens.engine.traces import NodeEdit, Prefix, Trace, Variant, require_finite
from numlens.engine.tree import Tree

#: By layer, the residuals of a variant's wanted nodes, from its lowest edit up.
Rows = dict[int, Tensor]


class PlainPass:
    def __init__(self, network: Any, depth: int) -> None:
        self.network = network
        self.depth = depth

    def prefix(self, ids: Sequence[int]) -> Prefix:
        return Prefix(tuple(ids))

    def run(
        self,
        prefix: Prefix,
        tree: Tree,
        *,
        stop: int | None = None,
        watch: Sequence[int] = (),
        edits: Sequence[NodeEdit] = (),
    ) -> Trace:
        """Run the blocks below `stop` (all by default), and keep the neurons at the `watch` nodes."""
        trace = Trace(prefix, tree, edits=edits)
        trace.residuals, trace.neurons = self._sequences(trace, edits, range(len(tree)), stop, watch)
        return trace

    def run_each(self, prefix: Prefix, trees: Sequence[Tree]) -> list[Trace]:
        """Run several trees. Each trace holds its own tensors alone."""
        return [self.run(prefix, tree) for tree in trees]

    def grow(self, trace: Trace) -> None:
        """Bring a trace up to date with nodes added to its tree."""
        trace.residuals = self.run(trace.prefix, trace.tree, edits=trace.edits).residuals

    def rerun(self, variants: Sequence[Variant]) -> list[Rows]:
        """Run variants that share a prefix. Gradients flow to whatever their edits depend on."""
        return [self._sequences(variant.trace, variant.all_edits, variant.wanted, None, ())[0] for variant in variants]

    def _sequences(
        self, trace: Trace, edits: Sequence[NodeEdit], wanted: Sequence[int], stop: int | None, watch: Sequence[int]
    ) -> tuple[Rows, Rows]:
        """The residuals of the `wanted` nodes and the neurons of the watched ones, from a pass for each leaf."""
        residuals: dict[int, Rows] = {}
        neurons: dict[int, Rows] = {}
        for leaf in sorted(wanted, reverse=True):
            if leaf in residuals:
                continue
            rows = {node: len(trace.prefix.ids) + i for i, node in enumerate(trace.tree.path(leaf))}
            watched = [node for node in watch if node in rows]
            listener = Recorder(
                range(stop or self.depth),
                [(rows[edit.node], edit) for edit in edits if edit.node in rows],
                [rows[node] for node in watched],
            )
            ids = [*trace.prefix.ids, *(trace.tree.tokens[node] for node in rows)]
            with listening(listener):
                self.network.base_model(input_ids=self._row(ids), use_cache=False)
            require_finite(listener.last[-1])
            for node, row in rows.items():
                residuals[node] = {layer: at[row].clone() for layer, at in listener.residuals.items()}
            for i, node in enumerate(watched):
                neurons[node] = {layer: at[i] for layer, at in listener.activations.items()}
        return _by_layer([residuals[node] for node in wanted]), _by_layer([neurons[node] for node in watch])

    def _row(self, values: Sequence[int]) -> Tensor:
        return torch.tensor([values], device=self.network.device)


class PackedPass(PlainPass):
    def prefix(self, ids: Sequence[int]) -> Prefix:
        tree = Tree()
        tree.add(ids)
        return Prefix(tuple(ids), self.run(Prefix(), tree).memory if ids else {})

    def run(
        self,
        prefix: Prefix,
        tree: Tree,
        *,
        stop: int | None = None,
        watch: Sequence[int] = (),
        edits: Sequence[NodeEdit] = (),
    ) -> Trace:
        trace = Trace(prefix, tree, edits=edits)
        segments = [Segment(trace, (), range(len(tree)))]
        by_row = [(edit.node, edit) for edit in edits]
        done = self._forward(Packed(prefix, segments, range(stop or self.depth), by_row, watch))
        trace.residuals = done.residuals
        trace.memory = done.memory
        trace.neurons = done.activations
        return trace

    def run_each(self, prefix: Prefix, trees: Sequence[Tree]) -> list[Trace]:
        if len(trees) == 1:
            return [self.run(prefix, trees[0])]
        traces = [Trace(prefix, tree) for tree in trees]
        segments = [Segment(trace, (), range(len(trace.tree))) for trace in traces]
        done = self._forward(Packed(prefix, segments, range(self.depth)))
        for trace, (start, end) in zip(traces, pairwise(accumulate(map(len, trees), initial=0)), strict=True):
            trace.residuals = {layer: rows[start:end].clone() for layer, rows in done.residuals.items()}
            trace.memory = {
                layer: (keys[:, :, start:end].clone(), values[:, :, start:end].clone())
                for layer, (keys, values) in done.memory.items()
            }
        return traces

    def grow(self, trace: Trace) -> None:
        if len(trace.final) == len(trace.tree):
            return
        done = self._forward(Growing(trace, range(self.depth)))
        trace.residuals = {layer: torch.cat([old, done.residuals[layer]]) for layer, old in trace.residuals.items()}
        trace.memory = {}

    def rerun(self, variants: Sequence[Variant]) -> list[Rows]:
        segments = []
        edits: list[tuple[int, NodeEdit]] = []
        wanted_rows: list[int] = []
        start = 0
        for variant in variants:
            settled, live = variant.split()
            segments.append(Segment(variant.trace, settled, live))
            row_of = {node: row for row, node in enumerate(live, start)}
            edits += [(row_of[edit.node], edit) for edit in variant.all_edits if edit.node in row_of]
            wanted_rows += [row_of[node] for node in variant.wanted]
            start += len(live)
        lowest = min((edit.layer for _, edit in edits), default=self.depth - 1)
        done = self._forward(Packed(variants[0].trace.prefix, segments, range(lowest, self.depth), edits))
        wanted = self._row(wanted_rows)[0]
        sizes = [len(variant.wanted) for variant in variants]
        by_layer = {layer: residual[wanted].split(sizes) for layer, residual in done.residuals.items()}
        return [{layer: parts[index] for layer, parts in by_layer.items()} for index in range(len(variants))]

    def _forward(self, listener: Packed) -> Packed:
        tokens = self._row(listener.tokens)
        with listening(listener):
            self.network.base_model(
                input_ids=tokens,
                position_ids=self._row(listener.positions),
                attention_mask=torch.ones_like(tokens),  # or transformers would cut the row where positions jump
                use_cache=False,
            )
        require_finite(listener.last[listener.leaves])
        return listener


def _by_layer(nodes: Sequence[Rows]) -> Rows:
    if not nodes:
        return {}
    return {layer: torch.stack([node[layer] for node in nodes]) for layer in nodes[0]}
