"""Run many pairs, generated or the user's own, as a resumable job, and save them as a study."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.sweep.edit_links import link_of_edits
from numlens.analyses.sweep.presets import PRESETS, Pairs
from numlens.analyses.sweep.study import REPAIR, STUDIES, WITH_REPLIES, Study, StudyHeader, study_columns, study_name
from numlens.analyses.sweep.table import scored_rows, with_reading
from numlens.cluster.driver import Cluster, workers
from numlens.core import cache, home
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.atlas import Atlas
from numlens.fitted.subspace_library import SUBSPACES
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.changes import editors, require_places
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.interventions.replying import replies_by_run
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import MAX_ROWS, PairTable, SkippedRow, as_table
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.replies import pack_replies, reply_columns
from numlens.task.scoring import score_usable
from numlens.task.thinking import score_after_thinking, tokens_for
from numlens.task.thoughts import unpack

#: Of an unedited pass: an edit or its control reruns both orders, typically from a middle layer.
EDITED_RUN_COST = 0.5
#: The tokens of a pass that take as long as a usual reply among others.
REPLY_COST = 250
#: The pairs whose tokens are counted to tell how long all will take.
COST_SAMPLE = 18

#: A setting's name, a recipe, a table that was read, or pairs of texts.
Source = str | Recipe | PairTable | Iterable[tuple[str, str]]
#: A pair with its row's number.
Numbered = tuple[int, Pair]

_REFUSED = cache.adapter(list[SkippedRow])


def shard_size(model: Model) -> int:
    """The pairs between two writes, and between two chances to cancel."""
    return 18 if model.identity.device == "cpu" else 576


def as_source(source: Source) -> Recipe | PairTable:
    if isinstance(source, Recipe):
        return source
    return Recipe(source) if isinstance(source, str) else as_table(source)


def _score(
    model: Model, prompt: Prompt, edits: Edits, fitted: Fitted, replies: bool, batch: Sequence[Numbered]
) -> Arrays:
    """A pair that cannot be scored is listed in `refused`, and the rest still run."""
    pairs = [pair for _, pair in batch]
    scores, errors = score_usable(model, prompt, pairs, editors(model, edits, fitted), score_after_thinking)
    kept = [pair for place, pair in enumerate(pairs) if place not in errors]
    if replies and kept:
        thoughts = [thought.text for thought in unpack(scores["thoughts"])[::2]] if prompt.think else []
        scores["replies"] = pack_replies(replies_by_run(model, prompt, kept, edits, fitted, thoughts))

    refused = []
    unaskable = []  # as opposed to a pass that overflowed
    for place, error in sorted(errors.items()):
        row, pair = batch[place]
        refused.append(SkippedRow(row, " | ".join(pair.texts()), str(error)))
        unaskable.append(isinstance(error, InputError))
    scores["refused"] = np.frombuffer(_REFUSED.dump_json(refused), np.uint8)
    scores["unaskable"] = np.array(unaskable, dtype=bool)
    return scores


def _naming(edits: Edits, fitted: Fitted) -> tuple[str, list[object]]:
    """What the edits add to a study's title, and to its digest. The repair or one family, alone, has a short form."""
    if not edits:
        return "", []
    digests: list[object] = [digest for digest in fitted.digests if digest]
    if edits == Edits(repair=True):
        return ", repaired", digests
    if edits == Edits(silence=edits.silence[:1]):
        return f", {edits.silence[0]} silenced", [*digests, edits.silence[0]]
    return f", with {edits}", [*digests, edits.to_dict()]


def _pairs_identity(source: Recipe | PairTable) -> object:
    """What the name of a saved study takes from its pairs."""
    if isinstance(source, Recipe):
        return source
    pairs = [(*pair.texts(), pair.truth) if pair.stated else pair.texts() for pair in source.pairs]
    return pairs, source.rows, source.skipped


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
    saved = STUDIES.get(name)
    if saved is None:
        return False
    truths = {row: pair.truth for row, pair in zip(table.rows, table.pairs, strict=True)}
    return any(truths.get(row) != truth for row, truth in saved.rows[["row", "truth"]].to_numpy())


def _edit_link(edits: Edits, subspaces: object, atlas: object) -> dict[str, list[str]]:
    """A link can name saved subspaces, and no other fitted file."""
    if atlas is not None:
        return {}
    if subspaces is None:
        return link_of_edits(edits)
    return link_of_edits(edits, str(subspaces)) if SUBSPACES.has(str(subspaces)) else {}


