"""The Talk page: the figures that a speaker pinned, in order, or one of them on stage."""

import plotly.graph_objects as go

from numlens.analyses.talk.talks import Slide, Talk
from numlens.prose import counted
from numlens.views.options import Options
from numlens.views.presenter import Presenter, call
from numlens.views.view import Chart, Finding, Part, View


class TalkOptions(Options):
    page = "Talk"
    slide: int | None = None  # on stage, counted from 1; past either end it is that end


def slide_parts(slide: Slide, number: int) -> list[Part]:
    figure = [Chart(f"slide-{number}", go.Figure(slide.figure), slide.sentence)] if slide.figure else []
    return [*slide.origins, *figure]


def talk_view(talk: Talk, slide: int | None = None) -> View:
    """All the slides, or the one of this number."""
    if slide is not None and talk.slides:
        shown = talk.slides[(slide := min(max(slide, 1), len(talk.slides))) - 1]
        return View("Talk", [Finding(shown.sentence), *slide_parts(shown, slide)])
    size = f"This talk has {counted(len(talk.slides), 'slide')}." if talk.slides else "Nothing is pinned yet."
    return View(
        "Talk", [Finding(size), *(part for i, one in enumerate(talk.slides, 1) for part in slide_parts(one, i))]
    )


def script(options: TalkOptions) -> list[str]:
    return [
        "talk = numlens.Talk.current()  # or numlens.Talk.load(file)",
        f"view = {call('talk.view', slide=options.slide)}",
    ]


PRESENTER = Presenter(
    TalkOptions, lambda *_: Talk.current(), lambda options, talk: talk.view(slide=options.slide), script
)
