"""Studies made of many trainings: a scan of places and ranks, rival hypotheses, transfer, and random weights.

Each saves its result, and resumes when it is called again. The `_in` forms share one lab's passes. With `ray`, a
cluster's address, its workers take the trainings and then the tests.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import combinations, islice

import numpy as np

from numlens.analyses.subspaces import interchanges
from numlens.analyses.subspaces.evaluation import draw_among, hits, judged, summary
from numlens.analyses.subspaces.findings import Dispute, RandomWeights, Rival, Rivals, Scan, ScanRun, Transfer
from numlens.analyses.subspaces.fitting import learn, require_study, training_cell
from numlens.analyses.subspaces.hypotheses import UNRELATED, Hypothesis, as_hypothesis, hypotheses_of
from numlens.analyses.subspaces.interchanges import Interventions
from numlens.analyses.subspaces.lab import Bases, GridCell, Lab, Place
from numlens.analyses.subspaces.library import keep_finding
from numlens.analyses.subspaces.plan import Plan
from numlens.analyses.subspaces.training import controlled
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.intervals import over_seeds, paired_difference, proportion
from numlens.engine.model import Model
from numlens.engine.untrained import with_random_weights
from numlens.errors import InputError
from numlens.fitted.subspaces import Evaluation
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe, Split
from numlens.quantities.settings import PUBLISHED
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance

_EVALUATIONS = cache.adapter(list[Evaluation])


def _place(plan: Plan) -> Place:
    return Place(plan.layer, plan.token)


def _made_for(lab: Lab) -> Provenance:
    return Provenance(lab.model.identity, lab.prompt)


@contextmanager
def _lab(
    model: Model, prompt: Prompt | str | None, plans: Iterable[Plan], progress: Progress, ray: str | Cluster | None
) -> Iterator[Lab]:
    prompt = as_prompt(prompt, model)
    with workers(ray, model, progress) as cluster:
        yield Lab(model, prompt, map(_place, plans), progress, cluster)


def _balanced_test(plan: Plan, hypothesis: Hypothesis, setting: str, split: Split, n: int) -> GridCell:
    def compute(lab: Lab) -> Arrays:
        held, bases = lab.held_out(Recipe(setting), split, n), learn(lab, plan, hypothesis)["bases"]
        return {"hits": hits(held, _place(plan), bases, draw_among(held, hypothesis, n, "balanced"))}

    return ("balanced test", plan, hypothesis.digest, setting, split, n), compute


def scan_in(lab: Lab, plans: Sequence[Plan], hypothesis: Hypothesis, n: int) -> Scan:
    lab.grid("Training", [training_cell(plan, hypothesis) for plan in plans])
    tests = lab.grid("Test", [_balanced_test(plan, hypothesis, plan.tested_on, "validation", n) for plan in plans])
    runs = [ScanRun(plan, proportion(test["hits"])) for plan, test in zip(plans, tests, strict=True)]
    return Scan(_made_for(lab), hypothesis.name, runs)


def varied(plan: Plan, layers: Iterable[int], tokens: Iterable[str], ranks: Iterable[int]) -> list[Plan]:
    """The plan, and the plan with one thing changed."""
    plans = [plan, *(replace(plan, layer=layer) for layer in layers)]
    plans += [*(replace(plan, token=token) for token in tokens), *(replace(plan, rank=rank) for rank in ranks)]
    return list(dict.fromkeys(plans))


def scan_subspaces(
    model: Model,
    plan: Plan,
    *,
    layers: Iterable[int] = (),
    tokens: Iterable[str] = (),
    ranks: Iterable[int] = (),
    hypothesis: Hypothesis | str = "two cues",
    n: int = 120,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Scan:
    """Train the plan, and the plan at each other layer, token and rank. IIA is on `n` validation interventions."""
    plans, declared = varied(plan, layers, tokens, ranks), as_hypothesis(hypothesis, plan.setting)
    require_study(plans, [declared], n)
    with _lab(model, prompt, plans, progress, ray) as lab:
        return keep_finding(scan_in(lab, plans, declared, n))


def _disputed(held: Bases, hypotheses: Sequence[Hypothesis], n: int) -> list[Interventions]:
    return interchanges.disputed(hypotheses, held.logs, n * 3 // 4, 0)


def _rival_test(plan: Plan, hypotheses: Sequence[Hypothesis], own: int, n: int) -> GridCell:
    """One training's hits on each mix, and where the hypotheses' predictions differ."""

    def compute(lab: Lab) -> Arrays:
        held, hypothesis = lab.held_out(Recipe(plan.tested_on), "test", n), hypotheses[own]
        sets: dict[str, Interventions] = {mix: draw_among(held, hypothesis, n, mix) for mix in interchanges.MIXES}
        sets["disputed"], bases = _disputed(held, hypotheses, n)[own], learn(lab, plan, hypothesis)["bases"]
        return {name: hits(held, _place(plan), bases, drawn) for name, drawn in sets.items()}

    return ("rival test", plan, [one.digest for one in hypotheses], own, n), compute


def _near_tie_test(plan: Plan, hypothesis: Hypothesis, n: int) -> GridCell:
    def compute(lab: Lab) -> Arrays:
        held, bases = lab.held_out(Recipe(plan.tested_on), "test", n), learn(lab, plan, hypothesis)["bases"]
        try:
            drawn = draw_among(held, hypothesis, n, "near-tie")
        except InputError:  # these units are too far apart for one
            return {"hits": np.zeros(0, bool)}
        return {"hits": hits(held, _place(plan), bases, drawn)}

    return ("near-tie test", plan, hypothesis.digest, n), compute


def _controls(plan: Plan, hypothesis: Hypothesis, n: int, controls: int) -> GridCell:
    def compute(lab: Lab) -> Arrays:
        held = lab.held_out(recipe := Recipe(plan.tested_on), "test", n)
        if controls:
            found = controlled(lab, plan, hypothesis, held, controls)
        else:
            drawn, bases = draw_among(held, hypothesis, n, "balanced"), learn(lab, plan, hypothesis)["bases"]
            found = [summary(recipe, "balanced", drawn, judged(held, _place(plan), bases, drawn))]
        return {"json": np.frombuffer(_EVALUATIONS.dump_json(found), np.uint8)}

    return ("controls", plan, hypothesis.digest, n, controls), compute


def rivals_in(
    lab: Lab, plan: Plan, hypotheses: Sequence[Hypothesis], seeds: int, n: int, controls: int, near_ties: bool = True
) -> Rivals:
    shared = _disputed(lab.held_out(Recipe(plan.tested_on), "test", n), hypotheses, n)
    plans = [replace(plan, seed=plan.seed + i) for i in range(seeds)]
    trainings = [training_cell(one, hypothesis) for hypothesis in hypotheses for one in plans]
    if lab.workers and controls:  # their own trainings: side by side, and the one that they share only once
        trainings += [*(training_cell(plan, one, shuffled=True) for one in hypotheses), training_cell(plan, UNRELATED)]
    lab.grid("Training", trainings)
    cells = [_controls(plan, hypothesis, n, controls) for hypothesis in hypotheses]
    for index, hypothesis in enumerate(hypotheses):
        cells += [_rival_test(one, hypotheses, index, n) for one in plans]
        cells += [_near_tie_test(one, hypothesis, n) for one in plans if near_ties]
    tests, rivals, on_shared = iter(lab.grid("Test", cells)), [], []
    besides = [_EVALUATIONS.validate_json(found["json"].tobytes()) for found in islice(tests, len(hypotheses))]
    for hypothesis, beside in zip(hypotheses, besides, strict=True):
        by_seed = list(islice(tests, seeds))
        balanced, natural, own = (np.array([at[name] for at in by_seed]) for name in (*interchanges.MIXES, "disputed"))
        near = np.array([at["hits"] for at in islice(tests, seeds * near_ties)])
        estimates = over_seeds(balanced), over_seeds(natural)
        rivals.append(
            Rival(
                hypothesis.name, balanced.mean(1).tolist(), *estimates, beside, over_seeds(near) if near.size else None
            )
        )
        on_shared.append(own)
    disputes = [
        Dispute(
            hypotheses[a].name,
            hypotheses[b].name,
            over_seeds(on_shared[a][:, differ]),
            over_seeds(on_shared[b][:, differ]),
        )
        for a, b in combinations(range(len(hypotheses)), 2)
        if (differ := shared[a].first_wins != shared[b].first_wins).any()
    ]
    return Rivals(_made_for(lab), plan, rivals, disputes)


def compare_rivals(
    model: Model,
    plan: Plan,
    hypotheses: Iterable[Hypothesis | str] | None = None,
    *,
    seeds: int = 3,
    n: int = 150,
    controls: int = 60,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Rivals:
    """Train each hypothesis `seeds` times at the plan's total rank, and test it on `n` interventions of each mix.

    All are also tested near ties. Each one's first training is set beside every control, on `controls` interventions;
    with 0, only beside those that need no further training. Without `hypotheses`, all of the plan's setting take part.
    """
    declared = [
        as_hypothesis(one, plan.setting) for one in (hypotheses_of(plan.setting) if hypotheses is None else hypotheses)
    ]
    if len({one.name for one in declared}) < max(2, len(declared)) or seeds < 1:
        raise InputError("A comparison needs two or more hypotheses with different names, and at least one seed.")
    require_study([plan], declared, n, controls or n)
    with _lab(model, prompt, [plan], progress, ray) as lab:
        return keep_finding(rivals_in(lab, plan, declared, seeds, n, controls))


def transfer_in(lab: Lab, plan: Plan, settings: Sequence[str], hypothesis: Hypothesis, n: int) -> Transfer:
    plans = [replace(plan, setting=name) for name in settings]
    lab.grid("Training", [training_cell(one, hypothesis) for one in plans])
    tests = iter(
        lab.grid("Test", [_balanced_test(one, hypothesis, other, "test", n) for one in plans for other in settings])
    )
    iia = {name: {other: proportion(next(tests)["hits"]) for other in settings} for name in settings}
    return Transfer(_made_for(lab), hypothesis.name, plan, iia)


def distinct_settings(settings: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(Recipe(name).setting for name in settings))
    if len(names) < 2:
        raise InputError("A transfer matrix needs at least two settings.")
    return names


def transfer_matrix(
    model: Model,
    plan: Plan,
    settings: Iterable[str] = PUBLISHED,
    *,
    hypothesis: Hypothesis | str = "two cues",
    n: int = 90,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Transfer:
    """Train the plan on each setting, and test it on `n` balanced interventions of every one."""
    names, declared = distinct_settings(settings), as_hypothesis(hypothesis, plan.setting)
    require_study([plan], [declared], n)
    with _lab(model, prompt, [plan], progress, ray) as lab:
        return keep_finding(transfer_in(lab, plan, names, declared, n))


def random_weights_in(lab: Lab, plan: Plan, hypothesis: Hypothesis, n: int) -> RandomWeights:
    untrained = Lab(with_random_weights(lab.model, plan.seed), lab.prompt, [_place(plan)], lab.progress)
    found = []
    for name, one in (("Trained weights", lab), ("Random weights", untrained)):
        inputs, compute = _balanced_test(plan, hypothesis, plan.tested_on, "test", n)
        with one.part(name):
            found.append(one.remembered(partial(compute, one), *inputs)["hits"])
    trained, random = map(proportion, found)
    return RandomWeights(_made_for(lab), hypothesis.name, plan, trained, random, paired_difference(*found))


def random_weights_control(
    model: Model,
    plan: Plan,
    *,
    hypothesis: Hypothesis | str = "two cues",
    n: int = 90,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> RandomWeights:
    """Train the plan on the model and on its architecture with random weights. Test both on `n` interventions."""
    require_study([plan], [hypothesis], n)
    with _lab(model, prompt, [plan], progress, None) as lab:
        return keep_finding(random_weights_in(lab, plan, as_hypothesis(hypothesis, plan.setting), n))
