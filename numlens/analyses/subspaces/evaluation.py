"""Interchange intervention accuracy (IIA) on held-out pairs.

Half of the interventions flip the answer. `evaluate`, `repair` and `prepare` judge the learned edit by the whole
margin. All else goes by the decision token, which is cheaper. Intervals treat interventions as independent, although n
of them are built from about n pairs, and metric masses have only a handful of sources in which the number decides.

IIA also reflects how hard the search is: more variables make it harder, and the rule of thumb makes it easier.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from numlens.analyses.subspaces import interchanges
from numlens.analyses.subspaces.hypotheses import Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import Interventions, Mix
from numlens.analyses.subspaces.lab import SPARE_PAIRS, Bases, Lab, enough, joined
from numlens.analyses.subspaces.limits import Tests
from numlens.analyses.subspaces.plan import Place
from numlens.core import files
from numlens.core.files import Arrays
from numlens.core.intervals import proportion
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.task.provenance import Provenance

#: Interventions draw their bases and sources from as many pairs as there are interventions, within these limits.
_FEWEST_PAIRS = 30
_BLOCK = 150


def place_of(subspaces: Subspaces) -> Place:
    return Place(subspaces.about.layer, subspaces.about.token)


def provenance_for(model: Model, subspaces: Subspaces) -> Provenance:
    """Of a test of these subspaces on this model. It raises if they were made for another."""
    made_for = Provenance(model.identity, subspaces.about.made_for.prompt)
    subspaces.about.made_for.require(made_for, "This subspace file")
    return made_for


def lab_for(model: Model, subspaces: Subspaces, progress: Progress) -> Lab:
    return Lab(model, provenance_for(model, subspaces).prompt, [place_of(subspaces)], progress)


def blocks(lab: Lab, recipe: Recipe, n: int, keep: bool = True) -> Iterator[tuple[Bases, int]]:
    """Test pairs a block at a time, each with its share of `n`. Unless `keep`, a finished block's passes are freed."""
    pairs = recipe.pairs(within(Tests, n) + SPARE_PAIRS, "test")
    for start in range(0, n, _BLOCK):
        size = min(_BLOCK, n - start)
        yield lab.bases(enough(pairs[start:], max(size, _FEWEST_PAIRS)), whole=True), size
        if not keep:
            lab.forget()


def draw_among(
    held: Bases, hypothesis: Hypothesis, n: int, mix: Mix | Literal["near-tie"], only: int | None = None
) -> Interventions:
    """Held-out interventions, seeded by their pairs. A smaller `n` gives the first of a larger one's."""
    rows = np.arange(len(held.logs))
    return interchanges.draw(hypothesis, held.logs, rows, rows, n, mix, held.seed, only, every_third=only is None)


def hits(
    held: Bases, place: Place, bases: np.ndarray, drawn: Interventions, *, inverted: bool = False, whole: bool = False
) -> np.ndarray:
    """Whether the model gives each predicted answer, judged by its decision token or, with `whole`, by the margin."""
    if not len(drawn):
        return np.zeros(0, dtype=bool)

    def compute() -> Arrays:
        residuals = held.residuals(place)
        sources = residuals[drawn.sources]
        if inverted:  # the same change, the other way
            sources = 2 * residuals[drawn.bases, None] - sources
        held.lab.progress("Testing subspaces", 0, 1)
        subspaces = held.lab.model.tensor(bases)
        changes = [partial(interchange, subspaces, source) for source in sources]
        return {"scores": held.edited(place, drawn.bases, changes, whole).cpu().numpy()}

    swaps = files.digest({"subspaces": bases, "bases": drawn.bases, "sources": drawn.sources})
    scores = held.lab.remembered(compute, "swaps", held.key, place, swaps, inverted, whole)["scores"]
    return (scores > 0) == drawn.first_wins


def judged(held: Bases, place: Place, bases: np.ndarray, drawn: Interventions, whole: bool = False) -> Arrays:
    """The hits of these subspaces, of random ones and of no edit."""
    variables, width, rank = bases.shape
    random = random_bases(width, variables, rank, held.seed).numpy()
    unedited = held.lab.remembered(lambda: {"scores": held.unedited().cpu().numpy()}, "unedited", held.key)["scores"]
    return {
        "learned": hits(held, place, bases, drawn, whole=whole),
        "random": hits(held, place, random, drawn),
        "none": (unedited[drawn.bases] > 0) == drawn.first_wins,
    }


def summary(recipe: Recipe, mix: Mix, drawn: Interventions, judgements: Arrays) -> Evaluation:
    """`judgements` are those of `judged`."""
    variables = variables_in(recipe.setting)
    number, unit = drawn.cues.T
    cues = {cue: variables.named[cue].of((number, 0, unit, 0)) for cue in variables.cues}
    learned = judgements["learned"]
    return Evaluation(
        recipe.setting,
        mix,
        recipe.seed,
        iia=proportion(learned),
        thirds={variables.thirds[i]: proportion(learned[drawn.thirds == i]) for i in np.unique(drawn.thirds)},
        random_iia=proportion(judgements["random"]),
        no_edit=proportion(judgements["none"]),
        one_cue={cue: proportion((values > 0) == drawn.first_wins) for cue, values in cues.items()},
    )


def evaluate_in(
    lab: Lab, subspaces: Subspaces, hypothesis: Hypothesis, n: int, recipe: Recipe, mix: Mix, keep: bool = True
) -> Evaluation:
    drawn = []
    parts = []
    for held, size in blocks(lab, recipe.studied, n, keep):
        interventions = draw_among(held, hypothesis, size, mix)
        drawn.append(interventions)
        parts.append(judged(held, place_of(subspaces), subspaces.bases, interventions, whole=True))
    return summary(recipe, mix, Interventions.joined(drawn), joined(parts))


def evaluate_subspaces(
    model: Model,
    subspaces: Subspaces,
    n: int = 300,
    seed: int = 0,
    *,
    setting: str | None = None,
    mix: Mix = "balanced",
    hypothesis: Hypothesis | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Swap every variable in from other test pairs, `n` times, and count how often the margin follows them.

    The setting is by default the subspaces' own. `hypothesis` is needed only if you declared theirs yourself.
    """
    about = subspaces.about
    declared = hypothesis or as_hypothesis(about.hypothesis, about.setting)
    if declared.reads != about.reads:
        raise InputError(f"These subspaces were trained for “{about.hypothesis}”, whose variables differ.")
    if mix not in interchanges.MIXES:
        raise InputError(f"Unknown mix {mix!r}. Choose from: {', '.join(interchanges.MIXES)}.")
    recipe = about.recipe(setting, seed)
    return evaluate_in(lab_for(model, subspaces, progress), subspaces, declared, n, recipe, mix, keep=False)
