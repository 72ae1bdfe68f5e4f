"""Search for natural-looking pairs that a model gets confidently wrong in both orders.

A surrogate fitted on a study ranks thousands of candidates, and the model is run on the best. As a control,
it is also run on as many random pairs of the same setting, matched on the size of the Quantity Margin.
"""

from dataclasses import fields
from itertools import islice

import numpy as np

from numlens.analyses.stump.study import STUMPS, Stumped, Stumper
from numlens.analyses.surrogates.features import FEATURE_SETS, ridge
from numlens.analyses.surrogates.study import with_cues
from numlens.analyses.sweep.presets import STUMP_TRIES, Tries
from numlens.analyses.sweep.running import sweep
from numlens.analyses.sweep.study import Study, list_studies, unanswered_rows
from numlens.analyses.sweep.table import describe_pairs, scored_rows
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.intervals import proportion
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.progress import Progress, silent
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe
from numlens.task.activations import cue_array
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.scoring import score_pairs

CONFIDENT = 0.5  # nats on the wrong side, in each order

_CANDIDATES = 6000
#: Added to the user's seed, so that the candidates are not the pairs of a sweep with that seed.
_CANDIDATE_SEED = 1000
_LEAST_GUIDE = 144
_GUIDE_SETS = ("two cues", "two cues, signs", "primitives, thresholded", "first digits", "unit identity")
_SHARD = 12


def _right_signs(pairs: list[Pair], prompt: Prompt) -> np.ndarray:
    """(pairs, 1): the sign of a right margin."""
    return prompt.sign * np.array([[1 if pair.truth == "first" else -1] for pair in pairs])


def predicted_margins(study: Study, candidates: list[Pair]) -> np.ndarray:
    """(candidates, order): the surrogate's margins. Each of the study's pairs teaches it in both orders."""
    rows = with_cues(study)
    known = [read_pair(first, second) for first, second in zip(rows["first"], rows["second"], strict=True)]
    table = describe_pairs([order for pair in (*known, *candidates) for order in (pair, pair.swapped())])
    features = np.hstack([FEATURE_SETS[name](table) for name in _GUIDE_SETS])
    mirror = np.array([1, -1])  # a swapped margin favours the quantity that the prompt names second
    target = (rows[["margin", "swapped_margin"]].to_numpy() * mirror).ravel()
    return ridge(features[: len(target)], target, features[len(target) :]).reshape(-1, 2) * mirror


def _matched(chosen: list[Pair], others: list[Pair]) -> list[Pair]:
    """For each chosen pair, another whose quantities are as far apart. None is taken twice."""
    distances = np.abs(cue_array(others).sum(1))
    matched = []
    for distance in np.abs(cue_array(chosen).sum(1)):
        nearest = int(np.abs(distances - distance).argmin())
        matched.append(others[nearest])
        distances[nearest] = np.inf
    return matched


def choose(study: Study, recipe: Recipe, tries: int) -> tuple[list[Pair], list[Pair]]:
    """The candidates that the surrogate expects to be most wrong, and a random match in |QM| for each."""
    seen = {frozenset(texts) for texts in zip(study.rows["first"], study.rows["second"], strict=True)}
    drawn = {frozenset(pair.texts()): pair for pair in islice(recipe.stream(), 2 * _CANDIDATES)}
    unseen = [pair for texts, pair in drawn.items() if texts not in seen]
    candidates = unseen[::2]
    toward_truth = predicted_margins(study, candidates) * _right_signs(candidates, study.about.made_for.prompt)
    chosen = [candidates[place] for place in toward_truth.max(1).argsort()[:tries]]
    return chosen, _matched(chosen, unseen[1::2])


def _largest_guide(made_for: Provenance, setting: str) -> Study | None:
    usable = []
    for saved in list_studies():
        about = saved.load().about
        of_setting = about.recipe is not None and about.recipe.setting == setting
        if of_setting and about.made_for.matches(made_for) and about.n >= _LEAST_GUIDE:
            usable.append(saved.load())
    return max(usable, key=lambda study: study.about.n, default=None)


def stump(
    model: Model,
    setting: str = "metric-length",
    tries: int = STUMP_TRIES,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    study: Study | None = None,
    progress: Progress = silent,
) -> Stumped:
    """The guide is `study`, or else the largest saved one of this setting; without any, a small sweep runs first.

    The result is saved. Calling it again resumes it, or reopens it.
    """
    within(Tries, tries)
    setting = Recipe(setting).setting
    asked = as_directed(prompt, model)
    made_for = Provenance(model.identity, asked)
    guide = study or _largest_guide(made_for, setting)
    if guide is None:
        guide = sweep(model, setting, _LEAST_GUIDE, prompt=asked, progress=progress)
    guide.about.made_for.require(made_for, "This study")

    def search(job: Job) -> Stumped:
        chosen, matched = choose(guide, Recipe(setting, seed + _CANDIDATE_SEED), tries)
        pairs = chosen + matched

        def score(span: range) -> Arrays:
            return score_pairs(model, asked, pairs[span.start : span.stop])

        rows = scored_rows(pairs, job.gather("Confirming on the model", len(pairs), _SHARD, score))
        # In the order in which it is less wrong.
        wrong_by = -(rows[["margin", "swapped_margin"]].to_numpy() * _right_signs(pairs, asked)).max(1)
        stumps = (wrong_by >= CONFIDENT) & ~unanswered_rows(rows).to_numpy()
        most_wrong_first = [place for place in np.argsort(-wrong_by[: len(chosen)]) if stumps[place]]
        stumpers = rows.iloc[most_wrong_first][[column.name for column in fields(Stumper)]]
        return Stumped(
            made_for,
            setting,
            found=[Stumper(*row) for row in stumpers.itertuples(index=False)],
            rate=proportion(stumps[: len(chosen)]),
            random_rate=proportion(stumps[len(chosen) :]),
            seed=seed,
        )

    name = made_for.name(f"stump-{cache.digest(guide.digest, setting, tries, seed)[:6]}")
    return STUMPS.get_or_run(name, made_for, search, progress)
