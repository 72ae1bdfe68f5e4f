"""Run many pairs, generated or the user's own, as a resumable job, and save them as a study."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.sweep.presets import PRESETS
from numlens.analyses.sweep.study import REPAIR, STUDIES, Study, StudyHeader, study_columns, study_name
from numlens.analyses.sweep.table import scored_rows, with_reading
from numlens.analyses.versus.series import Series, require_length
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache, home, jobs, memory
from numlens.core.files import Arrays
from numlens.engine.model import Model, load
from numlens.errors import InputError
from numlens.fitted.atlas import Atlas
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.changes import editors, require_places
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.interventions.replying import replies_by_run
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import MAX_ROWS, PairTable, SkippedRow
from numlens.task.prompts import Prompt, as_prompt, distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.replies import pack_replies, reply_columns
from numlens.task.scoring import score_usable
from numlens.task.thinking import score_after_thinking, tokens_for
from numlens.task.thoughts import unpack

#: Of an unedited pass: an edit or its control reruns both orders, typically from a middle layer.
EDITED_RUN_COST = 0.5
#: The tokens of a pass that take as long as a usual reply among others.
REPLY_COST = 250
_REFUSED = cache.adapter(list[SkippedRow])

#: A setting's name, a recipe, a table that was read, or pairs of texts.
Source = str | Recipe | PairTable | Iterable[tuple[str, str]]


def shard_size(model: Model) -> int:
    """The pairs between two writes, and between two chances to cancel."""
    return 18 if model.identity.device == "cpu" else 576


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


def _score(
    model: Model, prompt: Prompt, edits: Edits, fitted: Fitted, replies: bool, batch: Sequence[tuple[int, Pair]]
) -> Arrays:
    """A pair that cannot be scored is listed in `refused`, and the rest still run."""
    named = editors(model, edits, fitted)
    scores, errors = score_usable(model, prompt, [pair for _, pair in batch], named, score_after_thinking)
    refused = [
        SkippedRow(row, f"{pair.first.text} | {pair.second.text}", str(errors[place]))
        for place, (row, pair) in enumerate(batch)
        if place in errors
    ]
    kept = [pair for place, (_, pair) in enumerate(batch) if place not in errors]
    if replies and kept:
        thoughts = [thought.text for thought in unpack(scores["thoughts"])[::2]] if prompt.think else []
        scores["replies"] = pack_replies(replies_by_run(model, prompt, kept, edits, fitted, thoughts))
    unaskable = np.array([isinstance(errors[place], InputError) for place in sorted(errors)], dtype=bool)
    return scores | {"refused": np.frombuffer(_REFUSED.dump_json(refused), np.uint8), "unaskable": unaskable}


def _naming(edits: Edits, fitted: Fitted) -> tuple[str, list[object]]:
    """What the edits add to a study's title, and to its digest. The repair or one family, alone, has a short form."""
    digests: list[object] = [digest for digest in fitted.digests if digest]
    if edits == Edits(repair=True):
        return ", repaired", digests
    if edits and edits == Edits(silence=edits.silence[:1]):
        return f", {edits.silence[0]} silenced", [*digests, edits.silence[0]]
    return (f", with {edits}", [*digests, edits.to_dict()]) if edits else ("", [])


def _saved_name(title: str, digest: str) -> str:
    """That of the study with this digest, under whichever title it was saved. Otherwise the one that it will get."""
    name = study_name(title, digest)
    under_any_title = (home.root() / STUDIES.folder).glob(f"*-{name.rpartition('-')[2]}")
    for candidate in (name, *sorted(folder.name for folder in under_any_title)):
        if STUDIES.find(candidate):
            return candidate
    return name


def _read_otherwise(table: PairTable, name: str) -> bool:
    """Whether the texts alone do not name this table's study: by its decimal mark, or by a saved one's truths."""
    if any(pair.decimal != "." for pair in table.pairs):
        return True
    if (saved := STUDIES.find(name)) is None:
        return False
    truths = {row: pair.truth for row, pair in zip(table.rows, table.pairs, strict=True)}
    return any(truths.get(row) != truth for row, truth in saved.load().rows[["row", "truth"]].to_numpy())


