"""The Arithmetic page: one typed problem, the neurons that vote on its answer, and how much they explain."""

import streamlit as st

from numlens.analyses.arithmetic.page import PRESENTER, ArithmeticOptions, sections
from numlens.analyses.arithmetic.solutions import Solution, Step, recorded_solutions
from numlens.analyses.neurons.sections import Sections
from numlens.engine.identity import hub_name
from numlens.ui import catalogues
from numlens.ui.frame import frame
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.views.view import Note


def _step_label(step: Step) -> str:
    mark = "✓" if step.chosen == step.token else "✗"
    return f":gray[{literal(step.before) or ' '}]**{literal(step.token)}**{'·' * step.place} {mark}"


def _show_step(state: State[ArithmeticOptions], solution: Solution, parts: Sections) -> None:
    steps = solution.steps
    if len(steps) > 1:
        st.segmented_control(
            "The model writes the result a token at a time. Look at:",
            range(1, len(steps) + 1),
            format_func=lambda number: _step_label(steps[number - 1]),
            required=True,
            **state.bind("step", steps.index(solution.step(state.options.step)) + 1),
        )
    headings = {"lens": "Logit lens", "votes": "Votes"}
    for column, (name, heading) in zip(st.columns([1, 1.2], gap="medium"), headings.items(), strict=True):
        with column:
            st.subheader(heading, anchor=False)
            catalogues.show_lesser(parts[name])
    st.subheader("The neurons that fired", anchor=False)
    config = {"link": st.column_config.LinkColumn("", display_text="open"), "rule": {"width": 420}}
    show(parts["voters"]["voters"], column_config=config)
    show(parts["voters"].only(Note))


with frame(PRESENTER.options) as state:
    st.header("How does the model do arithmetic?", anchor=False)
    name = choose_model(state, step=None)
    st.text_input("Problem", **state.bind("problem", step=None))
    chips = st.container(horizontal=True, gap="xsmall")
    for example in recorded_solutions(name):
        label = example.problem.shown
        if example.correct is False and example.model.name == hub_name(name):
            label += " (an error)"
        chosen = {"problem": str(example.problem), "step": None}
        chips.button(literal(label), on_click=state.choose, kwargs=chosen)
    with st.container():
        model = ready_model(name)

    with st.container():
        with st.spinner("Asking the model…"):
            result = PRESENTER.compute(state.options, Served())
        parts = sections(state.options, result)
        show(parts["head"])
        if result.solution and result.solution.steps:
            _show_step(state, result.solution, parts)

    st.subheader(f"How much of {result.catalogue.about.subject.task} do heuristics explain?", anchor=False)
    with st.container():
        catalogues.offer_build(state, model, result.subject)
    show(parts["origin"])
    catalogues.show_findings(parts)
