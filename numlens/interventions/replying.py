"""A model's own replies to some pairs: unedited and, where there are edits, under them and under their control."""

from collections.abc import Callable, Sequence
from functools import partial

from numlens.engine.model import Model
from numlens.interventions.changes import editors
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair
from numlens.task.prompts import Prompt
from numlens.task.replies import Reply, Run
from numlens.task.writing import write_replies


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
    named = editors(model, edits, fitted)
    runs: tuple[Run, ...] = ("unedited", "edited", "control") if edits else ("unedited",)
    by_run: dict[Run, list[Reply]] = {}
    for run in runs:
        watcher = partial(each, run) if each else None
        by_run[run] = write_replies(model, prompt, pairs, named.get(run), thoughts, watcher, by_run.get("unedited", ()))
    return by_run
