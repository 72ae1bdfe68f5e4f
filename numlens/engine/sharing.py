"""Live passes that waiting visitors share. Each has its own stretch of the row, which no other attends to."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from numlens.core import scheduler
from numlens.engine.model import GPU_ROW, Model
from numlens.engine.passes import Rows
from numlens.engine.rows import row_length
from numlens.engine.traces import Prefix, Trace, Variant
from numlens.engine.tree import Tree


def _room(model: Model) -> int:
    """The most tokens in a shared pass. A longer one is hardly cheaper by the token, and all wait for its end."""
    if not model.packed:
        return 0
    return min(row_length(model), GPU_ROW // 2)


def run(model: Model, prefix: Prefix, tree: Tree) -> Trace:
    kind = ("run", model, prefix.ids)
    return scheduler.shared(kind, tree, len(tree), _room(model), partial(model.passes.run_each, prefix))


def rerun(model: Model, variants: Sequence[Variant]) -> list[Rows]:
    """As `passes.rerun`, without gradients. Only edits that start at the same layer share a pass."""

    def together(requests: Sequence[Sequence[Variant]]) -> list[list[Rows]]:
        rows = iter(model.passes.rerun([variant for request in requests for variant in request]))
        return [list(islice(rows, len(request))) for request in requests]

    lowest = min((edit.layer for variant in variants for edit in variant.edits), default=None)
    size = sum(len(variant.split()[1]) for variant in variants)
    kind = ("rerun", model, variants[0].trace.prefix.ids, lowest)
    return scheduler.shared(kind, variants, size, _room(model), together)
