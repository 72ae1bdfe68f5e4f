"""Does thinking aloud mend the pairs that a model gets wrong directly?

Pairs that are picked for being wrong do better under any other prompt, by chance alone. So the measure is the gain
over the same chat without thinking. It is an experiment on prompts, in the one order in which each pair was wrong.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.experiment.outcomes import Condition, Outcomes, judged, stacked
from numlens.analyses.sweep.presets import THINKING_PAIRS, Pairs
from numlens.analyses.sweep.study import FILE, STUDIES, Study
from numlens.core import cache, home
from numlens.core.export import records
from numlens.core.files import Arrays
from numlens.core.intervals import Estimate
from numlens.core.jobs import Job
from numlens.core.limits import within
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import Pair
from numlens.quantities.records import MIRRORED
from numlens.quantities.stated import stated_pair
from numlens.task.prompts import Prompt, as_directed, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.scorers import require_answers
from numlens.task.thoughts import Thought, pack, unpack

if TYPE_CHECKING:
    from numlens.engine.model import Model

_SHARD = 30
#: Ways of answering, by the column of `ThinkingStudy.rows` that holds their margin. The first is the baseline.
WAYS = {"chat": "the chat without thinking", "opener": "before it reasons", "thinking": "after thinking"}


@dataclass(frozen=True)
class Trial:
    """One pair, in the order in which the model got it wrong."""

    first: str
    second: str
    truth: str
    direct: float  # the margin in the study that it was picked from
    chat: float
    thought: Thought

    def row(self) -> dict[str, object]:
        return {
            "first": self.first,
            "second": self.second,
            "truth": self.truth,
            "direct": self.direct,
            "chat": self.chat,
            "opener": self.thought.margins[0],
            "thinking": self.thought.margin,
            "cut_short": self.thought.cut_short,
            "thought": self.thought.text,
        }


@dataclass(frozen=True)
class ThinkingStudy(Result):
    shown_by = "thinking.view:study_view"
    made_for: Provenance
    picked_from: list[str]  # the studies' titles
    created: str
    trials: list[Trial]
    recorded: bool = False

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(trial.row() for trial in self.trials)

    def _condition(self, way: str) -> Condition:
        return Condition(self.made_for.model.name, WAYS[way])

    @cached_property
    def outcomes(self) -> Outcomes:
        rows = self.rows
        pairs = rows[["first", "second", "truth"]].assign(row=rows.index + 1)
        sign = self.made_for.prompt.sign
        ways = {self._condition(way): pairs.assign(**judged(rows["truth"], sign, [rows[way]])) for way in WAYS}
        return Outcomes(stacked(ways))

    @property
    def right(self) -> pd.DataFrame:
        """For each of `WAYS`, whether each pair is answered rightly."""
        return pd.DataFrame({way: self.outcomes.values(self._condition(way), "right") > 0 for way in WAYS})

    @property
    def accuracies(self) -> dict[str, Estimate]:
        return {way: self.outcomes.accuracy(self._condition(way)) for way in WAYS}

    @property
    def gain(self) -> Estimate:
        """The share that is right after thinking, less that under the same chat without it."""
        return self.outcomes.accuracy_effect(self._condition("thinking"), against=self._condition("chat"))

    @property
    def sentence(self) -> str:
        right = self.right.sum()
        gain = self.gain
        verdict = "makes no clear difference"
        if gain.low > 0:
            verdict = "helps"
        elif gain.high < 0:
            verdict = "harms"
        sentence = (
            f"Of {counted(gain.n, 'pair')} that the model gets wrong directly, it gets {right['thinking']} right after "
            f"thinking, and {right['chat']} in the same chat without. So thinking {verdict}: {gain.value * 100:+z.0f} "
            f"points (95% interval {gain.low * 100:+z.0f} to {gain.high * 100:+z.0f})."
        )
        cut = int(self.rows["cut_short"].sum())
        if cut:
            sentence += f" The budget cut {cut} of the thoughts short."
        return sentence

    def to_dict(self) -> dict[str, Any]:
        """What `numlens thinking --json` prints."""
        return {
            "finding": self.sentence,
            **asdict(self.made_for),
            "picked_from": self.picked_from,
            "recorded": self.recorded,
            "accuracies": {way: asdict(share) for way, share in self.accuracies.items()},
            "gain": asdict(self.gain),
            "rows": records(self.rows),
        }

    @classmethod
    def load(cls, where: str | Path) -> "ThinkingStudy":
        """By the name of a saved or recorded study of thinking, or from its file."""
        return THINKING_STUDIES.load(where)


def _entry(study: ThinkingStudy) -> Entry:
    entry = study.made_for.entry("thinking about wrong answers", counted(len(study.trials), "pair"), study.created)
    return entry.opened_on("Behaviour", "thinking", view="thinking")


THINKING_STUDIES = Store.of(ThinkingStudy, "thinking study", "mending", _entry)


def find_mending(model: str = DEFAULT_MODEL) -> ThinkingStudy:
    """The largest study of thinking, saved or recorded, of the model of this name or else of another."""
    studies = [saved.load() for saved in THINKING_STUDIES.list()]
    if not studies:
        raise InputError("There is no study of thinking yet. `numlens thinking` makes one.")
    return max(studies, key=lambda study: (is_of(model, study.made_for.model), len(study.trials)))


class _Mistake(NamedTuple):
    """A pair in an order in which it was wrong."""

    first: str
    second: str
    truth: str
    margin: float
    in_both_orders: bool


def _mistakes(study: Study) -> Iterator[_Mistake]:
    made_for = study.about.made_for
    for row in Behaviour(study).rows.itertuples():
        right_sign = made_for.prompt.sign if row.truth == "first" else -made_for.prompt.sign
        typed_wrong = right_sign * row.margin < -made_for.model.noise
        swapped_wrong = right_sign * row.swapped_margin < -made_for.model.noise
        if typed_wrong:
            yield _Mistake(row.first, row.second, row.truth, row.margin, swapped_wrong)
        if swapped_wrong:
            yield _Mistake(row.second, row.first, MIRRORED[row.truth], -row.swapped_margin, typed_wrong)


def wrong_pairs(studies: Iterable[Study], n: int, seed: int = 0) -> list[tuple[Pair, float]]:
    """Up to `n`, each in an order in which it was wrong, and with that margin.

    Those that were wrong in both orders come first, and the larger is named first and second in turn, so that a mere
    liking for one place mends no more than half.
    """
    mistakes = [mistake for study in studies for mistake in _mistakes(study)]
    random.Random(seed).shuffle(mistakes)
    mistakes.sort(key=lambda mistake: not mistake.in_both_orders)
    picked: dict[frozenset[str], tuple[Pair, float]] = {}

    def unpicked(larger: str) -> Iterator[_Mistake]:
        for mistake in mistakes:
            if mistake.truth == larger and frozenset((mistake.first, mistake.second)) not in picked:
                yield mistake

    in_turn = filter(None, chain.from_iterable(zip_longest(unpicked("first"), unpicked("second"))))
    for mistake in islice(in_turn, 2 * n):
        pair = stated_pair(mistake.first, mistake.second, mistake.truth)
        picked.setdefault(frozenset((mistake.first, mistake.second)), (pair, mistake.margin))
    return list(picked.values())[:n]


def _direct_studies(model: "Model", studies: Iterable[Study]) -> list[Study]:
    """Those of this model under the prompt that suits it, each once and in a fixed order."""
    usual = Provenance(model.plain_identity, as_prompt(None, model))
    by_digest = {study.digest: study for study in studies if study.about.made_for.matches(usual)}
    return sorted(by_digest.values(), key=lambda study: (study.about.title, study.digest))


def _given_studies(model: "Model", studies: Sequence[Study | str | Path]) -> list[Study]:
    loaded = [study if isinstance(study, Study) else Study.load(study) for study in studies]
    for study in loaded:
        made_for = study.about.made_for
        if made_for.model.fingerprint != model.plain_identity.fingerprint or made_for.prompt.think:
            raise InputError(
                f"The study “{study.about.title}” does not hold direct answers of {model.name}. Choose another."
            )
    return loaded


def _trials(job: Job, model: "Model", prompt: Prompt, wrong: list[tuple[Pair, float]]) -> list[Trial]:
    from numlens.task.questions import ask  # torch takes seconds to import
    from numlens.task.scoring import margins_of
    from numlens.task.thinking import think

    pairs = [pair for pair, _ in wrong]
    without_thinking = replace(prompt, think=0)
    require_answers(model, without_thinking, [pair.texts() for pair in pairs])

    def at_once(span: range) -> Arrays:
        return {"margins": margins_of(model, [ask(model, without_thinking, pairs[place]) for place in span])}

    def after_thinking(span: range) -> Arrays:
        thoughts, _ = think(model, prompt, [(pairs[place], False) for place in span], job.progress, by_sentence=False)
        return {"thoughts": pack(thoughts)}

    chat_margins = job.gather("Asking without thinking", len(pairs), _SHARD, at_once)["margins"].tolist()
    thoughts = unpack(job.gather("Thinking about pairs", len(pairs), _SHARD, after_thinking)["thoughts"])
    return [
        Trial(*pair.texts(), pair.truth, direct_margin, chat_margin, thought)
        for (pair, direct_margin), chat_margin, thought in zip(wrong, chat_margins, thoughts, strict=True)
    ]


def mending(
    model: "Model",
    studies: Sequence[Study | str | Path] | None = None,
    n: int = THINKING_PAIRS,
    *,
    prompt: Prompt | str = "think",
    seed: int = 0,
    progress: Progress = silent,
) -> ThinkingStudy:
    """Let the model think about up to `n` pairs that it got wrong in some studies, by default in all that it has.

    The result is saved. Calling it again resumes it, or reopens it.
    """
    within(Pairs, n)
    asked = as_directed(prompt, model)
    if not asked.think:
        raise InputError(f"This study needs a prompt that thinks, not “{asked.label}”. Choose think.")
    if studies:
        sources = _given_studies(model, studies)
    else:
        sources = _direct_studies(model, (saved.load() for saved in STUDIES.list()))
    wrong = wrong_pairs(sources, n, seed)
    if not wrong:
        raise InputError(f"No study has a pair that {model.name} gets wrong. Run a sweep first.")
    made_for = Provenance(model.identity, asked)

    def compute(job: Job) -> ThinkingStudy:
        titles = [study.about.title for study in sources]
        return ThinkingStudy(made_for, titles, date.today().isoformat(), _trials(job, model, asked, wrong))

    pairs_digest = cache.digest([(*pair.texts(), pair.truth) for pair, _ in wrong])
    return THINKING_STUDIES.get_or_run(made_for.name(f"mending-{pairs_digest[:6]}"), made_for, compute, progress)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    """On the natural numerals of the model's recorded sweeps, or of those that have just been recorded in `out`."""
    paths = {path.parent.name: path for root in (home.RECORDED, out) for path in root.glob(f"studies/*/{FILE}")}
    studies = _direct_studies(model, map(Study.load, paths.values()))
    natural = [study for study in studies if not study.about.recipe or study.about.recipe.numerals == "natural"]
    result = mending(model, natural, progress=progress)
    return [THINKING_STUDIES.record(result.made_for.name("mending"), result, out)]
