"""Commands that fit subspaces and neuron labels, and record results."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from numlens.cli import groups, options
from numlens.cli.output import note, print_json, progress_bars
from numlens.engine.identity import DEFAULT_MODEL, shipped
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def prepare(
    model: "Model",
    prompt: Prompt,
    size: Annotated[
        Literal["quick", "standard"] | None, Option(help="By default standard. quick takes a quarter of the time.")
    ] = None,
    units: Annotated[
        str | None,
        Option(help="Your own units, such as 'mcg, mg, g', to fit on as well. Later runs keep them; '' drops them."),
    ] = None,
    layer: Annotated[int | None, Option(help="The subspaces' layer. By default it is found by patching.")] = None,
    seed: Annotated[int | None, Option(min=0, help="By default 0.")] = None,
    again: Annotated[bool, Option("--again", help="Fit anew, and replace what you fitted before.")] = False,
    everything: Annotated[
        bool, Option("--all", help="Also download every other study's models (about 13 GB), to work without a network.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Download a model, and fit the subspaces and neuron labels that it lacks. Run it again to resume."""
    from numlens.analyses.models import inventory
    from numlens.analyses.prepare import study as preparation

    with progress_bars() as progress:
        prepared = preparation.prepare(
            model, prompt, size, units=units, layer=layer, seed=seed, again=again, progress=progress
        )
        if everything:
            stock = inventory.download_all(progress)
            preparation.read_examples(model, prompt, progress)
            note(f"{len(stock)} models are on this machine. NumLens now works without a network.")
    about = prepared.subspaces.about
    if json:
        paths = {kind: about.made_for.find(kind) for kind in ("subspaces", "atlas")}
        print_json({**asdict(about), **{kind: str(path) if path else None for kind, path in paths.items()}})
        return
    sentence = f"{model.name} is ready, with subspaces at layer {about.layer}."
    if about.evaluations:
        test = about.evaluations[0]
        sentence += f" Held-out IIA on {test.setting} ({test.mix}): {test.iia}."
    print(sentence)


def record(
    only: Annotated[
        list[str] | None,
        Option(
            help="fitted, families, subspaces, examples, tour, natural, stump, a published setting, numerals, second, "
            "geometry, gate, locate, experiment, neurons, arithmetic, tipping, confounds, replies, conversion, "
            "spelling, thinking, decimals, scales, multiplication or strategies."
        ),
    ] = None,
    preset: Annotated[
        options.Preset | None,
        Option(help="The size of each setting's study; by default, as shipped. paper runs the comparison study whole."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="By default the package's own folder for a shipped model, and otherwise ./recorded."),
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Make the recorded results again. Run it again to resume."""
    from numlens.analyses.prepare import recording
    from numlens.core.home import RECORDED

    parts = recording.known_parts(only or ())
    loaded = options.open_model(model, device, dtype)
    if out is None:
        out = RECORDED if shipped(model) and preset != "paper" else Path("recorded")
    with progress_bars() as progress:
        written = [str(path) for path in recording.record(loaded, out, parts, preset, progress)]
    if json:
        print_json({"files": written})
    else:
        print(*written, sep="\n")
