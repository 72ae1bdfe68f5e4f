"""Fit the two cues' subspaces for a model and prompt, on balanced interventions.

On natural interventions DAS scores higher but learns little more than the unit's sign.
"""

import random
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from numlens.comparison.activations import ROTATION, Pool, cue_array
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import Placed, ask, run_rows
from numlens.comparison.scoring import edited_decisions
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.quantities.generate import NATURAL_RANGE
from numlens.store.jobs import Job
from numlens.subspaces import das, interventions
from numlens.subspaces.stored import CUES, About, Subspaces

RANK = 8
BATCH = 16
_BASE_FAMILIES = 120  # their traces stay in memory; any pair of the pool may be a source
_COMPONENTS = 256


def fit(
    job: Job, model: Model, prompt: Prompt, pool: Pool, residuals: np.ndarray, layer: int, steps: int, seed: int
) -> Subspaces:
    """`residuals` are the pool's, at the site and entering `layer`."""
    cues = cue_array(pool.pairs)
    is_base = pool.families < _BASE_FAMILIES
    is_base[1::2] = False  # neighbours in a family differ little
    share = -(-steps * BATCH // len(ROTATION))
    schedule = []
    for turn, name in enumerate(ROTATION):
        own = pool.settings == name
        schedule += interventions.draw(
            cues, np.flatnonzero(own & is_base), np.flatnonzero(own), share, "balanced", (seed, turn)
        )
    random.Random(seed).shuffle(schedule)
    sources = model.tensor(residuals)

    @cache
    def bases() -> dict[int, Placed]:
        indices, placed = np.flatnonzero(is_base), {}
        for row in run_rows(model, [ask(model, prompt, pool.pairs[i]) for i in indices], "decision"):
            next(iter(row.values())).trace.forget_below(layer)
            placed.update({int(indices[i]): one for i, one in row.items()})
            job.progress("Running the base pairs", len(placed), len(indices))
        return placed

    def objective(subspaces: Tensor, step: int) -> Tensor:
        batch = schedule[step * BATCH : (step + 1) * BATCH]
        cases = []
        for one in batch:
            base = bases()[one.base]
            cases.append(
                (base, [Edit(layer, base.site, partial(das.interchange, subspaces, sources[list(one.sources)]))])
            )
        return edited_decisions(model, cases) * model.tensor(
            [prompt.sign * (2 * one.first_is_larger - 1) for one in batch]
        )

    start = das.random_bases(residuals.shape[1], len(CUES), RANK, seed).to(sources.device)
    learned = das.train(job, objective, start, steps)[0].cpu().numpy()
    quantities = [quantity for pair in pool.pairs for quantity in (pair.first, pair.second)]
    about = About(
        Provenance(model.identity, prompt),
        layer,
        len(pool.pairs),
        steps,
        seed,
        units=tuple(sorted({quantity.unit for quantity in quantities})),
        spellings=tuple(sorted({quantity.text.partition(" ")[2] for quantity in quantities})),
        numerals=NATURAL_RANGE,
    )
    return describe(about, learned, residuals, cues)


def describe(about: About, bases: np.ndarray, residuals: np.ndarray, cues: np.ndarray) -> Subspaces:
    """Add to the bases what edits need: the mean, each cue's direction, and the covariance for controls."""
    mean = residuals.mean(0)
    centred = residuals - mean
    slopes = np.linalg.lstsq(cues - cues.mean(0), centred)[0]  # (cue, width): the change for one decade
    dials = np.einsum("vdr,vr->vd", bases, np.einsum("vd,vdr->vr", slopes, bases))
    _, sizes, axes = torch.linalg.svd(torch.from_numpy(centred), full_matrices=False)
    spread = (sizes[:, None] * axes)[:_COMPONENTS].numpy() / np.sqrt(len(centred))
    return Subspaces(about, bases, mean, dials.astype(np.float32), spread.astype(np.float16))
