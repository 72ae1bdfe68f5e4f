"""Where a cue can be read and where it is used: probes and activation patching, by layer and named token."""

from functools import cache as memo

import numpy as np
import torch

from numlens.comparison.activations import cue_array
from numlens.comparison.named_tokens import SITE, TOKENS
from numlens.comparison.positions import nodes
from numlens.comparison.prompts import Prompt, as_prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import ask, run_rows
from numlens.comparison.scoring import edited_decisions
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.intervals import mean
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.store import cache, jobs
from numlens.store.files import Arrays
from numlens.subspaces.counterfactuals import Twin, draw_twins, run_twins
from numlens.subspaces.findings import Cell, Maps, keep
from numlens.subspaces.heads import trace_heads
from numlens.subspaces.lab import Place
from numlens.subspaces.locate import deepest_effective
from numlens.subspaces.probes import fit_probe, r_squared
from numlens.subspaces.stored import CUES

MAX_TWINS, MAX_PROBED = 200, 5000


def _residuals(model: Model, prompt: Prompt, pairs: list[Pair], layers: range) -> Arrays:
    found = {}
    for row in run_rows(model, [ask(model, prompt, pair) for pair in pairs], "decision"):
        for i, placed in row.items():
            named = list(nodes(model, placed, pairs[i]).values())
            found[i] = torch.stack([placed.trace.residuals[layer][named] for layer in layers])
    return {"residuals": torch.stack([found[i] for i in range(len(pairs))]).float().cpu().numpy()}


def patching_effects(model: Model, twins: list[Twin], layers: range) -> np.ndarray:
    """(twins, layers, tokens): nats towards the source's answer."""
    effects = torch.zeros(len(twins), len(layers), len(TOKENS))
    for row, layer in enumerate(layers):
        cases = [(twin.base.placed, [twin.patch(Place(layer, token))]) for twin in twins for token in TOKENS]
        for i, after in enumerate(edited_decisions(model, cases).view(len(twins), -1).cpu()):
            effects[i, row] = twins[i].effect(after)
    return effects.numpy()


def map_decision(
    model: Model,
    n: int = 16,
    seed: int = 0,
    *,
    probed: int = 240,
    setting: str = "metric-length",
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Maps:
    """Patch `n` pairs for each cue, fit and test probes on `probed` pairs, and find the heads. Saves the result."""
    if not (2 <= n <= MAX_TWINS and 30 <= probed <= MAX_PROBED):
        raise InputError(f"A map patches 2 to {MAX_TWINS} pairs a cue, and probes 30 to {MAX_PROBED:,} pairs.")
    recipe, asked = Recipe(setting, seed), as_prompt(prompt, model)
    made_for = Provenance(model.identity, asked)
    inputs = (made_for, recipe, n, probed)

    def compute() -> Maps:
        drawn = [twin for cue in CUES for twin in draw_twins(recipe, cue, n)]
        stride = max(1, model.layers // 12)
        layers, pairs = range(stride, model.layers, stride), recipe.pairs(probed)
        twins = memo(lambda: run_twins(model, asked, drawn))
        with jobs.job("map", *inputs, progress=progress) as job:
            effects = job.gather(
                "Patching",
                2 * n,
                4,
                lambda at: {"effects": patching_effects(model, twins()[at.start : at.stop], layers)},
            )["effects"]
            residuals = job.gather(
                "Reading activations",
                probed,
                48,
                lambda at: _residuals(model, asked, pairs[at.start : at.stop], layers),
            )["residuals"]
            layer = deepest_effective(np.array(layers), effects[:, :, list(TOKENS).index(SITE)].mean(0))
            heads = trace_heads(job, model, twins(), Place(layer, SITE), seed) if model.heads else None
        cues, cut, cells = cue_array(pairs), probed * 3 // 4, []
        for row, column in np.ndindex(effects.shape[1:]):
            read = fit_probe(residuals[:cut, row, column], cues[:cut]).read(residuals[cut:, row, column])
            for i, cue in enumerate(CUES):
                patched, probe = mean(effects[i * n : (i + 1) * n, row, column]), r_squared(cues[cut:, i], read[:, i])
                cells.append(Cell(cue, layers[row], list(TOKENS)[column], patched, probe))
        whole = {cue: mean([twin.whole for twin in twins()[i * n : (i + 1) * n]]) for i, cue in enumerate(CUES)}
        return Maps(made_for, recipe.setting, seed, cells, whole, heads)

    found = cache.remembered(cache.key("maps", *inputs), Maps, compute)
    keep(found)
    return found
