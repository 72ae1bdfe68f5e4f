"""Commands that fit subspaces and neuron labels, test them, and record results."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

from numlens.cli import options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.engine.identity import DEFAULT_MODEL

if TYPE_CHECKING:
    from numlens.comparison.prompts import Prompt
    from numlens.engine.model import Model
    from numlens.subspaces.stored import Subspaces

subspaces = Typer(help="Test the subspaces on held-out pairs.", no_args_is_help=True)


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
        list[str] | None, Option(help="fitted, examples, natural, stump, or a published setting. By default all.")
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


def _subspaces_of(model: "Model", prompt: "Prompt", file: Path | None) -> "Subspaces":
    from numlens import fitted
    from numlens.comparison.provenance import Provenance

    return fitted.require_subspaces(Provenance(model.identity, prompt), file)


@subspaces.command()
def evaluate(
    n: Annotated[int, Option(min=1, max=100_000, help="How many interventions.")] = 300,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    mix: Annotated[
        Literal["balanced", "natural"], Option(help="Equal thirds over the swapped-in cues, or as they come.")
    ] = "balanced",
    file: options.SubspacesFile = None,
    prompt: options.PromptText = "larger",
    examples: options.Examples = True,
    polarity: options.Polarity = None,
    terminator: options.Terminator = "\\n",
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Interchange intervention accuracy (IIA), beside random subspaces and the one-cue baselines."""
    from numlens.subspaces import evaluation

    asked, loaded = (
        options.read_prompt(prompt, examples, polarity, terminator),
        options.open_model(model, device, dtype),
    )
    with progress_bars() as progress:
        found = evaluation.evaluate_subspaces(
            loaded, _subspaces_of(loaded, asked, file), n, seed, setting=setting, mix=mix, progress=progress
        )
    if json:
        print_json(
            {
                "model": asdict(loaded.identity),
                "n": n,
                "iia": found.iia.value,
                "random_iia": found.random_iia.value,
                "details": asdict(found),
            }
        )
    else:
        print_table({"": name, loaded.name: value} for name, value in found.row().items())


@subspaces.command()
def dials(
    n: Annotated[int, Option(min=2, max=10_000, help="How many pairs.")] = 30,
    seed: options.Seed = 0,
    setting: options.Setting = "metric-length",
    file: options.SubspacesFile = None,
    prompt: options.PromptText = "larger",
    examples: options.Examples = True,
    polarity: options.Polarity = None,
    terminator: options.Terminator = "\\n",
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """How far each dial moves the margin at 4 decades, beside 20 random directions a pair."""
    from numlens.subspaces.dials import measure_dials

    asked, loaded = (
        options.read_prompt(prompt, examples, polarity, terminator),
        options.open_model(model, device, dtype),
    )
    with progress_bars() as progress:
        found = measure_dials(loaded, _subspaces_of(loaded, asked, file), n, seed, setting=setting, progress=progress)
    if json:
        print_json({"model": asdict(loaded.identity), "n": n, "dials": [asdict(effect) for effect in found]})
    else:
        print(f"Changes of the margin in nats, on {n} pairs, for {loaded.name}.")
        print_table(vars(effect) for effect in found)
