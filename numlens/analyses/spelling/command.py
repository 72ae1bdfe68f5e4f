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

    asks_for_study = setting is not None or n is not None or saved is not None
    has_pair = first is not None
    if has_pair != (second is not None) or has_pair == asks_for_study:
        raise InputError("Give two quantities, or else --setting, --n or --saved for a study of many pairs.")
    result: Any
    with progress_bars() as progress:
        if first is not None and second is not None:
            result = numlens.respell(model, first, second, prompt=prompt, progress=progress)
        elif saved is not None:
            result = numlens.SpellingStudy.load(saved)
        else:
            setting = setting or "metric-length"
            pairs = PAIRS if n is None else n
            result = numlens.spelling_study(model, setting, pairs, seed, prompt=prompt, progress=progress)
    if json:
        print_json(result.to_dict())
        return
    print(result.view())
    if has_pair:
        print(result.made_for)
        print_table(records(result.rows))
