"""Run the study of the gate, or reopen it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from numlens.analyses.gate.contrasts import draw_items
from numlens.analyses.gate.design import CHOOSING_UNITS, HELD_OUT_UNITS, USUAL_ITEMS, Contrast, Items
from numlens.analyses.gate.study import GATES, Gate, gate_name
from numlens.analyses.tipping_map.study import ANCHORS
from numlens.core.limits import within
from numlens.errors import InputError
from numlens.interventions.vectors import VECTORS
from numlens.progress import Progress, silent
from numlens.quantities import settings as unit_settings
from numlens.task.prompts import Prompt, as_directed
from numlens.task.provenance import Provenance
from numlens.task.scorers import require_model

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: About how many tokens a study of the usual size runs through all layers.
USUAL_TOKENS = 90_000
#: None of these is among the anchors of the held-out items, which are those of the map of tipping points.
CHOOSING_ANCHORS = (4, 7, 9, 25, 40, 6)


def gate(
    model: "Model",
    contrast: Contrast = "units",
    *,
    choosing: str | Sequence[str] = CHOOSING_UNITS,
    held_out: str | Sequence[str] = HELD_OUT_UNITS,
    n: Items = USUAL_ITEMS,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
) -> Gate:
    """Find where the numeral's pull is lost, by real patches, and search for a fixed edit that gives it back.

    The result is saved, and calling this again resumes or reopens it, unless you ask for it `again`.

    Args:
        contrast: "units" sets 8000 g beside 8000 kg, against 3 kg; "commas" sets 4500 g beside 4,500 g.
        choosing: the setting or the units on which heads, neurons and the edit are chosen.
        held_out: the setting or the units on which they are tested.
        n: the items in each of those. An item is eight questions.
    """
    if contrast not in get_args(Contrast):
        raise InputError(f"Unknown contrast {str(contrast)[:40]!r}. Choose from: {', '.join(get_args(Contrast))}.")
    choosing = unit_settings.setting(choosing).name
    held_out = unit_settings.setting(held_out).name
    choosing_items = draw_items(contrast, choosing, CHOOSING_ANCHORS, within(Items, n))
    held_out_items = draw_items(contrast, held_out, ANCHORS, n)
    prompt = as_directed(prompt, require_model(model))
    made_for = Provenance(model.identity, prompt)

    from numlens.analyses.gate import patching  # torch takes seconds to import

    result = GATES.get_or_run(
        gate_name(made_for, contrast, choosing, held_out, n),
        made_for,
        lambda job: patching.find_gate(job, model, made_for, (choosing, choosing_items), (held_out, held_out_items)),
        progress,
        again,
    )
    if result.stored_vector and not VECTORS.find(result.stored_vector[0]):
        VECTORS.put(*result.stored_vector)
    return result


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    paths = []
    for contrast in get_args(Contrast):
        result = gate(model, contrast, again=True, progress=progress)
        paths.append(GATES.record(gate_name(result.made_for, contrast), result, out))
        if result.stored_vector:
            paths.append(VECTORS.record(*result.stored_vector, out))
    return paths
