"""Each kind of edit as the engine's edits of one order of a pair, and its random control.

A kind is one function in `KINDS`. Given a `Draw`, it gives a random edit of the same size at the same place.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from numlens.comparison import routes
from numlens.comparison.activations import at_site
from numlens.comparison.positions import Asked
from numlens.engine.traces import Edit
from numlens.experiments.edits import Edits
from numlens.neurons import attribution
from numlens.neurons.atlas import Atlas, require_neuron
from numlens.neurons.families import Families
from numlens.neurons.silencing import silenced
from numlens.quantities import read_pair
from numlens.subspaces import repair
from numlens.subspaces.editing import cue_edit, random_edit, subspace_node
from numlens.subspaces.stored import Subspaces


@dataclass(frozen=True)
class Fitted:
    """The fitted files that some edits need."""

    subspaces: Subspaces | None = None
    atlas: Atlas | None = None
    families: Families | None = None

    @property
    def digests(self) -> list[str | None]:
        return [one and one.digest for one in vars(self).values()]


@dataclass(frozen=True)
class Draw:
    number: int
    rng: np.random.Generator


def _length(asked: Asked, edit: Edit) -> float:
    """How far an edit moves the unedited residual."""
    residual = asked.placed.trace.residuals[edit.layer][edit.node].float()
    return float((edit.change(residual) - residual).norm())


def _patch(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    if (patch := edits.patch) is None or patch.source is None:
        return []
    edit = routes.patch(asked, patch.layer, patch.token, patch.source)
    if draw is None:
        return [edit]
    direction = asked.model.tensor(draw.rng.standard_normal(asked.placed.trace.final.shape[1]))
    return [replace(edit, change=(direction * _length(asked, edit) / direction.norm()).add)]


def _cues(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    """Cues are positional: in the swapped order the shift is negated and the source pair swapped."""
    if (subspaces := fitted.subspaces) is None or not edits.uses_subspaces:
        return []
    model, prompt, swapped = asked.model, asked.prompt, asked.swapped
    layer, token = subspaces.about.layer, subspaces.about.token
    node = subspace_node(model, subspaces, asked.placed, asked.pair, swapped)
    sources = dict.fromkeys(edits.remove, subspaces.mean)
    for cue, texts in edits.swap.items():
        source = partial(at_site, model, prompt, [read_pair(*texts)], layer, swapped=swapped, token=token)
        sources[cue] = model.keep((prompt, texts, layer, token, swapped), source)["residual"][0]
    shift = {cue: -decades if swapped else decades for cue, decades in edits.shift.items()}
    edit = Edit(layer, node, change := cue_edit(subspaces, sources, shift))
    if edits.repair:
        mend = repair.edit(subspaces, asked.placed.trace, node).change
        edit = Edit(layer, node, lambda residual: mend(change(residual)))
    return [replace(edit, change=random_edit(subspaces, _length(asked, edit), draw.rng)) if draw else edit]


def _ablations(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    model, found = asked.model, []
    for layer, own in edits.ablate:
        require_neuron(layer, own, model.layers, model.neurons)
        index = int(draw.rng.integers(model.neurons)) if draw else own
        mean = float(fitted.atlas.means[layer, index]) if fitted.atlas else 0.0
        found.append(attribution.ablation(layer, index, asked.placed.site, mean))
    return found


def _silence(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    if fitted.families is None:
        return []
    number = draw.number if draw else None
    return silenced(asked.model, fitted.families, edits.silence, asked.placed, asked.pair, asked.swapped, number)


def _heads(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    """The control switches off other heads of the same layers, where a layer has enough."""
    found = [routes.head_off(asked, *head) for head in edits.heads]
    if draw is None:
        return found
    others = {
        layer: sorted(draw.rng.permutation(asked.model.heads).tolist(), key=lambda i: (layer, i) not in edits.heads)
        for layer, _ in edits.heads
    }
    return [routes.head_off(asked, layer, others[layer].pop()) for layer, _ in edits.heads]


#: Edits at one place act in this order.
KINDS: tuple[Callable[[Asked, Edits, Fitted, Draw | None], list[Edit]], ...] = (
    _patch,
    _cues,
    _ablations,
    _silence,
    _heads,
)


def changes(asked: Asked, edits: Edits, fitted: Fitted) -> list[Edit]:
    return [edit for kind in KINDS for edit in kind(asked, edits, fitted, None)]


def controls(asked: Asked, edits: Edits, fitted: Fitted, draws: int) -> list[list[Edit]]:
    rng = np.random.default_rng(0)
    by_kind = [[kind(asked, edits, fitted, Draw(number, rng)) for number in range(draws)] for kind in KINDS]
    return [[edit for own in by_kind for edit in own[number]] for number in range(draws)]
