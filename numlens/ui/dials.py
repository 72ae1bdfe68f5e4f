"""Once a dial has been touched, its other positions are computed while the model is idle, and drawn as a curve."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from numlens.analyses.compare import figures
from numlens.analyses.compare.page import Asked
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.core.tasks import Task
from numlens.interventions.options import EditOptions
from numlens.progress import Progress
from numlens.task.results import DIAL_POSITIONS, DialCurve
from numlens.ui.streamlit_internals import stop_repeating
from numlens.ui.text import chart, collecting, literal
from numlens.views.view import View

_TOUCHED, _AHEAD = "nl-dial-touched", "nl-dial-ahead"


@dataclass
class _Ahead:
    key: str
    cue: str
    so_far: DialCurve | None = None
    task: Task | None = None

    def serves(self, key: str) -> bool:
        return self.key == key and not (self.task and self.task.error)


def touch(cue: str) -> None:
    st.session_state[_TOUCHED] = cue


def _key(asked: Asked, cue: str) -> str:
    """Of all that a curve depends on."""
    others = {name: getattr(asked.options, name) for name in ("a", "b", *EditOptions.model_fields)}
    return "dial:" + cache.key(others | {f"{cue}_shift": None})


def _compute(asked: Asked, ahead: _Ahead, progress: Progress) -> None:
    def each(found: DialCurve) -> None:
        ahead.so_far = found
        progress("Dialling", len(found.margins) + len(found.controls), 2 * len(DIAL_POSITIONS))

    asked.dial_curve(ahead.cue, each)


def curve(asked: Asked) -> None:
    """Of the dial that was touched last, until the pair or another edit changes. The server computes one at a time."""
    ahead: _Ahead | None = st.session_state.get(_AHEAD)
    cue = st.session_state.pop(_TOUCHED, None)
    if cue and asked.model and not public() and not (ahead and ahead.serves(_key(asked, cue))):
        for task in tasks.beginning_with("dial:"):
            task.cancel()
            tasks.forget(task.key)
        st.session_state[_AHEAD] = ahead = _Ahead(_key(asked, cue), cue)
        ahead.task = tasks.start(ahead.key, partial(_compute, asked, ahead))
    if ahead is None or ahead.task is None:
        return
    if ahead.key != _key(asked, ahead.cue):
        ahead.task.cancel()
        del st.session_state[_AHEAD]
    else:
        (_watch if ahead.task.running else _draw)(ahead, getattr(asked.options, f"{ahead.cue}_shift"))


@st.fragment(run_every=2.0)
def _watch(ahead: _Ahead, at: float) -> None:
    if not _draw(ahead, at):
        stop_repeating()


def _draw(ahead: _Ahead, at: float) -> bool:
    """Returns whether more is to come."""
    running = bool(ahead.task and ahead.task.running)
    if found := ahead.so_far:
        with collecting(View("")):  # it is no part of what the link stands for
            chart(figures.dial_curve(found, at), "dial-curve")
        st.caption(literal(found.sentence + " More positions are on their way." * running))
    return running
