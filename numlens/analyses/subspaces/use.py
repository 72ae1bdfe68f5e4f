"""Does the model use a subspace, or can the subspace only steer it?

A subspace can join a direction that holds a cue, but is never read, with one that is read, but never varies. Its dial
then works, and patching or removing it moves the answer, along a path that the model itself leaves dormant. Patching
the whole residual at the same place drives no such path, so every share stands beside that one.

Shares are of a cue's natural effect, with Fieller's intervals, and are left out if that effect's interval reaches zero.

- Used: removing and patching beat their controls, the whole residual beats zero, and each carries at least a tenth.
- Only usable: patching clearly exceeds the whole residual, at least twofold. A real path that the residual cancels
  looks the same.
- Partly used: both of those hold.
- Not used: the intervals of removing and patching stay under a tenth.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.counterfactuals import draw_counterfactuals, favoured, replaced_by
from numlens.analyses.subspaces.evaluation import lab_for, place_of, provenance_for
from numlens.analyses.subspaces.findings import DIAL_DECADES, LEAST_NATS, CueUse, DialEffect, Use
from numlens.analyses.subspaces.lab import Change, Lab, joined
from numlens.analyses.subspaces.limits import DialPairs, Directions, PatchedPairs
from numlens.core import cache, jobs
from numlens.core.files import Arrays
from numlens.core.intervals import mean, share
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import CUES, Subspaces
from numlens.interventions.cues import cue_edit, random_edit, subspace_node
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.quantities.variables import VARIABLES
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins, score_unedited

COUNTERFACTUALS = 20  # for each cue
_SHARD = 10


def _effects(lab: Lab, subspaces: Subspaces, cue: str, drawn: list[tuple[Pair, Pair]], seed: int) -> Arrays:
    """Each counterfactual's effects, in nats towards its source's answer. Each has random subspaces of its own."""
    place = place_of(subspaces)
    n = len(drawn)
    held = lab.bases([base for base, _ in drawn] + [source for _, source in drawn])
    source_residuals = held.residuals(place)[n:]
    base_scores, source_scores = np.split(held.unedited().cpu().numpy(), 2)
    natural = source_scores - base_scores

    centre = lab.model.tensor(subspaces.mean)
    learned = lab.model.tensor(subspaces.bases[subspaces.reading(cue)])
    variables, width, rank = learned.shape
    random = [random_bases(width, variables, rank, seed + i).to(learned) for i in range(n)]

    def scores(changes: Sequence[Change]) -> np.ndarray:
        """With n changes, of the bases. With 2n, of the bases and then the sources."""
        return held.edited(place, range(len(changes)), changes).cpu().numpy()

    effects = {"natural": natural, "site": scores([replaced_by(source) for source in source_residuals]) - base_scores}
    for prefix, subspace_bases in (("", [learned for _ in drawn]), ("random_", random)):
        removals = [partial(interchange, bases, centre[None]) for bases in subspace_bases]
        base_without, source_without = np.split(scores(removals + removals), 2)
        effects[f"{prefix}removed"] = natural - (source_without - base_without)
        patches = [
            partial(interchange, bases, source[None])
            for bases, source in zip(subspace_bases, source_residuals, strict=True)
        ]
        effects[f"{prefix}patched"] = scores(patches) - base_scores
    towards = np.array([favoured(base, source) for base, source in drawn])
    return {name: towards * effect for name, effect in effects.items()}


def _cue_use(lab: Lab, subspaces: Subspaces, recipe: Recipe, cue: str, n: int) -> CueUse:
    drawn = draw_counterfactuals(recipe, cue, n, "test")
    parts = []
    for start in range(0, n, _SHARD):
        end = min(n, start + _SHARD)
        lab.progress(f"Removing and patching the {VARIABLES[cue].noun}", start, n)
        compute = partial(_effects, lab, subspaces, cue, drawn[start:end], recipe.seed + start)
        parts.append(lab.remembered(compute, "use", subspaces.digest, subspaces.reading(cue), cue, recipe, start, end))
        lab.forget()
    effects = joined(parts)
    natural = effects.pop("natural")
    moves_answer = natural.mean() >= LEAST_NATS
    return CueUse(
        cue,
        mean(natural),
        nats={name: mean(effect) for name, effect in effects.items()},
        shares={name: share(effect, natural) if moves_answer else None for name, effect in effects.items()},
        beyond_random={edit: mean(effects[edit] - effects[f"random_{edit}"]) for edit in ("removed", "patched")},
        beyond_site=mean(effects["patched"] - effects["site"]),
    )


def use_in(lab: Lab, subspaces: Subspaces, recipe: Recipe, n: int) -> Use:
    """For each variable of the setting that some subspace depends on. The dials are not measured."""
    about = subspaces.about
    cues = [
        _cue_use(lab, subspaces, recipe, cue, n) for cue in variables_in(recipe.setting).named if subspaces.reading(cue)
    ]
    return Use(
        lab.made_for, subspaces.digest, about.hypothesis, about.layer, about.token, recipe.setting, recipe.seed, cues
    )


def measure_use(
    model: Model,
    subspaces: Subspaces,
    n: int = COUNTERFACTUALS,
    seed: int = 0,
    *,
    setting: str | None = None,
    dial_pairs: int = 12,
    directions: int = 4,
    progress: Progress = silent,
) -> Use:
    """Remove and patch each cue's subspaces on `n` counterfactual test pairs, and test the dials.

    The setting is by default the subspaces' own. The result is saved.
    """
    within(PatchedPairs, n)
    within(DialPairs, dial_pairs)
    within(Directions, directions)
    made_for = provenance_for(model, subspaces)
    recipe = subspaces.about.recipe(setting, seed)

    def compute(_: jobs.Job) -> Use:
        use = use_in(lab_for(model, subspaces, progress), subspaces, recipe, n)
        dials = measure_dials(
            model, subspaces, dial_pairs, seed, setting=recipe.setting, directions=directions, progress=progress
        )
        return replace(use, dials=dials)

    inputs = (subspaces.digest, recipe, n, dial_pairs, directions)
    name = library.use_name(made_for, subspaces.digest)
    return library.get_or_run(Use, made_for, inputs, compute, progress, name=name)


def _dial_changes(
    model: Model, subspaces: Subspaces, pair: Pair, directions: int, rng: np.random.Generator
) -> np.ndarray:
    """(cues, 2 + directions): the margin's change with each dial turned up, turned down, and under its controls."""
    (placed,) = run(model, [ask(model, subspaces.about.made_for.prompt, pair)])
    changes = []
    for cue, dial in zip(CUES, subspaces.dials, strict=True):
        changes += [cue_edit(subspaces, {}, {cue: decades}) for decades in (DIAL_DECADES, -DIAL_DECADES)]
        length = DIAL_DECADES * float(np.linalg.norm(dial))
        changes += [random_edit(subspaces, length, rng) for _ in range(directions)]
    node = subspace_node(model, subspaces, placed, pair)
    margins = edited_margins(model, [(placed, [NodeEdit(subspaces.about.layer, node, change)]) for change in changes])
    return (margins - score_unedited(model, [placed]).margins).view(len(CUES), -1).cpu().numpy()


