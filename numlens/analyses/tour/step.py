"""One screen of the tour."""

from dataclasses import dataclass

import plotly.graph_objects as go

from numlens.core.result import Result
from numlens.views.links import Link
from numlens.views.view import Chart, Finding, Note, Origin, Part, View


@dataclass(frozen=True)
class Source:
    """Where a step's result came from."""

    origin: Origin
    notice: str = ""  # why it is something other than what was asked for


@dataclass(frozen=True, eq=False)
class Step(Result):
    """A sentence, and the figure or the reply that it was computed from."""

    name: str  # of its figure
    title: str
    sentence: str
    note: str  # what the figure and its terms mean
    figure: go.Figure | None
    source: Source
    further: Link  # the page that goes on from what is shown
    quote: str = ""  # what the model wrote

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @property
    def notice(self) -> str:
        return self.source.notice

    def view(self, **choices: object) -> View:
        parts: list[Part] = [Finding(self.sentence)]
        if self.notice:
            parts.append(Note(self.notice, warning=True))
        parts += [Note(text) for text in (self.quote, self.note) if text]
        parts.append(self.origin)
        if self.figure:
            parts.append(Chart(self.name, self.figure))
        return View(self.title, parts)
