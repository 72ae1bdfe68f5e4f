"""The Tour page's inputs, and one step on the stage."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from numlens.comparison.examples import EXAMPLES
from numlens.experiments.tour_edits import DECADES, PAIRS
from numlens.present.story.others import ASKED, OPTIONS
from numlens.present.story.step import Step
from numlens.present.story.steps import DIAL, Tour
from numlens.subspaces.stored import CUES
from numlens.ui import talk_stage
from numlens.ui.frame import linked, public
from numlens.ui.text import finding, literal, origin
from numlens.views.links import Link

if TYPE_CHECKING:
    from numlens.engine.model import Model


def _use(first: str, second: str) -> None:
    st.session_state.update(tour_a=first, tour_b=second)


def _field(label: str, default: str, key: str) -> str:
    return st.text_input(label, default, label_visibility="collapsed", width=130, **linked(key))


def _pair() -> tuple[str, str]:
    first = _field("First quantity", PAIRS[0][0], "tour_a")
    second = _field("Second quantity", PAIRS[0][1], "tour_b")
    with st.popover("Examples"):
        for a, b in EXAMPLES:
            st.button(literal(f"{a} vs {b}"), on_click=_use, args=(a, b), type="tertiary")
    return first, second


def _choice(label: str, options: list[str], default: str, key: str) -> str:
    return st.segmented_control(
        label, options, default=default, required=True, label_visibility="collapsed", **linked(key)
    )


def inputs(name: str, model: "Model | None") -> tuple[Callable[[], Step], Link]:
    """Draw what can be edited in a step. Returns what computes it, and the page that goes further."""
    if name == "other":
        study = _choice("Study", list(ASKED), "arithmetic", "other")
        key = f"tour_{study}"
        if study in OPTIONS:
            asked = st.selectbox("Show", OPTIONS[study], label_visibility="collapsed", width=170, **linked(key))
        else:
            asked = _field("Problem", ASKED[study], key)
        further = {
            "arithmetic": Link.to("Arithmetic", problem=asked),
            "scales": Link.to("Scales", scale=asked),
            "multiplication": Link.to("Multiplication", multiplication_view="many products", against=asked),
        }[study]
        return partial(Tour(model).other, study, asked), further
    a, b = _pair()
    dial: tuple[str, int] | tuple[()] = ()
    edits = {"repair": "true"} if name == "repair" else {}
    if name == "dial":
        cue = _choice("Cue", list(CUES), DIAL[0], "cue")
        decades = _choice("Decades", [f"{one:+d}" for one in DECADES], f"{DIAL[1]:+d}", "decades")
        dial, edits = (cue, int(decades)), {f"{cue}_shift": str(int(decades))}
    further = Link("Behaviour") if name == "frequency" else Link.to("Compare", a=a, b=b, **edits)
    return lambda: getattr(Tour(model, a, b), name)(*dial), further


def how_to_go_live(loading: bool) -> str:
    if loading:
        return "It goes live when the model has loaded."
    return "This server has no model to go live with." if public() else "To go live, load the model in the sidebar."


def show(step: Step, size: int, go_live: str) -> None:
    finding(step.sentence)
    if step.notice:
        st.markdown(f":orange[{literal(step.notice)}]")
    place = talk_stage.figure_place()
    with st.container(gap=None):
        st.caption(literal(step.note))
        origin(step.origin.facts, step.origin.recorded, go_live)
    if step.figure:
        with place:
            talk_stage.large_chart(step.figure, step.name, size)
