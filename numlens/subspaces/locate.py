"""Choose the layer for DAS: the deepest at which the site still carries the decision."""

from functools import partial

import numpy as np
from torch import Tensor

from numlens.comparison.prompts import Prompt
from numlens.comparison.questions import ask, run
from numlens.comparison.scoring import edited_decisions
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.quantities.generate import Recipe
from numlens.store.files import Arrays

_PAIRS = 24
_ENOUGH = 0.6  # of the best layer's effect


def _replace(source: Tensor, residual: Tensor) -> Tensor:
    return source.float()


def patching_effects(model: Model, prompt: Prompt) -> Arrays:
    """By layer, how far the whole residual of a pair with the opposite answer moves the decision, in nats."""
    pairs = sorted(Recipe().pairs(_PAIRS, "validation"), key=lambda pair: pair.truth)
    placed = run(model, [ask(model, prompt, pair) for pair in pairs], "decision")
    truths = np.array([1 if pair.truth == "first" else -1 for pair in pairs])
    towards = prompt.sign * (truths[::-1] - truths) / 2
    before = edited_decisions(model, [(base, []) for base in placed])
    stride = max(1, model.layers // 12)
    layers = range(max(1, model.layers // 3), max(2, model.layers * 5 // 6), stride)
    effects = []
    for layer in layers:
        cases = [
            (base, [Edit(layer, base.site, partial(_replace, source.trace.residuals[layer][source.site]))])
            for base, source in zip(placed, placed[::-1], strict=True)
        ]
        effects.append((edited_decisions(model, cases) - before).cpu().numpy() @ towards / np.abs(towards).sum())
    return {"layers": np.array(layers), "effects": np.array(effects)}


def deepest_effective(layers: np.ndarray, effects: np.ndarray) -> int:
    """A deeper layer has had longer to compute the cues, and an edit there reruns less."""
    return int(layers[effects >= min(effects.max(), _ENOUGH * effects.max())][-1])
