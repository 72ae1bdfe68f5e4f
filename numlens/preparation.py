"""Fit what a model and prompt lack: the cues' subspaces and the neuron atlas. One resumable job does both."""

from dataclasses import dataclass, replace

import numpy as np

from numlens import fitted
from numlens.comparison.activations import at_site, draw_pool
from numlens.comparison.prompts import Prompt, as_prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import ask, count_tokens
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.neurons import comparison_atlas
from numlens.neurons.atlas import Atlas
from numlens.progress import Progress, silent
from numlens.quantities import read_pair
from numlens.quantities.settings import PUBLISHED
from numlens.store import jobs
from numlens.subspaces import fitting, locate
from numlens.subspaces.evaluation import evaluate_subspaces
from numlens.subspaces.stored import Subspaces


@dataclass(frozen=True)
class Size:
    families: int  # of about seven training pairs each
    steps: int  # of DAS
    tests: dict[str, int]  # held-out interventions, by setting


SIZES = {
    "quick": Size(120, 100, {"metric-length": 90}),
    "standard": Size(600, 400, {name: 300 if name == "metric-length" else 60 for name in PUBLISHED}),
}


@dataclass(frozen=True)
class Prepared:
    subspaces: Subspaces
    atlas: Atlas | None  # None for a model without dense MLPs


def expected_seconds(model: Model, prompt: Prompt, size: str = "standard") -> float:
    """A rough figure, from how many whole questions' worth of tokens each stage takes on the default model."""
    plan = SIZES[size]
    question = count_tokens(model, [ask(model, prompt, read_pair("110 cm", "1.2 m"))])
    return model.seconds_for(question * (300 + 1.2 * plan.families + 5 * plan.steps + 2 * sum(plan.tests.values())))


def prepare(
    model: Model,
    prompt: Prompt | None = None,
    size: str | Size = "standard",
    *,
    layer: int | None = None,
    seed: int = 0,
    again: bool = False,
    progress: Progress = silent,
) -> Prepared:
    """Fit and save what is missing or, with `again`, everything. The layer is found by patching unless given."""
    if isinstance(size, str) and size not in SIZES:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(SIZES)}.")
    size, prompt = SIZES[size] if isinstance(size, str) else size, as_prompt(prompt)
    made_for = Provenance(model.identity, prompt)
    subspaces, atlas = (None, None) if again else (fitted.find_subspaces(made_for), fitted.find_atlas(made_for))
    if subspaces and (atlas or not model.neurons):
        return Prepared(subspaces, atlas)
    if layer is not None and not 0 < layer < model.layers:
        raise InputError(f"The layer must be from 1 to {model.layers - 1} for {model.name}.")

    with jobs.job("preparation", made_for, size, layer, seed, progress=progress) as job:
        if layer is None:
            progress("Finding the layer", 0, 1)
            layer = locate.deepest_effective(**job.shard("layers", lambda: locate.patching_effects(model, prompt)))
        pool, site_layer = draw_pool(size.families, seed), layer
        shards = list(
            job.shards(
                "Reading activations",
                len(pool.pairs),
                140,
                lambda at: at_site(
                    model, prompt, pool.pairs[at.start : at.stop], site_layer, neurons=model.neurons > 0
                ),
            )
        )
        if atlas is None and model.neurons:
            atlas = comparison_atlas.build(job, made_for, pool, [shard["neurons"] for shard in shards])
            atlas.save(made_for.own_path("atlas"))
        residuals = np.concatenate([shard["residual"] for shard in shards])
        del shards  # gigabytes of neurons
        if subspaces is None:
            subspaces = fitting.fit(job, model, prompt, pool, residuals, layer, size.steps, seed)
            tests = [
                evaluate_subspaces(model, subspaces, n, seed, setting=name, progress=progress)
                for name, n in size.tests.items()
            ]
            subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(tests)))
            subspaces.save(made_for.own_path("subspaces"))
    return Prepared(subspaces, atlas)
