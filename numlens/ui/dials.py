"""The dials beside the balance. Once one has been turned, its other positions are computed while the model is idle."""

import time
from functools import partial
from uuid import uuid4

import streamlit as st

from numlens.analyses.compare import view as views
from numlens.analyses.compare.effects import dial_names
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.shown import THINKS_FIRST, ShownPair
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted import subspace_library
from numlens.interventions.options import DIALS, EditOptions
from numlens.progress import Progress
from numlens.task.results import DIAL_POSITIONS, DialCurve
from numlens.task.thoughts import Thinking
from numlens.ui import balance, inside, interventions, layer_panel
from numlens.ui.frame import redraw
from numlens.ui.state import State
from numlens.ui.text import collected, literal
from numlens.views.view import View

#: Where the session keeps the key of its own task, and what that task's curve depends on.
_AHEAD = "nl-dial-ahead"
_TASKS = "dial:"
#: In seconds. The position that the visitor is waiting for goes first, so that it is not computed twice.
_HEAD_START = 1.0
_MARKS = ("÷1M", "÷10k", "÷100", "×1", "×100", "×10k", "×1M")
_MARKS_HTML = (
    f'<div class="nl-dial-marks" aria-hidden="true">{"".join(f"<span>{mark}</span>" for mark in _MARKS)}</div>'
)


def controls(state: State[CompareOptions], shown: ShownPair) -> None:
    """The dials, or what stands in their place: the model's reasoning, or how to get dials."""
    _stop_if_outdated(shown)
    thinking = getattr(shown.result, "thinking", None)
    if thinking:
        _reasoning(thinking)
    elif shown.has_dials:
        _dials(state, shown)
    elif shown.model:
        _offer_dials(state, shown)
        inside.gate_switch(state, shown)
    else:
        st.caption("The dials make a quantity look larger or smaller inside the model. For this pair they need it.")


def _dials(state: State[CompareOptions], shown: ShownPair) -> None:
    names = dial_names(shown.subspaces)
    page = collected()

    with st.container(gap=None, key="nl-dials"):
        first = literal(shown.pair.first.text)
        st.markdown(f"Inside the model, make :blue[**{first}**] look smaller or larger")
        for cue, option in DIALS.items():
            turned = partial(_turned, shown, cue, page)
            interventions.dial(state, cue, names[cue], then=turned, **shown.making_room_for(option))
            st.html(_MARKS_HTML)
        with st.container(horizontal=True):
            interventions.repair_switch(state, **shown.making_room_for("repair"))
            inside.gate_switch(state, shown)


def _turned(shown: ShownPair, cue: str, page: View) -> None:
    """Draw again only what the dial changes, where that is no more than the balance and the lens."""
    before = shown.options
    state = State(CompareOptions)
    now = state.options
    _compute_ahead(shown.under(now), cue)
    turned_alone = before.but(**{option: getattr(now, option) for option in DIALS.values()}) == now
    # Without the model the other dial is set back, and only a whole run moves its handle.
    for option in DIALS.values():
        turned_alone &= state.current(option) == getattr(now, option)
    if turned_alone and now.open_panel == "layers" and not (now.details or now.lens or now.patch):
        redraw(page, balance.PART, interventions.DIALS_PART, layer_panel.PART)


def _curve_key(shown: ShownPair, cue: str) -> str:
    """Of all that a dial's curve depends on."""
    choices = {name: getattr(shown.options, name) for name in ("a", "b", *EditOptions.model_fields)}
    return cache.key(choices | {DIALS[cue]: None})


def _stop_if_outdated(shown: ShownPair, cue: str | None = None) -> None:
    """Stop this session's task, if its curve is not that of this pair, these edits and `cue`. No other is touched."""
    if _AHEAD not in st.session_state:
        return
    task_key, its_cue, curve_key = st.session_state[_AHEAD]
    if curve_key == _curve_key(shown, its_cue) and cue in (None, its_cue):
        return
    del st.session_state[_AHEAD]
    task = tasks.find(task_key)
    if task:
        task.cancel()


def _compute_ahead(shown: ShownPair, cue: str) -> None:
    _stop_if_outdated(shown, cue)
    if shown.model is None or public() or _AHEAD in st.session_state:
        return
    for task in tasks.beginning_with(_TASKS):
        if not task.running:
            tasks.forget(task.key)

    def compute(progress: Progress) -> None:
        def each(curve: DialCurve) -> None:
            progress("Dialling", len(curve.margins), len(DIAL_POSITIONS))

        time.sleep(_HEAD_START)
        shown.dial_curve(cue, each)

    task_key = _TASKS + uuid4().hex
    st.session_state[_AHEAD] = (task_key, cue, _curve_key(shown, cue))
    tasks.start(task_key, compute)


def _offer_dials(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.model and shown.result
    if subspace_library.subspaces_for(shown.result.made_for) or state.options.subspaces:
        st.markdown("Choose the saved subspaces that the dials should act on.")
        interventions.pick_subspaces(state, shown.result.made_for)
    else:
        interventions.offer_preparation(shown.model, shown.prompt)


def _reasoning(thinking: Thinking) -> None:
    with st.container(height=200, gap="xxsmall", key="nl-reasoning"):
        for step in thinking.orders[0].steps:
            if step.text:
                colour = "blue" if step.margin > 0 else "orange"
                st.markdown(f":{colour}-badge[{views.signed(step.margin)}] {literal(step.text.strip())}")
    st.caption(THINKS_FIRST)
