"""A task's catalogue on a page: building one, its findings, and work on one of its neurons."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import streamlit as st

import numlens
from numlens.analyses.neurons.catalogue import Catalogue, Subject
from numlens.analyses.neurons.choosing import Sections, knockout_view
from numlens.analyses.neurons.page import KNOCKS, NeuronsOptions, profile_view
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted.rules import Rule
from numlens.progress import Progress, duration
from numlens.ui import work
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

_LINK = {"link": st.column_config.LinkColumn("", display_text="open")}


def show_lesser(view: View) -> None:
    """A section under the page's finding. Its own sentence is in ordinary type."""
    for part in view.parts:
        if isinstance(part, Finding):
            st.markdown(literal(part.sentence))
        else:
            show(part)


def show_findings(sections: Sections) -> None:
    for column, name in zip(st.columns(2, gap="medium"), ("knockouts", "beside"), strict=True):
        with column:
            show_lesser(sections[name])
    show(sections["summary"])
    with st.expander("Knock-outs in full, and rules by effect"):
        show_lesser(sections["details"])


def offer_build(state: State[Any], model: "Model | None", subject: Subject | None, **reset: None) -> None:
    """For a model that has no catalogue of this task. Starting one clears the options in `reset`."""
    prompt = " and prompt" * bool(subject and subject.prompt)
    st.info(f"{literal(state.options.model)} has no atlas for this task{prompt} yet.")
    if model is None or subject is None or public() or work.show(tasks.find(key := f"atlas:{subject.name}")):
        return
    from numlens.analyses.neurons.study import expected_seconds, open_task

    task = open_task(model, subject.task, subject.prompt)
    size = state.options.size if state.options.size in task.sizes else "quick"

    def build(progress: Progress) -> Catalogue:
        return numlens.build_catalogue(model, subject.task, size, prompt=subject.prompt, progress=progress)

    def start() -> None:
        work.start(key, build)
        if any(getattr(state.options, name) for name in reset):
            state.choose(**reset)

    times = [f"about {duration(expected_seconds(task, one))}" for one in task.sizes]
    st.radio("Size", list(task.sizes), captions=times, horizontal=True, **state.bind("size", size))
    st.button("Build the atlas", key=f"start-{key}", on_click=start, type="primary")


def _on_a_click(label: str, key: str, job: Callable[[Progress], Any]) -> Any:
    """The job's result, or else its button or its progress."""
    task = tasks.find(key)
    if not work.show(task) and not (task and task.result):
        work.start_button(label, key, job)
    return task and task.result


def show_neuron(view: View) -> None:
    """Its label as a heading, its figures, and its two tables side by side."""
    show(View(view.title, problems=view.problems))
    if view.sentence:
        st.markdown(f"#### {literal(view.sentence.removeprefix('Neuron '))}", anchors=False)
    show(view.only(Origin, Note, Chart))
    if "promotes" in view:
        left, right = st.columns([1, 1.5])
        with left:
            st.markdown("**Promotes**", help="Its output through the final norm and the head, less the mean token's.")
            show(view["promotes"])
        with right:
            st.markdown("**Top examples**")
            show(view["top-examples"], column_config=_LINK)


def offer_profile(model: "Model | None", subject: Subject, neuron: str) -> None:
    """For a neuron that no catalogue keeps. `model` is given only if it is the subject's."""
    if model is None or public():
        st.caption("With the model loaded on your own machine, its examples and tokens can be measured here.")
    elif profile := _on_a_click(
        "Measure its examples and tokens",
        "profile:" + cache.key(model.identity, subject.name, neuron),
        lambda progress: numlens.inspect_neuron(model, neuron, subject.task, prompt=subject.prompt, progress=progress),
    ):
        show_neuron(profile_view(subject, profile, f"Neuron {neuron}"))


def offer_knockout(
    state: State[NeuronsOptions], model: "Model | None", catalogue: Catalogue, neuron: str, rule: Rule | None
) -> None:
    """`model` is given only if the catalogue is its own."""
    subject, options = catalogue.about.subject, state.options
    how = "held at their means" if subject.prompt else "set to 0"
    where = "" if subject.prompt else " A neuron or a rule is tested on problems that satisfy the rule."
    st.caption(f"The neurons are {how}, and so are as many random neurons of the same layers, as a control.{where}")
    if model is None or public():
        st.caption("A live knock-out needs this atlas's model, loaded on your own machine. Recorded ones are below.")
        return
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    row.segmented_control("Knock out", KNOCKS, required=True, **state.bind("knock"))
    asked: dict[str, Any] = {"neuron": neuron} if options.knock == "this neuron" else {"rule": rule and rule.text}
    if options.knock == "the top k":
        kept = int(catalogue.table["rank"].max())
        asked = {"top": row.number_input("k", 1, kept, width=140, **state.bind("top", min(options.top, kept)))}
    asked["n"] = row.number_input("Held-out prompts", 1, 10_000, step=10, width=160, **state.bind("n"))
    asked["seed"] = row.number_input("Seed", 0, 10**9, width=140, **state.bind("seed"))
    if None in asked.values():
        st.caption("The neuron above has no rule in this atlas. Choose one that has.")
    elif found := _on_a_click(
        "Run the knock-out",
        "knock-out:" + cache.key(model.identity, subject.name, catalogue.digest, asked),
        lambda progress: numlens.knock_out(
            model, subject.task, prompt=subject.prompt, catalogue=catalogue, progress=progress, **asked
        ),
    ):
        view = knockout_view(found, "live-knockout")
        st.markdown(f"**{literal(view.sentence)}**")
        for column, kind in zip(st.columns(2, gap="medium"), (Chart, Table), strict=True):
            with column:
                show(view.only(kind))
