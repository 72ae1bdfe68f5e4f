"""A task's catalogue of neurons: build it as a resumable job, knock its neurons out, inspect any other, record it."""

from functools import partial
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
    require_catalogue,
)
from numlens.analyses.neurons.comparison_task import ComparisonTask
from numlens.analyses.neurons.findings import Knockout
from numlens.analyses.neurons.operands import OPERATIONS
from numlens.analyses.neurons.pipeline import KNOCKED_OUT, promoted
from numlens.analyses.neurons.task import KnockoutPlan, NeuronTask, fixed_plan, require_neurons, rule_plan, top_plan
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache, jobs
from numlens.engine.identity import hub_name
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.atlas import require_neuron
from numlens.fitted.rules import Rule
from numlens.interventions.edits import read_neuron
from numlens.progress import Progress, silent
from numlens.task.prompts import Prompt, as_prompt

MOST_PROMPTS = 10_000
INSPECTED = 60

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
    if isinstance(size, str) and size not in task.sizes:
        raise InputError(f"Unknown size {size!r} for {task.subject.task}. Choose from: {', '.join(task.sizes)}.")
    return task.sizes[size] if isinstance(size, str) else size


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
    """The model's catalogue for a task: built and saved unless it has one this large or, with `again`, anew.

    An earlier one stays in the store, unless `again` makes one at least as large. With `ray`, a cluster's address,
    its workers run the prompts.
    """
    opened = open_task(model, task, prompt)
    size, subject = _size(opened, size), opened.subject
    found = find_catalogue(subject)
    had = found.about.size if found else size
    enough = had.prompts >= size.prompts and had.published >= size.published
    if found and enough and found.about.seed == seed and not again:
        return found
    require_neurons(model)
    opened.published = size.published
    with workers(ray, model, progress) as cluster:
        job_of = partial(jobs.job, progress=progress, workers=cluster, saves=True)
        opened.prepare(job_of, size, seed)
        with job_of("atlas", subject, size, seed, opened.depends_on) as job:
            catalogue = pipeline.study(job, opened, size, seed)
            with CATALOGUES.saving(subject.name, again and had.prompts <= size.prompts) as path:
                catalogue.save(path)
    return catalogue


def _plan(task: NeuronTask, catalogue: Catalogue, kind: str, value: int | str) -> tuple[KnockoutPlan, Rule | None]:
    """What to knock out, and the rule that the test prompts should satisfy."""
    if kind == "top":
        kept = int(catalogue.table["rank"].max())
        if not 1 <= int(value) <= kept:
            raise InputError(f"This atlas ranks {kept:,} neurons. Choose a top from 1 to {kept:,}.")
        return top_plan(catalogue, int(value)), None
    if kind == "rule":
        rule = catalogue.rule_named(str(value))
        return rule_plan(catalogue, rule.text), rule
    if kind == "by":
        if value not in (plans := task.plans(catalogue)):
            raise InputError(
                f"This atlas has no knock-out by {str(value)[:40]!r}. It has: {', '.join(plans) or 'none'}."
            )
        return plans[str(value)], None
    layer, index = read_neuron(str(value))
    require_neuron(layer, index, catalogue.about.layers[1], catalogue.about.width)
    rules = filter(None, map(catalogue.rule_of, catalogue.rows_of(layer, index)))
    everywhere = np.array([(place, layer, index) for place in range(task.places)])
    return fixed_plan(f"neuron {layer}.{index}", everywhere), next(rules, None)


def one_kind(**asked: int | str | None) -> tuple[str, int | str] | None:
    """The one that is given, checked as far as it can be without an atlas."""
    given = [(kind, value) for kind, value in asked.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"Knock out one thing at a time: give {given[0][0]} or {given[1][0]}, not both.")
    if asked.get("neuron") is not None:
        read_neuron(str(asked["neuron"]))
    return given[0] if given else None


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
    """Give one of `top`, `neuron`, `rule` and `by` ("heuristic" or "prompt"); by default, the top 200.

    An arithmetic neuron or rule is tested on problems that satisfy the rule, of which there may be fewer than n.
    `catalogue` is an earlier one of this model and task, in place of the current one.
    """
    given = one_kind(top=top, neuron=neuron, rule=rule, by=by)
    if not 1 <= n <= MOST_PROMPTS:
        raise InputError(f"A knock-out takes from 1 to {MOST_PROMPTS:,} prompts.")
    opened = open_task(model, task, prompt)
    catalogue = catalogue or require_catalogue(opened.subject)
    if catalogue.about.subject.name not in (opened.subject.name, opened.subject.unchanged.name):
        raise InputError(
            f"This atlas is of {catalogue.about.subject.task} in {catalogue.about.subject}. Choose another."
        )
    plan, wanted = _plan(opened, catalogue, *given) if given else (top_plan(catalogue, KNOCKED_OUT), None)
    inputs = (opened.subject, catalogue.digest, opened.depends_on, plan.name, n, seed)

    def compute() -> Knockout:
        if not (prompts := opened.tests(n, seed, wanted)):
            raise InputError("No held-out problem satisfies this rule, so it cannot be tested. Choose another.")
        with jobs.job("knock-out", *inputs, progress=progress) as job:
            return ablation.evaluate(job, opened, prompts, seed, [plan])[0][0]

    return cache.remembered(cache.key("knock-out", *inputs), Knockout, compute)


def inspect_neuron(
    model: Model,
    neuron: str,
    task: str = COMPARISON,
    *,
    prompt: Prompt | str | None = None,
    progress: Progress = silent,
) -> Profile:
    """Over 60 prompts; for arithmetic, at the answer's last token."""
    opened, (layer, index) = open_task(model, task, prompt), read_neuron(neuron)

    def compute() -> Profile:
        require_neuron(layer, index, model.layers, model.neurons)
        prompts = opened.sample(INSPECTED, 0)[0]
        found: dict[str, float] = {}
        progress("Reading the neuron", 0, len(prompts))
        for row in opened.run(prompts):
            found |= {opened.text(prompts[d.prompt]): float(d.neurons[layer, index]) for d in row if d.place == 0}
            progress("Reading the neuron", len(found), len(prompts))
        sign = np.sign(max(found.values(), key=abs)) or 1
        tokens, lens = promoted(opened, np.array([layer]), np.array([index]), np.array([sign]))
        examples = sorted(found.items(), key=lambda item: -sign * item[1])[:SHOWN]
        return Profile(list(found), list(found.values()), examples, list(zip(tokens, lens[0].tolist(), strict=True)))

    return cache.remembered(cache.key("profile", opened.subject, layer, index), Profile, compute)


def record_catalogue(model: Model, task: str, out: Path, progress: Progress) -> Catalogue:
    """One that an interrupted recording finished is not built again."""
    opened = open_task(model, task)
    size = opened.sizes[_RECORDED_SIZES.get(model.name, {}).get(task, "standard")]
    found = find_catalogue(opened.subject)
    if not found or found.recorded or (found.about.size, found.about.seed) != (size, 0):
        found = build_catalogue(model, task, size, again=True, progress=progress)
    found.save(out / opened.subject.file_name)
    return found


def record_comparison(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The catalogue of comparison neurons, under the prompt that suits the model."""
    return [out / record_catalogue(model, COMPARISON, out, progress).about.subject.file_name]
