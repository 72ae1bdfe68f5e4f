"""What Compare and the tour show without a model: its example pairs, and what the edits do to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numlens.analyses.compare.examples import (
    DEFAULT_PAIR,
    Example,
    Examples,
    RecordedEffect,
    RecordedReply,
    Texts,
    chosen_errors,
    fixed_pairs,
    recorded_file,
)
from numlens.analyses.spelling.grid import respell
from numlens.analyses.tipping.study import tipping_point
from numlens.core import files, home
from numlens.engine.identity import DEFAULT_MODEL
from numlens.fitted.subspace_library import find_subspaces
from numlens.fitted.subspaces import CUES
from numlens.progress import Progress, silent
from numlens.task.provenance import Provenance
from numlens.task.results import DIAL_POSITIONS, Repair

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model

DECADES = (-6, -4, -2, 2, 4, 6)
#: The tour's pair for a model without chosen errors.
TOUR_PAIR = ("900 cm", "2 m")
#: Round pairs whose cues conflict, among which a model's further errors are sought.
CANDIDATES = {
    DEFAULT_MODEL: (
        ("900 mm", "0.5 m"),
        ("800 cm", "5 m"),
        ("850 cm", "7 m"),
        ("90 mm", "7 cm"),
        ("7500 m", "3 km"),
        ("4500 m", "3 km"),
        ("1500 m", "1.2 km"),
        ("0.35 km", "820 m"),
        ("950 g", "0.8 kg"),
        ("2500 g", "2 kg"),
        ("8000 mg", "5 g"),
        ("0.3 km", "850 m"),
    )
}
CONFIDENT = 2.0  # nats, in each order
_SCREENED = 2


def tour_pairs(model: str) -> tuple[Texts, Texts]:
    """The example pairs whose spellings, replies and silenced neurons are recorded too. The tour opens on the first."""
    return (*chosen_errors(model), TOUR_PAIR)[0], DEFAULT_PAIR


@dataclass(frozen=True)
class Steered:
    """A pair under one cue's dial or, with no decades, with that cue's family of neurons silenced."""

    texts: Texts
    cue: str
    decades: float | None
    margin: float
    controls: list[float]  # the margins under random edits of the same size

    @classmethod
    def of(cls, result: "Comparison") -> "Steered":
        assert result.edited and result.control
        if result.edits.silence:
            (cue,) = result.edits.silence
            return cls(result.pair.texts(), cue, None, result.edited.margin, result.control.margins)
        ((cue, decades),) = result.edits.shift.items()
        return cls(result.pair.texts(), cue, decades, result.edited.margin, result.control.margins)


@dataclass(frozen=True)
class Repaired:
    texts: Texts
    margin: float
    repair: Repair

    @classmethod
    def of(cls, result: "Comparison") -> "Repaired":
        assert result.edited and result.repair
        return cls(result.pair.texts(), result.edited.margin, result.repair)


@dataclass(frozen=True)
class RecordedEdits:
    made_for: Provenance
    dials: list[Steered]
    repairs: list[Repaired]
    silenced: list[Steered] = field(default_factory=list)

    def steered(self, texts: Texts, cue: str, decades: float | None = None) -> Steered | None:
        for steered in (*self.dials, *self.silenced):
            if (steered.texts, steered.cue, steered.decades) == (texts, cue, decades):
                return steered
        return None


@cache
def recorded_edits(model: str = DEFAULT_MODEL) -> RecordedEdits:
    return files.load_json(home.RECORDED / recorded_file("tour", model), "tour", RecordedEdits)


def confident_errors(results: Iterable["Comparison"]) -> list[Texts]:
    """The few pairs that are most wrong in their better order."""
    wrong_by = {}
    for result in results:
        towards_truth = 1 if result.truth == "first" else -1
        wrong_by[result.pair.texts()] = min(-towards_truth * order.margin for order in result.orders)
    confident = [texts for texts, nats in wrong_by.items() if nats >= CONFIDENT]
    return sorted(confident, key=lambda texts: -wrong_by[texts])[:_SCREENED]


def _compare(model: "Model", texts: Texts, **edits: Any) -> "Comparison":
    from numlens.analyses.compare.study import compare  # torch takes seconds to import

    return compare(model, *texts, **edits)


def _single_edits(result: "Comparison", toured: bool) -> list[dict[str, Any]]:
    """The keywords of each edit that the page can show without the model."""
    edits: list[dict[str, Any]] = []
    if find_subspaces(result.made_for):
        edits += [{"shift": {cue: decades}} for cue, decades in product(CUES, DIAL_POSITIONS) if decades]
        edits.append({"repair": True})
    if toured:
        edits += [{"silence": family.name} for family in result.heuristics]
        edits += [{"ablate": neuron.name} for neuron in result.neurons]
    return edits


def _example(model: "Model", texts: Texts, screened: bool, progress: Progress) -> Example:
    result = _compare(model, texts)
    toured = texts in tour_pairs(model.name)
    effects = []
    edits = _single_edits(result, toured)
    for done, keywords in enumerate(edits):
        progress(f"Editing {texts[0]} against {texts[1]}", done, len(edits))
        effect = _compare(model, texts, **keywords).effect()
        assert effect
        effects.append(RecordedEffect(keywords, effect.abridged()))
    example = Example(
        result.made_for,
        texts,
        result.outcome,
        result.greedy,
        result.neurons,
        heuristics=result.heuristics.abridged(),
        heads=result.heads,
        default_flow=result.flow(),
        screened=screened,
        effects=effects,
        tipping_curve=tipping_point(model, *texts).curve,
        prompt_tokens=result.prompt_tokens,
        question_lens=result.token_lens().abridged(),
    )
    if not toured:
        return example
    replies = result.replies()
    respelled = respell(model, *texts, progress=progress)
    return replace(example, respelled=respelled, reply=RecordedReply(replies.made_for, replies.unedited))


def _tour_edits(model: "Model", example: Example) -> RecordedEdits:
    edits = RecordedEdits(example.made_for, [], [])
    for texts in tour_pairs(model.name):
        for cue, decades in product(CUES, DECADES):
            edits.dials.append(Steered.of(_compare(model, texts, shift={cue: decades})))
        if example.heuristics:
            edits.silenced.extend(Steered.of(_compare(model, texts, silence=cue)) for cue in CUES)
        edits.repairs.append(Repaired.of(_compare(model, texts, repair=True)))
    return edits


def record(model: "Model", out: Path, progress: Progress = silent) -> list[Path]:
    """Write the model's examples and, if it has subspaces, the tour's edits."""

    def write(kind: str, content: object) -> Path:
        path = out / recorded_file(kind, model.name)
        files.write(path, files.to_json(kind, content))
        return path

    progress("Screening the candidates", 0, 1)
    screened = confident_errors(_compare(model, texts) for texts in CANDIDATES.get(model.name, ()))
    pairs = (*fixed_pairs(model.name), *screened)
    examples = [_example(model, texts, texts in screened, progress) for texts in pairs]
    written = [write("examples", Examples(examples))]
    if find_subspaces(examples[0].made_for):
        written.append(write("tour", _tour_edits(model, examples[0])))
    return written
