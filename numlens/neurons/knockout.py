"""Knock out a neuron, a rule or the top k, on held-out prompts and beside as many random neurons."""

import numpy as np

from numlens.comparison.prompts import Prompt
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.experiments.atlases import open_task
from numlens.experiments.edits import read_neuron
from numlens.neurons import ablation
from numlens.neurons.atlas import require_neuron
from numlens.neurons.catalogue import COMPARISON, Catalogue, Rule, require_catalogue
from numlens.neurons.findings import Knockout
from numlens.neurons.pipeline import KNOCKED_OUT
from numlens.neurons.task import Plan, Task, fixed_plan, rule_plan, top_plan
from numlens.progress import Progress, silent
from numlens.store import cache, jobs

MOST_PROMPTS = 10_000


def _plan(task: Task, catalogue: Catalogue, kind: str, value: int | str) -> tuple[Plan, Rule | None]:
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
    progress: Progress = silent,
) -> Knockout:
    """Give one of `top`, `neuron`, `rule` and `by` ("heuristic" or "prompt"); by default, the top 200.

    An arithmetic neuron or rule is tested on problems that satisfy the rule, of which there may be fewer than n.
    """
    given = one_kind(top=top, neuron=neuron, rule=rule, by=by)
    if not 1 <= n <= MOST_PROMPTS:
        raise InputError(f"A knock-out takes from 1 to {MOST_PROMPTS:,} prompts.")
    opened = open_task(model, task, prompt)
    catalogue = require_catalogue(opened.subject)
    plan, wanted = _plan(opened, catalogue, *given) if given else (top_plan(catalogue, KNOCKED_OUT), None)
    inputs = (opened.subject, catalogue.digest, opened.depends_on, plan.name, n, seed)

    def compute() -> Knockout:
        if not (prompts := opened.tests(n, seed, wanted)):
            raise InputError("No held-out problem satisfies this rule, so it cannot be tested. Choose another.")
        with jobs.job("knock-out", *inputs, progress=progress) as job:
            return ablation.evaluate(job, opened, prompts, seed, [plan])[0][0]

    return cache.remembered(cache.key("knock-out", *inputs), Knockout, compute)
