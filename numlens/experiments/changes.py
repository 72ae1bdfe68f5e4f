"""Each kind of edit as the engine's edits of one order of a pair, and its random control.

A kind is one function in `KINDS`. Given a `Draw`, it gives a random edit of the same size at the same place.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from numlens.comparison import routes
from numlens.comparison.activations import at_site
from numlens.comparison.positions import Asked
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import InPrefix, Placed
from numlens.comparison.scoring import NamedEdits
from numlens.comparison.sources import default_source
from numlens.engine import reading
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.experiments.edits import Edits
from numlens.experiments.opening import prompt_position
from numlens.neurons import attribution
from numlens.neurons.atlas import Atlas, find_atlas, require_neuron
from numlens.neurons.families import DRAWS, Families, require_families
from numlens.neurons.silencing import silenced
from numlens.quantities import Pair, read_pair
from numlens.store import cache
from numlens.subspaces import repair
from numlens.subspaces.editing import cue_edit, random_edit, subspace_node
from numlens.subspaces.library import require_subspaces
from numlens.subspaces.stored import Subspaces


@dataclass(frozen=True)
class Fitted:
    """The fitted files that some edits need."""

    subspaces: Subspaces | None = None
    atlas: Atlas | None = None
    families: Families | None = None
    repairing: bool = False

    @classmethod
    def needed(
        cls,
        edits: Edits,
        made_for: Provenance,
        subspaces: Subspaces | str | Path | None = None,
        atlas: Atlas | str | Path | None = None,
    ) -> "Fitted":
        """The given files, or else the prepared ones."""
        return cls(
            require_subspaces(made_for, subspaces) if edits.uses_subspaces or subspaces is not None else None,
            find_atlas(made_for, atlas) if edits.ablate else None,
            require_families(made_for) if edits.silence else None,
            edits.repair,
        )

    @property
    def digests(self) -> list[str | None]:
        digests = [file.digest if file else None for file in (self.subspaces, self.atlas, self.families)]
        if self.subspaces and self.repairing:
            digests.append(self.subspaces.repair_digest)
        return digests


@dataclass(frozen=True)
class Draw:
    number: int
    rng: np.random.Generator


def _length(asked: Asked, edit: Edit) -> float:
    """How far an edit moves the unedited residual."""
    residual = asked.placed.trace.residuals[edit.layer][edit.node].float()
    return float((edit.change(residual) - residual).norm())


def _patch(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    if (patch := edits.patch) is None:
        return []
    edit = routes.patch(asked, patch.layer, patch.token, patch.source or default_source(asked.pair))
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
        _, (mend, *_) = repair.steps(subspaces, asked)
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


def _written(span: slice, vector: Tensor, add: bool, values: Tensor) -> Tensor:
    changed = values.clone()
    changed[span] = values[span] + vector if add else vector
    return changed


def _as_far(change: Callable[[Tensor], Tensor], direction: Tensor, values: Tensor) -> Tensor:
    return values + direction * ((change(values) - values).norm() / direction.norm())


def _node(asked: Asked, token: str | int) -> int:
    if isinstance(token, str):
        return asked.nodes[token]
    placed = asked.placed
    if (at := prompt_position(token, len(placed.question.prompt_ids)) - len(placed.trace.prefix.ids)) < 0:
        raise InPrefix
    return placed.trace.tree.path(placed.decision)[at]


def _own(asked: Asked, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[Edit]:
    """The control moves as far in a random direction: for one head or neuron, within a random one of its layer."""
    model, found = asked.model, []
    for own in edits.edits:
        parts, size = reading.shape(model, place := own.place)
        change = partial(_written, own.span(parts, size), model.tensor(own.vector.flatten()), own.mode == "add")
        if draw:
            direction = draw.rng.standard_normal((parts, size))
            if own.index is not None:
                direction[np.arange(parts) != draw.rng.integers(parts)] = 0
            change = partial(_as_far, change, model.tensor(direction.flatten()))
        found.append(Edit(place.layer, _node(asked, own.token), change, place.where))
    return found


#: Edits at one place act in this order.
KINDS: tuple[Callable[[Asked, Edits, Fitted, Draw | None], list[Edit]], ...] = (
    _patch,
    _cues,
    _ablations,
    _silence,
    _heads,
    _own,
)


def require_places(model: Model, edits: Edits) -> None:
    """Refuse what this model does not have, before any pair is run."""
    if edits.patch:
        reading.require_layer(model, edits.patch.layer)
    for neuron in edits.ablate:
        require_neuron(*neuron, model.layers, model.neurons)
    for head in edits.heads:
        routes.require_head(model, *head)
    for own in edits.edits:
        own.span(*reading.shape(model, own.place))


def changes(asked: Asked, edits: Edits, fitted: Fitted) -> list[Edit]:
    return [edit for kind in KINDS for edit in kind(asked, edits, fitted, None)]


def controls(asked: Asked, edits: Edits, fitted: Fitted, draws: int) -> list[list[Edit]]:
    rng = np.random.default_rng(0)
    by_kind = [[kind(asked, edits, fitted, Draw(number, rng)) for number in range(draws)] for kind in KINDS]
    return [[edit for own in by_kind for edit in own[number]] for number in range(draws)]


def editors(model: Model, edits: Edits, fitted: Fitted) -> NamedEdits:
    """For many pairs: what gives each its edits, and what its control. Empty without edits."""

    def edited(placed: Placed, pair: Pair) -> list[Edit]:
        return changes(Asked(model, pair, placed), edits, fitted)

    def control(placed: Placed, pair: Pair) -> list[Edit]:
        # One of `compare`'s random edits, chosen by the pair, so that a study's control does not rest on one direction.
        draw = int(cache.digest(pair.first.text, pair.second.text), 16) % DRAWS
        return controls(Asked(model, pair, placed), edits, fitted, DRAWS)[draw]

    return {"edited": edited, "control": control} if edits else {}