@dataclass(frozen=True)
class Sweep:
    """A sweep that has not been run yet. Build one with `Sweep.of`."""

    model: Model
    prompt: Prompt
    source: Recipe | PairTable
    n: int
    title: str
    edits: Edits
    fitted: Fitted
    replies: bool = False
    edit_link: dict[str, list[str]] = field(default_factory=dict)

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
        source = as_source(source)
        within(Pairs, n)
        if isinstance(source, PairTable):
            n = min(n or MAX_ROWS, len(source.pairs))
            title = title or "own pairs"
        else:
            n = n or PRESETS["quick"]
            title = title or f"{source.setting}, {source.sampling}"
        title = title.encode(errors="replace").decode()  # a file's name need not be UTF-8
        prompt = as_prompt(prompt, model)
        fitted = Fitted.needed(edits, Provenance(model.identity, prompt), subspaces, atlas)
        edit_words, _ = _naming(edits, fitted)
        title += edit_words
        if replies:
            title += WITH_REPLIES
        return cls(model, prompt, source, n, title, edits, fitted, bool(replies), _edit_link(edits, subspaces, atlas))

    @cached_property
    def name(self) -> str:
        """The saved study's name: the same for the same model, prompt, pairs and edits, whatever the title."""
        source = self.source
        _, edit_identity = _naming(self.edits, self.fitted)
        digest = cache.digest(self.model.identity, self.prompt, _pairs_identity(source), self.n, *edit_identity)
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
        return STUDIES.started(self.name)

    def expected_seconds(self) -> float:
        """From the tokens of a sample and this machine's measured rate of multiplication."""
        require_places(self.model, self.edits)
        sample = [pair for _, pair in islice(self._numbered(), COST_SAMPLE)]
        tokens_a_pair = tokens_for(self.model, self.prompt, sample) / len(sample)
        edited_runs = 2 if self.edits else 0  # the edit and its control
        tokens_a_pair *= 1 + EDITED_RUN_COST * edited_runs
        if self.replies:
            tokens_a_pair += REPLY_COST * (1 + edited_runs)
        return self.model.seconds_for(tokens_a_pair * self.n)

    def run(self, progress: Progress = silent, ray: str | Cluster | None = None) -> Study:
        cluster = workers(ray, self.model, progress)
        study = STUDIES.get_or_run(self.name, None, self._compute, progress, workers=cluster)
        return Study(replace(study.about, title=self.title), study.rows.copy())

    def _compute(self, job: Job) -> Study:
        require_places(self.model, self.edits)
        skipped = list(self.source.skipped) if isinstance(self.source, PairTable) else []
        frames = []
        work = partial(_score, self.model, self.prompt, self.edits, self.fitted, self.replies)
        for batch, scores in job.batches("Comparing pairs", self.n, shard_size(self.model), self._numbered, work):
            refused = self._refused(scores)
            skipped += refused
            left_out = {skipped_row.row for skipped_row in refused}
            kept = {row: pair for row, pair in batch if row not in left_out}
            if kept:
                frames.append(self._rows(kept, scores))
        if not frames:
            raise InputError(skipped[-1].cause)

        # Shards that an older release stored lack some columns.
        rows = pd.concat(frames, join="inner", ignore_index=True)
        if isinstance(self.source, PairTable):
            rows = with_reading(rows, self.source)
        about = StudyHeader(
            made_for=Provenance(self.model.identity, self.prompt),
            title=self.title,
            n=len(rows),
            created=date.today().isoformat(),
            recipe=self.source if isinstance(self.source, Recipe) else None,
            skipped=tuple(sorted(skipped, key=lambda skipped_row: skipped_row.row)),
            edit=REPAIR if self.edits == Edits(repair=True) else str(self.edits),
            edit_link=self.edit_link,
        )
        return Study(about, study_columns(rows))

    def _refused(self, scores: Arrays) -> list[SkippedRow]:
        """Where a generated pair cannot be asked, the prompt is at fault, and the rest would be no fair sample."""
        if "refused" not in scores:
            return []
        refused: list[SkippedRow] = _REFUSED.validate_json(scores["refused"].tobytes())
        unaskable = scores.get("unaskable", bool(refused))
        if isinstance(self.source, Recipe) and np.any(unaskable):
            raise InputError(refused[np.argmax(unaskable)].cause)
        return refused

    def _rows(self, pairs: dict[int, Pair], scores: Arrays) -> pd.DataFrame:
        rows = scored_rows(list(pairs.values()), scores).assign(row=list(pairs))
        if self.edits.repair and self.fitted.subspaces:
            rows["repair_declined"] = [self.fitted.subspaces.repair_warning(pair) or "" for pair in pairs.values()]
        if self.replies:
            rows = rows.assign(**reply_columns(scores["replies"]))
        return rows

    def _numbered(self) -> Iterator[Numbered]:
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

    It takes every edit that `compare` takes. Each row then also has the `edited_margin`, and the `control_margin` of a
    random edit of the same size. With `replies`, the model also answers each pair in its own words. With `ray`, a
    cluster's address, its workers do the work.
    Calling it again after an interruption resumes; calling it again afterwards reopens the saved study.
    """
    checked = Edits.checked(**edits)
    planned = Sweep.of(
        model, source, n, prompt=prompt, title=title, edits=checked, subspaces=subspaces, atlas=atlas, replies=replies
    )
    return planned.run(progress, ray)
