"""A cue's subspace removed, swapped, dialled (steered) or repaired.

The control moves the residual as far, in a direction drawn from the activations' covariance.

A dial adds decades × the cue's regression direction, projected into its subspace, after any remove or swap. In the
other order, a dial is negated and a source pair is swapped. Where a hypothesis mixes the cues, there are dials but no
remove or swap. Subspaces of decimals have a dial for the digits and one for their place, named "number" and "unit".
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.core import files
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.bases import interchange
from numlens.fitted.subspaces import CUES, Subspaces
from numlens.interventions import repair
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted, distance_moved
from numlens.quantities import Pair, read_pair
from numlens.task.activations import at_site
from numlens.task.positions import PairRun, nodes
from numlens.task.questions import Placed


def subspace_node(model: Model, subspaces: Subspaces, placed: Placed, pair: Pair, swapped: bool = False) -> int:
    """Where in a question's pass the subspaces lie."""
    if not 0 < subspaces.about.layer < model.layers:
        raise files.damaged("This file", "subspaces")
    return nodes(model, placed, pair, swapped)[subspaces.about.token]


def cue_edit(
    subspaces: Subspaces, sources: Mapping[str, np.ndarray], shift: Mapping[str, float]
) -> Callable[[Tensor], Tensor]:
    """Take some cues' coordinates from source residuals (the mean removes a cue), then add the dials' decades."""
    given = {i: source for cue, source in sources.items() for i in subspaces.holding(cue)}
    replaced = list(given)
    vectors = np.array(list(given.values())).reshape(len(given), len(subspaces.mean))
    offset = np.array([shift.get(cue, 0.0) for cue in CUES]) @ subspaces.dials

    def change(residual: Tensor) -> Tensor:
        bases, targets, step = (residual.new_tensor(array) for array in (subspaces.bases[replaced], vectors, offset))
        return interchange(bases, targets, residual) + step

    return change


def random_edit(subspaces: Subspaces, length: float, rng: np.random.Generator) -> Callable[[Tensor], Tensor]:
    """Add a direction drawn from the activations' covariance, at this L2 norm."""
    weights = torch.from_numpy(rng.standard_normal(len(subspaces.spread), np.float32))
    direction = weights @ torch.tensor(subspaces.spread, dtype=torch.float32)
    step = direction * (length / direction.norm())
    return lambda residual: residual + step.to(residual.device)


def _source_residual(asked: PairRun, subspaces: Subspaces, texts: tuple[str, str]) -> np.ndarray:
    """The residual of another pair where the subspaces lie, in the order that is being asked."""
    layer = subspaces.about.layer
    token = subspaces.about.token
    read = partial(at_site, asked.model, asked.prompt, [read_pair(*texts)], layer, swapped=asked.swapped, token=token)
    return asked.model.keep((asked.prompt, texts, layer, token, asked.swapped), read)["residual"][0]


def check(model: Model, edits: Edits) -> None:
    """Subspaces are checked against their model when they are found."""


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    """Cues are positional: in the swapped order the shift is negated and the source pair swapped."""
    subspaces = fitted.subspaces
    if subspaces is None or not edits.uses_subspaces:
        return []
    node = subspace_node(asked.model, subspaces, asked.placed, asked.pair, asked.swapped)
    sources = dict.fromkeys(edits.remove, subspaces.mean)
    for cue, texts in edits.swap.items():
        sources[cue] = _source_residual(asked, subspaces, texts)
    shift = {cue: -decades if asked.swapped else decades for cue, decades in edits.shift.items()}
    change = cue_edit(subspaces, sources, shift)
    edit = NodeEdit(subspaces.about.layer, node, change)
    if edits.repair:
        mend = repair.change(subspaces, asked)
        edit = replace(edit, change=lambda residual: mend(change(residual)))
    if draw:
        edit = replace(edit, change=random_edit(subspaces, distance_moved(asked, edit), draw.rng))
    return [edit]
