"""Where a cue can be read and where it is used: probes and activation patching, by layer and named token.

A cue can be read where a ridge probe predicts it on held-out pairs. It is used where the answer moves when the whole
residual is patched in from the same pair with its units, or its powers of ten, exchanged so that the answer flips.
"""

import functools
from collections.abc import Collection, Sequence

import numpy as np
import torch

from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.counterfactuals import Counterfactual, draw_counterfactuals, run_counterfactuals
from numlens.analyses.subspaces.findings import MapCell, Maps
from numlens.analyses.subspaces.heads import trace_heads
from numlens.analyses.subspaces.limits import PatchedPairs, ProbedPairs
from numlens.analyses.subspaces.plan import Place
from numlens.analyses.subspaces.probes import fit_probe, r_squared
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.intervals import mean
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.task.activations import variable_array
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.positions import nodes
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, run_rows
from numlens.task.scoring import edited_decisions

_LOCATING_PAIRS = 24
_ENOUGH = 0.6  # of the best layer's effect
_PATCHED_A_SHARD = 4
_PROBED_A_SHARD = 48


def _residuals(model: Model, prompt: Prompt, pairs: list[Pair], layers: Sequence[int]) -> np.ndarray:
    """(pairs, layers, named tokens, width)."""
    by_pair = {}
    for row in run_rows(model, [ask(model, prompt, pair) for pair in pairs], "decision"):
        for i, placed in row.items():
            named = list(nodes(model, placed, pairs[i]).values())
            by_pair[i] = torch.stack([placed.trace.residuals[layer][named] for layer in layers])
    return torch.stack([by_pair[i] for i in range(len(pairs))]).float().cpu().numpy()


def patching_effects(
    model: Model, counterfactuals: list[Counterfactual], layers: Sequence[int], tokens: Collection[str] = TOKENS
) -> np.ndarray:
    """(counterfactuals, layers, tokens): nats towards the source's answer."""
    effects = torch.zeros(len(counterfactuals), len(layers), len(tokens))
    for row, layer in enumerate(layers):
        cases = [
            (counterfactual.base.placed, [counterfactual.patch(Place(layer, token))])
            for counterfactual in counterfactuals
            for token in tokens
        ]
        patched = edited_decisions(model, cases).view(len(counterfactuals), -1).cpu()
        for i, counterfactual in enumerate(counterfactuals):
            effects[i, row] = counterfactual.effect(patched[i])
    return effects.numpy()


def deepest_effective(layers: Sequence[int], effects: np.ndarray) -> int:
    """The last layer with most of the best effect. It has had longest to compute the cues, and an edit reruns least."""
    least = min(effects.max(), _ENOUGH * effects.max())  # the best effect may be negative
    return int(np.array(layers)[effects >= least][-1])


def choose_layer(model: Model, prompt: Prompt) -> int:
    """The layer for DAS: the deepest at which the site of a pair with the other answer still moves the decision."""
    pairs = sorted(Recipe().pairs(_LOCATING_PAIRS, "validation"), key=lambda pair: pair.truth)
    opposed = [(base, source) for base, source in zip(pairs, pairs[::-1], strict=True) if base.truth != source.truth]
    layers = range(max(1, model.layers // 3), max(2, model.layers * 5 // 6), max(1, model.layers // 12))

    def compute() -> int:
        effects = patching_effects(model, run_counterfactuals(model, prompt, opposed), layers, [SITE])
        return deepest_effective(layers, effects.mean((0, 2)))

    return cache.remembered(cache.key("layer", model.identity, prompt), int, compute)


def _mapped_layers(model: Model, chosen: Collection[int]) -> list[int]:
    stride = max(1, model.layers // 12)
    layers = sorted(set(chosen or range(stride, model.layers, stride)))
    if not 0 < layers[0] <= layers[-1] < model.layers:
        raise InputError(f"The layers must be from 1 to {model.layers - 1} for {model.name}.")
    return layers


def _cells(
    layers: Sequence[int], patching: dict[str, np.ndarray], residuals: np.ndarray, values: np.ndarray
) -> list[MapCell]:
    """`patching` has each cue's effects. Probes for the cues' `values` are tested on the last quarter of the pairs."""
    cut = len(values) * 3 // 4
    cells = []
    for row, layer in enumerate(layers):
        for column, token in enumerate(TOKENS):
            features = residuals[:, row, column]
            readings = fit_probe(features[:cut], values[:cut]).read(features[cut:])
            for i, (cue, effects) in enumerate(patching.items()):
                probed = r_squared(values[cut:, i], readings[:, i])
                cells.append(MapCell(cue, layer, token, mean(effects[:, row, column]), probed))
    return cells


def _map(
    job: Job, model: Model, made_for: Provenance, recipe: Recipe, n: int, probed: int, chosen: Collection[int]
) -> Maps:
    cues = list(variables_in(recipe.setting).named)
    drawn = [pairs for cue in cues for pairs in draw_counterfactuals(recipe, cue, n)]
    layers = _mapped_layers(model, chosen)
    pairs = recipe.studied.pairs(probed)

    @functools.cache
    def counterfactuals() -> list[Counterfactual]:
        return run_counterfactuals(model, made_for.prompt, drawn)

    def patch(span: range) -> Arrays:
        return {"effects": patching_effects(model, counterfactuals()[span.start : span.stop], layers)}

    def read(span: range) -> Arrays:
        return {"residuals": _residuals(model, made_for.prompt, pairs[span.start : span.stop], layers)}

    def by_cue(rows: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(cues, np.split(rows, len(cues)), strict=True))

    effects = job.gather("Patching", len(drawn), _PATCHED_A_SHARD, patch)["effects"]
    residuals = job.gather("Reading activations", probed, _PROBED_A_SHARD, read)["residuals"]
    heads = None
    if model.heads:
        at_site = effects[:, :, list(TOKENS).index(SITE)].mean(0)
        heads = trace_heads(job, model, counterfactuals(), Place(deepest_effective(layers, at_site), SITE), recipe.seed)
    cells = _cells(layers, by_cue(effects), residuals, variable_array(pairs))
    natural = by_cue(np.array([counterfactual.whole for counterfactual in counterfactuals()]))
    return Maps(made_for, recipe.setting, recipe.seed, cells, {cue: mean(natural[cue]) for cue in cues}, heads)


def map_decision(
    model: Model,
    n: int = 16,
    seed: int = 0,
    *,
    probed: int = 240,
    setting: str = "metric-length",
    layers: Collection[int] = (),
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Maps:
    """Patch `n` pairs for each cue, fit and test probes on `probed` pairs, and find the heads. The result is saved.

    Without `layers`, about twelve are mapped.
    """
    within(PatchedPairs, n)
    within(ProbedPairs, probed)
    recipe = Recipe(setting, seed)
    made_for = Provenance(model.identity, as_directed(prompt, model))
    inputs = (recipe, n, probed, sorted(set(layers)))

    def compute(job: Job) -> Maps:
        # The store holds the latest maps under its name. The cache also answers for earlier ones.
        key = cache.key("maps", made_for, *inputs)
        return cache.remembered(key, Maps, lambda: _map(job, model, made_for, recipe, n, probed, layers))

    return library.get_or_run(Maps, made_for, inputs, compute, progress)
