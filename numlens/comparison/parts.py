"""One pair's margin, split by a study's two-cue surrogate into a number part, a unit part and the rest."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from numlens.comparison.provenance import Provenance
from numlens.comparison.results import Verdict
from numlens.comparison.study import Entry, Study, list_studies
from numlens.comparison.surrogates import LEAST_ROWS


@dataclass(frozen=True)
class Parts:
    """In nats; the three add up to the margin."""

    number: float
    unit: float
    remainder: float
    study: str
    n: int
    r2: float  # of the straight-line fit, on the study's own rows
    units_seen: bool  # whether the study has both of this pair's units

    @property
    def sentence(self) -> str:
        return (
            f"The numerals account for {self.number:+z.2f} nats and the units for {self.unit:+z.2f}, "
            f"which leaves {self.remainder:+z.2f}."
        )


@dataclass(frozen=True)
class _Line:
    slopes: tuple[float, float]
    r2: float
    n: int
    units: frozenset[str]


@lru_cache(maxsize=64)
def _line(path: Path, modified: int) -> _Line | None:
    rows = Study.load(path).rows.dropna(subset="quantity_margin")
    if len(rows) < LEAST_ROWS or not rows["margin"].std():
        return None
    cues = rows[["number_cue", "unit_cue"]].to_numpy()
    cues, margin = cues - cues.mean(0), (rows["margin"] - rows["margin"].mean()).to_numpy()
    slopes = np.linalg.lstsq(cues, margin)[0]
    units = frozenset([*rows["first_unit"], *rows["second_unit"]])
    return _Line(
        (float(slopes[0]), float(slopes[1])), float(1 - (margin - cues @ slopes).var() / margin.var()), len(rows), units
    )


def studies_of(made_for: Provenance) -> list[Entry]:
    """The saved and recorded studies of one model and prompt."""
    return [entry for entry in list_studies() if entry.about.made_for.matches(made_for)]


def margin_parts(verdict: Verdict) -> Parts | None:
    """By the largest study of this model and prompt that has these units. None without cues or a study."""
    pair, cues = verdict.pair, verdict.pair.cues
    if cues is None:
        return None
    entries = studies_of(Provenance(verdict.model, verdict.prompt))
    lines = {entry.name: line for entry in entries if (line := _line(entry.path, entry.path.stat().st_mtime_ns))}
    if not lines:
        return None

    def seen(line: _Line) -> bool:
        return {pair.first.unit, pair.second.unit} <= line.units

    name, line = max(lines.items(), key=lambda item: (seen(item[1]), item[1].n))
    number, unit = line.slopes[0] * cues.number, line.slopes[1] * cues.unit
    return Parts(number, unit, verdict.outcome.margin - number - unit, name, line.n, line.r2, seen(line))
