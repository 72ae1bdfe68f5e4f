"""`numlens gate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.analyses.gate.design import CHOOSING_UNITS, HELD_OUT_UNITS, USUAL_ITEMS, Contrast, Items
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.cli.scorers import Saved
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def gate(
    prompt: Prompt,
    model: "Model",
    contrast: Annotated[Contrast, Option(help="8000 g beside 8000 kg, or 4500 g beside 4,500 g.")] = "units",
    choosing: Annotated[str, Option(help="The setting or units on which parts and edit are chosen.")] = CHOOSING_UNITS,
    held_out: Annotated[str, Option(help="The setting or units on which they are tested.")] = HELD_OUT_UNITS,
    n: Annotated[Items, Option(help="The items in each half. An item is eight questions.")] = USUAL_ITEMS,
    saved: Saved = None,
    json: options.Json = False,
) -> None:
    """Find where the numeral's pull on the answer is lost, and search for an edit that gives it back."""
    if saved is not None:
        result = numlens.Gate.load(saved)
    else:
        with progress_bars() as progress:
            result = numlens.gate(
                model, contrast, choosing=choosing, held_out=held_out, n=n, prompt=prompt, progress=progress
            )
    if json:
        print_json(result.to_dict())
        return
    print_view(result.view(), "gate-map")
    if result.flags:
        print(f"To make the edit in compare, tipping or sweep, add: {result.flags}")
