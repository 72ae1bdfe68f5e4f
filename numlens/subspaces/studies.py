"""Studies made of many trainings: a scan of places and ranks, rival hypotheses, and transfer between settings.

Each saves its result, and resumes when it is called again. The `_in` forms share one lab's passes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from numlens.comparison.prompts import Prompt, as_prompt
from numlens.comparison.provenance import Provenance
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.intervals import Estimate, proportion
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.subspaces import interventions
from numlens.subspaces.controls import controlled
from numlens.subspaces.evaluation import draw_among, hits
from numlens.subspaces.findings import Dispute, Rival, Rivals, Run, Scan, Transfer, keep
from numlens.subspaces.fitting import learn, require_equal_shares
from numlens.subspaces.hypotheses import HYPOTHESES, Hypothesis, as_hypothesis
from numlens.subspaces.lab import Lab, Place
from numlens.subspaces.plan import Plan, require_tests


def _place(plan: Plan) -> Place:
    return Place(plan.layer, plan.token)


def _made_for(lab: Lab) -> Provenance:
    return Provenance(lab.model.identity, lab.prompt)


def scan_in(lab: Lab, plans: Sequence[Plan], hypothesis: Hypothesis, n: int) -> Scan:
    runs = []
    for number, plan in enumerate(plans, 1):
        with lab.part(f"Training {number} of {len(plans)}"):
            held = lab.held_out(Recipe(plan.tested_on), "validation", n)
            bases, drawn = learn(lab, plan, hypothesis)["bases"], draw_among(held, hypothesis, n, "balanced")
            runs.append(Run(plan, proportion(hits(held, _place(plan), bases, drawn))))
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
) -> Scan:
    """Train the plan, and the plan at each other layer, token and rank. IIA is on `n` validation interventions."""
    plans, declared = varied(plan, layers, tokens, ranks), as_hypothesis(hypothesis)
    for one in plans:
        require_equal_shares(one, declared)
    keep(
        found := scan_in(Lab(model, as_prompt(prompt), map(_place, plans), progress), plans, declared, require_tests(n))
    )
    return found


def over_seeds(right: np.ndarray) -> Estimate:
    """The mean of (seeds, interventions) hits, with a bootstrap interval over both."""
    rng, (seeds, n) = np.random.default_rng(0), right.shape
    draws = [right[np.ix_(rng.integers(seeds, size=seeds), rng.integers(n, size=n))].mean() for _ in range(2000)]
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate(float(right.mean()), low, high, n)


def rivals_in(lab: Lab, plan: Plan, hypotheses: Sequence[Hypothesis], seeds: int, n: int, controls: int) -> Rivals:
    held, place = lab.held_out(Recipe(plan.tested_on), "test", n), _place(plan)
    shared, rivals, on_shared = interventions.disputed(hypotheses, held.logs, n * 3 // 4, 0), [], []
    for number, (hypothesis, swaps) in enumerate(zip(hypotheses, shared, strict=True), 1):
        with lab.part(f"Hypothesis {number} of {len(hypotheses)}"):
            trained = [learn(lab, replace(plan, seed=plan.seed + i), hypothesis)["bases"] for i in range(seeds)]
            sets = [*(draw_among(held, hypothesis, n, mix) for mix in interventions.MIXES), swaps]
            balanced, natural, own = (np.array([hits(held, place, at, drawn) for at in trained]) for drawn in sets)
            beside = controlled(lab, plan, hypothesis, held, controls)
        rivals.append(
            Rival(hypothesis.name, balanced.mean(1).tolist(), over_seeds(balanced), over_seeds(natural), beside)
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
    hypotheses: Iterable[Hypothesis | str] = tuple(HYPOTHESES),
    *,
    seeds: int = 3,
    n: int = 150,
    controls: int = 60,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Rivals:
    """Train each hypothesis `seeds` times at the plan's total rank, and test it on `n` interventions of each mix.

    Each one's first training is also set beside every control, on `controls` interventions.
    """
    declared = [as_hypothesis(one) for one in hypotheses]
    if len({one.name for one in declared}) < max(2, len(declared)) or seeds < 1:
        raise InputError("A comparison needs two or more hypotheses with different names, and at least one seed.")
    for one in declared:
        require_equal_shares(plan, one)
    lab = Lab(model, as_prompt(prompt), [_place(plan)], progress)
    keep(found := rivals_in(lab, plan, declared, seeds, require_tests(n), require_tests(controls)))
    return found


def transfer_in(lab: Lab, plan: Plan, settings: Sequence[str], hypothesis: Hypothesis, n: int) -> Transfer:
    iia = {}
    for number, name in enumerate(settings, 1):
        with lab.part(f"Setting {number} of {len(settings)}"):
            bases = learn(lab, replace(plan, setting=name), hypothesis)["bases"]
            tests = {other: lab.held_out(Recipe(other), "test", n) for other in settings}
            iia[name] = {
                other: proportion(hits(held, _place(plan), bases, draw_among(held, hypothesis, n, "balanced")))
                for other, held in tests.items()
            }
    return Transfer(_made_for(lab), hypothesis.name, plan, iia)


def transfer_matrix(
    model: Model,
    plan: Plan,
    settings: Iterable[str] = PUBLISHED,
    *,
    hypothesis: Hypothesis | str = "two cues",
    n: int = 90,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Transfer:
    """Train the plan on each setting, and test it on `n` balanced interventions of every one."""
    names = list(dict.fromkeys(Recipe(name).setting for name in settings))
    if len(names) < 2:
        raise InputError("A transfer matrix needs at least two settings.")
    lab = Lab(model, as_prompt(prompt), [_place(plan)], progress)
    keep(found := transfer_in(lab, plan, names, as_hypothesis(hypothesis), require_tests(n)))
    return found
