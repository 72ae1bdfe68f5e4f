"""Search for natural-looking pairs that a model gets confidently wrong in both orders.

A surrogate fitted on a study ranks thousands of candidates, and the model is run on the best. As a control,
it is also run on as many random pairs of the same setting, matched on the size of the Quantity Margin.
"""

from itertools import islice

import numpy as np

from numlens.analyses.behaviour.study import Stumped, Stumper
from numlens.analyses.surrogates.features import FEATURE_SETS, ridge
from numlens.analyses.surrogates.study import with_cues
from numlens.analyses.sweep.running import sweep
from numlens.analyses.sweep.study import Study, list_studies, unanswered_rows
from numlens.analyses.sweep.table import describe_pairs, scored_rows
from numlens.core import cache, jobs
from numlens.core.intervals import proportion
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe
from numlens.task.activations import cue_array
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.scoring import score_pairs

CONFIDENT = 0.5  # nats on the wrong side, in each order
TRIES, MAX_TRIES = 24, 500
_CANDIDATES = 6000
_LEAST_GUIDE = 144
_GUIDE_SETS = ("two cues", "two cues, signs", "primitives, thresholded", "first digits", "unit identity")


def predicted_margins(study: Study, candidates: list[Pair]) -> np.ndarray:
    """(candidates, order): the surrogate's margins. Each of the study's pairs teaches it in both orders."""
    rows = with_cues(study)
    known = [read_pair(first, second) for first, second in zip(rows["first"], rows["second"], strict=True)]
    table = describe_pairs([one for pair in (*known, *candidates) for one in (pair, pair.swapped())])
    features = np.hstack([FEATURE_SETS[name](table) for name in _GUIDE_SETS])
    mirror = np.array([1, -1])  # a swapped margin favours the quantity that the prompt names second
    target = (rows[["margin", "swapped_margin"]].to_numpy() * mirror).ravel()
    return ridge(features[: len(target)], target, features[len(target) :]).reshape(-1, 2) * mirror


def choose(study: Study, recipe: Recipe, tries: int) -> tuple[list[Pair], list[Pair]]:
    """The candidates that the surrogate expects to be most wrong, and a random match in |QM| for each."""
    seen = {frozenset(texts) for texts in zip(study.rows["first"], study.rows["second"], strict=True)}
    fresh = {frozenset((pair.first.text, pair.second.text)): pair for pair in islice(recipe.stream(), 2 * _CANDIDATES)}
    pairs = [pair for texts, pair in fresh.items() if texts not in seen]
    candidates, others = pairs[::2], pairs[1::2]
    wanted = study.about.made_for.prompt.sign * np.array([1 if pair.truth == "first" else -1 for pair in candidates])
    best = (predicted_margins(study, candidates) * wanted[:, None]).max(1).argsort()[:tries]
    chosen, matched = [candidates[i] for i in best], []
    distances = np.abs(cue_array(others).sum(1))
    for distance in np.abs(cue_array(chosen).sum(1)):
        nearest = int(np.abs(distances - distance).argmin())
        matched.append(others[nearest])
        distances[nearest] = np.inf
    return chosen, matched


def _guide(made_for: Provenance, setting: str) -> Study | None:
    studies = [saved.load() for saved in list_studies()]
    for study in sorted(studies, key=lambda study: -study.about.n):
        about = study.about
        if about.made_for.matches(made_for) and about.recipe and about.recipe.setting == setting:
            return study if about.n >= _LEAST_GUIDE else None
    return None


def stumped_before(made_for: Provenance, setting: str, seed: int) -> Stumped | None:
    """The cached result of a search of the usual size. Nothing is run."""
    guide = _guide(made_for, setting := Recipe(setting).setting)
    key = cache.key("stumpers", made_for, guide and guide.digest, setting, TRIES, seed)
    return cache.decoded(key, cache.adapter(Stumped).validate_json)


def stump(
    model: Model,
    setting: str = "metric-length",
    tries: int = TRIES,
    seed: int = 0,
    *,
    prompt: Prompt | str | None = None,
    study: Study | None = None,
    progress: Progress = silent,
) -> Stumped:
    """The guide is `study`, or else the largest saved one of this setting; without any, a small sweep runs first."""
    if not 1 <= tries <= MAX_TRIES:
        raise InputError(f"Try from 1 to {MAX_TRIES} pairs, not {tries:,}.")
    name = Recipe(setting).setting
    asked = as_directed(prompt, model)
    made_for = Provenance(model.identity, asked)
    guide = study or _guide(made_for, name) or sweep(model, name, _LEAST_GUIDE, prompt=asked, progress=progress)
    guide.about.made_for.require(made_for, "This study")
    inputs = (made_for, guide.digest, name, tries, seed)

    def compute() -> Stumped:
        chosen, matched = choose(guide, Recipe(name, seed + 1000), tries)
        pairs = chosen + matched
        with jobs.job("search", *inputs, progress=progress) as job:
            scores = job.gather(
                "Confirming on the model",
                len(pairs),
                12,
                lambda at: score_pairs(model, asked, pairs[at.start : at.stop]),
            )
        rows = scored_rows(pairs, scores)
        wanted = asked.sign * np.where(rows["truth"] == "first", 1, -1)
        wrong_by = -(rows[["margin", "swapped_margin"]].to_numpy() * wanted[:, None]).max(1)
        hits, n = (wrong_by >= CONFIDENT) & ~unanswered_rows(rows).to_numpy(), len(chosen)
        found = rows.iloc[[i for i in np.argsort(-wrong_by[:n]) if hits[i]]][
            ["first", "second", "truth", "margin", "swapped_margin"]
        ]
        return Stumped(
            made_for,
            name,
            [Stumper(*row) for row in found.itertuples(index=False)],
            proportion(hits[:n]),
            proportion(hits[n:]),
        )

    return cache.remembered(cache.key("stumpers", *inputs), Stumped, compute)
