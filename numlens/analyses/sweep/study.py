"""A finished sweep: its rows and how they were made, in one Parquet file."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from numlens.core import cache, files, home
from numlens.core.result import Result
from numlens.core.store import Entry, Saved, Store, slug
from numlens.prose import counted
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe
from numlens.quantities.stated import stated_pair
from numlens.quantities.tables import MAX_ROWS, SkippedRow
from numlens.task.provenance import Provenance
from numlens.task.results import gives_neither

FILE = "study.parquet"
REPAIR = "the repair"

#: Logs are base 10, and missing where a pair has no cues. Margins are in nats and favour `first` in both orders.
COLUMNS = {
    "row": "int64",
    **dict.fromkeys(("first", "second", "truth", "first_unit", "second_unit"), "str"),
    **dict.fromkeys(("log_first_numeral", "log_second_numeral", "log_first_unit", "log_second_unit"), "float64"),
    **dict.fromkeys(("number_cue", "unit_cue", "quantity_margin"), "float64"),
    **dict.fromkeys(("margin", "swapped_margin", "per_token_margin", "probability"), "float64"),
    **dict.fromkeys(("first_tokens", "second_tokens"), "int64"),
    "greedy": "str",
}
#: Where the model would give neither answer: in the other order, under the edit and under its control. A study has each
#: column only if that happened.
NEITHER = ("swapped_neither", "edited_neither", "control_neither")
_OPTIONAL = {
    **dict.fromkeys(NEITHER, "bool"),
    **dict.fromkeys(("edited_margin", "control_margin"), "float64"),  # under an edit, in the typed order
    "repair_declined": "str",  # why the repair left the pair alone; empty where it acted
    "own_truth": "bool",  # where the user stated it
    **dict.fromkeys(("group", "decimal", "notes"), "str"),  # how a pair of the user's own table was read
    # Under a prompt that thinks. The margins are a JSON list: before the model's first sentence, and after each.
    **{"thought": "str", "cut_short": "bool", "sentence_margins": "str"},
    **{"swapped_thought": "str", "swapped_cut_short": "bool"},
    # What the model wrote when it was left to answer, in the typed order.
    **{
        f"{run}reply{part}": kind
        for run in ("", "edited_", "control_")
        for part, kind in (("", "str"), ("_choice", "str"), ("_cut_short", "bool"))
    },
}


def study_columns(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns=[name for name in NEITHER if name in table and not table[name].any()])
    columns = COLUMNS | {name: kind for name, kind in _OPTIONAL.items() if name in table}
    return table[list(columns)].fillna({"own_truth": False}).astype(columns)


def unanswered_rows(rows: pd.DataFrame) -> pd.Series:
    """Whether the model would give neither answer, in one order or in both."""
    return gives_neither(rows["greedy"] == "neither", rows["probability"]) | rows.get("swapped_neither", False)


@dataclass(frozen=True)
class StudyHeader:
    made_for: Provenance
    title: str
    n: int
    created: str  # an ISO date
    recipe: Recipe | None  # None for a user's own pairs
    skipped: tuple[SkippedRow, ...] = ()
    edit: str = REPAIR  # what `edited_margin` is under, where the rows have one


@dataclass(frozen=True, eq=False)
class Study(Result):
    shown_by = "behaviour.page:study_view"
    about: StudyHeader
    rows: pd.DataFrame
    recorded: bool = False  # read from the files that ship with NumLens

    @cached_property
    def digest(self) -> str:
        hashes = pd.util.hash_pandas_object(self.rows, index=False).to_numpy()
        return cache.digest(self.about.made_for, files.digest({"rows": hashes}))[:16]

    @property
    def pairs(self) -> list[Pair]:
        """To run again, each with its truth where that is the user's own."""
        rows = self.rows.assign(own_truth=self.rows.get("own_truth", False), decimal=self.rows.get("decimal", "."))
        return [
            stated_pair(a, b, truth, decimal) if stated else read_pair(a, b, decimal=decimal)
            for a, b, truth, stated, decimal in rows[["first", "second", "truth", "own_truth", "decimal"]].to_numpy()
        ]

    def to_bytes(self) -> bytes:
        table = pa.Table.from_pandas(self.rows, preserve_index=False)
        stream = pa.BufferOutputStream()
        header = {"numlens": files.to_json("study", self.about)}
        pq.write_table(table.replace_schema_metadata(header), stream, compression="zstd", write_page_checksum=True)
        return bytes(stream.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Study":
        try:
            parquet = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            about = files.from_json(parquet.schema_arrow.metadata[b"numlens"], name, "study", StudyHeader)
            if not 0 < about.n == parquet.metadata.num_rows <= MAX_ROWS:
                raise files.damaged(name, "study")
            return cls(about, study_columns(parquet.read().to_pandas()))
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise files.damaged(name, "study") from error

    def save(self, folder: str | Path) -> Path:
        """Write study.parquet there. Another study in that folder is kept, as study-earlier-1.parquet and so on."""
        files.write_keeping(path := files.require_new(Path(folder) / FILE, again=True), self.to_bytes())
        return path

    def keep(self, name: str | None = None) -> str:
        """Add to the user's saved studies, and return the name that reopens it. Another of that name is kept too."""
        with STUDIES.saving(name := name or study_name(self.about.title, self.digest)) as path:
            files.write(path, self.to_bytes())
        return name

    @classmethod
    def load(cls, where: str | Path) -> "Study":
        """From a folder, a Parquet file, or the name or title of a saved or recorded study."""
        found = STUDIES.load(where)
        return replace(found, rows=found.rows.copy())


def _read(path: Path) -> Study:
    return replace(Study.from_bytes(files.read(path), str(path)), recorded=home.RECORDED in path.parents)


def _entry(study: Study) -> Entry:
    about = study.about
    size = [counted(about.n, "pair"), *(about.recipe.departures if about.recipe else ())]
    return about.made_for.entry(about.title, ", ".join(size), about.created)


STUDIES = Store("study", "studies", f"{{}}/{FILE}", _read, _entry)


def study_name(title: str, digest: str) -> str:
    return f"{slug(title, 'study')}-{digest[:8]}"


def list_studies() -> list[Saved[Study]]:
    """The recorded studies, largest first, then the user's. A file that cannot be read is left in place, unlisted."""
    return sorted(STUDIES.list(), key=lambda saved: (not saved.recorded, -saved.load().about.n))
