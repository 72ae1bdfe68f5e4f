"""An experiment's rows, from what was measured of each pair."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.experiment.outcomes import judged
from numlens.analyses.experiment.plan import Plan
from numlens.task.prompts import Prompt
from numlens.task.replies import right_choice

if TYPE_CHECKING:
    from numlens.analyses.experiment.measuring import Measured


def _typed(cells: list[str]) -> pd.Series:
    """As numbers or booleans where those are written just as the cells are, so that "007" stays text."""
    if set(cells) <= {"True", "False"}:
        return pd.Series([cell == "True" for cell in cells])
    for number in (int, float):
        with suppress(ValueError, OverflowError):
            values = pd.Series(list(map(number, cells)), dtype=number)
            if np.isfinite(values).all() and list(map(str, values.tolist())) == cells:
                return values
    return pd.Series(cells)


def pair_rows(plan: Plan) -> pd.DataFrame:
    """The columns that need no model."""
    return pd.DataFrame(plan.pair_columns | {name: _typed(cells) for name, cells in plan.columns.items()})


def _reply_columns(truths: Sequence[str], prompt: Prompt, measured: Sequence["Measured"], run: str) -> dict[str, Any]:
    """A reply that gives no answer has the choice "none". `reply_right` is the share of the two orders."""
    records = []
    for truth, known in zip(truths, measured, strict=True):
        record: dict[str, object] = {}
        if run in known.replies:
            for order, reply in zip(("", "swapped_"), known.replies[run], strict=True):
                record[f"{order}reply"] = reply.text
                record[f"{order}reply_choice"] = reply.choice or "none"
            wanted = right_choice(truth, prompt)
            record["reply_right"] = np.mean([reply.choice == wanted for reply in known.replies[run]])
        records.append(record)
    return {str(name): values.to_numpy() for name, values in pd.DataFrame(records).items()}


def run_columns(truths: Sequence[str], prompt: Prompt, measured: Sequence["Measured"], run: str) -> dict[str, Any]:
    """Those of one run: unedited, edited, or an edit's control."""
    margins = [known.margins[run] for known in measured]
    typed = [both.typed for both in margins]
    swapped = [both.swapped for both in margins]
    columns = {"margin": typed, "swapped_margin": swapped}
    verdicts = judged(truths, prompt.sign, [typed, swapped], [both.neither for both in margins])
    return columns | verdicts | _reply_columns(truths, prompt, measured, run)


def thought_columns(measured: Sequence["Measured"]) -> dict[str, list[str]]:
    """Edits act on the pass that reads the finished reasoning, so every run of a prompt has the same."""
    return {
        "thought": [known.thoughts[0] for known in measured],
        "swapped_thought": [known.thoughts[1] for known in measured],
    }