def _dial_effect(cue: str, changes: np.ndarray) -> DialEffect:
    """`changes` has a row of `_dial_changes` for each pair."""
    sizes = abs(changes)
    return DialEffect(
        cue,
        up=mean(changes[:, 0]),
        down=mean(-changes[:, 1]),
        absolute=mean(sizes[:, :2].mean(1)),
        control=mean(sizes[:, 2:].mean(1)),
    )


def measure_dials(
    model: Model,
    subspaces: Subspaces,
    n: int = 30,
    seed: int = 0,
    *,
    setting: str | None = None,
    directions: int = 20,
    progress: Progress = silent,
) -> list[DialEffect]:
    """Turn each dial 4 decades up and down on `n` natural pairs, beside so many random `directions` a pair.

    The setting is by default the subspaces' own.
    """
    within(DialPairs, n)
    within(Directions, directions)
    prompt = provenance_for(model, subspaces).prompt
    recipe = Recipe(setting or subspaces.about.tested_on, seed)
    inputs = (model.identity, prompt, subspaces.digest, n, seed, recipe.setting, directions)

    def compute() -> list[DialEffect]:
        pairs = recipe.pairs(n, "test")

        def turn(span: range) -> Arrays:
            rng = np.random.default_rng([seed, span.start])
            return {"change": _dial_changes(model, subspaces, pairs[span.start], directions, rng)[None]}

        with jobs.job("dial test", *inputs, progress=progress) as job:
            changes = prompt.sign * job.gather("Testing the dials", n, 1, turn)["change"]
        cues = variables_in(subspaces.about.setting).cues
        return [_dial_effect(cue, changes[:, i]) for i, cue in enumerate(cues)]

    return cache.remembered(cache.key("dials", *inputs), list[DialEffect], compute)
