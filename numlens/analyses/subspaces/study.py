"""Studies made of many trainings: a scan of places and ranks, rival hypotheses, transfer, and random weights.

Each saves its result, and resumes or reopens it when it is called again. The `_in` forms share one lab's passes, and
save nothing. With `ray`, a cluster's address, its workers take the trainings and then the tests.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from numlens.analyses.subspaces import interchanges, library
from numlens.analyses.subspaces.controls import controlled
from numlens.analyses.subspaces.evaluation import draw_among, hits, judged, summary
from numlens.analyses.subspaces.findings import Dispute, RandomWeights, Rival, Rivals, Scan, ScanRun, Transfer
from numlens.analyses.subspaces.fitting import learn, require_study, training_cell
from numlens.analyses.subspaces.hypotheses import UNRELATED, Hypothesis, as_hypothesis, hypotheses_of
from numlens.analyses.subspaces.interchanges import Interventions, NoInterventions
from numlens.analyses.subspaces.lab import Bases, GridCell, Lab
from numlens.analyses.subspaces.library import F
from numlens.analyses.subspaces.plan import Plan
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.intervals import Estimate, over_seeds, paired_difference, proportion
from numlens.core.jobs import Job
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


def _get_or_run(
    finding_type: type[F],
    study: Callable[[Lab], F],
    plans: Sequence[Plan],
    inputs: tuple[object, ...],
    model: Model,
    prompt: Prompt | str | None,
    progress: Progress,
    ray: str | Cluster | None = None,
) -> F:
    """A study's saved finding, or else a new one from a lab at the plans' places. `inputs` are its other choices."""
    made_for = Provenance(model.identity, as_prompt(prompt, model))

    def compute(job: Job) -> F:
        return study(Lab(model, made_for.prompt, [plan.place for plan in plans], progress, job.workers))

    return library.get_or_run(
        finding_type, made_for, (plans, *inputs), compute, progress, workers(ray, model, progress)
    )


def _test_pairs(lab: Lab, plan: Plan, n: int) -> Bases:
    return lab.held_out(Recipe(plan.tested_on), "test", n)


def _balanced_test(plan: Plan, hypothesis: Hypothesis, setting: str, split: Split, n: int) -> GridCell:
    def compute(lab: Lab) -> Arrays:
        held = lab.held_out(Recipe(setting), split, n)
        bases = learn(lab, plan, hypothesis)["bases"]
        return {"hits": hits(held, plan.place, bases, draw_among(held, hypothesis, n, "balanced"))}

    return GridCell(("balanced test", plan, hypothesis.digest, setting, split, n), compute)


def scan_in(lab: Lab, plans: Sequence[Plan], hypothesis: Hypothesis, n: int) -> Scan:
    lab.grid("Training", [training_cell(plan, hypothesis) for plan in plans])
    tests = lab.grid("Test", [_balanced_test(plan, hypothesis, plan.tested_on, "validation", n) for plan in plans])
    runs = [ScanRun(plan, proportion(test["hits"])) for plan, test in zip(plans, tests, strict=True)]
    return Scan(lab.made_for, hypothesis.name, runs)


def varied(plan: Plan, layers: Iterable[int], tokens: Iterable[str], ranks: Iterable[int]) -> list[Plan]:
    """The plan, and the plan with one thing changed."""
    plans = [plan]
    plans += [replace(plan, layer=layer) for layer in layers]
    plans += [replace(plan, token=token) for token in tokens]
    plans += [replace(plan, rank=rank) for rank in ranks]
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
    plans = varied(plan, layers, tokens, ranks)
    declared = as_hypothesis(hypothesis, plan.setting)
    require_study(plans, [declared], n)

    def study(lab: Lab) -> Scan:
        return scan_in(lab, plans, declared, n)

    return _get_or_run(Scan, study, plans, (declared.digest, n), model, prompt, progress, ray)


def _disputed(held: Bases, hypotheses: Sequence[Hypothesis], n: int) -> list[Interventions]:
    return interchanges.disputed(hypotheses, held.logs, n * 3 // 4, 0)


def _rival_test(plan: Plan, hypotheses: Sequence[Hypothesis], index: int, n: int) -> GridCell:
    """The hits of one hypothesis's training on each mix, and where the hypotheses' predictions differ."""
    hypothesis = hypotheses[index]

    def compute(lab: Lab) -> Arrays:
        held = _test_pairs(lab, plan, n)
        sets: dict[str, Interventions] = {mix: draw_among(held, hypothesis, n, mix) for mix in interchanges.MIXES}
        sets["disputed"] = _disputed(held, hypotheses, n)[index]
        bases = learn(lab, plan, hypothesis)["bases"]
        return {name: hits(held, plan.place, bases, drawn) for name, drawn in sets.items()}

    return GridCell(("rival test", plan, [rival.digest for rival in hypotheses], index, n), compute)


def _near_tie_test(plan: Plan, hypothesis: Hypothesis, n: int) -> GridCell:
    def compute(lab: Lab) -> Arrays:
        held = _test_pairs(lab, plan, n)
        try:
            drawn = draw_among(held, hypothesis, n, "near-tie")
        except NoInterventions:  # these units are too far apart for a near tie
            return {"hits": np.zeros(0, bool)}
        return {"hits": hits(held, plan.place, learn(lab, plan, hypothesis)["bases"], drawn)}

    return GridCell(("near-tie test", plan, hypothesis.digest, n), compute)


def _control_test(plan: Plan, hypothesis: Hypothesis, n: int, controls: int) -> GridCell:
    """Its result is a list of `Evaluation`, as JSON. With no `controls`, it has only those that need no training."""

    def compute(lab: Lab) -> Arrays:
        held = _test_pairs(lab, plan, n)
        if controls:
            evaluations = controlled(lab, plan, hypothesis, held, controls)
        else:
            drawn = draw_among(held, hypothesis, n, "balanced")
            judgements = judged(held, plan.place, learn(lab, plan, hypothesis)["bases"], drawn)
            evaluations = [summary(Recipe(plan.tested_on), "balanced", drawn, judgements)]
        return {"json": np.frombuffer(_EVALUATIONS.dump_json(evaluations), np.uint8)}

    return GridCell(("controls", plan, hypothesis.digest, n, controls), compute)


def _stacked(lab: Lab, tests: Sequence[GridCell], name: str) -> np.ndarray:
    """(seeds, interventions): the hits of tests that have been run."""
    return np.array([lab.cell(test)[name] for test in tests])


def _disputes(
    hypotheses: Sequence[Hypothesis], disputed: Sequence[Interventions], disputed_hits: Sequence[np.ndarray]
) -> list[Dispute]:
    disputes = []
    for a, b in combinations(range(len(hypotheses)), 2):
        differ = disputed[a].first_wins != disputed[b].first_wins
        if differ.any():
            first_iia = over_seeds(disputed_hits[a][:, differ])
            second_iia = over_seeds(disputed_hits[b][:, differ])
            disputes.append(Dispute(hypotheses[a].name, hypotheses[b].name, first_iia, second_iia))
    return disputes


def rivals_in(
    lab: Lab, plan: Plan, hypotheses: Sequence[Hypothesis], seeds: int, n: int, controls: int, near_ties: bool = True
) -> Rivals:
    disputed = _disputed(_test_pairs(lab, plan, n), hypotheses, n)
    plans = [replace(plan, seed=plan.seed + i) for i in range(seeds)]
    trainings = [training_cell(seeded, hypothesis) for hypothesis in hypotheses for seeded in plans]
    if lab.workers and controls:  # the controls' trainings run side by side, and the one that they share only once
        trainings += [training_cell(plan, hypothesis, shuffled=True) for hypothesis in hypotheses]
        trainings.append(training_cell(plan, UNRELATED))
    lab.grid("Training", trainings)

    control_tests = [_control_test(plan, hypothesis, n, controls) for hypothesis in hypotheses]
    main_tests = []
    near_tests = []
    for index, hypothesis in enumerate(hypotheses):
        main_tests.append([_rival_test(seeded, hypotheses, index, n) for seeded in plans])
        near_tests.append([_near_tie_test(seeded, hypothesis, n) for seeded in plans] if near_ties else [])
    lab.grid("Test", [*control_tests, *(test for by_seed in (*main_tests, *near_tests) for test in by_seed)])

    rivals = []
    for hypothesis, control, main, near in zip(hypotheses, control_tests, main_tests, near_tests, strict=True):
        balanced = _stacked(lab, main, "balanced")
        near_hits = _stacked(lab, near, "hits")
        rival = Rival(
            hypothesis.name,
            seeds=balanced.mean(1).tolist(),
            balanced=over_seeds(balanced),
            natural=over_seeds(_stacked(lab, main, "natural")),
            controlled=_EVALUATIONS.validate_json(lab.cell(control)["json"].tobytes()),
            near_ties=over_seeds(near_hits) if near_hits.size else None,
        )
        rivals.append(rival)
    disputed_hits = [_stacked(lab, main, "disputed") for main in main_tests]
    return Rivals(lab.made_for, plan, rivals, _disputes(hypotheses, disputed, disputed_hits))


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
    if hypotheses is None:
        hypotheses = hypotheses_of(plan.setting)
    declared = [as_hypothesis(hypothesis, plan.setting) for hypothesis in hypotheses]
    names = {hypothesis.name for hypothesis in declared}
    if len(names) < max(2, len(declared)) or seeds < 1:
        raise InputError("A comparison needs two or more hypotheses with different names, and at least one seed.")
    require_study([plan], declared, n, controls or n)

    def study(lab: Lab) -> Rivals:
        return rivals_in(lab, plan, declared, seeds, n, controls)

    inputs = ([hypothesis.digest for hypothesis in declared], seeds, n, controls)
    return _get_or_run(Rivals, study, [plan], inputs, model, prompt, progress, ray)


def transfer_in(lab: Lab, plan: Plan, settings: Sequence[str], hypothesis: Hypothesis, n: int) -> Transfer:
    plans = {name: replace(plan, setting=name) for name in settings}
    lab.grid("Training", [training_cell(trained, hypothesis) for trained in plans.values()])
    crossed = list(product(settings, settings))
    tests = lab.grid(
        "Test", [_balanced_test(plans[trained], hypothesis, tested, "test", n) for trained, tested in crossed]
    )
    iia: dict[str, dict[str, Estimate]] = {name: {} for name in settings}
    for (trained, tested), test in zip(crossed, tests, strict=True):
        iia[trained][tested] = proportion(test["hits"])
    return Transfer(lab.made_for, hypothesis.name, plan, iia)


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
    names = distinct_settings(settings)
    declared = as_hypothesis(hypothesis, plan.setting)
    require_study([plan], [declared], n)

    def study(lab: Lab) -> Transfer:
        return transfer_in(lab, plan, names, declared, n)

    return _get_or_run(Transfer, study, [plan], (names, declared.digest, n), model, prompt, progress, ray)


def random_weights_in(lab: Lab, plan: Plan, hypothesis: Hypothesis, n: int) -> RandomWeights:
    untrained = Lab(with_random_weights(lab.model, plan.seed), lab.prompt, [plan.place], lab.progress)
    test = _balanced_test(plan, hypothesis, plan.tested_on, "test", n)
    with lab.part("Trained weights"):
        trained = lab.cell(test)["hits"]
    with untrained.part("Random weights"):
        random = untrained.cell(test)["hits"]
    difference = paired_difference(trained, random)
    return RandomWeights(lab.made_for, hypothesis.name, plan, proportion(trained), proportion(random), difference)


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
    declared = as_hypothesis(hypothesis, plan.setting)
    require_study([plan], [declared], n)

    def study(lab: Lab) -> RandomWeights:
        return random_weights_in(lab, plan, declared, n)

    return _get_or_run(RandomWeights, study, [plan], (declared.digest, n), model, prompt, progress)
