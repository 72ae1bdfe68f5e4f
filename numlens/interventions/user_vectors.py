"""A user's own vectors, added to an activation or put in its place.

The control moves as far in a random direction: for one head or neuron, within a random one of its layer.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

from numlens.engine import reading
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.edits import Edits
from numlens.interventions.export import prompt_position
from numlens.interventions.kind import Draw, Fitted
from numlens.task.positions import PairRun
from numlens.task.questions import InPrefix


def _written(span: slice, vector: Tensor, add: bool, values: Tensor) -> Tensor:
    changed = values.clone()
    changed[span] = values[span] + vector if add else vector
    return changed


def _as_far(change: Callable[[Tensor], Tensor], direction: Tensor, values: Tensor) -> Tensor:
    return values + direction * ((change(values) - values).norm() / direction.norm())


def _node(asked: PairRun, token: str | int) -> int:
    if isinstance(token, str):
        return asked.nodes[token]
    placed = asked.placed
    after_prefix = prompt_position(token, len(placed.question.prompt_ids)) - len(placed.trace.prefix.ids)
    if after_prefix < 0:
        raise InPrefix
    return placed.trace.tree.path(placed.decision)[after_prefix]


def check(model: Model, edits: Edits) -> None:
    for edit in edits.edits:
        edit.span(*reading.shape(model, edit.place))


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    model = asked.model
    made = []
    for edit in edits.edits:
        place = edit.place
        parts, size = reading.shape(model, place)
        change = partial(_written, edit.span(parts, size), model.tensor(edit.vector.flatten()), edit.mode == "add")
        if draw:
            direction = draw.rng.standard_normal((parts, size))
            if edit.index is not None:
                direction[np.arange(parts) != draw.rng.integers(parts)] = 0
            change = partial(_as_far, change, model.tensor(direction.flatten()))
        made.append(NodeEdit(place.layer, _node(asked, edit.token), change, place.where))
    return made
