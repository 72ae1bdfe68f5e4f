"""A model's own replies to some pairs: unedited and, where there are edits, under them and under their control."""

from collections.abc import Callable, Sequence
from functools import partial

from numlens.comparison.positions import Asked
from numlens.comparison.prompts import Prompt
from numlens.comparison.questions import Placed
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.experiments.changes import Fitted, changes, pair_control
from numlens.experiments.edits import Edits
from numlens.quantities import Pair
from numlens.task.replies import Reply, Run
from numlens.task.writing import Editor, write_replies


def replies_by_run(
    model: Model,
    prompt: Prompt,
    pairs: Sequence[Pair],
    edits: Edits,
    fitted: Fitted,
    thoughts: Sequence[str] = (),
    each: Callable[[Run, str], None] | None = None,
) -> dict[Run, list[Reply]]:
    """`each` sees the first pair's replies grow, one run after the other."""

    def edited(placed: Placed, pair: Pair) -> list[Edit]:
        return changes(Asked(model, pair, placed), edits, fitted)

    def control(placed: Placed, pair: Pair) -> list[Edit]:
        return pair_control(Asked(model, pair, placed), edits, fitted)

    editors: dict[Run, Editor | None] = {"unedited": None}
    if edits:
        editors |= {"edited": edited, "control": control}
    return {
        run: write_replies(model, prompt, pairs, editor, thoughts, partial(each, run) if each else None)
        for run, editor in editors.items()
    }
