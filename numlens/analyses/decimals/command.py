"""`numlens decimals`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import numlens
from numlens.analyses.decimals import USUAL_PAIRS
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.quantities.settings import DECIMALS
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def decimals(
    prompt: Prompt,
    model: "Model",
    study: Annotated[str | None, Argument(help="A saved or recorded study, or its folder. Needs no model.")] = None,
    n: Annotated[int, Option(min=1, help="Without a study: how many pairs to ask the model.")] = USUAL_PAIRS,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """9.11 against 9.9: accuracy where the true difference, the digits and the lengths conflict, and their weights."""
    from numlens.analyses.decimals.study import weigh_decimals

    if study:
        result = weigh_decimals(numlens.Study.load(study))
    else:
        with progress_bars() as progress:
            recipe = numlens.Recipe(DECIMALS, seed, "balanced")
            result = weigh_decimals(numlens.sweep(model, recipe, n, prompt=prompt, progress=progress))
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view(), "decimal-pairs")
