"""Run many pairs, generated or the user's own, as a resumable job, and save them as a study."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import pandas as pd

from numlens import fitted
from numlens.comparison.edits import distinct_pair
from numlens.comparison.positions import nodes
from numlens.comparison.presets import PRESETS
from numlens.comparison.prompts import Prompt, as_prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import Placed, ask, count_tokens
from numlens.comparison.scoring import score_pairs
from numlens.comparison.study import FILE, About, Study, study_columns, study_name
from numlens.comparison.table import scored_rows
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import MAX_ROWS, PairTable, SkippedRow
from numlens.store import cache, home, jobs
from numlens.subspaces import repair
from numlens.subspaces.stored import Subspaces

# Pairs between two writes, and between two chances to cancel.
_CPU_SHARD, _ACCELERATOR_SHARD = 18, 576

#: A setting's name, a recipe, a table that was read, or pairs of texts.
Source = str | Recipe | PairTable | Iterable[tuple[str, str]]


def _listed(texts: Iterable[tuple[str, str]]) -> PairTable:
    table = PairTable([], [], [], ())
    for row, (first, second) in enumerate(texts, 1):
        if row > MAX_ROWS:
            raise InputError(f"A sweep has at most {MAX_ROWS:,} pairs.")
        try:
            table.pairs.append(distinct_pair(str(first), str(second)))
            table.rows.append(row)
        except InputError as error:
            table.skipped.append(SkippedRow(row, f"{first} | {second}", str(error)))
    if not table.pairs:
        raise InputError(table.skipped[0].cause if table.skipped else "There are no pairs to run.")
    return table


def _repair(model: Model, subspaces: Subspaces, placed: Placed, pair: Pair) -> Edit:
    return repair.edit(subspaces, placed.trace, nodes(model, placed, pair)[subspaces.about.token])


@dataclass(frozen=True)
class Sweep:
    """A sweep that has not been run yet."""

    model: Model
    prompt: Prompt
    source: Recipe | PairTable
    n: int
    title: str
    repair_with: Subspaces | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        source: Source = "metric-length",
        n: int | None = None,
        *,
        prompt: Prompt | str | None = None,
        title: str | None = None,
        repair: bool = False,
        subspaces: Subspaces | str | Path | None = None,
    ) -> "Sweep":
        if subspaces is not None and not repair:
            raise InputError("A sweep uses subspaces only for the repair. Turn it on, or leave them out.")
        if not isinstance(source, Recipe | PairTable):
            source = Recipe(source) if isinstance(source, str) else _listed(source)
        if n is not None and not 1 <= n <= MAX_ROWS:
            raise InputError(f"A sweep has from 1 to {MAX_ROWS:,} pairs, not {n:,}.")
        if isinstance(source, PairTable):
            n, title = min(n or MAX_ROWS, len(source.pairs)), title or "own pairs"
        else:
            n, title = n or PRESETS["quick"], title or f"{source.setting}, {source.sampling}"
        prompt = as_prompt(prompt)
        mending = fitted.require_subspaces(Provenance(model.identity, prompt), subspaces) if repair else None
        return cls(model, prompt, source, n, title + ", repaired" * repair, mending)

    @cached_property
    def name(self) -> str:
        """The saved study's name: the same for the same model, prompt and pairs."""
        source = self.source
        pairs = (
            source
            if isinstance(source, Recipe)
            else ([(p.first.text, p.second.text) for p in source.pairs], source.rows, source.skipped)
        )
        repaired = [self.repair_with.digest] if self.repair_with else []
        return study_name(self.title, cache.key(self.model.identity, self.prompt, pairs, self.n, *repaired))

    @property
    def finished(self) -> bool:
        return (home.folder("studies") / self.name / FILE).exists()

    @property
    def started(self) -> bool:
        return jobs.started("sweep", self.name)

    def expected_seconds(self) -> float:
        """From the tokens of a sample and this machine's measured rate of multiplication."""
        sample = [pair for _, pair in islice(self._numbered(), 18)]
        questions = [ask(self.model, self.prompt, pair, swapped) for pair in sample for swapped in (False, True)]
        return self.model.seconds_for(count_tokens(self.model, questions) / len(sample) * self.n)

    def run(self, progress: Progress = silent) -> Study:
        if self.finished:
            return Study.load(home.folder("studies") / self.name)
        numbered, frames = self._numbered(), []
        skipped = list(self.source.skipped) if isinstance(self.source, PairTable) else []
        size = _CPU_SHARD if self.model.identity.device == "cpu" else _ACCELERATOR_SHARD
        edit = partial(_repair, self.model, self.repair_with) if self.repair_with else None
        with jobs.job("sweep", self.name, progress=progress) as job:
            progress("Comparing pairs", 0, self.n)
            for start in range(0, self.n, size):
                rows, pairs = self._askable(list(islice(numbered, size)), skipped)
                if pairs:
                    scores = job.shard(f"{size}-{start}", partial(score_pairs, self.model, self.prompt, pairs, edit))
                    frames.append(scored_rows(pairs, scores).assign(row=rows))
                progress("Comparing pairs", min(start + size, self.n), self.n)
            if not frames:
                raise InputError(skipped[-1].cause)
            table = study_columns(pd.concat(frames, ignore_index=True))
            about = About(
                Provenance(self.model.identity, self.prompt),
                self.title,
                len(table),
                date.today().isoformat(),
                self.source if isinstance(self.source, Recipe) else None,
                tuple(sorted(skipped, key=lambda row: row.row)),
            )
            study = Study(about, table)
            study.keep(self.name)
        return study

    def _numbered(self) -> Iterator[tuple[int, Pair]]:
        if isinstance(self.source, Recipe):
            return islice(enumerate(self.source.stream(), 1), self.n)
        return islice(zip(self.source.rows, self.source.pairs, strict=True), self.n)

    def _askable(self, batch: Sequence[tuple[int, Pair]], skipped: list[SkippedRow]) -> tuple[list[int], list[Pair]]:
        """A user's pair may be past the model's context, or two texts that tokenize alike. The rest still run."""
        rows, pairs = [], []
        for row, pair in batch:
            try:
                for swapped in (False, True) if isinstance(self.source, PairTable) else ():
                    ask(self.model, self.prompt, pair, swapped)
            except InputError as error:
                skipped.append(SkippedRow(row, f"{pair.first.text} | {pair.second.text}", str(error)))
            else:
                rows.append(row)
                pairs.append(pair)
        return rows, pairs


def sweep(
    model: Model,
    source: Source = "metric-length",
    n: int | None = None,
    *,
    prompt: Prompt | str | None = None,
    title: str | None = None,
    repair: bool = False,
    subspaces: Subspaces | str | Path | None = None,
    progress: Progress = silent,
) -> Study:
    """Run `n` pairs of a setting or `Recipe`, or a table of one's own, in both orders, and save the study.

    With `repair`, each row also has its `edited_margin`.
    Calling it again after an interruption resumes; calling it again afterwards reopens the saved study.
    """
    return Sweep.of(model, source, n, prompt=prompt, title=title, repair=repair, subspaces=subspaces).run(progress)
