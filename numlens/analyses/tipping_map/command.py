"""`numlens tipping-map`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.cli import options
from numlens.cli.edits import AtlasFile, with_edits
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.cli.scorers import Saved, ScorerName, read_scorer
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits


@with_edits
def tipping_map(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    setting: options.Setting = "metric-length",
    separators: Annotated[bool, Option("--separators", help="Write numerals with commas, as in 4,500.")] = False,
    scorer: ScorerName = None,
    saved: Saved = None,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """For every pair of units, find the model's exchange rate and how much the numeral still counts."""
    function = read_scorer(scorer, saved)
    if saved is not None:
        result = numlens.TippingMap.load(saved)
    elif function is not None:
        result = numlens.tipping_map(function, setting, separators=separators, **edits.keywords())
    else:
        keywords = {"prompt": prompt, "subspaces": subspaces, "atlas": atlas, **edits.keywords()}
        with progress_bars() as progress:
            result = numlens.tipping_map(model, setting, separators=separators, progress=progress, **keywords)
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view(), "tipping-margins")
