"""`numlens confounds`."""

from typing import TYPE_CHECKING

import numlens
from numlens.cli import options
from numlens.cli.edits import AtlasFile, with_edits
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.cli.scorers import Saved
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits


@with_edits
def confounds(
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    saved: Saved = None,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """Test dull explanations of the tipping points: spelling, digits, the cost of copying, and the prompt."""
    if saved is not None:
        result = numlens.Confounds.load(saved)
    else:
        keywords = {"prompt": prompt, "subspaces": subspaces, "atlas": atlas, **edits.keywords()}
        with progress_bars() as progress:
            result = numlens.confounds(model, progress=progress, **keywords)
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view(), "confound-margins")
