"""Build a model's atlas for a task, as a resumable job."""

from functools import partial

from numlens.arithmetic.task import ArithmeticTask
from numlens.cluster.driver import Cluster, workers
from numlens.comparison.activations import draw_pool
from numlens.comparison.prompts import Prompt, as_prompt
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.neurons import comparison_atlas, pipeline
from numlens.neurons.atlas import find_atlas
from numlens.neurons.catalogue import COMPARISON, Catalogue, Size, Subject, find_catalogue
from numlens.neurons.comparison_task import ComparisonTask
from numlens.neurons.task import Task, require_neurons
from numlens.progress import Progress, silent
from numlens.store import jobs


def open_task(model: Model, name: str = COMPARISON, prompt: Prompt | str | None = None) -> Task:
    subject = Subject(model.identity, name, as_prompt(prompt, model))
    return (ComparisonTask if name == COMPARISON else ArithmeticTask)(model, subject)


def _size(task: Task, size: str | Size) -> Size:
    if isinstance(size, str) and size not in task.sizes:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(task.sizes)}.")
    return task.sizes[size] if isinstance(size, str) else size


def expected_seconds(task: Task, size: str | Size) -> float:
    """A rough figure, from the tokens that each stage takes on the default model."""
    plan = _size(task, size)
    patches = plan.patched * plan.patching_prompts
    if not isinstance(task, ComparisonTask):
        return task.model.seconds_for(8 * plan.prompts + patches / 3 + 25 * plan.tests)
    labels = 0 if task.made_for.find("atlas") else 25 * plan.families
    return task.model.seconds_for(labels + 24 * plan.prompts + 4 * patches + 40 * plan.tests)


def build_atlas(
    model: Model,
    task: str = COMPARISON,
    size: str | Size = "standard",
    *,
    prompt: Prompt | str | None = None,
    seed: int = 0,
    again: bool = False,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Catalogue:
    """The model's catalogue for a task: built and saved unless it has one this large or, with `again`, anew.

    With `ray`, a cluster's address, its workers run the prompts.
    """
    opened = open_task(model, task, prompt)
    size, subject = _size(opened, size), opened.subject
    found = None if again else find_catalogue(subject)
    if found and found.about.seed == seed and found.about.size.prompts >= size.prompts:
        return found
    require_neurons(model)
    with workers(ray, model, progress) as cluster:
        job_of = partial(jobs.job, progress=progress, workers=cluster)
        if isinstance(opened, ComparisonTask) and find_atlas(opened.made_for) is None:
            with job_of("labelling", opened.made_for, size.families, seed) as job:
                comparison_atlas.label_pool(job, model, opened.made_for.prompt, draw_pool(size.families, seed))
        with job_of("atlas", subject, size, seed, opened.depends_on) as job:
            catalogue = pipeline.study(job, opened, size, seed)
            catalogue.save(subject.own_path)
    return catalogue
