"""Commands that build a task's atlas of neurons, browse it, and knock its neurons out."""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from numlens.analyses.neurons.limits import KnockoutPrompts
from numlens.cli import groups, options
from numlens.cli.output import note, print_json, print_table, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.task import advice
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.analyses.neurons.catalogue import Catalogue
    from numlens.engine.model import Model

neurons = Typer(help="Build, browse and knock out a task's heuristic neurons.", no_args_is_help=True)

TaskName = Annotated[
    Literal["comparison", "decimals", "addition", "subtraction", "multiplication", "division"],
    Option(
        "--task",
        case_sensitive=False,
        help="Comparing quantities or decimals, or an operator. The prompt's options apply to comparisons only.",
    ),
]
Place = Annotated[Literal["units", "tens", "hundreds"] | None, Option(help="For arithmetic, one digit of the answer.")]


def _stored(model: str, task: str, prompt: Prompt) -> "Catalogue":
    from numlens.analyses.neurons.catalogue import require_catalogue, subject_of

    subject = subject_of(model, task, prompt)
    if subject is None:
        building = advice.building_atlas(task, model[:200], prompt)
        raise InputError(f"{model[:80]} is not on this machine. Run {building} first.")
    return require_catalogue(subject)


def _layers(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,4})\s*(?:(?:[-–−]|\.\.|to)\s*(\d{1,4})\s*)?", text)
    if not match:
        raise InputError(f"{text[:40]!r} names no layers. Write one, or a range such as 14-20.")
    first, last = sorted((int(match[1]), int(match[2] or match[1])))
    return first, last


