"""`numlens strategies`: the forced-completion probe, and adapters."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import numlens
from numlens.analyses.multiplication.defaults import ADAPTER_MODEL, IMAGE_MODEL
from numlens.analyses.multiplication.problems import Problem, Seed, read_operand
from numlens.analyses.strategies import traces
from numlens.analyses.strategies.checking import fault
from numlens.cli import options
from numlens.cli.output import note, print_json, print_table, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.analyses.strategies.preferences import Probed, StrategyProbe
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
    n: Annotated[traces.ProbeItems, Option(help="How many products, beside the trap items.")] = traces.ITEMS,
    seed: Annotated[Seed, Option(help="The same seed gives the same products.")] = 0,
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
    reader = _reader(modality, model, image_model, device, dtype)
    result: Probed | StrategyProbe
    if problem:
        result = numlens.probe_product(reader, problem.a, problem.b, modality)
    else:
        with progress_bars() as progress:
            result = numlens.probe_strategies(reader, modality, n, seed, progress)
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view())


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
    if json:
        print_json(study.to_dict())
    else:
        print_view(study.view(), "adapter-replies")


@strategies.command()
def trace(a: Operand, b: Operand, json: options.Json = False) -> None:
    """Print a product's training trace in each strategy, with the checker's verdict. Needs no model."""
    operands = (read_operand(a), read_operand(b))
    texts = {kind: traces.trace(kind, *operands) for kind in traces.KINDS}
    faults = {kind: fault(kind, *operands, text) for kind, text in texts.items()}
    if json:
        print_json({kind: {"trace": texts[kind], "fault": faults[kind]} for kind in texts})
    else:
        print("\n\n".join(f"{texts[kind]}\n({kind}: {faults[kind] or 'every step checks'})" for kind in texts))


@strategies.command()
def saved(json: options.Json = False) -> None:
    """List the adapters trained on this machine. PEFT loads each folder."""
    from numlens.analyses.strategies.adapters import ADAPTERS

    rows = []
    for adapter in ADAPTERS.list():
        training = asdict(adapter.load().training)
        folder = str(adapter.path.parent)
        rows.append({"name": adapter.name, "model": adapter.entry.model, **training, "folder": folder})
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
    operands = (read_operand(a), read_operand(b))
    opened = numlens.Adapter.load(adapter)
    base_model = options.open_model(model or opened.about.model.name, device, dtype)
    worked = numlens.ask_adapter(base_model, opened, *operands)
    if json:
        print_json(worked.to_dict())
    else:
        print(worked.reply.text, worked.sentence, sep="\n\n")


@strategies.command()
def recorded(json: options.Json = False) -> None:
    """Print the recorded probes and adapter study. Needs no model."""
    probes = numlens.recorded_probes()
    study = numlens.recorded_adapter_study()
    note("Recorded results. `numlens record --model smollm2 --only strategies --dtype float32` makes them again.")
    if json:
        print_json({"probes": [result.to_dict() for result in probes], "adapters": study.to_dict()})
        return
    for result in (*probes, study):
        print_view(result.view(), "strategy-openings", "adapter-replies")
