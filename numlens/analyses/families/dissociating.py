"""Test families of neurons, and the map of patches, on pairs that no fit has seen."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from numlens.analyses.families.crossed import crossed_pairs, cue_weights
from numlens.analyses.families.dissociation import CUES, DISSOCIATIONS, NOTHING, CueWeight, Dissociation, MapCheck
from numlens.analyses.families.sorting import fit_families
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
from numlens.task.positions import PairRun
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
    model: Model,
    *,
    prompt: Prompt | str | None = None,
    size: str | HeldOut = "standard",
    again: bool = False,
    progress: Progress = silent,
) -> Dissociation:
    """Each cue's weight with each family silenced, and the map against real patches.

    The result is saved, and calling this again resumes or reopens it, unless you ask for it `again`.
    """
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

    def compute(job: Job) -> Dissociation:
        weights = []
        for name, (pairs, cues) in sets.items():
            weights += _weights(job, model, families, name, pairs, cues)
        return Dissociation(made_for, families.digest, weights, _maps(job, model, made_for.prompt, plan.maps))

    def fits(saved: Dissociation) -> bool:
        set_sizes = {row.pairs: row.weight.n for row in saved.weights}
        return (
            (saved.made_for, saved.families) == (made_for, families.digest)
            and set_sizes == {name: len(pairs) for name, (pairs, _) in sets.items()}
            and all(check.correlation.n == plan.maps for check in saved.maps)
        )

    inputs = (made_for, families.digest, plan)
    return DISSOCIATIONS.get_or_run(made_for.name("dissociation"), inputs, compute, progress, again, fits=fits)


def _weights(
    job: Job, model: Model, families: Families, name: str, pairs: list[Pair], cues: tuple[str, ...]
) -> list[CueWeight]:
    holds = {
        NOTHING: [],
        **{cue: families.held([cue]) for cue in CUES},
        **{f"random, as {cue}": families.held([cue], draw=0) for cue in CUES},
    }
    prompt = families.about.made_for.prompt
    weights = cue_weights(job, f"Silencing on {name}", model, prompt, pairs, list(holds.values()))
    rows = []
    for column, (silenced, held) in enumerate(holds.items()):
        neurons = sum(len(place.indices) for place in held)
        for index, cue in enumerate(cues):
            resampled = weights[:, column, index]
            weight = bootstrapped(resampled, len(pairs))
            change = bootstrapped(resampled - weights[:, 0, index], len(pairs))
            if weight and change:
                rows.append(CueWeight(name, silenced, neurons, cue, weight, change))
    return rows


def _patched(model: Model, prompt: Prompt, pair: Pair, seed: int) -> Arrays:
    """Some cells' real changes of margin, their estimates for each of _STEPS, and the tokens that those cost."""
    (placed,) = run(model, [ask(model, prompt, pair)])
    asked = PairRun(model, pair, placed)
    source = default_source(pair)
    rng = np.random.default_rng(seed)
    layers = [int(rng.choice(band)) for band in np.array_split(range(model.layers), min(_BANDS, model.layers))]

    unpatched = score_unedited(model, [placed]).margins
    real = []
    for layer in layers:
        patches = [(placed, [routes.patch(asked, layer, token, source)]) for token in TOKENS]
        real.append((edited_margins(model, patches) - unpatched).cpu().numpy())
    estimates = [np.array(routes.flow(asked, source, steps).effects)[layers].ravel() for steps in _STEPS]

    rerun_tokens = len(placed.under([routes.patch(asked, 0, "first-numeral", source)]).split()[1])
    source_tokens = len(placed.trace.tree.path(placed.decision))  # as many as the pair has to its decision
    pair_tokens = count_tokens(model, [placed.question, ask(model, prompt, pair, swapped=True)])
    return {
        "real": np.concatenate(real)[None],
        "estimates": np.array([estimates]),
        "tokens": (source_tokens + 2 * rerun_tokens * np.array([_STEPS])) / pair_tokens,
    }


def _maps(job: Job, model: Model, prompt: Prompt, n: int) -> list[MapCheck]:
    pairs = Recipe(sampling="balanced").pairs(n, "test")
    patched = job.gather("Patching", n, 1, lambda span: _patched(model, prompt, pairs[span.start], span.start))
    real = patched["real"].ravel()
    resampled = np.repeat(resamples(n), len(real) // n, axis=1)  # whole pairs are resampled
    checks = []
    for index, steps in enumerate(_STEPS):
        estimates = patched["estimates"][:, index].ravel()
        covariances = np.array([np.cov(real, estimates, aweights=weights) for weights in resampled])
        with np.errstate(invalid="ignore"):  # where no patch does anything, there is no correlation
            correlations = covariances[:, 0, 1] / np.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])
        correlation = bootstrapped(correlations, n)
        if correlation:
            checks.append(MapCheck(steps, correlation, len(real), float(patched["tokens"][:, index].mean())))
    return checks


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """Fit a model's families and test them, for the results that ship."""
    families = fit_families(model, progress=progress)
    made_for = families.about.made_for
    families_path = out / made_for.file_name("families")
    families.save(families_path)
    dissociation = dissociate(model, again=True, progress=progress)
    return [families_path, DISSOCIATIONS.record(made_for.name("dissociation"), dissociation, out)]
