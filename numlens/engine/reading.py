"""How wide a place is, and what a whole sequence holds there."""

import math
from collections.abc import Collection, Iterable, Sequence

import torch
from torch import Tensor

from numlens.engine import taps
from numlens.engine.hook_names import Place, Where
from numlens.engine.listeners import Recorder
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.errors import InputError


def require_layer(model: Model, layer: int) -> None:
    if not 0 <= layer < model.layers:
        raise InputError(f"There is no layer {layer}: this model has {model.layers}, counted from 0.")


def shape(model: Model, place: Place) -> tuple[int, int]:
    """One token's vector there as (parts, numbers in each). The parts are heads, or else single numbers."""
    require_layer(model, place.layer)
    layout = model.read_weights().layout
    if place.where in ("residual", "output"):
        return layout.width, 1
    if not getattr(layout, place.where)[place.layer]:
        raise InputError(
            f"Layer {place.layer} of {model.name} has no {place.where} that NumLens can reach, so no {place}."
        )
    if place.where == "neurons":
        return layout.neurons[place.layer], 1
    heads = layout.heads[place.layer]
    output = taps.projection(taps.blocks(model.tapped)[place.layer], taps.ATTENTION_OUTPUTS)
    return heads, taps.inputs_of(output) // heads


class _Reader(Recorder):
    """Keeps each place as the next part of the network gets it: after any edit there."""

    def __init__(self, places: Collection[Place], edits: Iterable[tuple[int, NodeEdit]]) -> None:
        super().__init__(range(max(place.layer for place in places) + 1), edits)
        self.places = places
        self.activations_by_place: dict[Place, Tensor] = {}

    def _kept(self, layer: int, where: Where, values: Tensor) -> Tensor:
        place = Place(layer, where)
        if place in self.places:
            self.activations_by_place[place] = values.detach().flatten(0, -2).clone()
        return values

    def enter(self, layer: int, residual: Tensor) -> Tensor:
        return self._kept(layer, "residual", super().enter(layer, residual))

    def leave(self, layer: int, residual: Tensor) -> Tensor:
        return self._kept(layer, "output", super().leave(layer, residual))

    def neurons(self, layer: int, activations: Tensor) -> Tensor:
        return self._kept(layer, "neurons", super().neurons(layer, activations))

    def heads(self, layer: int, outputs: Tensor) -> Tensor:
        return self._kept(layer, "heads", super().heads(layer, outputs))


def read(
    model: Model, ids: Sequence[int], places: Collection[Place], edits: Iterable[tuple[int, NodeEdit]] = ()
) -> dict[Place, Tensor]:
    """(tokens, width) at each place. Each edit comes with its position. Blocks above the last place are skipped."""
    for place in places:
        shape(model, place)
    if not places:
        return {}
    reader = _Reader(places, edits)
    with taps.listening(reader):
        model.tapped.base_model(input_ids=torch.tensor([ids], device=model.tapped.device), use_cache=False)
    return {place: rows[:, : math.prod(shape(model, place))] for place, rows in reader.activations_by_place.items()}
