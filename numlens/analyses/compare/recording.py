"""What Compare and the tour show without a model: its example pairs, and what the edits do to two of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from numlens.analyses.compare.examples import (
    DEFAULT_PAIR,
    Example,
    Examples,
    Texts,
    chosen_errors,
    fixed_pairs,
    recorded_file,
)
from numlens.analyses.spelling.grid import respell
from numlens.core import files, home
from numlens.engine.identity import DEFAULT_MODEL
from numlens.fitted.subspace_library import find_subspaces
from numlens.fitted.subspaces import CUES
from numlens.progress import Progress, silent
from numlens.task.provenance import Provenance
from numlens.task.results import Repair

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model

DECADES = (-6, -4, -2, 2, 4, 6)
#: The tour's pair for a model without chosen errors.
TOUR_PAIR = ("900 cm", "2 m")
#: Round pairs whose cues conflict, among which a model's further errors are sought.
CANDIDATES = {
    DEFAULT_MODEL: (
        *(("900 mm", "0.5 m"), ("800 cm", "5 m"), ("850 cm", "7 m"), ("90 mm", "7 cm")),
        *(("7500 m", "3 km"), ("4500 m", "3 km"), ("1500 m", "1.2 km"), ("0.35 km", "820 m")),
        *(("950 g", "0.8 kg"), ("2500 g", "2 kg"), ("8000 mg", "5 g"), ("0.3 km", "850 m")),
    )
}
CONFIDENT = 2.0  # nats, in each order
_SCREENED = 2


def tour_pairs(model: str) -> tuple[Texts, Texts]:
    """The example pairs whose edits and spellings are recorded. The tour opens on the first."""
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
        cue, decades = next(iter(result.edits.shift.items()), None) or (result.edits.silence[0], None)
        texts = result.pair.first.text, result.pair.second.text
        return cls(texts, cue, decades, result.edited.margin, result.control.margins)


@dataclass(frozen=True)
class Repaired:
    texts: Texts
    margin: float
    repair: Repair

    @classmethod
    def of(cls, result: "Comparison") -> "Repaired":
        assert result.edited and result.repair
        return cls((result.pair.first.text, result.pair.second.text), result.edited.margin, result.repair)


@dataclass(frozen=True)
class RecordedEdits:
    made_for: Provenance
    dials: list[Steered]
    repairs: list[Repaired]
    silenced: list[Steered] = field(default_factory=list)

    def steered(self, texts: Texts, cue: str, decades: float | None = None) -> Steered | None:
        every = (*self.dials, *self.silenced)
        return next((one for one in every if (one.texts, one.cue, one.decades) == (texts, cue, decades)), None)


@cache
def recorded_edits(model: str = DEFAULT_MODEL) -> RecordedEdits:
    return files.load_json(home.RECORDED / recorded_file("tour", model), "tour", RecordedEdits)


def confident_errors(results: Iterable["Comparison"]) -> list[Texts]:
    """The few pairs that are most wrong in their better order."""
    wrong_by = {}
    for one in results:
        towards = 1 if one.truth == "first" else -1
        wrong_by[one.pair.first.text, one.pair.second.text] = min(-towards * order.margin for order in one.orders)
    return sorted((texts for texts in wrong_by if wrong_by[texts] >= CONFIDENT), key=lambda t: -wrong_by[t])[:_SCREENED]


def record(model: "Model", out: Path, progress: Progress = silent) -> list[Path]:
    """Write the model's examples and, if it has subspaces, the tour's edits."""
    from numlens.analyses.compare.study import compare  # torch takes seconds to import

    def write(kind: str, content: object) -> Path:
        files.write(path := out / recorded_file(kind, model.name), files.to_json(kind, content))
        return path

    progress("Screening the candidates", 0, 1)
    screened = confident_errors(compare(model, *texts) for texts in CANDIDATES.get(model.name, ()))
    pairs, toured, examples = (*fixed_pairs(model.name), *screened), tour_pairs(model.name), []
    for done, texts in enumerate(pairs):
        progress("Comparing the examples", done, len(pairs))
        one = compare(model, *texts)
        flow = one.flow()  # first, since its backward pass serves the rest
        respelled = respell(model, *texts, progress=progress) if texts in toured else None
        insides = one.heuristics.abridged(), one.heads, flow, respelled, texts in screened
        examples.append(Example(one.made_for, texts, one.outcome, one.greedy, one.neurons, *insides))
    written = [write("examples", Examples(examples))]
    if find_subspaces(made_for := examples[0].made_for) is None:
        return written
    edits = RecordedEdits(made_for, [], [])
    for done, (texts, cue) in enumerate(settings := list(product(toured, CUES))):
        progress("Making the tour's edits", done, len(settings))
        edits.dials.extend(Steered.of(compare(model, *texts, shift={cue: decades})) for decades in DECADES)
        if examples[0].heuristics:
            edits.silenced.append(Steered.of(compare(model, *texts, silence=cue)))
    edits.repairs.extend(Repaired.of(compare(model, *texts, repair=True)) for texts in toured)
    return [*written, write("tour", edits)]
