"""The keys of a link that make a study's edit on Compare."""

from contextlib import suppress
from typing import Any

from numlens.errors import NumLensError
from numlens.interventions.edits import Edits, clamp_list
from numlens.interventions.options import EditOptions
from numlens.views.options import PromptOptions

#: The options that say how a run is edited.
EDIT_KEYS = tuple(name for name in EditOptions.model_fields if name not in PromptOptions.model_fields)


def link_of_options(options: EditOptions) -> dict[str, list[str]]:
    spelled = {name: options.spelled(name, getattr(options, name)) for name in EDIT_KEYS}
    return {name: values for name, values in spelled.items() if values}


def _choices(edits: Edits) -> dict[str, Any]:
    choices: dict[str, Any] = dict.fromkeys(edits.remove, "remove")
    for cue, (first, second) in edits.swap.items():
        choices |= {cue: "swap", "from_a": first, "from_b": second}
    choices |= {f"{cue}_shift": decades for cue, decades in edits.shift.items()}
    choices["repair"] = edits.repair
    choices["ablate"] = [f"{layer}.{index}" for layer, index in edits.ablate]
    choices["head"] = [f"{layer}.{index}" for layer, index in edits.heads]
    choices["clamp"] = clamp_list(map(str, edits.clamp))
    if edits.silence:
        choices["silence"] = edits.silence[0]
    if edits.patch:
        choices["patch"] = f"{edits.patch.layer}.{edits.patch.token}"
        choices["source"] = " vs ".join(edits.patch.source or ())
    return choices


def link_of_edits(edits: Edits, subspaces: str | None = None) -> dict[str, list[str]]:
    """Empty unless the link reads back as just these edits. None can hold, say, a vector that was never uploaded."""
    with suppress(ValueError, NumLensError):
        options = EditOptions.model_validate(_choices(edits) | {"subspaces": subspaces})
        if options.every_edit(patch=True) == edits:
            return link_of_options(options)
    return {}
