"""Interchange intervention accuracy (IIA) on held-out pairs."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from numlens.analyses.subspaces import interchanges
from numlens.analyses.subspaces.hypotheses import Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import Interventions, Mix
from numlens.analyses.subspaces.lab import SPARE_PAIRS, Bases, Lab, Place, enough
from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.intervals import proportion
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.task.provenance import Provenance

#: Interventions draw their bases and sources from as many pairs as there are interventions, within these limits.
_FEWEST_PAIRS, _BLOCK = 30, 150
MAX_TESTS = 100_000


def lab_for(model: Model, subspaces: Subspaces, progress: Progress) -> Lab:
    about = subspaces.about
    about.made_for.require(Provenance(model.identity, about.made_for.prompt), "This subspace file")
    return Lab(model, about.made_for.prompt, [Place(about.layer, about.token)], progress)


def blocks(lab: Lab, recipe: Recipe, n: int, keep: bool = True) -> Iterator[tuple[Bases, int]]:
    """Test pairs a block at a time, each with its share of `n`. Unless `keep`, a finished block's passes are freed."""
    if not 1 <= n <= MAX_TESTS:
        raise InputError(f"n must be from 1 to {MAX_TESTS:,}.")
    pairs = recipe.pairs(n + SPARE_PAIRS, "test")
    for start in range(0, n, _BLOCK):
        size = min(_BLOCK, n - start)
        yield lab.bases(enough(pairs[start:], max(size, _FEWEST_PAIRS)), whole=True), size
        if not keep:
            lab.forget()


def draw_among(
    held: Bases, hypothesis: Hypothesis, n: int, mix: Mix | Literal["near-tie"], only: int | None = None
) -> Interventions:
    """Held-out interventions, seeded by their pairs. A smaller `n` gives the first of a larger one's."""
    everyone = np.arange(len(held.logs))
    return interchanges.draw(
        hypothesis, held.logs, everyone, everyone, n, mix, int(held.key[:8], 16), only, only is None
    )


def hits(
    held: Bases, place: Place, bases: np.ndarray, drawn: Interventions, *, inverted: bool = False, whole: bool = False
) -> np.ndarray:
    """Whether the model gives each predicted answer: by its decision token or, with `whole`, by the margin."""

    def compute() -> Arrays:
        residuals, subspaces = held.residuals(place), held.lab.model.tensor(bases)
        sources = residuals[drawn.sources]
        if inverted:  # the same change, the other way
            sources = 2 * residuals[drawn.bases, None] - sources
        held.lab.progress("Testing subspaces", 0, 1)
        changes = [partial(interchange, subspaces, own) for own in sources]
        return {"scores": held.edited(place, drawn.bases, changes, whole).cpu().numpy()}

    if not len(drawn):
        return drawn.first_wins
    swaps = files.digest({"subspaces": bases, "bases": drawn.bases, "sources": drawn.sources})
    return (
        held.lab.remembered(compute, "swaps", held.key, place, swaps, inverted, whole)["scores"] > 0
    ) == drawn.first_wins


def judged(held: Bases, place: Place, bases: np.ndarray, drawn: Interventions, whole: bool = False) -> Arrays:
    """The hits of these subspaces, of random ones and of no edit."""
    variables, width, rank = bases.shape
    random = random_bases(width, variables, rank, int(held.key[:8], 16)).numpy()
    unedited = held.lab.remembered(lambda: {"scores": held.unedited().cpu().numpy()}, "unedited", held.key)["scores"]
    return {
        "learned": hits(held, place, bases, drawn, whole=whole),
        "random": hits(held, place, random, drawn),
        "none": (unedited[drawn.bases] > 0) == drawn.first_wins,
    }


def summary(recipe: Recipe, mix: Mix, drawn: Interventions, found: Arrays) -> Evaluation:
    variables, (number, unit) = variables_in(recipe.setting), drawn.cues.T
    cues = {cue: variables.named[cue].of((number, 0, unit, 0)) for cue in variables.cues}
    return Evaluation(
        recipe.setting,
        mix,
        recipe.seed,
        iia=proportion(found["learned"]),
        thirds={variables.thirds[i]: proportion(found["learned"][drawn.thirds == i]) for i in np.unique(drawn.thirds)},
        random_iia=proportion(found["random"]),
        no_edit=proportion(found["none"]),
        one_cue={cue: proportion((at > 0) == drawn.first_wins) for cue, at in cues.items()},
    )


def evaluate_in(
    lab: Lab, subspaces: Subspaces, hypothesis: Hypothesis, n: int, recipe: Recipe, mix: Mix, keep: bool = True
) -> Evaluation:
    place, drawn, parts = Place(subspaces.about.layer, subspaces.about.token), [], []
    for held, size in blocks(lab, recipe.studied, n, keep):
        drawn.append(draw_among(held, hypothesis, size, mix))
        parts.append(judged(held, place, subspaces.bases, drawn[-1], whole=True))
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return summary(recipe, mix, Interventions.joined(drawn), found)


def evaluate_subspaces(
    model: Model,
    subspaces: Subspaces,
    n: int = 300,
    seed: int = 0,
    *,
    setting: str = "metric-length",
    mix: Mix = "balanced",
    hypothesis: Hypothesis | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Swap every variable in from other test pairs, `n` times, and count how often the margin follows them.

    `hypothesis` is needed only for subspaces of your own one.
    """
    declared = hypothesis or as_hypothesis(subspaces.about.hypothesis, subspaces.about.setting)
    if declared.reads != subspaces.about.reads:
        raise InputError(f"These subspaces were trained for “{subspaces.about.hypothesis}”, whose variables differ.")
    if mix not in interchanges.MIXES:
        raise InputError(f"Unknown mix {mix!r}. Choose from: {', '.join(interchanges.MIXES)}.")
    recipe = subspaces.about.recipe(setting, seed)
    return evaluate_in(lab_for(model, subspaces, progress), subspaces, declared, n, recipe, mix, False)
