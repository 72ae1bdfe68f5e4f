"""How an experiment's rows were made."""

from dataclasses import dataclass
from typing import Any

from numlens.engine.identity import Identity
from numlens.quantities.tables import SkippedRow
from numlens.task.prompts import Prompt


@dataclass(frozen=True)
class ExperimentHeader:
    """Models, prompts and edits go by the names that the rows hold, with the baseline's first."""

    title: str
    created: str  # an ISO date
    numlens: str  # its version
    models: dict[str, Identity]
    prompts: dict[str, Prompt]  # with their slots open
    edits: dict[str, dict[str, Any]]  # as a bundle writes them
    edit_words: dict[str, str]
    columns: list[str]  # the table's own
    by: str | None
    replies: int  # for how many pairs
    seed: int
    skipped: list[SkippedRow]
    notes: list[str]
