"""`numlens tipping`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import numlens
from numlens.analyses.compare.command import First, Second
from numlens.cli import options
from numlens.cli.edits import AtlasFile, with_edits
from numlens.cli.output import note, print_json, print_view
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits


@with_edits
def tipping(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    a: First,
    b: Second,
    reply: Annotated[bool, Option(help="Also let the model answer in its own words.")] = True,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """Vary the first quantity's numeral, and find where the model draws the line."""
    keywords = {"prompt": prompt, "subspaces": subspaces, "atlas": atlas, **edits.keywords()}
    result = numlens.tipping_point(model, a, b, **keywords)
    if not json:
        print_view(result.view())
    replies = None
    if reply:
        note("Letting the model answer in its own words…")
        replies = numlens.compare(model, a, b, **keywords).replies()
    if json:
        print_json(result.to_dict() | (replies.to_dict() if replies else {}))
    elif replies:
        print(replies)