@dataclass(frozen=True)
class Sweep:
    """A sweep that has not been run yet."""

    model: Model
    prompt: Prompt
    source: Recipe | PairTable
    n: int
    title: str
    edits: Edits
    fitted: Fitted
    replies: bool = False

    @classmethod
    def of(
        cls,
        model: Model,
        source: Source = "metric-length",
        n: int | None = None,
        *,
        prompt: Prompt | str | None = None,
        title: str | None = None,
        edits: Edits | None = None,
        subspaces: Subspaces | str | Path | None = None,
        atlas: Atlas | str | Path | None = None,
        replies: bool = False,
    ) -> "Sweep":
        edits = edits or Edits()
        if subspaces is not None and not edits.uses_subspaces:
            raise InputError("A sweep uses subspaces only for the repair or a cue's edit. Add one, or leave them out.")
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
        fitted = Fitted.needed(edits, Provenance(model.identity, prompt), subspaces, atlas)
        title += _naming(edits, fitted)[0]
        if replies:
            title += ", with replies"
        return cls(model, prompt, source, n, title, edits, fitted, bool(replies))

    @cached_property
    def name(self) -> str:
        """The saved study's name: the same for the same model, prompt, pairs and edits, whatever the title."""
        source = self.source
        pairs = (
            source
            if isinstance(source, Recipe)
            else (
                [(p.first.text, p.second.text, *[p.truth] * p.stated) for p in source.pairs],
                source.rows,
                source.skipped,
            )
        )
        edit = _naming(self.edits, self.fitted)[1]
        digest = cache.digest(self.model.identity, self.prompt, pairs, self.n, *edit)
        if self.replies:
            digest = cache.digest(digest, "replies")
        if isinstance(source, PairTable) and _read_otherwise(source, _saved_name(self.title, digest)):
            digest = cache.digest(digest, [(pair.truth, pair.decimal) for pair in source.pairs])
        return _saved_name(self.title, digest)

    @property
    def finished(self) -> bool:
        """False where the saved study is damaged, so that it is made again."""
        return STUDIES.find(self.name) is not None

    @property
    def started(self) -> bool:
        return jobs.started("sweep", self.name)

    def expected_seconds(self) -> float:
        """From the tokens of a sample and this machine's measured rate of multiplication."""
        require_places(self.model, self.edits)
        sample = [pair for _, pair in islice(self._numbered(), 18)]
        tokens = tokens_for(self.model, self.prompt, sample) * (1 + 2 * EDITED_RUN_COST if self.edits else 1)
        if self.replies:
            tokens += REPLY_COST * len(sample) * (3 if self.edits else 1)
        return self.model.seconds_for(tokens / len(sample) * self.n)

    def run(self, progress: Progress = silent, ray: str | Cluster | None = None) -> Study:
        if self.finished:
            saved = Study.load(self.name)
            return replace(saved, about=replace(saved.about, title=self.title))
        require_places(self.model, self.edits)
        skipped, frames = list(self.source.skipped) if isinstance(self.source, PairTable) else [], []
        size = shard_size(self.model)
        work = partial(_score, self.model, self.prompt, self.edits, self.fitted, self.replies)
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
                    replies = reply_columns(scores["replies"]) if self.replies else {}
                    frames.append(self._rows(list(kept.values()), scores).assign(row=list(kept), **replies))
            if not frames:
                raise InputError(skipped[-1].cause)
            table = study_columns(pd.concat(frames, join="inner", ignore_index=True))  # old shards have no control
            if isinstance(self.source, PairTable):
                table = study_columns(with_reading(table, self.source))
            about = StudyHeader(
                Provenance(self.model.identity, self.prompt),
                self.title,
                len(table),
                date.today().isoformat(),
                self.source if isinstance(self.source, Recipe) else None,
                tuple(sorted(skipped, key=lambda row: row.row)),
                REPAIR if self.edits in (Edits(), Edits(repair=True)) else str(self.edits),
            )
            study = Study(about, table)
            study.keep(self.name)
        return study

    def _rows(self, pairs: list[Pair], scores: Arrays) -> pd.DataFrame:
        rows = scored_rows(pairs, scores)
        if self.edits.repair and self.fitted.subspaces:
            rows["repair_declined"] = [self.fitted.subspaces.repair_warning(pair) or "" for pair in pairs]
        return rows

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
    replies: bool = False,
    subspaces: Subspaces | str | Path | None = None,
    atlas: Atlas | str | Path | None = None,
    progress: Progress = silent,
    ray: str | Cluster | None = None,
    **edits: Any,
) -> Study:
    """Run `n` pairs of a setting or `Recipe`, or a table of one's own, in both orders, and save the study.

    It takes every edit that `compare` takes. Each row then also has the typed order's `edited_margin`, and the
    `control_margin` of a random edit of the same size. With `replies`, the model also answers each pair in its own
    words. With `ray`, a cluster's address, its workers do the work.
    Calling it again after an interruption resumes; calling it again afterwards reopens the saved study.
    """
    every = Edits.checked(**edits)
    planned = Sweep.of(
        model, source, n, prompt=prompt, title=title, edits=every, subspaces=subspaces, atlas=atlas, replies=replies
    )
    return planned.run(progress, ray)


def sweep_in_turn(
    sides: Sequence[tuple[Model | str | Path, Prompt | str | None]],
    source: str | Recipe | PairTable,
    n: int | None,
    title: str | None,
    progress: Progress,
    **hardware: Any,
) -> list[Study]:
    """One sweep for each model and prompt. A model that is given by name is loaded for its turn alone."""
    studies = []
    for place, (given, prompt) in enumerate(sides, 1):

        def own(stage: str, done: int, total: int, place: int = place) -> None:
            progress(f"Model {place} of {len(sides)}: {stage}", done, total)

        model = given if isinstance(given, Model) else load(given, lazy=True, progress=own, **hardware)
        try:
            studies.append(sweep(model, source, n, prompt=prompt, title=title, progress=own))
        finally:
            if model is not given:
                model.drop_weights()
                memory.release()
    return studies


def sweep_models(
    models: Sequence[Model | str | Path],
    source: Source = "metric-length",
    n: int | None = None,
    *,
    prompt: Prompt | str | Callable[[str], Prompt] | None = None,
    device: str | None = None,
    dtype: str | None = None,
    progress: Progress = silent,
) -> Series:
    """Run the same pairs on a list of models or checkpoints, which are loaded one at a time.

    `prompt` may be a function of a model's name. Each sweep is saved, so calling it again runs only what is missing.
    """
    require_length(1 if isinstance(models, str) else len(models))
    pairs = source if isinstance(source, str | Recipe | PairTable) else _listed(source)
    names = [one.called if isinstance(one, Model) else str(one) for one in models]
    prompts = [prompt(name) if callable(prompt) else prompt for name in names]
    sides = list(zip(models, prompts, strict=True))
    return Series(sweep_in_turn(sides, pairs, n, None, progress, device=device, dtype=dtype))
