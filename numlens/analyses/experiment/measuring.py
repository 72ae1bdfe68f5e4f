"""Ask one model about some pairs under one prompt, in both orders: unedited, and under each edit and its control.

What is known of each pair is cached apart, so a further edit, prompt or pair costs only its own passes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from numlens.analyses.sweep.study import STUDIES, unanswered_rows
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.engine.model import Model
from numlens.engine.traces import NodeEdit
from numlens.interventions.changes import editors
from numlens.interventions.edits import Edits
from numlens.interventions.kind import Fitted
from numlens.quantities import Pair
from numlens.task.grading import Choice
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import Placed
from numlens.task.replies import Reply
from numlens.task.results import gives_neither, unanswered
from numlens.task.scoring import Editor, score_usable
from numlens.task.thinking import score_after_thinking
from numlens.task.thoughts import unpack
from numlens.task.writing import write_replies

#: The key of the unedited run. Those of an edit and of its control are made of the edit's digest.
PLAIN_RUN = "unedited"


@dataclass(frozen=True)
class Treatment:
    """An edit as one model and prompt take it."""

    edits: Edits
    fitted: Fitted

    @property
    def runs(self) -> tuple[str, str]:
        """The keys of the edited run and of its control."""
        digest = cache.digest(self.edits.to_dict(), self.fitted.digests)[:16]
        return f"edited-{digest}", f"control-{digest}"


@dataclass(frozen=True)
class Margins:
    """Both favour the first typed quantity."""

    typed: float
    swapped: float
    neither: bool  # whether the model would give neither answer, in some order


@dataclass(frozen=True)
class Measured:
    """What is known of one pair under one model and prompt. Each tuple has the typed order first."""

    margins: dict[str, Margins] = field(default_factory=dict)  # by run
    replies: dict[str, tuple[Reply, Reply]] = field(default_factory=dict)  # a choice names a typed place
    thoughts: tuple[str, ...] = ()  # under a prompt that thinks
    refusal: str = ""  # why the model cannot be asked


@dataclass(frozen=True)
class Case:
    pair: Pair
    prompt: Prompt  # with its slots filled
    key: str  # in the cache
    known: Measured

    def lacks(self, kind: str, runs: Iterable[str]) -> tuple[str, ...]:
        """Those of the runs whose "margins" or "replies" are still to be measured."""
        if self.known.refusal:
            return ()
        return tuple(run for run in runs if run not in getattr(self.known, kind))


_MIRRORED: dict[Choice | None, Choice] = {"first": "second", "second": "first"}
_MEASURED = cache.adapter(Measured)
_BATCH = cache.adapter(list[Measured])


def runs_of(treatments: Iterable[Treatment]) -> list[str]:
    return list(dict.fromkeys([PLAIN_RUN, *(run for treatment in treatments for run in treatment.runs)]))


def _from_sweeps(made_for: Provenance) -> dict[tuple[str, str], Measured]:
    """The unedited margins in the user's studies. A recorded study never stands in for a run."""
    measured = {}
    for saved in STUDIES.list():
        if saved.recorded or made_for.prompt.think or saved.entry.provenance != made_for:
            continue
        rows = saved.load().rows
        for row, neither in zip(rows.itertuples(), unanswered_rows(rows), strict=True):
            margins = Margins(row.margin, row.swapped_margin, bool(neither))
            measured[row.first, row.second] = Measured({PLAIN_RUN: margins})
    return measured


def blank_cases(model: Model, prompt: Prompt, pairs: Sequence[Pair], texts: Sequence[tuple[str, str]]) -> list[Case]:
    """Each pair under its own template and system turn, with nothing known of it."""
    prompts = {both: replace(prompt, template=both[0], system=both[1]) for both in set(texts)}
    prompt_keys = {both: cache.key("experiment", model.identity, filled) for both, filled in prompts.items()}
    cases = []
    for pair, both in zip(pairs, texts, strict=True):
        key = cache.key(prompt_keys[both], pair.texts(), pair.truth, pair.decimal)
        cases.append(Case(pair, prompts[both], key, Measured()))
    return cases


def recalled(model: Model, prompt: Prompt, cases: Sequence[Case]) -> list[Case]:
    """The cases with what the cache, or a saved sweep under this prompt, knows of each."""
    swept = _from_sweeps(Provenance(model.identity, prompt))
    known_cases = []
    for case in cases:
        known = cache.decoded(case.key, _MEASURED.validate_json)
        if known is None and case.prompt == prompt:
            known = swept.get(case.pair.texts())
        known_cases.append(replace(case, known=known) if known else case)
    return known_cases


def remember(case: Case) -> None:
    if not case.known.refusal:  # it may come from a lack of memory
        cache.put(case.key, _MEASURED.dump_json(case.known))


