"""From the edits that a user asks for to the engine's edits of one order of a pair, and to their random controls."""

from importlib import import_module

import numpy as np

from numlens.core import cache
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.families import DRAWS
from numlens.interventions.edits import KINDS, Edits
from numlens.interventions.kind import Draw, Fitted
from numlens.quantities import Pair
from numlens.task.positions import PairRun
from numlens.task.questions import Placed
from numlens.task.scoring import NamedEdits

_KINDS = [import_module(f"numlens.interventions.{name}") for name in KINDS]


def require_places(model: Model, edits: Edits) -> None:
    """Refuse what this model does not have, before any pair is run."""
    for kind in _KINDS:
        kind.check(model, edits)


def changes(asked: PairRun, edits: Edits, fitted: Fitted) -> list[NodeEdit]:
    return [edit for kind in _KINDS for edit in kind.engine_edits(asked, edits, fitted, None)]


def controls(asked: PairRun, edits: Edits, fitted: Fitted, draws: int) -> list[list[NodeEdit]]:
    """For each draw, random edits of the same sizes. They are the same on every run."""
    rng = np.random.default_rng(0)
    by_draw: list[list[NodeEdit]] = [[] for _ in range(draws)]
    for kind in _KINDS:
        for number, drawn in enumerate(by_draw):
            drawn.extend(kind.engine_edits(asked, edits, fitted, Draw(number, rng)))
    return by_draw


def editors(model: Model, edits: Edits, fitted: Fitted) -> NamedEdits:
    """For many pairs: what gives each its edits, and what its control. Empty without edits."""

    def edited(placed: Placed, pair: Pair, swapped: bool = False) -> list[NodeEdit]:
        return changes(PairRun(model, pair, placed, swapped), edits, fitted)

    def control(placed: Placed, pair: Pair, swapped: bool = False) -> list[NodeEdit]:
        # One of `compare`'s random edits, chosen by the pair, so that a study's control does not rest on one direction.
        draw = int(cache.digest(*pair.texts()), 16) % DRAWS
        return controls(PairRun(model, pair, placed, swapped), edits, fitted, DRAWS)[draw]

    return {"edited": edited, "control": control} if edits else {}
