"""Run many pairs, generated or the user's own, as a resumable job, and save them as a study."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from numlens.cluster.driver import Cluster, workers
from numlens.comparison.explanations import FamilyName, read_family
from numlens.comparison.presets import PRESETS
from numlens.comparison.prompts import Prompt, as_prompt, distinct_pair
from numlens.comparison.provenance import Provenance
from numlens.comparison.questions import Placed, ask, count_tokens
from numlens.comparison.scoring import NamedEdits, score_usable
from numlens.comparison.study import REPAIR, STUDIES, Study, StudyHeader, study_columns, study_name
from numlens.comparison.table import scored_rows
from numlens.engine.model import Model
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.neurons.families import Families, require_families
from numlens.neurons.silencing import silenced
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import MAX_ROWS, PairTable, SkippedRow
from numlens.store import cache, jobs
from numlens.store.files import Arrays
from numlens.subspaces import repair
from numlens.subspaces.editing import subspace_node
from numlens.subspaces.library import require_subspaces
from numlens.subspaces.stored import Subspaces

# Pairs between two writes, and between two chances to cancel.
_CPU_SHARD, _ACCELERATOR_SHARD = 18, 576
_REFUSED = cache.adapter(list[SkippedRow])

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


def _repair(model: Model, subspaces: Subspaces, placed: Placed, pair: Pair) -> list[Edit]:
    return [repair.edit(subspaces, placed.trace, subspace_node(model, subspaces, placed, pair))]


def _score(model: Model, prompt: Prompt, edits: NamedEdits, batch: Sequence[tuple[int, Pair]]) -> Arrays:
    """A pair that cannot be scored is listed in `refused`, and the rest still run."""
    scores, errors = score_usable(model, prompt, [pair for _, pair in batch], edits)
    refused = [
        SkippedRow(row, f"{pair.first.text} | {pair.second.text}", str(errors[place]))
        for place, (row, pair) in enumerate(batch)
        if place in errors
    ]
    unaskable = np.array([isinstance(errors[place], InputError) for place in sorted(errors)], dtype=bool)
    return scores | {"refused": np.frombuffer(_REFUSED.dump_json(refused), np.uint8), "unaskable": unaskable}


@dataclass(frozen=True)
class Sweep:
    """A sweep that has not been run yet."""

    model: Model
    prompt: Prompt
    source: Recipe | PairTable
    n: int
    title: str
    repair_with: Subspaces | None = None
    silence: tuple[Families, FamilyName] | None = None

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
        silence: str | None = None,
    ) -> "Sweep":
        family = None if silence is None else read_family(silence)
        if family and repair:
            raise InputError("A sweep has one edit. Choose the repair or a family to silence.")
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
        title = title.encode(errors="replace").decode()  # a file's name need not be UTF-8
        prompt = as_prompt(prompt, model)
        fitted_for = Provenance(model.plain_identity, prompt)
        if family:
            return cls(
                model, prompt, source, n, f"{title}, {family} silenced", None, (require_families(fitted_for), family)
            )
        mending = require_subspaces(fitted_for, subspaces) if repair else None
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
        edit = [self.repair_with.digest] if self.repair_with else []
        edit += [self.silence[0].digest, self.silence[1]] if self.silence else []
        return study_name(self.title, cache.digest(self.model.identity, self.prompt, pairs, self.n, *edit))

    @property
    def finished(self) -> bool:
        """False where the saved study is damaged, so that it is made again."""
        return STUDIES.find(self.name) is not None

    @property
    def started(self) -> bool:
        return jobs.started("sweep", self.name)

    def expected_seconds(self) -> float:
        """From the tokens of a sample and this machine's measured rate of multiplication."""
        sample = [pair for _, pair in islice(self._numbered(), 18)]
        questions = [ask(self.model, self.prompt, pair, swapped) for pair in sample for swapped in (False, True)]
        return self.model.seconds_for(count_tokens(self.model, questions) / len(sample) * self.n)

    def run(self, progress: Progress = silent, ray: str | Cluster | None = None) -> Study:
        if self.finished:
            return Study.load(self.name)
        skipped, frames = list(self.source.skipped) if isinstance(self.source, PairTable) else [], []
        size = _CPU_SHARD if self.model.identity.device == "cpu" else _ACCELERATOR_SHARD
        work = partial(_score, self.model, self.prompt, self._edits())
        with (
            workers(ray, self.model, progress) as cluster,
            jobs.job("sweep", self.name, progress=progress, workers=cluster, saves=True) as job,
        ):
            for batch, scores in job.batches("Comparing pairs", self.n, size, self._numbered, work):
                refused = _REFUSED.validate_json(scores["refused"].tobytes()) if "refused" in scores else []
                if isinstance(self.source, Recipe) and np.any(unaskable := scores.get("unaskable", bool(refused))):
                    raise InputError(refused[np.argmax(unaskable)].cause)  # the prompt's fault: the rest is no sample
                skipped += refused
                left_out = {one.row for one in refused}
                if kept := {row: pair for row, pair in batch if row not in left_out}:
                    frames.append(scored_rows(list(kept.values()), scores).assign(row=list(kept)))
            if not frames:
                raise InputError(skipped[-1].cause)
            table = study_columns(pd.concat(frames, ignore_index=True))
            about = StudyHeader(
                Provenance(self.model.identity, self.prompt),
                self.title,
                len(table),
                date.today().isoformat(),
                self.source if isinstance(self.source, Recipe) else None,
                tuple(sorted(skipped, key=lambda row: row.row)),
                f"the {self.silence[1]} family silenced" if self.silence else REPAIR,
            )
            study = Study(about, table)
            study.keep(self.name)
        return study

    def _edits(self) -> NamedEdits:
        if self.silence:
            held = partial(silenced, self.model, self.silence[0], [self.silence[1]])
            return {"edited": held, "control": partial(held, draw=0)}
        return {"edited": partial(_repair, self.model, self.repair_with)} if self.repair_with else {}

    def _numbered(self) -> Iterator[tuple[int, Pair]]:
        if isinstance(self.source, Recipe):
            return islice(enumerate(self.source.stream(), 1), self.n)
        return islice(zip(self.source.rows, self.source.pairs, strict=True), self.n)


def sweep(
    model: Model,
    source: Source = "metric-length",
    n: int | None = None,
    *,
    prompt: Prompt | str | None = None,
    title: str | None = None,
    repair: bool = False,
    subspaces: Subspaces | str | Path | None = None,
    silence: str | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
) -> Study:
    """Run `n` pairs of a setting or `Recipe`, or a table of one's own, in both orders, and save the study.

    With `repair`, or a family of neurons to `silence`, each row also has its `edited_margin`. Silencing as many random
    neurons gives its `control_margin`. With `ray`, a cluster's address, its workers do the work.
    Calling it again after an interruption resumes; calling it again afterwards reopens the saved study.
    """
    planned = Sweep.of(
        model, source, n, prompt=prompt, title=title, repair=repair, subspaces=subspaces, silence=silence
    )
    return planned.run(progress, ray)
