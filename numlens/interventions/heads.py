"""Attention heads switched off at the decision token. The control switches off other heads of the same layers."""

from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Draw, Fitted
from numlens.task import routes
from numlens.task.positions import PairRun


def check(model: Model, edits: Edits) -> None:
    for layer, index in edits.heads:
        routes.require_head(model, layer, index)


def _other_heads(model: Model, edits: Edits, draw: Draw) -> list[tuple[int, int]]:
    """As many random heads in each layer. A chosen head is drawn only where its layer has too few others."""
    candidates = {}
    for layer, _ in edits.heads:
        shuffled = draw.rng.permutation(model.heads).tolist()
        chosen = [index for index in shuffled if (layer, index) in edits.heads]
        others = [index for index in shuffled if (layer, index) not in edits.heads]
        candidates[layer] = chosen + others
    return [(layer, candidates[layer].pop()) for layer, _ in edits.heads]


def engine_edits(asked: PairRun, edits: Edits, fitted: Fitted, draw: Draw | None) -> list[NodeEdit]:
    check(asked.model, edits)
    heads = _other_heads(asked.model, edits, draw) if draw else edits.heads
    return [routes.head_off(asked, layer, index) for layer, index in heads]
