"""Does thinking aloud mend the pairs that a model gets wrong directly?

Pairs that are picked for being wrong do better under any other prompt, by chance alone. So the measure is the gain
over the same chat without thinking.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.sweep.presets import THINKING_PAIRS
from numlens.analyses.sweep.study import FILE, STUDIES, Study
from numlens.core import cache, files, home, jobs
from numlens.core.export import records
from numlens.core.intervals import Estimate, paired_difference, proportion
from numlens.core.result import Result
from numlens.core.store import Entry
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted
from numlens.quantities import Pair
from numlens.quantities.stated import stated_pair
from numlens.task.prompts import Prompt, as_directed, as_prompt
from numlens.task.provenance import Provenance, fitted_store
from numlens.task.scorers import require_answers
from numlens.task.thoughts import Thought, pack, unpack

if TYPE_CHECKING:
    from numlens.engine.model import Model

_SHARD = 30
#: Ways of answering, by the column of `Mending.rows` that holds their margin.
WAYS = {"chat": "the chat without thinking", "opener": "the opener alone", "thinking": "after thinking"}


@dataclass(frozen=True)
class Trial:
    """One pair, in the order in which the model got it wrong."""

    first: str
    second: str
    truth: str
    direct: float  # the margin in the study that it was picked from
    chat: float
    thought: Thought


@dataclass(frozen=True)
class Mending(Result):
    shown_by = "thinking.view:mending_view"
    made_for: Provenance
    picked_from: list[str]  # the studies' titles
    created: str
    trials: list[Trial]
    recorded: bool = False

    @property
    def rows(self) -> pd.DataFrame:
        return pd.DataFrame(
            {name: getattr(one, name) for name in ("first", "second", "truth", "direct", "chat")}
            | {"opener": one.thought.margins[0], "thinking": one.thought.margin}
            | {"cut_short": one.thought.cut_short, "thought": one.thought.text}
            for one in self.trials
        )

    @property
    def right(self) -> pd.DataFrame:
        """For each of `WAYS`, whether each pair is answered rightly."""
        rows = self.rows
        wanted = np.where(rows["truth"] == "first", 1, -1) * self.made_for.prompt.sign
        return rows[list(WAYS)].mul(wanted, axis=0) > 0

    @property
    def accuracies(self) -> dict[str, Estimate]:
        return {str(way): proportion(hits.to_numpy()) for way, hits in self.right.items()}

    @property
    def gain(self) -> Estimate:
        """The share that is right after thinking, less that under the same chat without it."""
        return paired_difference(self.right["thinking"], self.right["chat"])

    @property
    def sentence(self) -> str:
        right, gain, cut = self.right.sum(), self.gain, int(self.rows["cut_short"].sum())
        verdict = "helps" if gain.low > 0 else "harms" if gain.high < 0 else "makes no clear difference"
        return (
            f"Of {counted(gain.n, 'pair')} that the model gets wrong directly, it gets {right['thinking']} right after "
            f"thinking, and {right['chat']} in the same chat without. So thinking {verdict}: {gain.value * 100:+z.0f} "
            f"points (95% interval {gain.low * 100:+z.0f} to {gain.high * 100:+z.0f})."
        ) + f" The budget cut {cut} of the thoughts short." * bool(cut)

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


def _read(path: Path) -> Mending:
    return replace(files.load_json(path, "mending", Mending), recorded=home.RECORDED in path.parents)


def _entry(found: Mending) -> Entry:
    return found.made_for.entry("thinking about wrong answers", counted(len(found.trials), "pair"), found.created)


MENDINGS = fitted_store("thinking study", "mending", "json", _read, _entry)


def find_mending(model: str = DEFAULT_MODEL) -> Mending:
    """The largest study of thinking, saved or recorded, of the model of this name or else of another."""
    if not (found := [saved.load() for saved in MENDINGS.list()]):
        raise InputError("There is no study of thinking yet. `numlens thinking` makes one.")
    return max(found, key=lambda one: (is_of(model, one.made_for.model), len(one.trials)))


def wrong_pairs(studies: Iterable[Study], n: int, seed: int = 0) -> list[tuple[Pair, float]]:
    """Up to `n`, each in an order in which it was wrong, and with that margin.

    Those that were wrong in both orders come first, and the larger is named first and second in turn, so that a mere
    liking for one place mends no more than half.
    """
    found = []
    for study in studies:
        made_for, rows = study.about.made_for, Behaviour(study).rows
        for a, b, truth, typed, swapped in rows[["first", "second", "truth", "margin", "swapped_margin"]].to_numpy():
            sign = made_for.prompt.sign * (1 if truth == "first" else -1)
            wrong = [sign * margin < -made_for.model.noise for margin in (typed, swapped)]
            orders = (a, b, truth, typed), (b, a, "second" if truth == "first" else "first", -swapped)
            found += [(not all(wrong), order) for order, failed in zip(orders, wrong, strict=True) if failed]
    random.Random(seed).shuffle(found)
    found.sort(key=lambda one: one[0])
    picked: dict[frozenset[str], tuple[Pair, float]] = {}

    def unpicked(larger: str) -> Iterator[tuple[str, str, str, float]]:
        return (order for _, order in found if order[2] == larger and frozenset(order[:2]) not in picked)

    sides = unpicked("first"), unpicked("second")
    for a, b, truth, margin in islice(filter(None, chain.from_iterable(zip_longest(*sides))), 2 * n):
        picked.setdefault(frozenset((a, b)), (stated_pair(a, b, truth), margin))
    return list(picked.values())[:n]


def _direct(model: "Model", studies: Iterable[Study]) -> list[Study]:
    """Those of this model under the prompt that suits it, each once and in a fixed order."""
    usual = Provenance(model.plain_identity, as_prompt(None, model))
    own = {study.digest: study for study in studies if study.about.made_for.matches(usual)}
    return sorted(own.values(), key=lambda study: (study.about.title, study.digest))


def mending(
    model: "Model",
    studies: Sequence[Study | str | Path] | None = None,
    n: int = THINKING_PAIRS,
    *,
    prompt: Prompt | str = "think",
    seed: int = 0,
    progress: Progress = silent,
) -> Mending:
    """Let the model think about up to `n` pairs that it got wrong in some studies, by default in all that it has.

    The result is saved. Calling it again resumes it, or reopens it.
    """
    from numlens.task.questions import ask  # torch takes seconds to import
    from numlens.task.scoring import margins_of
    from numlens.task.thinking import think

    if not (asked := as_directed(prompt, model)).think:
        raise InputError(f"This study needs a prompt that thinks, not “{asked.label}”. Choose think.")
    if n < 1:
        raise InputError(f"This study needs at least one pair, not {n}.")
    given = [one if isinstance(one, Study) else Study.load(one) for one in studies or ()]
    for about in (study.about for study in given):
        if about.made_for.model.fingerprint != model.plain_identity.fingerprint or about.made_for.prompt.think:
            raise InputError(f"The study “{about.title}” does not hold direct answers of {model.name}. Choose another.")
    given = given or _direct(model, (saved.load() for saved in STUDIES.list()))
    if not (wrong := wrong_pairs(given, n, seed)):
        raise InputError(f"No study has a pair that {model.name} gets wrong. Run a sweep first.")
    made_for, pairs = Provenance(model.identity, asked), [pair for pair, _ in wrong]
    name = made_for.name(f"mending-{cache.digest([(p.first.text, p.second.text, p.truth) for p in pairs])[:6]}")
    if (saved := MENDINGS.find(name)) and not saved.recorded and saved.load().made_for == made_for:
        return saved.load()

    def directly(span: range) -> files.Arrays:
        return {"margins": margins_of(model, [ask(model, replace(asked, think=0), pairs[i]) for i in span])}

    def thoughtfully(span: range) -> files.Arrays:
        thoughts, _ = think(model, asked, [(pairs[i], False) for i in span], progress, by_sentence=False)
        return {"thoughts": pack(thoughts)}

    require_answers(model, replace(asked, think=0), [(pair.first.text, pair.second.text) for pair in pairs])
    with jobs.job("thinking study", made_for, name, progress=progress, saves=True) as job:
        chat = job.gather("Asking without thinking", len(pairs), _SHARD, directly)["margins"].tolist()
        thoughts = unpack(job.gather("Thinking about pairs", len(pairs), _SHARD, thoughtfully)["thoughts"])
        trials = [
            Trial(pair.first.text, pair.second.text, pair.truth, direct, control, thought)
            for (pair, direct), control, thought in zip(wrong, chat, thoughts, strict=True)
        ]
        found = Mending(made_for, [study.about.title for study in given], date.today().isoformat(), trials)
        with MENDINGS.saving(name) as path:
            files.write(path, files.to_json("mending", found))
    return found


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    """On the natural numerals of the model's recorded sweeps, or of those that have just been recorded in `out`."""
    paths = {path.parent.name: path for root in (home.RECORDED, out) for path in root.glob(f"studies/*/{FILE}")}
    studies = _direct(model, map(Study.load, paths.values()))
    natural = [study for study in studies if not study.about.recipe or study.about.recipe.numerals == "natural"]
    found = mending(model, natural, progress=progress)
    files.write(path := out / f"{found.made_for.name('mending')}.json", files.to_json("mending", found))
    return [path]
