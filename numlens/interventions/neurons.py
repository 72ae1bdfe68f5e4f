"""Mean ablation of single neurons. The control ablates as many random neurons of the same layers."""

from functools import partial

from torch import Tensor

from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.atlas import require_neuron
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted
from numlens.task.positions import PairRun


def _set(index: int, value: float, activations: Tensor) -> Tensor:
    changed = activations.clone()
    changed[index] = value
    return changed


def mean_ablation(layer: int, index: int, node: int, value: float) -> NodeEdit:
    """Hold one neuron at `value`, which is usually its mean."""
    return NodeEdit(layer, node, partial(_set, index, value), "neurons")


def check(model: Model, edits: Edits) -> None:
    for layer, index in edits.ablate:
        require_neuron(layer, index, model.layers, model.neurons)


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    check(asked.model, edits)
    ablations = []
    for layer, chosen in edits.ablate:
        index = int(draw.rng.integers(asked.model.neurons)) if draw else chosen
        mean = float(fitted.means(asked)[layer, index])
        ablations.append(mean_ablation(layer, index, asked.placed.site, mean))
    return ablations
