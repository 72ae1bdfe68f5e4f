"""Where a cue can be read and where it is used: probes and activation patching, by layer and named token."""

from collections.abc import Collection, Sequence
from functools import cache as memo

import numpy as np
import torch

from numlens.analyses.subspaces.counterfactuals import MAX_TWINS, Twin, draw_twins, run_twins, trace_heads
from numlens.analyses.subspaces.findings import MapCell, Maps
from numlens.analyses.subspaces.lab import Place
from numlens.analyses.subspaces.library import keep_finding
from numlens.analyses.subspaces.probes import fit_probe, r_squared
from numlens.core import cache, jobs
from numlens.core.files import Arrays
from numlens.core.intervals import mean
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

MAX_PROBED = 5000
_LOCATING_PAIRS = 24
_ENOUGH = 0.6  # of the best layer's effect


def _residuals(model: Model, prompt: Prompt, pairs: list[Pair], layers: Sequence[int]) -> Arrays:
    found = {}
    for row in run_rows(model, [ask(model, prompt, pair) for pair in pairs], "decision"):
        for i, placed in row.items():
            named = list(nodes(model, placed, pairs[i]).values())
            found[i] = torch.stack([placed.trace.residuals[layer][named] for layer in layers])
    return {"residuals": torch.stack([found[i] for i in range(len(pairs))]).float().cpu().numpy()}


def patching_effects(
    model: Model, twins: list[Twin], layers: Sequence[int], tokens: Collection[str] = TOKENS
) -> np.ndarray:
    """(twins, layers, tokens): nats towards the source's answer."""
    effects = torch.zeros(len(twins), len(layers), len(tokens))
    for row, layer in enumerate(layers):
        cases = [(twin.base.placed, [twin.patch(Place(layer, token))]) for twin in twins for token in tokens]
        for i, after in enumerate(edited_decisions(model, cases).view(len(twins), -1).cpu()):
            effects[i, row] = twins[i].effect(after)
    return effects.numpy()


def deepest_effective(layers: Sequence[int], effects: np.ndarray) -> int:
    """A deeper layer has had longer to compute the cues, and an edit there reruns less."""
    return int(np.array(layers)[effects >= min(effects.max(), _ENOUGH * effects.max())][-1])


def choose_layer(model: Model, prompt: Prompt) -> int:
    """The layer for DAS: the deepest at which the site of a pair with the other answer still moves the decision."""
    pairs = sorted(Recipe().pairs(_LOCATING_PAIRS, "validation"), key=lambda pair: pair.truth)
    opposed = [(base, source) for base, source in zip(pairs, pairs[::-1], strict=True) if base.truth != source.truth]
    layers = range(max(1, model.layers // 3), max(2, model.layers * 5 // 6), max(1, model.layers // 12))

    def compute() -> int:
        effects = patching_effects(model, run_twins(model, prompt, opposed), layers, [SITE])
        return deepest_effective(layers, effects.mean((0, 2)))

    return cache.remembered(cache.key("layer", model.identity, prompt), int, compute)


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
    """Patch `n` pairs for each cue, fit and test probes on `probed` pairs, and find the heads. Saves the result.

    Without `layers`, about twelve are mapped.
    """
    if not (2 <= n <= MAX_TWINS and 30 <= probed <= MAX_PROBED):
        raise InputError(f"A map patches 2 to {MAX_TWINS} pairs a cue, and probes 30 to {MAX_PROBED:,} pairs.")
    recipe, asked = Recipe(setting, seed), as_directed(prompt, model)
    made_for = Provenance(model.identity, asked)
    inputs, names = (made_for, recipe, n, probed, sorted(set(layers))), variables_in(recipe.setting).named

    def compute() -> Maps:
        drawn = [twin for cue in names for twin in draw_twins(recipe, cue, n)]
        stride = max(1, model.layers // 12)
        mapped, pairs = sorted(set(layers or range(stride, model.layers, stride))), recipe.studied.pairs(probed)
        if not 0 < mapped[0] <= mapped[-1] < model.layers:
            raise InputError(f"The layers must be from 1 to {model.layers - 1} for {model.name}.")
        twins = memo(lambda: run_twins(model, asked, drawn))
        with jobs.job("map", *inputs, progress=progress, saves=True) as job:
            effects = job.gather(
                "Patching",
                len(drawn),
                4,
                lambda at: {"effects": patching_effects(model, twins()[at.start : at.stop], mapped)},
            )["effects"]
            residuals = job.gather(
                "Reading activations",
                probed,
                48,
                lambda at: _residuals(model, asked, pairs[at.start : at.stop], mapped),
            )["residuals"]
            layer = deepest_effective(mapped, effects[:, :, list(TOKENS).index(SITE)].mean(0))
            heads = trace_heads(job, model, twins(), Place(layer, SITE), seed) if model.heads else None
        cues, cut, cells = variable_array(pairs), probed * 3 // 4, []
        for row, column in np.ndindex(effects.shape[1:]):
            read = fit_probe(residuals[:cut, row, column], cues[:cut]).read(residuals[cut:, row, column])
            for i, cue in enumerate(names):
                patched, probe = mean(effects[i * n : (i + 1) * n, row, column]), r_squared(cues[cut:, i], read[:, i])
                cells.append(MapCell(cue, mapped[row], list(TOKENS)[column], patched, probe))
        whole = {cue: mean([twin.whole for twin in twins()[i * n : (i + 1) * n]]) for i, cue in enumerate(names)}
        return Maps(made_for, recipe.setting, seed, cells, whole, heads)

    found = cache.remembered(cache.key("maps", *inputs), Maps, compute)
    return keep_finding(found)
