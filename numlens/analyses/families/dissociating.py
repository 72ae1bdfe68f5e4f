"""Test families of neurons, and the map of patches, on pairs that no fit has seen."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from numlens.analyses.families.crossed import crossed_pairs, cue_weights
from numlens.analyses.families.dissociation import CUES, DISSOCIATIONS, NOTHING, CueWeight, Dissociation, MapCheck
from numlens.analyses.families.sorting import fit_families
from numlens.core import jobs
from numlens.core.files import Arrays
from numlens.core.intervals import bootstrapped, resamples
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.families import Families, require_families
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.task import routes
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import Asked
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, count_tokens, run
from numlens.task.scoring import edited_margins, score_unedited
from numlens.task.sources import default_source

_STEPS = (1, 2, 4)
_BANDS = 3  # of depth; a pair is patched at every named token of one random layer in each


@dataclass(frozen=True)
class HeldOut:
    """How many blocks of four pairs each set has, and how many pairs check the map."""

    lengths: int
    close: int
    masses: int
    maps: int
    times: int = 0


HELD_OUT = {"quick": HeldOut(8, 4, 4, 3), "standard": HeldOut(16, 6, 6, 6, 6), "large": HeldOut(100, 50, 50, 40, 50)}


def dissociate(
    model: Model, *, prompt: Prompt | str | None = None, size: str | HeldOut = "standard", progress: Progress = silent
) -> Dissociation:
    """Each cue's weight with each family silenced, and the map against real patches. It is saved; the job resumes."""
    if isinstance(size, str) and size not in HELD_OUT:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(HELD_OUT)}.")
    plan = HELD_OUT[size] if isinstance(size, str) else size
    made_for = Provenance(model.identity, as_prompt(prompt, model))
    families = require_families(made_for)
    sets = {
        "metric lengths": (crossed_pairs(["metric-length"], plan.lengths, "test"), CUES),
        "lengths in equal or close units": (crossed_pairs(["metric-length"], plan.close, "test", True), CUES[:1]),
        "metric masses": (crossed_pairs(["metric-mass"], plan.masses, "test"), CUES),
    }
    if plan.times:
        sets["times"] = (crossed_pairs(["time"], plan.times, "test"), CUES)
    with jobs.job("dissociation", made_for, families.digest, plan, progress=progress, saves=True) as job:
        weights = [row for name, own in sets.items() for row in _weights(job, model, families, name, *own)]
        found = Dissociation(made_for, families.digest, weights, _maps(job, model, made_for.prompt, plan.maps))
        with DISSOCIATIONS.saving(made_for.name("dissociation")) as path:
            found.save(path)
    return found


def _weights(
    job: Job, model: Model, families: Families, name: str, pairs: list[Pair], cues: tuple[str, ...]
) -> list[CueWeight]:
    holds = {
        NOTHING: [],
        **{cue: families.held([cue]) for cue in CUES},
        **{f"random, as {cue}": families.held([cue], draw=0) for cue in CUES},
    }
    prompt, rows = families.about.made_for.prompt, []
    weights = cue_weights(job, f"Silencing on {name}", model, prompt, pairs, list(holds.values()))
    for column, (silenced, held) in enumerate(holds.items()):
        for i, cue in enumerate(cues):
            own = weights[:, column, i]
            weight, change = (bootstrapped(values, len(pairs)) for values in (own, own - weights[:, 0, i]))
            if weight and change:
                rows.append(CueWeight(name, silenced, sum(len(one.indices) for one in held), cue, weight, change))
    return rows


def _patched(model: Model, prompt: Prompt, pair: Pair, seed: int) -> Arrays:
    """Some cells' real changes of margin, their estimates for each of _STEPS, and the tokens that those cost."""
    (placed,), source = run(model, [ask(model, prompt, pair)]), default_source(pair)
    asked, rng = Asked(model, pair, placed), np.random.default_rng(seed)
    layers = [int(rng.choice(band)) for band in np.array_split(range(model.layers), min(_BANDS, model.layers))]
    real = [
        edited_margins(model, [(placed, [routes.patch(asked, layer, token, source)]) for token in TOKENS])
        - score_unedited(model, [placed]).margins
        for layer in layers
    ]
    rerun = len(placed.under([routes.patch(asked, 0, "first-numeral", source)]).split()[1])
    forward = len(placed.trace.tree.path(placed.decision))  # the source has as many
    whole = count_tokens(model, [placed.question, ask(model, prompt, pair, swapped=True)])
    return {
        "real": np.concatenate([row.cpu().numpy() for row in real])[None],
        "estimates": np.array([[np.array(routes.flow(asked, source, n).effects)[layers].ravel() for n in _STEPS]]),
        "tokens": (forward + 2 * rerun * np.array([_STEPS])) / whole,
    }


def _maps(job: Job, model: Model, prompt: Prompt, n: int) -> list[MapCheck]:
    pairs = Recipe(sampling="balanced").pairs(n, "test")
    found = job.gather("Patching", n, 1, lambda at: _patched(model, prompt, pairs[at.start], at.start))
    real, checks = found["real"].ravel(), []
    weights = np.repeat(resamples(n), len(real) // n, axis=1)  # whole pairs are resampled
    for i, steps in enumerate(_STEPS):
        spreads = np.array([np.cov(real, found["estimates"][:, i].ravel(), aweights=own) for own in weights])
        with np.errstate(invalid="ignore"):  # where no patch does anything, there is no correlation
            correlations = spreads[:, 0, 1] / np.sqrt(spreads[:, 0, 0] * spreads[:, 1, 1])
        if correlation := bootstrapped(correlations, n):
            checks.append(MapCheck(steps, correlation, len(real), float(found["tokens"][:, i].mean())))
    return checks


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """Fit a model's families and test them, for the results that ship."""
    families = fit_families(model, progress=progress)
    made_for = families.about.made_for
    paths = [out / f"{made_for.name('families')}.safetensors", out / f"{made_for.name('dissociation')}.json"]
    families.save(paths[0])
    dissociate(model, progress=progress).save(paths[1])
    return paths
