"""A finished sweep: its rows and how they were made, in one Parquet file."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from numlens.analyses.sweep.parquet import from_parquet, to_parquet
from numlens.core import cache, files, home
from numlens.core.result import Result
from numlens.core.store import Entry, Saved, Store, slug
from numlens.prose import counted
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe, third
from numlens.quantities.stated import stated_pair
from numlens.quantities.tables import MAX_ROWS, SkippedRow
from numlens.task.provenance import Provenance
from numlens.task.results import gives_neither

FILE = "study.parquet"
REPAIR = "the repair"
WITH_REPLIES = ", with replies"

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
_NEITHER = ("swapped_neither", "edited_neither", "control_neither")
#: What the model wrote when it was left to answer, in the typed order.
_REPLY_COLUMNS = {"reply": "str", "reply_choice": "str", "reply_cut_short": "bool"}
_OPTIONAL = {
    **dict.fromkeys(_NEITHER, "bool"),
    # Under an edit and under its control. An older study has those of the typed order alone.
    **dict.fromkeys(("edited_margin", "control_margin", "swapped_edited_margin", "swapped_control_margin"), "float64"),
    "repair_declined": "str",  # why the repair left the pair alone; empty where it acted
    "own_truth": "bool",  # where the user stated it
    **dict.fromkeys(("group", "decimal", "notes"), "str"),  # how a pair of the user's own table was read
    # Under a prompt that thinks. The margins are a JSON list: before the model's first sentence, and after each.
    "thought": "str",
    "cut_short": "bool",
    "sentence_margins": "str",
    "swapped_thought": "str",
    "swapped_cut_short": "bool",
    **_REPLY_COLUMNS,
    **{f"edited_{name}": dtype for name, dtype in _REPLY_COLUMNS.items()},
    **{f"control_{name}": dtype for name, dtype in _REPLY_COLUMNS.items()},
}


def study_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Only the columns of a study, in their order and of their types."""
    rows = rows.drop(columns=[name for name in _NEITHER if name in rows and not rows[name].any()])
    columns = COLUMNS | {name: dtype for name, dtype in _OPTIONAL.items() if name in rows}
    return rows[list(columns)].fillna({"own_truth": False}).astype(columns)


def unanswered_rows(rows: pd.DataFrame) -> pd.Series:
    """Whether the model would give neither answer, in one order or in both."""
    return gives_neither(rows["greedy"] == "neither", rows["probability"]) | rows.get("swapped_neither", False)


def deciding_cues(rows: pd.DataFrame) -> list[str | None]:
    """Which cue decides each pair, or None where it has no cues."""
    cues = rows[["number_cue", "unit_cue"]].to_numpy()
    return [None if pd.isna(number) else third(number, unit) for number, unit in cues]


@dataclass(frozen=True)
class StudyHeader:
    made_for: Provenance
    title: str
    n: int
    created: str  # an ISO date
    recipe: Recipe | None  # None for a user's own pairs
    skipped: tuple[SkippedRow, ...] = ()
    edit: str = ""  # what `edited_margin` is under, in words; empty for an unedited study
    #: The keys of a link that makes the same edit on Compare. Empty where no link can hold it.
    edit_link: dict[str, list[str]] = field(default_factory=dict)

    @property
    def pairs_title(self) -> str:
        """The title without what the edit and the replies added to it, for another run of the same pairs."""
        title = self.title.removesuffix(WITH_REPLIES)
        if not self.edit:
            return title
        return re.sub(rf", (with {re.escape(self.edit)}|repaired|\w+ silenced)$", "", title)


def _upgraded(about: StudyHeader, rows: pd.DataFrame) -> StudyHeader:
    """Older files call every unedited study repaired, and the oldest, which knew no other edit, name none."""
    if "edited_margin" not in rows:
        return replace(about, edit="")
    if about.edit in ("", REPAIR) and not about.edit_link:
        return replace(about, edit=REPAIR, edit_link={"repair": ["true"]})
    return about


