"""Interchange intervention accuracy on test pairs, judged by the sign of the whole margin."""

from functools import partial

import numpy as np

from numlens.comparison.activations import at_site, cue_array
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import ask, run
from numlens.comparison.scoring import edited_margins, score_unedited
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.intervals import proportion
from numlens.progress import Progress, silent
from numlens.quantities.generate import THIRDS, Recipe, third
from numlens.store import cache, jobs
from numlens.store.files import Arrays
from numlens.subspaces import das, interventions
from numlens.subspaces.interventions import Mix
from numlens.subspaces.stored import CUES, Evaluation, Subspaces

_CANDIDATES = 1500  # test pairs that bases and sources are drawn from
_SHARD = 15


def evaluate_subspaces(
    model: Model,
    subspaces: Subspaces,
    n: int = 300,
    seed: int = 0,
    *,
    setting: str = "metric-length",
    mix: Mix = "balanced",
    progress: Progress = silent,
) -> Evaluation:
    """Swap both cues in from other pairs, `n` times, and count how often the model answers as they imply."""
    prompt, layer = subspaces.about.made_for.prompt, subspaces.about.layer
    subspaces.about.made_for.require(Provenance(model.identity, prompt), "This subspace file")
    if n < 1:
        raise InputError("n must be at least 1.")
    recipe = Recipe(setting, seed)
    inputs = (model.identity, prompt, subspaces.digest, n, recipe, mix)

    def compute() -> Evaluation:
        pairs = recipe.pairs(_CANDIDATES, "test")
        cues, everyone = cue_array(pairs), np.arange(len(pairs))
        if mix == "balanced" and not 0 < np.abs(cues[:, 1]).min() < np.abs(cues[:, 0]).max() - 0.1:
            raise InputError(f"{setting} has no pairs of each third, so no balanced set. Choose other units.")
        drawn = interventions.draw(cues, everyone, everyone, n, mix, seed)

        def margins(span: range) -> Arrays:
            batch = drawn[span.start : span.stop]
            placed = run(model, [ask(model, prompt, pairs[one.base]) for one in batch])
            sources = at_site(model, prompt, [pairs[i] for one in batch for i in one.sources], layer)["residual"]
            swapped_in = model.tensor(sources).view(len(batch), len(CUES), -1)
            random = das.random_bases(len(subspaces.mean), len(CUES), subspaces.rank, seed + span.start + 1)
            found = {"none": score_unedited(model, placed).margins}
            for name, bases in (("learned", model.tensor(subspaces.bases)), ("random", model.tensor(random))):
                edits = [
                    [Edit(layer, p.site, partial(das.interchange, bases, s))]
                    for p, s in zip(placed, swapped_in, strict=True)
                ]
                found[name] = edited_margins(model, list(zip(placed, edits, strict=True)))
            return {name: values.cpu().numpy() for name, values in found.items()}

        with jobs.job("evaluation", *inputs, progress=progress) as job:
            found = job.gather(f"Testing the subspaces on {setting}", n, _SHARD, margins)
        wanted = np.array([one.first_is_larger for one in drawn])
        hits = {name: (prompt.sign * values > 0) == wanted for name, values in found.items()}
        thirds = np.array([third(one.number, one.unit) for one in drawn])
        return Evaluation(
            recipe.setting,
            mix,
            seed,
            iia=proportion(hits["learned"]),
            thirds={name: proportion(hits["learned"][thirds == name]) for name in THIRDS if name in thirds},
            random_iia=proportion(hits["random"]),
            no_edit=proportion(hits["none"]),
            one_cue={cue: proportion(np.array([getattr(one, cue) > 0 for one in drawn]) == wanted) for cue in CUES},
        )

    return cache.remembered(cache.key("evaluation", *inputs), Evaluation, compute)
