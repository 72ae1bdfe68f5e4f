"""The Compare page: two typed quantities, the model's verdict, and what is behind it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import streamlit as st

from numlens.analyses.compare.page import Asked, CompareOptions
from numlens.analyses.compare.view import details
from numlens.core.home import public
from numlens.interventions.options import ONE_MODELS
from numlens.task.prompts import distinct_pair
from numlens.ui import interventions, panels, tipping, verdict, work
from numlens.ui.frame import frame, guarded, let_draw
from numlens.ui.models import ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State
from numlens.ui.text import show
from numlens.views.view import Finding, Note, Origin, Readings

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison


@contextmanager
def section(title: str) -> Iterator[None]:
    with st.container(), guarded():
        st.subheader(title, anchor=False)
        yield


def line_and_reply(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    left, right = st.columns([1.5, 1], gap="medium")
    with right, guarded():
        reply_place = tipping.ask_for_reply(state)
    with left, guarded():
        tipping.tipping_point(state, asked, changed)
    with reply_place, guarded():
        tipping.reply(asked, changed)


def insides(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    heuristics_place = st.container()  # filled after the map, whose backward pass serves the other panels too
    with section("Where the answer lives"):
        panels.flow(state, asked)
    with heuristics_place, section("The bag of heuristics"):
        panels.heuristics(state, asked, changed)
    with section("The heads that carry it"):
        panels.heads(state, asked, changed)


def main(state: State[CompareOptions]) -> None:
    with st.container(gap="xsmall", key="nl-first"):
        st.header("How does the model compare two quantities?", anchor=False)
        a, b = verdict.type_pair(state, spellings=None, reply=None, check=None)
        name = choose_model(state, **dict.fromkeys([*ONE_MODELS, "neuron", "spellings", "reply", "check"]))
        with st.container():
            model = ready_model(name)
        choose_prompt(state)
        verdict.reading(distinct_pair(a, b))
        waiting, said = st.container(), st.empty()

        def say(sentence: str) -> None:
            with said:
                show(Finding(sentence))

        with waiting, st.spinner("Asking the model…"), work.progress_here() as progress:
            asked = Asked.of(state.options, model, progress=progress, early=say)
        if (headline := asked.headline()).sentence:
            say(headline.sentence)
        show(headline.only(Origin))
    let_draw()

    # The verdict is on the screen by now. Each part below is computed where it is drawn.
    result, direct, changed = asked.result, not asked.prompt.think, None
    if result:
        left, right = st.columns([1, 1.1], gap="medium")
        with left, guarded():
            if direct:
                interventions.controls(state, asked, result.made_for)
            else:
                panels.thinking(asked)
        with right:
            changed = interventions.effects(state, asked)
        show(details(result.verdict, result.greedy))
        if model:
            with section("Where it draws the line"):
                line_and_reply(state, asked, changed)
        if direct:
            insides(state, asked, changed)
        spelling_place = st.container()  # filled last: it is the slowest
        with section("Single neurons"):
            panels.neurons(state, asked, changed)
        if model and not public():
            with section("Your own vector"):
                panels.own_vector(state, model, changed)
    else:
        with st.container(width=320):
            show(headline.only(Readings))
        show(headline.only(Note))
    if asked.verdict and asked.pair.cues and direct:
        with section("Number against unit"):
            panels.cues(asked)
    if result and direct:
        with spelling_place, section("The same question, spelled other ways"):
            panels.spelling(state, asked)
    if result and model:
        with section("A second opinion"):
            panels.check(state, asked, changed)


with frame(CompareOptions) as page_state:
    main(page_state)
