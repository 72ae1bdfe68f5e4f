"""What a dial and the repair do to one pair, live or as recorded for the tour."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from numlens.comparison.provenance import Provenance
from numlens.comparison.results import Repair
from numlens.store import files, home

if TYPE_CHECKING:
    from numlens.experiments.compare import Comparison

FILE = "tour.json"
#: The pairs whose edits are recorded. Both are example pairs, so their other results are recorded already.
PAIRS = (("900 cm", "2 m"), ("110 cm", "1.2 m"))
DECADES = (-6, -4, -2, 2, 4, 6)

Texts = tuple[str, str]


@dataclass(frozen=True)
class Dialled:
    texts: Texts
    cue: str
    decades: float
    margin: float
    controls: list[float]  # the margins under random edits of the same size

    @classmethod
    def of(cls, result: "Comparison") -> "Dialled":
        assert result.edited and result.control
        ((cue, decades),) = result.edits.shift.items()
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
    dials: list[Dialled]
    repairs: list[Repaired]


@cache
def recorded_edits() -> RecordedEdits:
    return files.load_json(home.RECORDED / FILE, "tour", RecordedEdits)
