"""What was read from a table, and its preview."""

from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

from numlens.prose import counted
from numlens.quantities.records import Pair
from numlens.quantities.tables.entries import UNREAD_COLUMNS
from numlens.quantities.tables.rows import SkippedRow

_PREVIEWED = ("row", "group", "first", "second", "truth", "read as")


@dataclass(frozen=True)
class PairTable:
    pairs: list[Pair]
    rows: list[int]
    """Each pair's row number, as a spreadsheet shows it. In JSON and Parquet, its record's; in JSONL, its line's."""
    skipped: list[SkippedRow]
    notes: tuple[str, ...]
    """What was assumed, and what was left out besides the `skipped` rows."""
    groups: list[str] = field(default_factory=list)
    """Each pair's sheet or list, where the pairs come from several."""
    read_as: tuple[str, ...] = ()
    """The delimiter, the columns and the source of the truths."""
    cells: list[dict[str, str]] = field(default_factory=list)
    """Each pair's whole row, by heading. Empty where the pairs come from no table."""

    @property
    def columns(self) -> dict[str, list[str]]:
        """The table's own columns, each with a cell for every pair."""
        headings = dict.fromkeys(heading for row in self.cells for heading in row)
        columns = {heading: [row.get(heading, "") for row in self.cells] for heading in headings}
        if self.groups:
            columns.setdefault("group", self.groups)
        return columns

    def keeping_columns(self) -> "PairTable":
        """For a study that keeps every column: without the note that some are left out."""
        return replace(self, notes=tuple(note for note in self.notes if not note.startswith(UNREAD_COLUMNS)))

    @property
    def sentence(self) -> str:
        left_out = f", and left out {counted(len(self.skipped), 'row')}" if self.skipped else ""
        return f"Read {counted(len(self.pairs), 'pair')}{left_out}."

    def records(self, n: int | None = None) -> list[dict[str, Any]]:
        """The first `n` pairs, or all, each with its truth and how it was read."""
        records = []
        for index, pair in enumerate(islice(self.pairs, n)):
            group = {"group": self.groups[index]} if self.groups else {}
            texts = {"first": pair.first.text, "second": pair.second.text, "truth": pair.truth}
            reading = {"read as": f"{pair.first.reading}; {pair.second.reading}", "notes": " ".join(pair.notes)}
            records.append({"row": self.rows[index], **group, **texts, **reading})
        return records

    def preview(self, n: int | None = 5) -> str:
        """How the table was read, its first `n` pairs with their truths, and what was left out."""
        lines = [self.sentence, *self.read_as, ""]
        lines += _aligned([{name: row[name] for name in _PREVIEWED if name in row} for row in self.records(n)])
        if n is not None and len(self.pairs) > n:
            lines.append(f"… and {counted(len(self.pairs) - n, 'more pair')}.")
        lines += ["", *self.notes]
        lines += [f"Left out, row {row.row} ({row.text[:60]}): {row.cause}" for row in self.skipped[:n]]
        if n is not None and len(self.skipped) > n:
            lines.append(f"… and {counted(len(self.skipped) - n, 'more row')} left out.")
        return "\n".join(lines).strip()

    def to_dict(self) -> dict[str, Any]:
        """What `numlens pairs --json` prints."""
        skipped = [asdict(row) for row in self.skipped]
        return {"read_as": self.read_as, "pairs": self.records(), "skipped": skipped, "notes": self.notes}


def _aligned(records: list[dict[str, Any]]) -> list[str]:
    if not records:
        return []
    rows = [list(records[0]), *([str(cell) for cell in record.values()] for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
