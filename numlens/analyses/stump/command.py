"""`numlens stump`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.analyses.sweep.presets import STUMP_TRIES
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, progress_bars
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def stump(
    prompt: Prompt,
    model: "Model",
    setting: options.Setting = "metric-length",
    n: Annotated[int, Option(help="Chosen pairs to try. As many random ones are the control.")] = STUMP_TRIES,
    seed: options.Seed = 0,
    study: Annotated[str | None, Option(help=f"The guide. {options.STUDY_HELP}")] = None,
    json: options.Json = False,
) -> None:
    """Find natural-looking pairs that the model gets confidently wrong in both orders."""
    guide = numlens.Study.load(study) if study else None
    with progress_bars() as progress:
        result = numlens.stump(model, setting, n, seed, prompt=prompt, study=guide, progress=progress)
    if json:
        print_json({"finding": result.sentence, **asdict(result)})
        return
    print(result.sentence, result.made_for, sep="\n")
    print_table(asdict(pair) for pair in result.found)
