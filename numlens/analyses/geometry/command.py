"""`numlens geometry`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.cli import options
from numlens.cli.edits import AtlasFile, with_edits
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.cli.scorers import Saved, read_scorer
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits


@with_edits
def geometry(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    setting: Annotated[str | None, Option(help=f"{options.SETTING_HELP} By default the pair's, or lengths.")] = None,
    pair: Annotated[tuple[str, str] | None, Option(metavar="A B", help="Two quantities to mark.")] = None,
    read_at: Annotated[str | None, Option(metavar="TOKEN", help="A named token. By default first-unit.")] = None,
    layer: Annotated[int | None, Option(help="The layer that is described. By default the middle one.")] = None,
    encoder: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Study this function from texts to states, not a model.")
    ] = None,
    saved: Saved = None,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """Measure, layer by layer, whether the model puts equal sizes in different units together."""
    function = read_scorer(encoder, saved, flag="--encoder")
    if saved is not None:
        result = numlens.Geometry.load(saved)
        if pair:
            result = result.marking(*pair)
    elif function is not None:
        result = numlens.geometry(function, setting, pair=pair, token=read_at, **edits.keywords())
    else:
        keywords = {"prompt": prompt, "subspaces": subspaces, "atlas": atlas, **edits.keywords()}
        with progress_bars() as progress:
            result = numlens.geometry(model, setting, pair=pair, token=read_at, progress=progress, **keywords)
    if json:
        print_json(result.to_dict(layer))
        return
    print_view(result.view(layer=layer), "quantity-map")
    if result.marks:
        print(result.pair_sentence(layer))
