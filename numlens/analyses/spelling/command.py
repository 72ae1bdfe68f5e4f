"""`numlens respell`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import numlens
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.cli.scorers import Saved
from numlens.errors import InputError
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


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
    from numlens.analyses.spelling.study import PAIRS
    from numlens.core.export import records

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
