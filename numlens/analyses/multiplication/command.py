"""`numlens multiply`, and the studies of many products."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import numlens
from numlens.analyses.multiplication.defaults import IMAGE_MODEL, TRANSCRIBER, transcribes
from numlens.analyses.multiplication.problems import DEFAULT_DIGITS, MAX_DIGITS, Problem, ProductSet, read_operand
from numlens.analyses.multiplication.products import MODALITIES, Modality, medium
from numlens.cli import options
from numlens.cli.groups import built_by
from numlens.cli.output import note, print_json, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.analyses.multiplication.asking import Solver

multiplication = typer.Typer(help="Study multiplication over many problems.", no_args_is_help=True)

_MODALITIES = "text, words, image, image-words or audio"
Solvers = Callable[[str], "Solver"]
Count = Annotated[int, Option(help="How many problems.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same problems, in every modality.")]
Digits = Annotated[int, Option(help=f"The longest operand, up to {MAX_DIGITS} digits.")]
Modalities = Annotated[list[str] | None, Option("--modality", help=f"{_MODALITIES}; may be repeated. By default all.")]
LanguageModel = Annotated[str, Option("--model", help="For text and the cascade: a short name, hub name or folder.")]
ImageModel = Annotated[str, Option(help="An image-text model: a hub name or a folder.")]
AudioModel = Annotated[str, Option(help="An audio language model, or a Whisper model for a cascade into --model.")]


def _modalities(given: list[str] | None) -> list[Modality]:
    named = [name.strip().lower() for one in given or MODALITIES for name in one.split(",")]
    for name in named:
        medium(name)
    return [modality for modality in MODALITIES if modality in named]


def _solvers(
    model: LanguageModel = DEFAULT_MODEL,
    image_model: ImageModel = IMAGE_MODEL,
    audio_model: AudioModel = TRANSCRIBER,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> Solvers:
    """Gives the solver of a medium, which is loaded only then."""
    language = cache(lambda: options.open_model(model, device, dtype))

    @cache
    def load(kind: Any) -> "Solver":
        if kind == "text":
            return language()
        from numlens.analyses.multiplication.asking import Cascade, load_perceiver

        if kind == "image" and model != DEFAULT_MODEL:
            note(f"Images go to {image_model}, not to --model. Choose another with --image-model.")
        with progress_bars() as progress:
            name = image_model if kind == "image" else audio_model
            found: Any = load_perceiver(name, kind, device=device, dtype=dtype, progress=progress)
        return Cascade(found, language()) if kind == "audio" and transcribes(name) else found

    return load


@built_by(solvers=_solvers)
def multiply(
    solvers: Solvers,
    a: Annotated[str | None, Argument(help=f"A whole number of up to {MAX_DIGITS} digits.")] = None,
    b: Annotated[str | None, Argument(help="Another.")] = None,
    modality: Annotated[Modality | None, Option(help="By default text.")] = None,
    file: Annotated[
        Path | None, Option(help="Your own image or sound of a problem. A and B, if given, say what it holds.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Ask for one product as text, a picture or speech, and check which operands the model read."""
    from numlens.analyses.multiplication.stimuli import Sound

    if b is None and (a is not None or file is None):
        raise InputError("Give two operands, as in `numlens multiply 47 36`, or an image or a sound with --file.")
    problem = None if a is None or b is None else Problem(read_operand(a), read_operand(b))
    shown = numlens.open_stimulus(file) if file else None
    kind = medium(modality or "text") if shown is None else "audio" if isinstance(shown, Sound) else "image"
    if modality and medium(modality) != kind:
        raise InputError(f"{file} is {kind}, not {modality}. Leave out --modality.")
    if shown is None and problem:
        found = numlens.multiply(solvers(kind), problem.a, problem.b, modality or "text")
    elif shown is not None:
        found = numlens.multiply_own(solvers(kind), shown, problem)
    if json:
        print_json(found.to_dict())
        return
    print_view(found.view())
    if any(found.wrong_digits):
        print(f"\n  {found.answer}\n  {''.join('^' if wrong else ' ' for wrong in found.wrong_digits)} wrong digits")


@multiplication.command()
@built_by(solvers=_solvers)
def study(
    solvers: Solvers,
    n: Count = 200,
    seed: Seed = 0,
    max_digits: Digits = DEFAULT_DIGITS,
    modality: Modalities = None,
    json: options.Json = False,
) -> None:
    """Put the same problems to each modality, fit accuracy to load, and sort the failures. Resumes if stopped."""
    recipe, modalities = ProductSet(n, seed, max_digits), _modalities(modality)
    recipe.problems()
    from numlens.analyses.multiplication.asking import pairings, study_products

    pairs = pairings({medium(one): solvers(medium(one)) for one in modalities}, modalities)
    with progress_bars() as progress:
        found = study_products(pairs, recipe, progress)
    note(f"Saved as {found.save()}")
    return print_json(found.to_dict()) if json else print_view(found.view(), "answers")


@multiplication.command()
def show(
    study: Annotated[str, Argument(help="recorded, a saved study's name or title, or its file.")] = "recorded",
    json: options.Json = False,
) -> None:
    """Print a study's accuracies, fits and failures. Needs no model."""
    found = numlens.load_product_study(study)
    return print_json(found.to_dict()) if json else print_view(found.view(), "answers")


@multiplication.command()
def dataset(
    out: Annotated[Path, Argument(help="The folder, which datasets.load_dataset then opens.")],
    n: Count = 200,
    seed: Seed = 0,
    max_digits: Digits = DEFAULT_DIGITS,
    modality: Modalities = None,
    again: options.Again = False,
    json: options.Json = False,
) -> None:
    """Export the paired problems, with their pictures and speech."""
    recipe, modalities = ProductSet(n, seed, max_digits), _modalities(modality)
    with progress_bars() as progress:
        path = numlens.export_products(out, recipe, modalities, progress, again)
    if json:
        print_json({"file": str(path), **vars(recipe), "modalities": modalities})
    else:
        print(f"Wrote {recipe}, to {path}.")
