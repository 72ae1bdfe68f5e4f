"""Does the model use a subspace, or can the subspace only steer it?

A subspace can join a direction that holds a cue, but is never read, with one that is read, but never varies. Its dial
then works, and patching or removing it moves the answer, along a path that the model itself leaves dormant. Patching
the whole residual at the same place drives no such path, so every share stands beside that one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from numlens.analyses.subspaces.counterfactuals import MAX_TWINS, draw_twins, favoured, replaced_by
from numlens.analyses.subspaces.evaluation import lab_for
from numlens.analyses.subspaces.findings import DIAL_DECADES, LEAST_NATS, CueUse, DialEffect, Use
from numlens.analyses.subspaces.lab import Change, Lab, Place
from numlens.analyses.subspaces.library import keep_finding
from numlens.core import cache, jobs
from numlens.core.files import Arrays
from numlens.core.intervals import mean, share
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import CUES, Subspaces
from numlens.interventions.cues import cue_edit, random_edit, subspace_node
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.quantities.variables import VARIABLES
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins, score_unedited

TWINS = 20
_SHARD = 10


def _effects(lab: Lab, subspaces: Subspaces, cue: str, twins: list[tuple[Pair, Pair]], seed: int) -> Arrays:
    """Each twin's effects, in nats towards its source's answer. Each twin has random subspaces of its own."""
    place, n = Place(subspaces.about.layer, subspaces.about.token), len(twins)
    held = lab.bases([base for base, _ in twins] + [source for _, source in twins])
    towards = np.array([favoured(*twin) for twin in twins])
    residuals, before = held.residuals(place), held.unedited().cpu().numpy()
    learned, centre = lab.model.tensor(subspaces.bases[subspaces.reading(cue)]), lab.model.tensor(subspaces.mean)
    variables, width, rank = learned.shape
    random = [random_bases(width, variables, rank, seed + i).to(learned) for i in range(n)]

    def scores(changes: Sequence[Change]) -> np.ndarray:
        return held.edited(place, range(len(changes)), changes).cpu().numpy()

    found = {"natural": before[n:] - before[:n], "site": scores(list(map(replaced_by, residuals[n:]))) - before[:n]}
    for name, bases in (("", [learned] * n), ("random_", random)):
        without = scores([partial(interchange, own, centre[None]) for own in bases * 2])
        patches = [partial(interchange, own, source[None]) for own, source in zip(bases, residuals[n:], strict=True)]
        found[f"{name}removed"] = found["natural"] - (without[n:] - without[:n])
        found[f"{name}patched"] = scores(patches) - before[:n]
    return {name: towards * effect for name, effect in found.items()}


def use_in(lab: Lab, subspaces: Subspaces, recipe: Recipe, n: int) -> Use:
    cues = []
    for cue in filter(subspaces.reading, variables_in(recipe.setting).named):
        twins, parts = draw_twins(recipe, cue, n, "test"), []
        for at in range(0, n, _SHARD):
            lab.progress(f"Removing and patching the {VARIABLES[cue].noun}", at, n)
            compute = partial(_effects, lab, subspaces, cue, twins[at : at + _SHARD], recipe.seed + at)
            inputs = (subspaces.digest, subspaces.reading(cue), cue, recipe, at, min(n, at + _SHARD))
            parts.append(lab.remembered(compute, "use", *inputs))
            lab.forget()
        effects = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        natural = effects.pop("natural")
        moves = natural.mean() >= LEAST_NATS
        cues.append(
            CueUse(
                cue,
                mean(natural),
                nats={name: mean(effect) for name, effect in effects.items()},
                shares={name: share(effect, natural) if moves else None for name, effect in effects.items()},
                beyond_random={
                    edit: mean(effects[edit] - effects[f"random_{edit}"]) for edit in ("removed", "patched")
                },
                beyond_site=mean(effects["patched"] - effects["site"]),
            )
        )
    about = subspaces.about
    made_for = Provenance(lab.identity, lab.prompt)
    return Use(
        made_for, subspaces.digest, about.hypothesis, about.layer, about.token, recipe.setting, recipe.seed, cues
    )


def measure_use(
    model: Model,
    subspaces: Subspaces,
    n: int = TWINS,
    seed: int = 0,
    *,
    setting: str = "metric-length",
    dial_pairs: int = 12,
    directions: int = 4,
    progress: Progress = silent,
) -> Use:
    """Remove and patch each cue's subspaces on `n` test twins a cue, and test the dials. Saves the result."""
    if not 2 <= n <= MAX_TWINS or dial_pairs < 2 or directions < 1:
        raise InputError(f"The test takes 2 to {MAX_TWINS} twins a cue, and 2 or more pairs for the dials.")
    found = use_in(lab_for(model, subspaces, progress), subspaces, subspaces.about.recipe(setting, seed), n)
    dials = measure_dials(model, subspaces, dial_pairs, seed, setting=setting, directions=directions, progress=progress)
    return keep_finding(replace(found, dials=dials))


def measure_dials(
    model: Model,
    subspaces: Subspaces,
    n: int = 30,
    seed: int = 0,
    *,
    setting: str = "metric-length",
    directions: int = 20,
    progress: Progress = silent,
) -> list[DialEffect]:
    """Turn each dial 4 decades up and down on `n` natural pairs, beside so many random `directions` a pair."""
    prompt, layer = subspaces.about.made_for.prompt, subspaces.about.layer
    subspaces.about.made_for.require(Provenance(model.identity, prompt), "This subspace file")
    inputs = (model.identity, prompt, subspaces.digest, n, seed, setting, directions)

    def compute() -> list[DialEffect]:
        pairs = Recipe(setting, seed).pairs(n, "test")

        def changes(span: range) -> Arrays:
            (placed,) = run(model, [ask(model, prompt, pairs[span.start])])
            node = subspace_node(model, subspaces, placed, pairs[span.start])
            rng, edits = np.random.default_rng([seed, span.start]), []
            for cue, dial in zip(CUES, subspaces.dials, strict=True):
                edits += [cue_edit(subspaces, {}, {cue: decades}) for decades in (DIAL_DECADES, -DIAL_DECADES)]
                length = DIAL_DECADES * float(np.linalg.norm(dial))
                edits += [random_edit(subspaces, length, rng) for _ in range(directions)]
            margins = edited_margins(model, [(placed, [Edit(layer, node, edit)]) for edit in edits])
            return {"change": (margins - score_unedited(model, [placed]).margins).view(1, len(CUES), -1).cpu().numpy()}

        with jobs.job("dial test", *inputs, progress=progress) as job:
            change = prompt.sign * job.gather("Testing the dials", n, 1, changes)["change"].swapaxes(0, 1)
        return [
            DialEffect(cue, mean(at[:, 0]), mean(-at[:, 1]), mean(abs(at[:, :2]).mean(1)), mean(abs(at[:, 2:]).mean(1)))
            for cue, at in zip(variables_in(subspaces.about.setting).cues, change, strict=True)
        ]

    return cache.remembered(cache.key("dials", *inputs), list[DialEffect], compute)
