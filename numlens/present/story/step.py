"""One screen of the tour."""

from dataclasses import dataclass

import plotly.graph_objects as go

from numlens.store.shown import Shown
from numlens.views.view import Chart, Finding, Origin, Part, View


@dataclass(frozen=True, eq=False)
class Step(Shown):
    name: str  # of its figure
    title: str
    sentence: str
    note: str  # what the figure and its terms mean
    figure: go.Figure | None
    origin: Origin
    notice: str = ""  # why it shows something other than what was asked for

    def view(self, **choices: object) -> View:
        chart: list[Part] = [Chart(self.name, self.figure)] if self.figure else []
        return View(self.title, [Finding(self.sentence), self.origin, *chart])
