"""Test families of neurons, and the map of patches, on pairs that no fit has seen.

The logit difference at the decision token is regressed on both cues. A cue's weight is its coefficient, in nats for
each standard deviation, and intervals resample whole blocks of pairs. Distant units swamp the numerals, so the number's
weight is also measured where the units are equal or one decade apart.
"""

from dataclasses import dataclass
from pathlib import Path

from numlens.analyses.families.checking import check_pairs
from numlens.analyses.families.crossed import crossed_pairs, cue_weights
from numlens.analyses.families.dissociation import CUES, DISSOCIATIONS, NOTHING, CueWeight, Dissociation
from numlens.analyses.families.sorting import fit_families
from numlens.core.intervals import bootstrapped
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.families import Families, require_families
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class HeldOut:
    """How many blocks of four pairs each set has, and how many typed pairs check the map and the account."""

    lengths: int
    close: int
    masses: int
    maps: int
    times: int = 0


HELD_OUT = {"quick": HeldOut(8, 4, 4, 3), "standard": HeldOut(16, 6, 6, 6, 6), "large": HeldOut(64, 24, 24, 45, 24)}


def dissociate(
    model: Model,
    *,
    prompt: Prompt | str | None = None,
    size: str | HeldOut = "standard",
    again: bool = False,
    progress: Progress = silent,
) -> Dissociation:
    """Each cue's weight with each family silenced, and a pair's account and map against real edits.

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
        maps, account = check_pairs(job, model, families, plan.maps)
        return Dissociation(made_for, families.digest, weights, maps, account, plan.maps)

    def fits(saved: Dissociation) -> bool:
        set_sizes = {row.pairs: row.weight.n for row in saved.weights}
        return (
            (saved.made_for, saved.families) == (made_for, families.digest)
            and set_sizes == {name: len(pairs) for name, (pairs, _) in sets.items()}
            and saved.typed_pairs == plan.maps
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


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """Fit a model's families and test them, for the results that ship."""
    families = fit_families(model, progress=progress)
    made_for = families.about.made_for
    families_path = out / made_for.file_name("families")
    families.save(families_path)
    dissociation = dissociate(model, size="large", again=True, progress=progress)
    return [families_path, DISSOCIATIONS.record(made_for.name("dissociation"), dissociation, out)]