@dataclass(frozen=True, eq=False)
class Study(Result):
    """A finished sweep. These are the columns of `rows`, and of its study.parquet:

    - `row`, `first`, `second`, `truth`: the pair, and its row in the table or among generated pairs.
    - `first_unit`, `log_first_numeral`, `log_first_unit`, and the same for the second: how it was read.
    - `number_cue`, `unit_cue`, `quantity_margin`: in decades, and missing where a pair has no cues.
    - `margin`, `swapped_margin`, `per_token_margin`: in nats, in favour of `first`.
    - `probability`, `first_tokens`, `second_tokens`, `greedy`: in the typed order, both answers' probability together,
      their lengths, and "first", "second" or "neither".

    The other columns are there only where they apply:

    - `edited_margin`, `control_margin`, and the other order's with the prefix `swapped_`, which an older study lacks.
    - `repair_declined`: why the repair left the pair alone.
    - `own_truth`: whether `truth` is the user's.
    - `thought`, `cut_short`, `swapped_thought`, `swapped_cut_short`, and `sentence_margins` as a JSON list.
    - `reply`, `reply_choice`, `reply_cut_short`, and under edits also with the prefixes `edited_` and `control_`.
    - `swapped_neither`, `edited_neither`, `control_neither`: whether the model would give neither answer there.
    """

    shown_by = "behaviour.view:study_view"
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
        pairs = []
        for row in self.rows.to_dict("records"):
            decimal = row.get("decimal", ".")
            if row.get("own_truth"):
                pairs.append(stated_pair(row["first"], row["second"], row["truth"], decimal))
            else:
                pairs.append(read_pair(row["first"], row["second"], decimal=decimal))
        return pairs

    def to_bytes(self) -> bytes:
        return to_parquet("study", self.about, self.rows)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Study":
        about, rows = from_parquet(data, name, "study", StudyHeader)
        if not 0 < about.n == len(rows) <= MAX_ROWS:
            raise files.damaged(name, "study")
        try:
            return cls(_upgraded(about, rows), study_columns(rows))
        except (KeyError, TypeError, ValueError) as error:
            raise files.damaged(name, "study") from error

    def save(self, folder: str | Path) -> Path:
        """Write study.parquet there. Another study in that folder is kept, as study-earlier-1.parquet and so on."""
        path = files.require_new(Path(folder) / FILE, again=True)
        files.write_keeping(path, self.to_bytes())
        return path

    def keep(self, name: str | None = None) -> str:
        """Add to the user's saved studies, and return the name that reopens it. Another of that name is kept too."""
        name = name or study_name(self.about.title, self.digest)
        STUDIES.put(name, self)
        return name

    @classmethod
    def load(cls, where: str | Path) -> "Study":
        """From a folder, a Parquet file, or the name or title of a saved or recorded study."""
        study = STUDIES.load(where)
        return replace(study, rows=study.rows.copy())


def _read(path: Path) -> Study:
    return replace(Study.from_bytes(files.read(path), str(path)), recorded=home.RECORDED in path.parents)


def _write(study: Study, path: Path) -> None:
    files.write(path, study.to_bytes())


def _entry(study: Study) -> Entry:
    about = study.about
    size = [counted(about.n, "pair")]
    if about.recipe:
        size += about.recipe.departures
    entry = about.made_for.entry(about.title, ", ".join(size), about.created)
    return entry.opened_on("Behaviour", "study", view="results")


STUDIES = Store("study", "studies", f"{{}}/{FILE}", _read, _entry, write=_write, job_kind="sweep")


def study_name(title: str, digest: str) -> str:
    return f"{slug(title, 'study')}-{digest[:8]}"


def list_studies() -> list[Saved[Study]]:
    """The recorded studies, largest first, then the user's. A file that cannot be read is left in place, unlisted."""
    return sorted(STUDIES.list(), key=lambda saved: (not saved.recorded, -saved.load().about.n))
