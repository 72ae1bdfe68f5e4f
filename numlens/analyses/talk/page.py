"""The Talk page: the figures that a speaker pinned, in order, or one of them on stage."""

import plotly.graph_objects as go

from numlens.analyses.talk.talks import CURRENT, TALKS, Slide, Talk
from numlens.prose import counted
from numlens.views.options import Options
from numlens.views.presenter import Models, Presenter, call
from numlens.views.view import Chart, Finding, Part, View


class TalkOptions(Options):
    page = "Talk"
    slide: int | None = None  # on stage, counted from 1; past either end it is that end
    saved: str = CURRENT  # the name of a talk that was replaced; by default the one in progress

    @property
    def is_current(self) -> bool:
        return self.saved in (CURRENT, "")


def slide_parts(slide: Slide, number: int) -> list[Part]:
    parts: list[Part] = list(slide.origins)
    if slide.figure:
        parts.append(Chart(f"slide-{number}", go.Figure(slide.figure), slide.sentence))
    return parts


def talk_view(talk: Talk, slide: int | None = None) -> View:
    """All the slides, or the one of this number."""
    if not talk.slides:
        return View("Talk", [Finding("Nothing is pinned yet.")])
    if slide is not None:
        number = min(max(slide, 1), len(talk.slides))
        shown = talk.slides[number - 1]
        return View("Talk", [Finding(shown.sentence), *slide_parts(shown, number)])
    view = View("Talk", [Finding(f"This talk has {counted(len(talk.slides), 'slide')}.")])
    for number, shown in enumerate(talk.slides, 1):
        view.parts += slide_parts(shown, number)
    return view


def compute(options: TalkOptions, models: Models) -> Talk:
    return Talk.current() if options.is_current else TALKS.require(options.saved).load()


def script(options: TalkOptions) -> list[str]:
    if options.is_current:
        loading = "talk = numlens.Talk.current()  # or numlens.Talk.load(file)"
    else:
        loading = f"talk = {call('numlens.Talk.load', options.saved)}"
    return [loading, f"view = {call('talk.view', slide=options.slide)}"]


PRESENTER = Presenter(TalkOptions, compute, lambda options, talk: talk.view(slide=options.slide), script)
