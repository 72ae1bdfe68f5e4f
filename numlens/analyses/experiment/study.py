"""A finished experiment: a row for each pair and condition, and how they were made, in one Parquet file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from numlens.analyses.experiment import paper, sentences
from numlens.analyses.experiment.bundle import SUFFIX, Bundle, Match, bundle_text
from numlens.analyses.experiment.header import ExperimentHeader
from numlens.analyses.experiment.outcomes import Outcomes
from numlens.analyses.experiment.plan import group_column, require_groups
from numlens.analyses.sweep.parquet import from_parquet, to_parquet
from numlens.core import files, home, latex
from numlens.core.export import records, to_csv
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.prose import counted, listed
from numlens.quantities.tables import DECIDES
from numlens.views.paper import save_figure

_NEEDED = {"row", "first", "second", "truth", DECIDES, "model", "prompt", "edit", "toward_truth", "right", "neither"}


@dataclass(frozen=True, eq=False)
class Experiment(Result):
    """The same pairs under several conditions.

    `rows` has one for each pair and condition: the table's own columns; `row`, `first`, `second`, `truth`, `decides`;
    `model`, `prompt`, `edit`; `margin`, `swapped_margin`, `toward_truth`, `right`, `neither`; and any replies and
    thoughts. Those of an edit's control begin with `control_`. A table's column that has one of these names is kept as
    `table_NAME`. A pair that one condition cannot ask is left out of all.
    """

    shown_by = "experiment.view:experiment_view"
    about: ExperimentHeader
    rows: pd.DataFrame
    recorded: bool = False
    match: Match | None = None  # after the rerun of a bundle that held results

    def __repr__(self) -> str:
        return f"<Experiment {self.about.title}: {self.sentence}>"

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.rows, self.about.by)

    @property
    def effects(self) -> pd.DataFrame:
        """For each group and condition, the mean change of `toward_truth` against the baseline, with its interval."""
        return self.outcomes.effects

    @property
    def levels(self) -> pd.DataFrame:
        """For each group and condition, the mean of `toward_truth` and the accuracies, with their intervals."""
        return self.outcomes.levels

    @property
    def comparisons(self) -> pd.DataFrame:
        """Every comparison that was made, of margins, accuracies and replies, with its p-value."""
        return self.outcomes.comparisons

    @property
    def sentence(self) -> str:
        return sentences.finding(self.outcomes)

    @property
    def notes(self) -> list[str]:
        """How many comparisons were made, what was left out, and what else a reader should know."""
        notes = [sentences.comparisons_sentence(self.outcomes), *sentences.left_out_sentences(self.outcomes)]
        return [*filter(None, notes), *self.about.notes]

    def grouped(self, by: str | None) -> "Experiment":
        """The same rows in other groups: by one of the table's columns, by "decides", or with None in one."""
        regrouped = replace(self, about=replace(self.about, by=group_column(by, self.about.columns)))
        by = regrouped.about.by
        if by not in (None, DECIDES):  # the deciding cue is always on offer, without any group that is too small
            pairs = self.outcomes.pairs
            require_groups(by, pairs.loc[pairs["toward_truth"].notna(), by].tolist())
        return regrouped if regrouped.outcomes.groups else self.grouped(None)

    def figure(self) -> go.Figure:
        """The effects on the margin or, of a single condition, the accuracies."""
        return next(iter(self.view().figures.values()))

    def latex(self) -> str:
        """The table of results. It needs the booktabs package."""
        return paper.results_latex(self.about, self.outcomes)

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return paper.methods(self.about, self.outcomes)

    def bundle(self) -> str:
        """The text of a file from which `numlens experiment FILE` rebuilds these results, and checks them."""
        return bundle_text(self.about, self.outcomes)

    def checked_against(self, bundle: Bundle) -> "Experiment":
        """With its `match`, if results came with the bundle."""
        return replace(self, match=bundle.match(self.about, self.rows))

    def text_files(self) -> dict[str, bytes]:
        """By name, all that `save` writes but the figure."""
        return {
            f"experiment{SUFFIX}": self.bundle().encode(),
            "table.tex": self.latex().encode(),
            "methods.tex": f"{latex.text(self.methods)}\n".encode(),
            **{f"{name}.csv": to_csv(getattr(self, name)) for name in ("rows", "effects", "comparisons")},
        }

    def save(
        self,
        folder: str | Path,
        format: str = "pdf",
        width: str | float = "column",
        labels: Mapping[str, str] | None = None,
    ) -> list[Path]:
        """Write the figure, the table, the methods, the rows, the effects and the bundle.

        A file of the same name with other content is kept, as NAME-earlier-1. `width` and `labels` are as for
        `save_figure`.
        """
        folder = home.made(files.require_new(Path(folder), again=True))
        contents = self.text_files()
        for name, data in contents.items():
            files.write_keeping(folder / name, data)
        figure = save_figure(self.figure(), folder / f"figure.{format}", width, labels=labels)
        return [figure, *(folder / name for name in contents)]

    def to_dict(self) -> dict[str, Any]:
        """What `numlens experiment --json` prints."""
        about = asdict(self.about)
        return {
            "finding": self.sentence,
            **{key: about[key] for key in ("title", "models", "prompts", "edits", "by", "replies", "seed", "skipped")},
            "recorded": self.recorded,
            "notes": self.notes,
            "methods": self.methods,
            "match": None if self.match is None else asdict(self.match),
            **{name: records(getattr(self, name)) for name in ("effects", "levels", "comparisons", "rows")},
        }

    @classmethod
    def load(cls, where: str | Path) -> "Experiment":
        """By the name or title of a saved or recorded experiment, or from its Parquet file."""
        result = EXPERIMENTS.load(where)
        return replace(result, rows=result.rows.copy())


def _read(path: Path) -> Experiment:
    about, rows = from_parquet(files.read(path), path.name, "experiment", ExperimentHeader)
    if rows.empty or not {*_NEEDED, *about.columns} <= set(rows.columns):
        raise files.damaged(path.name, "experiment")
    return Experiment(about, rows, recorded=home.RECORDED in path.parents)


def _write(result: Experiment, path: Path) -> None:
    files.write(path, to_parquet("experiment", result.about, result.rows))


def _entry(result: Experiment) -> Entry:
    about = result.about
    identities = tuple(about.models.values())
    conditions = len(result.outcomes.by_condition)
    size = f"{counted(len(result.outcomes.pairs), 'pair')} × {counted(conditions, 'condition')}"
    if about.replies:
        size += ", with replies"
    names = listed(list(dict.fromkeys([*about.prompts, *list(about.edits)[1:]])))
    entry = Entry(about.title, identities[0].name, names, size, about.created, identities)
    return entry.opened_on("Side by side", "experiment", view="experiment")


EXPERIMENTS = Store("experiment", "experiments", "{}.parquet", _read, _entry, write=_write)
