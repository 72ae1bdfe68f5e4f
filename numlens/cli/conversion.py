"""Commands about the central question: exact conversion, a scale of the model's own, or no single scale."""

import os
import runpy
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import numlens
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.comparison.prompts import Prompt
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.engine.model import Model

Saved = Annotated[str | None, Option(help="Reopen this file, or a name that `numlens saved` lists. Needs no model.")]


def _scorer(given: str) -> Any:
    file, _, name = given.rpartition(":")
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises for a name that is too long)
        raise InputError(f"{given[:80]!r} names no function in a file. Write it as in scorers.py:margin.")
    if not callable(found := runpy.run_path(file).get(name)):
        raise InputError(f"{file} has no function {name[:40]!r}.")
    return found


@groups.with_model
def respell(
    prompt: Prompt,
    model: "Model",
    first: Annotated[str | None, Argument(help="A quantity, such as '900 cm'.")] = None,
    second: Annotated[str | None, Argument(help="The other. Leave out both for a study of many pairs.")] = None,
    setting: Annotated[str | None, Option(help=f"For a study: {options.SETTING_HELP}")] = None,
    n: Annotated[int | None, Option(help="How many pairs the study has. By default 20.")] = None,
    seed: options.Seed = 0,
    saved: Saved = None,
    json: options.Json = False,
) -> None:
    """Ask one question in every unit of its family, or split many pairs' variance into value and spelling."""
    from numlens.comparison.spelling_study import PAIRS
    from numlens.store.export import records

    if (first is None) != (second is None) or (first is None) == (setting is None and n is None and saved is None):
        raise InputError("Give two quantities, or else --setting, --n or --saved for a study of many pairs.")
    found: Any
    with progress_bars() as progress:
        if first is not None and second is not None:
            found = numlens.respell(model, first, second, prompt=prompt, progress=progress)
        elif saved is not None:
            found = numlens.SpellingStudy.load(saved)
        else:
            setting, n = setting or "metric-length", PAIRS if n is None else n
            found = numlens.spelling_study(model, setting, n, seed, prompt=prompt, progress=progress)
    if json:
        print_json(found.to_dict())
        return
    print(found.view())
    if first is not None:
        print(found.made_for)
        print_table(records(found.rows))


@groups.with_model
def conversion(
    prompt: Prompt,
    model: "Model",
    setting: options.Setting = "metric-length",
    n: Annotated[
        int | None, Option(help="How many pairs. By default 150 or, if that is more, 20 a unit; 1,500 with --scorer.")
    ] = None,
    seed: options.Seed = 0,
    scorer: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Test this function from two texts to a margin, not a model.")
    ] = None,
    saved: Saved = None,
    json: options.Json = False,
) -> None:
    """Test whether a model converts exactly, converts to a scale of its own, or uses no single scale."""
    from numlens.store.export import records

    if scorer is not None and saved is not None:
        raise InputError("Give either --scorer or --saved, not both.")
    if saved is not None:
        found = numlens.Conversion.load(saved)
    elif scorer is not None:
        found = numlens.conversion(_scorer(scorer), setting, n, seed)
    else:
        with progress_bars() as progress:
            found = numlens.conversion(model, setting, n, seed, prompt=prompt, progress=progress)
    if json:
        print_json(found.to_dict())
        return
    print(f"Verdict: {found.verdict}", found.view(), sep="\n")
    print_table({"account": name, "R² on held-out numerals": fit} for name, fit in found.fits.items())
    print_table(records(found.triangle_rows.head(3).drop(columns="triangle")))
