"""A task's catalogue of neurons: build it as a resumable job, knock its neurons out, inspect any other, record it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from numlens import analyses
from numlens.analyses.neurons import ablation, pipeline
from numlens.analyses.neurons.catalogue import (
    CATALOGUES,
    COMPARISON,
    SHOWN,
    Catalogue,
    CatalogueSize,
    Profile,
    Subject,
    find_catalogue,
    profile_key,
    require_catalogue,
)
from numlens.analyses.neurons.comparison_task import ComparisonTask
from numlens.analyses.neurons.findings import Knockout
from numlens.analyses.neurons.knockouts import (
    KNOCKOUTS,
    KnockoutRequest,
    SavedKnockout,
    Target,
    target_of,
)
from numlens.analyses.neurons.limits import KnockoutPrompts, KnockoutSeed
from numlens.analyses.neurons.operands import OPERATIONS
from numlens.analyses.neurons.pipeline import KNOCKED_OUT, promoted
from numlens.analyses.neurons.task import KnockoutPlan, NeuronTask, fixed_plan, require_neurons, rule_plan, top_plan
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.engine.identity import hub_name
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.atlas import require_neuron
from numlens.fitted.rules import Rule
from numlens.interventions.edits import read_neuron
from numlens.progress import Progress, silent
from numlens.task.prompts import Prompt, as_prompt

INSPECTED = 60  # prompts, for a neuron that no catalogue keeps

#: The sizes of the recorded catalogues, where they are not the standard one.
_RECORDED_SIZES = {hub_name("smollm3"): {COMPARISON: "quick", **dict.fromkeys(OPERATIONS, "published")}}


def open_task(model: Model, name: str = COMPARISON, prompt: Prompt | str | None = None) -> NeuronTask:
    subject = Subject(model.identity, name, as_prompt(prompt, model))
    if subject.prompt:
        subject.prompt.require_direction()
        return ComparisonTask(model, subject)
    arithmetic_task: type[NeuronTask] = analyses.resolve(analyses.ARITHMETIC_TASK)
    return arithmetic_task(model, subject)


def _size(task: NeuronTask, size: str | CatalogueSize) -> CatalogueSize:
    if isinstance(size, CatalogueSize):
        return size
    if size not in task.sizes:
        raise InputError(f"Unknown size {size!r} for {task.subject.task}. Choose from: {', '.join(task.sizes)}.")
    return task.sizes[size]


def expected_seconds(task: NeuronTask, size: str | CatalogueSize) -> float:
    return task.model.seconds_for(task.tokens_for(_size(task, size)))


def build_catalogue(
    model: Model,
    task: str = COMPARISON,
    size: str | CatalogueSize = "standard",
    *,
    prompt: Prompt | str | None = None,
    seed: int = 0,
    again: bool = False,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Catalogue:
    """The model's catalogue for a task. It is built and saved if there is none this large, or with `again`.

    An earlier one stays in the store, unless `again` makes one at least as large. With `ray`, a cluster's address,
    its workers run the prompts.
    """
    opened = open_task(model, task, prompt)
    subject = opened.subject
    wanted = _size(opened, size)
    opened.published = wanted.published

    def fits(stored: Catalogue) -> bool:
        about = stored.about
        return about.subject.name == subject.name and about.size.covers(wanted) and about.seed == seed

    def compute(job: Job) -> Catalogue:
        require_neurons(model)
        opened.prepare(job, wanted, seed)
        # Shards that were computed from other means, before the model was prepared anew, must not be resumed.
        return pipeline.study(
            replace(job, folder=job.folder / cache.digest(opened.depends_on)[:12]), opened, wanted, seed
        )

    earlier = find_catalogue(subject)
    return CATALOGUES.get_or_run(
        subject.name,
        (subject, wanted, seed),
        compute,
        progress,
        again=again or model.volatile,
        workers=workers(ray, model, progress),
        fits=fits,
        replacing=again and (earlier is None or earlier.about.size.prompts <= wanted.prompts),
    )


def _plan(task: NeuronTask, catalogue: Catalogue, target: Target) -> tuple[KnockoutPlan, Rule | None]:
    """What to knock out, and the rule that the test prompts should satisfy."""
    keyword, value = target
    if keyword == "top":
        if not (value.isdecimal() and 1 <= int(value) <= catalogue.kept):
            raise InputError(f"This atlas ranks {catalogue.kept:,} neurons. Choose a top from 1 to {catalogue.kept:,}.")
        return top_plan(catalogue, int(value)), None
    if keyword == "rule":
        rule = catalogue.rule_named(value)
        return rule_plan(catalogue, rule.text), rule
    if keyword == "by":
        plans = task.plans(catalogue)
        if value not in plans:
            raise InputError(f"This atlas has no knock-out by {value[:40]!r}. It has: {', '.join(plans) or 'none'}.")
        return plans[value], None
    layer, index = catalogue.read_neuron(value)
    rules = filter(None, map(catalogue.rule_of, catalogue.rows_of(layer, index)))
    at_every_place = np.array([(place, layer, index) for place in range(task.places)])
    return fixed_plan(f"neuron {layer}.{index}", at_every_place), next(rules, None)


def knock_out(
    model: Model,
    task: str = COMPARISON,
    *,
    top: int | None = None,
    neuron: str | None = None,
    rule: str | None = None,
    by: str | None = None,
    n: int = 100,
    seed: int = 0,
    prompt: Prompt | str | None = None,
    catalogue: Catalogue | None = None,
    progress: Progress = silent,
) -> Knockout:
    """Accuracy without some neurons, beside as many random ones. The result is saved.

    Give one of `top`, `neuron`, `rule` and `by` ("heuristic" or "prompt"). The default is the top 200. An arithmetic
    neuron or rule is tested on problems that satisfy the rule, of which there may be fewer than `n`. `catalogue` is an
    earlier one of this model and task, in place of the current one.
    """
    target = target_of(top=top, neuron=neuron, rule=rule, by=by)
    within(KnockoutPrompts, n)
    within(KnockoutSeed, seed)
    opened = open_task(model, task, prompt)
    catalogue = catalogue or require_catalogue(opened.subject)
    made_for = catalogue.about.subject
    if made_for.name not in (opened.subject.name, opened.subject.unchanged.name):
        raise InputError(f"This atlas is of {made_for.task} in {made_for}. Choose another.")
    target = target or Target("top", str(min(KNOCKED_OUT, catalogue.kept)))
    plan, tested_rule = _plan(opened, catalogue, target)
    request = KnockoutRequest(opened.subject, catalogue.digest, opened.depends_on, target, n, seed)

    def compute(job: Job) -> SavedKnockout:
        prompts = opened.tests(n, seed, tested_rule)
        if not prompts:
            raise InputError("No held-out problem satisfies this rule, so it cannot be tested. Choose another.")
        (knockout,), _ = ablation.evaluate(job, opened, prompts, seed, [plan])
        return SavedKnockout(request, knockout)

    return KNOCKOUTS.get_or_run(request.name, request, compute, progress, again=model.volatile).knockout


def inspect_neuron(
    model: Model,
    neuron: str,
    task: str = COMPARISON,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Profile:
    """Any neuron's examples and promoted tokens, from 60 prompts. Arithmetic is read at the last digit."""
    opened = open_task(model, task, prompt)
    layer, index = read_neuron(neuron)

    def compute() -> Profile:
        require_neuron(layer, index, model.layers, model.neurons)
        prompts, _ = opened.sample(INSPECTED, 0)
        activations: dict[str, float] = {}
        progress("Reading the neuron", 0, len(prompts))
        for row in opened.run(prompts):
            for decision in row:
                if decision.place == 0:
                    activations[opened.text(prompts[decision.prompt])] = float(decision.neurons[layer, index])
            progress("Reading the neuron", len(activations), len(prompts))
        sign = np.sign(max(activations.values(), key=abs)) or 1
        tokens, lens = promoted(opened, np.array([layer]), np.array([index]), np.array([sign]))
        examples = sorted(activations.items(), key=lambda example: -sign * example[1])[:SHOWN]
        promotes = list(zip(tokens, lens[0].tolist(), strict=True))
        return Profile(list(activations), list(activations.values()), examples, promotes)

    return cache.remembered(profile_key(opened.subject, layer, index), Profile, compute)


def record_catalogue(model: Model, task: str, out: Path, progress: Progress) -> Catalogue:
    """Write a task's catalogue as it ships. One that an interrupted recording finished is not built again."""
    opened = open_task(model, task)
    size = opened.sizes[_RECORDED_SIZES.get(model.name, {}).get(task, "standard")]
    catalogue = find_catalogue(opened.subject)
    if not catalogue or catalogue.recorded or catalogue.about.size != size or catalogue.about.seed != 0:
        catalogue = build_catalogue(model, task, size, again=True, progress=progress)
    CATALOGUES.record(opened.subject.name, catalogue, out)
    return catalogue


def record_comparison(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The catalogue of comparison neurons, under the prompt that suits the model."""
    return [out / record_catalogue(model, COMPARISON, out, progress).about.subject.file_name]
