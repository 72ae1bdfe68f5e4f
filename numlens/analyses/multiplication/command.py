"""`numlens multiply`, and the studies of many products."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import numlens
from numlens.analyses.multiplication import problems
from numlens.analyses.multiplication.defaults import IMAGE_MODEL, TRANSCRIBER, transcribes
from numlens.analyses.multiplication.problems import DEFAULT_DIGITS, MAX_DIGITS, Problem, ProductSet, read_operand
from numlens.analyses.multiplication.products import MODALITIES, Modality, Product, medium
from numlens.cli import options
from numlens.cli.groups import built_by
from numlens.cli.output import note, print_json, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.analyses.multiplication.asking import Solver
    from numlens.analyses.multiplication.studies import ProductStudy

multiplication = typer.Typer(help="Study multiplication over many problems.", no_args_is_help=True)

_MODALITIES = "text, words, image, image-words or audio"
Solvers = Callable[[str], "Solver"]
Count = Annotated[int, Option(help="How many problems.")]
Seed = Annotated[problems.Seed, Option(help="The same seed gives the same problems, in every modality.")]
Digits = Annotated[problems.Digits, Option(help=f"The longest operand, up to {MAX_DIGITS} digits.")]
Modalities = Annotated[list[str] | None, Option("--modality", help=f"{_MODALITIES}; may be repeated. By default all.")]
LanguageModel = Annotated[str, Option("--model", help="For text and the cascade: a short name, hub name or folder.")]
ImageModel = Annotated[str, Option(help="An image-text model: a hub name or a folder.")]
AudioModel = Annotated[str, Option(help="An audio language model, or a Whisper model for a cascade into --model.")]


def _modalities(given: list[str] | None) -> list[Modality]:
    """The named modalities, in their usual order. One flag may hold several, parted by commas."""
    names = [name.strip().lower() for name in ",".join(given or MODALITIES).split(",")]
    for name in names:
        medium(name)  # refuses an unknown name
    return [modality for modality in MODALITIES if modality in names]


def _solvers(
    model: LanguageModel = DEFAULT_MODEL,
    image_model: ImageModel = IMAGE_MODEL,
    audio_model: AudioModel = TRANSCRIBER,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> Solvers:
    """A function that gives the solver of a medium. A model is loaded only when it is asked for."""

    @cache
    def solver_of(kind: Any) -> Any:
        if kind == "text":
            return options.open_model(model, device, dtype)
        from numlens.analyses.multiplication.asking import Cascade, load_perceiver

        if kind == "image" and model != DEFAULT_MODEL:
            note(f"Images go to {image_model}, not to --model. Choose another with --image-model.")
        name = image_model if kind == "image" else audio_model
        with progress_bars() as progress:
            perceiver: Any = load_perceiver(name, kind, device=device, dtype=dtype, progress=progress)
        if kind == "audio" and transcribes(name):
            return Cascade(perceiver, solver_of("text"))
        return perceiver

    return solver_of


def _ask_about_file(solvers: Solvers, file: Path, problem: Problem | None, modality: Modality | None) -> Product:
    from numlens.analyses.multiplication.stimuli import Sound

    shown = numlens.open_stimulus(file)
    kind = "audio" if isinstance(shown, Sound) else "image"
    if modality and medium(modality) != kind:
        raise InputError(f"{file} is {kind}, not {modality}. Leave out --modality.")
    return numlens.multiply_own(solvers(kind), shown, problem)


def _print_study(study: "ProductStudy", json: bool) -> None:
    if json:
        print_json(study.to_dict())
    else:
        print_view(study.view(), "answers")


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
    problem = None if a is None or b is None else Problem(read_operand(a), read_operand(b))
    if problem and file is None:
        modality = modality or "text"
        product = numlens.multiply(solvers(medium(modality)), problem.a, problem.b, modality)
    elif file and (problem or a is None):
        product = _ask_about_file(solvers, file, problem, modality)
    else:
        raise InputError("Give two operands, as in `numlens multiply 47 36`, or an image or a sound with --file.")
    if json:
        print_json(product.to_dict())
        return
    print_view(product.view())
    if any(product.wrong_digits):
        marks = "".join("^" if wrong else " " for wrong in product.wrong_digits)
        print(f"\n  {product.answer}\n  {marks} wrong digits")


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
    recipe = ProductSet(n, seed, max_digits)
    modalities = _modalities(modality)
    recipe.problems()  # an impossible recipe is refused before torch is imported
    from numlens.analyses.multiplication.asking import pairings, saved_study
    from numlens.analyses.multiplication.studies import PRODUCT_STUDIES

    by_medium = {kind: solvers(kind) for kind in map(medium, modalities)}
    with progress_bars() as progress:
        result = saved_study(pairings(by_medium, modalities), recipe, progress)
    note(f"Saved as {PRODUCT_STUDIES.path(result.name)}")
    _print_study(result, json)


@multiplication.command()
def show(
    study: Annotated[str, Argument(help="recorded, a saved study's name or title, or its file.")] = "recorded",
    json: options.Json = False,
) -> None:
    """Print a study's accuracies, fits and failures. Needs no model."""
    _print_study(numlens.load_product_study(study), json)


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
    recipe = ProductSet(n, seed, max_digits)
    modalities = _modalities(modality)
    with progress_bars() as progress:
        path = numlens.export_products(out, recipe, modalities, progress, again)
    if json:
        print_json({"file": str(path), **vars(recipe), "modalities": modalities})
    else:
        print(f"Wrote {recipe}, to {path}.")
