"""Build the atlas for comparisons from a pool's activations at the site."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from numlens.comparison.activations import Pool, at_site, cue_array
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.engine.model import Model
from numlens.neurons.atlas import Atlas, AtlasHeader, Axis, fit_layer
from numlens.neurons.comparison_rules import comparison_rules
from numlens.store.files import Arrays
from numlens.store.jobs import Job

_UNIT = Axis("unit cue", (-9, -4.5, -2.5, -1.25, 0, 1.25, 2.5, 4.5, 9))
_NUMBER = Axis("number cue", (-4, -3, -2, -1, 0, 1, 2, 3, 4))


def label_pool(job: Job, model: Model, prompt: Prompt, pool: Pool) -> Atlas:
    """Read every neuron on a pool's pairs, label them, and save the atlas."""
    shards = job.shards(
        "Reading activations",
        len(pool.pairs),
        140,
        lambda at: at_site(model, prompt, pool.pairs[at.start : at.stop], 0, neurons=True),
    )
    made_for = Provenance(model.identity, prompt)
    atlas = build(job, made_for, pool, [shard["neurons"] for shard in shards])
    atlas.save(made_for.own_path("atlas"))
    return atlas


def build(job: Job, made_for: Provenance, pool: Pool, activations: Sequence[np.ndarray]) -> Atlas:
    """`activations` are the pool's, in shards of (pairs, layers, neurons)."""
    rules = comparison_rules(pool.pairs)
    satisfied = np.array(list(rules.values()))
    held_out = pool.families % 25 >= 18  # whole families, and a cycle that meets every setting and spelling
    number, unit = cue_array(pool.pairs).T
    width = len(_NUMBER.edges) - 1
    cells = np.arange((len(_UNIT.edges) - 1) * width)[:, None] == _UNIT.bins(unit) * width + _NUMBER.bins(number)

    def layer(span: range) -> Arrays:
        fitted = fit_layer(np.concatenate([shard[:, span.start] for shard in activations]), satisfied, held_out, cells)
        return {name: array[None] for name, array in fitted.items()}

    about = AtlasHeader(
        made_for, tuple(rules), len(pool.pairs), int(held_out.sum()), _UNIT, _NUMBER, tuple(cells.sum(1).tolist())
    )
    here = replace(job, workers=None)  # sending all the activations would take longer than the fit
    return Atlas(about, here.gather("Labelling neurons", activations[0].shape[1], 1, layer))
