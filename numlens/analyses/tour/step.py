"""The tour: one pair's story, a step at a time."""

from dataclasses import dataclass

import plotly.graph_objects as go

from numlens.core.result import Result
from numlens.views.view import Chart, Finding, Note, Origin, Part, View


@dataclass(frozen=True, eq=False)
class Step(Result):
    """One screen of the tour."""

    name: str  # of its figure
    title: str
    sentence: str
    note: str  # what the figure and its terms mean
    figure: go.Figure | None
    origin: Origin
    notice: str = ""  # why it shows something other than what was asked for

    def view(self, **choices: object) -> View:
        notes = [Note(text, warning) for text, warning in ((self.notice, True), (self.note, False)) if text]
        chart: list[Part] = [Chart(self.name, self.figure)] if self.figure else []
        return View(self.title, [Finding(self.sentence), *notes, self.origin, *chart])
