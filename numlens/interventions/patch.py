"""Activation patching: one residual is taken from a source pair. The control moves as far in a random direction."""

from dataclasses import replace

from numlens.engine import reading
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted, distance_moved
from numlens.task import routes
from numlens.task.positions import PairRun
from numlens.task.sources import default_source


def check(model: Model, edits: Edits) -> None:
    if edits.patch:
        reading.require_layer(model, edits.patch.layer)


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    patch = edits.patch
    if patch is None:
        return []
    edit = routes.patch(asked, patch.layer, patch.token, patch.source or default_source(asked.pair))
    if draw is None:
        return [edit]
    direction = asked.model.tensor(draw.rng.standard_normal(asked.placed.trace.final.shape[1]))
    step = direction * distance_moved(asked, edit) / direction.norm()
    return [replace(edit, change=step.add)]
