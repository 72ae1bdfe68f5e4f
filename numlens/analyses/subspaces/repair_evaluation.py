"""Does the repair work? Accuracy on test pairs before and after it, beside its two controls.

A test repairs every pair, also those that a comparison would decline: it is what decides whether to decline them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch

from numlens.analyses.subspaces.evaluation import lab_for
from numlens.analyses.subspaces.interchanges import Mix
from numlens.analyses.subspaces.lab import Change, Lab, joined, texts_of
from numlens.analyses.subspaces.limits import Tests
from numlens.core.files import Arrays
from numlens.core.intervals import proportion
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import NodeEdit
from numlens.fitted.subspaces import RepairTest, Subspaces
from numlens.interventions import repair
from numlens.interventions.cues import subspace_node
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.typed import typed_pairs, units_of
from numlens.task.positions import PairRun
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_decisions, edited_margins, score_unedited

_BLOCK = 15


def _scores(subspaces: Subspaces, asked: Sequence[PairRun], changes: Sequence[Change], whole: bool) -> torch.Tensor:
    """The margins under some changes or, unless `whole`, the logit differences at the decision token."""
    cases = []
    for question, change in zip(asked, changes, strict=True):
        node = subspace_node(question.model, subspaces, question.placed, question.pair)
        cases.append((question.placed, [NodeEdit(subspaces.about.layer, node, change)]))
    return (edited_margins if whole else edited_decisions)(asked[0].model, cases)


def _tested(subspaces: Subspaces, asked: Sequence[PairRun]) -> dict[str, torch.Tensor]:
    """Scores without and with the repair, and with its controls, which are judged at the decision token for speed."""
    read, embedded = zip(*(repair.readings(subspaces, question) for question in asked), strict=True)
    step = partial(repair.step, subspaces)
    seeds = [sum(question.placed.question.prompt_ids) for question in asked]
    return {
        "unedited": score_unedited(asked[0].model, [question.placed for question in asked]).margins,
        "repaired": _scores(subspaces, asked, list(map(step, read)), whole=True),
        "embeddings": _scores(subspaces, asked, list(map(step, embedded)), whole=False),
        "random": _scores(subspaces, asked, list(map(step, read, seeds)), whole=False),
    }


def _towards_truth(
    lab: Lab, stage: str, key: object, pairs: Sequence[Pair], score: Callable[[list[PairRun]], dict[str, torch.Tensor]]
) -> Arrays:
    """Named scores of every pair, positive where they are right. Each block is remembered, so that a test resumes."""

    @shrinking
    def scored(model: Model, block: Sequence[Pair]) -> Arrays:
        questions = run(model, [ask(model, lab.prompt, pair) for pair in block])
        scores = score([PairRun(model, pair, placed) for pair, placed in zip(block, questions, strict=True)])
        signs = np.array([lab.prompt.sign if pair.truth == "first" else -lab.prompt.sign for pair in block])
        return {name: signs * values.cpu().numpy() for name, values in scores.items()}

    parts = []
    for start in range(0, len(pairs), _BLOCK):
        lab.progress(stage, start, len(pairs))
        block = pairs[start : start + _BLOCK]
        parts.append(lab.remembered(partial(scored, lab.model, block), stage, key, texts_of(block)))
    return joined(parts)


def strength_losses(lab: Lab, candidates: Sequence[Subspaces], pairs: Sequence[Pair]) -> list[float]:
    """For subspaces that differ in the repair's strength alone, the cross-entropy of the true answers under it."""

    def score(asked: list[PairRun]) -> dict[str, torch.Tensor]:
        read = [repair.readings(candidates[0], question)[0] for question in asked]
        return {
            str(number): _scores(candidate, asked, [repair.step(candidate, value) for value in read], whole=True)
            for number, candidate in enumerate(candidates)
        }

    key = candidates[0].digest, [candidate.about.repair_decades for candidate in candidates]
    margins = _towards_truth(lab, "Choosing the repair's strength", key, pairs, score)
    return [float(np.logaddexp(0, -margins[str(number)]).mean()) for number in range(len(candidates))]


def repair_in(
    lab: Lab, subspaces: Subspaces, n: int, setting: str, mix: Mix | Literal["typed"], seed: int = 0
) -> RepairTest:
    within(Tests, n)
    if mix == "typed":
        pairs = typed_pairs(units_of(setting), n, "test", seed)
    else:
        recipe = Recipe(setting, seed, mix)
        setting = recipe.setting
        pairs = recipe.pairs(n, "test")
    key = subspaces.digest, subspaces.about.repair_decades
    margins = _towards_truth(lab, "Testing the repair", key, pairs, partial(_tested, subspaces))
    right = {name: values > 0 for name, values in margins.items()}
    units = {quantity.unit for pair in pairs for quantity in (pair.first, pair.second)}
    return RepairTest(
        setting,
        mix,
        seed,
        unseen=units.isdisjoint(subspaces.about.repair_spellings or subspaces.about.units),
        broken=int((right["unedited"] & ~right["repaired"]).sum()),
        units=tuple(sorted(units)),
        **{name: proportion(hits) for name, hits in right.items()},
    )


def evaluate_repair(
    model: Model,
    subspaces: Subspaces,
    n: int = 150,
    seed: int = 0,
    *,
    setting: str | None = None,
    mix: Mix | Literal["typed"] = "natural",
    progress: Progress = silent,
) -> RepairTest:
    """Repair `n` test pairs, and count the answers that it mends and breaks.

    The setting is by default the subspaces' own. The mix "typed" draws pairs as people type them, and its setting may
    also be "length" or "mass".
    """
    return repair_in(lab_for(model, subspaces, progress), subspaces, n, setting or subspaces.about.tested_on, mix, seed)
