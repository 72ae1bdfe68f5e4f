"""Commands that fit subspaces and neuron labels, and record results."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from numlens.cli import options
from numlens.cli.output import print_json, progress_bars
from numlens.engine.identity import DEFAULT_MODEL


def prepare(
    size: Annotated[Literal["quick", "standard"], Option(help="quick takes about a quarter of the time.")] = "standard",
    layer: Annotated[int | None, Option(help="The subspaces' layer. By default it is found by patching.")] = None,
    seed: options.Seed = 0,
    again: Annotated[bool, Option("--again", help="Fit anew, and replace what you fitted before.")] = False,
    prompt: options.PromptText = "larger",
    examples: options.Examples = True,
    polarity: options.Polarity = None,
    terminator: options.Terminator = "\\n",
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Download a model, and fit the subspaces and neuron labels that it lacks. Run it again to resume."""
    from numlens import preparation

    asked, loaded = (
        options.read_prompt(prompt, examples, polarity, terminator),
        options.open_model(model, device, dtype),
    )
    with progress_bars() as progress:
        about = preparation.prepare(
            loaded, asked, size, layer=layer, seed=seed, again=again, progress=progress
        ).subspaces.about
    if json:
        paths = {kind: about.made_for.find(kind) for kind in ("subspaces", "atlas")}
        print_json({**asdict(about), **{kind: path and str(path) for kind, path in paths.items()}})
    else:
        tested = "".join(f" Held-out IIA on {test.setting}: {test.iia}." for test in about.evaluations[:1])
        print(f"{loaded.name} is ready, with subspaces at layer {about.layer}.{tested}")


def record(
    only: Annotated[
        list[str] | None,
        Option(help="fitted, subspaces, examples, natural, stump, a published setting, neurons, arithmetic or scales."),
    ] = None,
    preset: Annotated[
        options.Preset | None, Option(help="The size of each setting's study. By default, as shipped.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="By default the package's own folder or, for another model, ./recorded.")
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Make the recorded results again. Run it again to resume."""
    from numlens import recording
    from numlens.store.home import RECORDED

    loaded, out = (
        options.open_model(model, device, dtype),
        out or (RECORDED if model == DEFAULT_MODEL else Path("recorded")),
    )
    with progress_bars() as progress:
        written = [str(path) for path in recording.record(loaded, out, only or recording.PARTS, preset, progress)]
    if json:
        print_json({"files": written})
    else:
        print(*written, sep="\n")