@neurons.command()
@groups.with_model
def build(
    prompt: Prompt,
    model: "Model",
    task: TaskName = "comparison",
    size: Annotated[
        Literal["quick", "standard", "large", "published"],
        Option(help="quick takes a third of the time, and large seven times it. published is for arithmetic."),
    ] = "standard",
    seed: options.Seed = 0,
    again: Annotated[
        bool, Option("--again", help="Build anew. It replaces your earlier one, unless that was larger.")
    ] = False,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Build a task's atlas, unless the model has one this large, and show its findings. Run it again to resume."""
    from numlens.analyses.neurons.sections import catalogue_origin, summary
    from numlens.analyses.neurons.study import build_catalogue
    from numlens.analyses.neurons.view import catalogue_dict

    with options.cluster_progress() as progress:
        catalogue = build_catalogue(
            model, task, size, prompt=prompt, seed=seed, again=again, progress=progress, ray=ray
        )
    if json:
        print_json(catalogue_dict(catalogue))
        return
    print(catalogue.sentence, catalogue_origin(catalogue), sep="\n")
    if catalogue.findings.failures:
        print(catalogue.findings.failures.sentence)
    print_table(summary(catalogue))
    print_table(knockout.row() for knockout in catalogue.findings.knockouts)


@neurons.command("list")
@groups.with_prompt
def list_neurons(
    prompt: Prompt,
    task: TaskName = "comparison",
    layers: Annotated[str | None, Option(help="One layer, or a range such as 14-20.")] = None,
    types: Annotated[list[str] | None, Option("--type", help="A rule type, such as range or unit. Repeatable.")] = None,
    min_score: Annotated[float, Option(min=0, max=1, help="The least held-out score.")] = 0,
    min_effect: Annotated[float, Option(min=0, help="The least effect, in logits.")] = 0,
    place: Place = None,
    top: Annotated[int, Option(min=1, help="How many to show.")] = 30,
    atlas: Annotated[
        str | None, Option(help="A saved atlas, as `numlens saved` names it. By default the model's.")
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    json: options.Json = False,
) -> None:
    """List an atlas's neurons, the largest effect first. It needs no weights."""
    from numlens.analyses.neurons.catalogue import Catalogue
    from numlens.core.export import records

    if place and task in ("comparison", "decimals") and not atlas:
        raise InputError("--place is a digit of an arithmetic answer. Leave it out, or choose an operator with --task.")
    catalogue = Catalogue.load(atlas) if atlas else _stored(model, task, prompt)
    rows = catalogue.select(_layers(layers), types or (), min_score, min_effect, place)
    if json:
        print_json({**asdict(catalogue.about.subject), "n": len(rows), "neurons": records(rows.head(top))})
    else:
        print(f"{len(rows):,} of {len(catalogue.table):,} neurons pass, in the atlas of {catalogue.about.subject}.")
        shown = catalogue.shown(rows.head(top))
        print_table(records(shown.assign(effect=shown["effect"].map("{:.3f}".format))))


@neurons.command()
@groups.with_model
def show(
    prompt: Prompt,
    model: "Model",
    name: Annotated[str, Argument(metavar="LAYER.INDEX")],
    task: TaskName = "comparison",
    place: Place = None,
    json: options.Json = False,
) -> None:
    """Show a neuron's rule, the tokens it promotes and its top examples. One that the atlas lacks is measured now."""
    from numlens.core.export import records
    from numlens.interventions.edits import read_neuron

    layer, index = read_neuron(name)
    catalogue = _stored(model.name, task, prompt)
    rows = catalogue.rows_of(layer, index, place)
    if rows:
        entry = records(catalogue.table.loc[rows[:1]])[0]
        profile = catalogue.profile(rows[0])
        sentence = f"{entry['label']} (held-out score {entry['score']:.2f}, chance {entry['chance']:.2f})"
    else:
        from numlens.analyses.neurons.study import inspect_neuron

        entry = {"layer": layer, "index": index}
        with progress_bars() as progress:
            profile = inspect_neuron(model, name, task, prompt=prompt, progress=progress)
        sentence = "not among the neurons that the atlas keeps"
    if json:
        print_json({"task": task, "kept": bool(rows), **entry, **asdict(profile)})
    else:
        print(f"Neuron {layer}.{index}: {sentence}.")
        print_table({"promotes": repr(token), "lens": value} for token, value in profile.promotes)
        print_table({"top example": text, "activation": value} for text, value in profile.examples)


@neurons.command()
@groups.with_model
def knockout(
    prompt: Prompt,
    model: "Model",
    top: Annotated[int | None, Option(min=1, help="Knock out this many top neurons. By default 200.")] = None,
    neuron: Annotated[str | None, Option(metavar="LAYER.INDEX", help="Or this neuron.")] = None,
    rule: Annotated[str | None, Option(help="Or the neurons of this rule, worded as `neurons list` has it.")] = None,
    by: Annotated[
        Literal["heuristic", "prompt"] | None, Option(help="Or each prompt's strongest heuristic, or all of its own.")
    ] = None,
    n: Annotated[KnockoutPrompts, Option(help="How many held-out prompts.")] = 100,
    seed: options.Seed = 0,
    task: TaskName = "comparison",
    json: options.Json = False,
) -> None:
    """Accuracy without some neurons, beside as many random ones. A model with no atlas gets a quick one first."""
    from numlens.analyses.neurons.catalogue import Subject, find_catalogue
    from numlens.analyses.neurons.knockouts import target_of
    from numlens.analyses.neurons.study import build_catalogue, knock_out

    target_of(top=top, neuron=neuron, rule=rule, by=by)  # a bad one is refused before an atlas is built
    with progress_bars() as progress:
        if find_catalogue(Subject(model.identity, task, prompt)) is None:
            note(f"{model.name} has no atlas for {task} yet, so a quick one is built first.")
            build_catalogue(model, task, "quick", prompt=prompt, progress=progress)
        result = knock_out(
            model, task, top=top, neuron=neuron, rule=rule, by=by, n=n, seed=seed, prompt=prompt, progress=progress
        )
    if json:
        plain = {name: getattr(result, name).value for name in ("accuracy", "ablated_accuracy", "random_accuracy")}
        print_json({"model": asdict(model.identity), "n": result.accuracy.n, **plain, "details": asdict(result)})
    else:
        print(result.sentence)
        print_table({"": name, model.name: value} for name, value in result.row().items() if value != "")
