"""A user's own table: the choices of how to read it, and the preview of what was read."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from numlens.prose import counted
from numlens.quantities.directions import Direction
from numlens.quantities.tables import PairTable, SkippedRow
from numlens.quantities.tables.choices import DELIMITERS
from numlens.views.options import Options
from numlens.views.view import Note, Part, Table, View


class ReadingOptions(Options):
    question_template: str = ""  # these are the keywords of `read_pairs_text`
    truth_column: str = ""
    truth_names: Direction | None = None
    labels: str = ""
    columns: str = ""
    header: int | None = Field(None, ge=0, le=2**20)
    groups: str = ""
    delimiter: Literal[*DELIMITERS] | None = None  # type: ignore[valid-type]
    decimal: Literal["point", "comma"] | None = None
    encoding: str = ""

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords of `read_pairs_text` that were chosen."""
        keywords = {"question_template": "template", "truth_column": "truth"}
        chosen = {keywords.get(name, name): getattr(self, name) for name in ReadingOptions.model_fields}
        return {keyword: value for keyword, value in chosen.items() if value not in (None, "")}


def skipped_parts(name: str, skipped: Sequence[SkippedRow]) -> list[Part]:
    if not skipped:
        return []
    note = Note(f"{counted(len(skipped), 'row')} could not be used. The rest are not affected.", warning=True)
    return [note, Table(name, pd.DataFrame(map(asdict, skipped)))]


def preview_view(table: PairTable, file_name: str | None = None) -> View:
    """How the table was read, its first pairs with their truths, and all that was left out."""
    origin = f" from {file_name}" if file_name else ""
    parts: list[Part] = [Note(" ".join([f"Read {counted(len(table.pairs), 'pair')}{origin}.", *table.read_as]))]
    parts.append(Table("first-pairs", pd.DataFrame(table.records(5))))
    parts += [Note(note) for note in table.notes]
    return View("Preview", parts + skipped_parts("unread-rows", table.skipped))