def _score(model: Model, prompt: Prompt, cases: Sequence[Case], named: Mapping[str, Editor | None]) -> list[Measured]:
    edited = {run: editor for run, editor in named.items() if editor}
    scores, errors = score_usable(model, prompt, [case.pair for case in cases], edited, score_after_thinking)
    measured = {place: Measured(refusal=str(error)) for place, error in errors.items()}
    if len(errors) == len(cases):
        return [measured[place] for place in range(len(cases))]

    logprobs = scores["logprobs"]
    typed, swapped = (logprobs[..., 0] - logprobs[..., 1]).T
    by_run = {PLAIN_RUN: (typed, swapped, np.asarray(unanswered(scores).any(axis=1)))}
    for run in edited:
        orders = (run, f"swapped_{run}")
        neither = [gives_neither(scores[f"{order}_greedy"] < 0, scores[f"{order}_probability"]) for order in orders]
        by_run[run] = scores[orders[0]], scores[orders[1]], neither[0] | neither[1]
    thoughts = [thought.text for thought in unpack(scores["thoughts"])] if prompt.think else []

    usable = [place for place in range(len(cases)) if place not in errors]
    for index, place in enumerate(usable):
        known = cases[place].known
        margins = {run: Margins(*(values[index].item() for values in arrays)) for run, arrays in by_run.items()}
        both_thoughts = tuple(thoughts[2 * index : 2 * index + 2])
        measured[place] = replace(known, margins=margins | known.margins, thoughts=known.thoughts or both_thoughts)
    return [measured[place] for place in range(len(cases))]


def _swapped_replies(
    model: Model, prompt: Prompt, cases: Sequence[Case], editor: Editor | None, similar: Sequence[Reply]
) -> list[Reply]:
    """A reply is written and graded for the pair as it is asked, and an edit is made for the pair as it was typed."""
    asked = [case.pair.swapped() for case in cases]
    thoughts = [case.known.thoughts[1] for case in cases] if prompt.think else []

    def edit_swapped(placed: Placed, pair: Pair, swapped: bool = False) -> Sequence[NodeEdit]:
        assert editor
        return editor(placed, pair.swapped(), swapped=True)

    replies = write_replies(model, prompt, asked, edit_swapped if editor else None, thoughts, similar=similar)
    return [replace(reply, choice=_MIRRORED.get(reply.choice, reply.choice)) for reply in replies]


def _reply(model: Model, prompt: Prompt, cases: Sequence[Case], named: Mapping[str, Editor | None]) -> list[Measured]:
    pairs = [case.pair for case in cases]
    thoughts = [case.known.thoughts[0] for case in cases] if prompt.think else []
    replies = [dict(case.known.replies) for case in cases]
    for run, editor in named.items():
        # The unedited replies, which come first, serve as drafts of the others.
        unedited = [by_run[PLAIN_RUN] for by_run in replies] if editor else []
        typed = write_replies(model, prompt, pairs, editor, thoughts, similar=[both[0] for both in unedited])
        swapped = _swapped_replies(model, prompt, cases, editor, [both[1] for both in unedited] or typed)
        for by_run, *both in zip(replies, typed, swapped, strict=True):
            by_run[run] = both[0], both[1]
    return [replace(case.known, replies=by_run) for case, by_run in zip(cases, replies, strict=True)]


def _measure(kind: str, model: Model, treatments: Sequence[Treatment], cases: Sequence[Case]) -> Arrays:
    """Cases that have the same prompt, and lack the same runs, share their passes."""
    named: dict[str, Editor | None] = {PLAIN_RUN: None}
    for treatment in treatments:
        edited_run, control_run = treatment.runs
        both = editors(model, treatment.edits, treatment.fitted)
        named |= {edited_run: both["edited"], control_run: both["control"]}
    alike: dict[tuple[Prompt, tuple[str, ...]], list[int]] = {}
    for place, case in enumerate(cases):
        lacking = case.lacks(kind, named)
        if lacking:
            alike.setdefault((case.prompt, lacking), []).append(place)

    ask = _score if kind == "margins" else _reply
    measured = [case.known for case in cases]
    for (prompt, runs), places in alike.items():
        answers = ask(model, prompt, [cases[place] for place in places], {run: named[run] for run in runs})
        for place, answer in zip(places, answers, strict=True):
            measured[place] = answer
    return {"json": np.frombuffer(_BATCH.dump_json(measured), np.uint8)}


def shard_work(kind: str, model: Model, treatments: Sequence[Treatment]) -> Callable[[list[Case]], Arrays]:
    """Measures the "margins" or the "replies" that a batch of cases lacks. `read_shard` reads what it returns."""
    return partial(_measure, kind, model, treatments)


def read_shard(arrays: Arrays) -> list[Measured]:
    measured: list[Measured] = _BATCH.validate_json(arrays["json"].tobytes())
    return measured
