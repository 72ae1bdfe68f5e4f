"""`numlens strategies`: the forced-completion probe, and adapters."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import numlens
from numlens.analyses.multiplication.defaults import ADAPTER_MODEL, IMAGE_MODEL
from numlens.analyses.multiplication.problems import Problem, read_operand
from numlens.analyses.strategies import traces
from numlens.analyses.strategies.checking import fault
from numlens.cli import options
from numlens.cli.output import note, print_json, print_table, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.analyses.strategies.probe import Reader

strategies = typer.Typer(help="Probe and train multiplication strategies.", no_args_is_help=True)

Operand = Annotated[str, Argument(help="A whole number.")]


def _reader(
    modality: str, model: str | None, image_model: str | None, device: str | None, dtype: str | None
) -> "Reader":
    if model is not None and (image_model is not None or modality == "image"):
        raise InputError("--model names a language model, for text. Name an image-text model with --image-model alone.")
    if modality == "text" and image_model is None:
        return options.open_model(DEFAULT_MODEL if model is None else model, device, dtype)
    with progress_bars() as progress:
        name = IMAGE_MODEL if image_model is None else image_model
        return numlens.load_multimodal(name, "image", device=device, dtype=dtype, progress=progress)


@strategies.command()
def probe(
    a: Annotated[str | None, Argument(help="With B, probe this one product.")] = None,
    b: Annotated[str | None, Argument(help="A whole number.")] = None,
    modality: Annotated[Literal["text", "image"], Option(help="How the product is shown.")] = "text",
    n: Annotated[int, Option(help="How many products, beside the trap items.")] = traces.ITEMS,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same products.")] = 0,
    model: Annotated[str | None, Option(help=f"A language model, for text. By default {DEFAULT_MODEL}.")] = None,
    image_model: Annotated[
        str | None, Option(help=f"An image-text model, for either modality. For images, by default {IMAGE_MODEL}.")
    ] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Score each strategy's openings, and a correct step against a wrong one. Resumes if stopped."""
    if a is not None and b is None:
        raise InputError("Give two operands, as in `numlens strategies probe 47 36`, or none.")
    problem = None if a is None or b is None else Problem(read_operand(a), read_operand(b))
    traces.ordinary_problems(n, seed)  # refuse before a model is loaded
    reader = _reader(modality, model, image_model, device, dtype)
    with progress_bars() as progress:
        one = problem and numlens.probe_product(reader, problem.a, problem.b, modality)
        found = one or numlens.probe_strategies(reader, modality, n, seed, progress)
    return print_json(found.to_dict()) if json else print_view(found.view())


@strategies.command()
def train(
    preset: Annotated[options.Preset, Option(help="paper is the published 1,000 traces a strategy.")] = "quick",
    traces: Annotated[int | None, Option(help="For each adapter.")] = None,
    tests: Annotated[int | None, Option(help="Held-out problems.")] = None,
    runs: Annotated[int | None, Option(help="Adapters of each strategy, each from a new start.")] = None,
    rank: Annotated[int | None, Option(help="Of each update.")] = None,
    digits: Annotated[int | None, Option(help="The longest operand.")] = None,
    batch: Annotated[int | None, Option(help="Traces a step.")] = None,
    rate: Annotated[float | None, Option(help="The first step's learning rate.")] = None,
    seed: Annotated[int | None, Option(help="Of the problems and the initial weights.")] = None,
    model: options.ModelName = ADAPTER_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Train, test and compare LoRA adapters for each strategy and a style-only control. Resumes if stopped."""
    plan = numlens.AdapterPlan.named(
        preset, traces=traces, tests=tests, runs=runs, rank=rank, digits=digits, batch=batch, rate=rate, seed=seed
    )
    loaded = options.open_model(model, device, dtype)
    with progress_bars() as progress:
        study = numlens.study_adapters(loaded, plan, progress)
    note("`numlens strategies saved` lists the adapters.")
    return print_json(study.to_dict()) if json else print_view(study.view(), "adapter-replies")


@strategies.command()
def trace(a: Operand, b: Operand, json: options.Json = False) -> None:
    """Print a product's training trace in each strategy, with the checker's verdict. Needs no model."""
    x, y = read_operand(a), read_operand(b)
    texts = {kind: traces.trace(kind, x, y) for kind in traces.KINDS}
    found = {kind: {"trace": text, "fault": fault(kind, x, y, text)} for kind, text in texts.items()}
    said = (f"{one['trace']}\n({kind}: {one['fault'] or 'every step checks'})" for kind, one in found.items())
    return print_json(found) if json else print(*said, sep="\n\n")


@strategies.command()
def saved(json: options.Json = False) -> None:
    """List the adapters trained on this machine. PEFT loads each folder."""
    from numlens.analyses.strategies.adapters import ADAPTERS

    rows = [
        {"name": one.name, "model": one.entry.model, **asdict(one.load().training), "folder": str(one.path.parent)}
        for one in ADAPTERS.list()
    ]
    if json:
        print_json(rows)
    elif rows:
        print_table({name: row[name] for name in ("name", "model", "traces", "rank")} for row in rows)
        print(f"\nEach is a folder in {Path(rows[0]['folder']).parent}.")
    else:
        print("No adapters are saved. `numlens strategies train` makes some.")


@strategies.command()
def ask(
    adapter: Annotated[str, Argument(help="A saved adapter's name, or its folder.")],
    a: Operand,
    b: Operand,
    model: Annotated[str | None, Option(help="By default the one that it was trained on.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Ask for one product with a saved adapter on, and check each step of the reply."""
    x, y, opened = read_operand(a), read_operand(b), numlens.Adapter.load(adapter)
    found = numlens.ask_adapter(options.open_model(model or opened.about.model.name, device, dtype), opened, x, y)
    return print_json(found.to_dict()) if json else print(found.reply.text, found.sentence, sep="\n\n")


@strategies.command()
def recorded(json: options.Json = False) -> None:
    """Print the recorded probes and adapter study. Needs no model."""
    probes, study = numlens.recorded_probes(), numlens.recorded_adapter_study()
    note("Recorded results. `numlens record --model smollm2 --only strategies --dtype float32` makes them again.")
    if json:
        print_json({"probes": [one.to_dict() for one in probes], "adapters": study.to_dict()})
        return
    for found in (*probes, study):
        print_view(found.view(), "strategy-openings", "adapter-replies")
