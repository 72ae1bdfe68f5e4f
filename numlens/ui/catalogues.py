"""A task's catalogue on a page: building one, its findings, and work on one of its neurons."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

import numlens
from numlens.analyses.neurons.catalogue import Catalogue, Profile, Subject, find_catalogue, profile_key
from numlens.analyses.neurons.findings import Knockout
from numlens.analyses.neurons.knockouts import SavedKnockout
from numlens.analyses.neurons.limits import KnockoutPrompts, KnockoutSeed
from numlens.analyses.neurons.page import KNOCKS, NeuronsOptions, catalogues_of, knockout_as_chosen, knockouts_of
from numlens.analyses.neurons.sections import Sections
from numlens.analyses.neurons.view import profile_view
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.core.limits import limit_of
from numlens.core.store import Saved
from numlens.interventions.edits import read_neuron
from numlens.progress import Progress, duration
from numlens.ui import work
from numlens.ui.state import State, pick_saved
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


def _clear(state: State[Any], names: Iterable[str]) -> None:
    if any(getattr(state.options, name) for name in names):
        state.choose(**dict.fromkeys(names))


def offer_build(state: State[Any], model: "Model | None", subject: Subject | None, **reset: None) -> None:
    """Offer the subject's first catalogue or, once it has one, those sizes that go beyond it.

    Starting one clears the options in `reset`.
    """
    if not catalogues_of(subject):
        lacking = "this task and prompt" if subject and subject.prompt else "this task"
        st.info(f"{literal(state.options.model)} has no atlas for {lacking} yet.")
    if model is None or subject is None or public():
        return
    key = f"atlas:{subject.name}"
    if work.show(tasks.find(key)):
        return
    from numlens.analyses.neurons.study import expected_seconds, open_task

    task = open_task(model, subject.task, subject.prompt)
    built = find_catalogue(subject)
    sizes = [name for name, size in task.sizes.items() if not (built and built.about.size.covers(size))]
    if not sizes:
        return
    chosen = state.options.size if state.options.size in sizes else sizes[0]

    def build(progress: Progress) -> Catalogue:
        return numlens.build_catalogue(model, subject.task, chosen, prompt=subject.prompt, progress=progress)

    captions = [
        f"{task.sizes[name].prompts:,} prompts, about {duration(expected_seconds(task, name))}" for name in sizes
    ]
    with st.popover("Build a larger atlas") if built else st.container():
        st.radio("Size", sizes, captions=captions, horizontal=True, **state.bind("size", chosen))
        work.start_button("Build the atlas", key, build, then=partial(_clear, state, reset))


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
        return

    def measure(progress: Progress) -> Profile:
        return numlens.inspect_neuron(model, neuron, subject.task, prompt=subject.prompt, progress=progress)

    cache_key = profile_key(Subject(model.identity, subject.task, subject.prompt), *read_neuron(neuron))
    key = f"profile:{cache_key}"
    task = tasks.find(key)
    if work.show(task):
        return
    # The cache still has it after a restart, and the task has it where there is no cache.
    profile = (task and task.result) or cache.decoded(cache_key, cache.adapter(Profile).validate_json)
    if profile:
        show_neuron(profile_view(subject, profile, f"Neuron {neuron}"))
    else:
        work.start_button("Measure its examples and tokens", key, measure)


def _choose_knockout(state: State[NeuronsOptions], catalogue: Catalogue) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    row.segmented_control("Knock out", KNOCKS, required=True, **state.bind("knock", knockout=None))
    if options.knock == "the top k":
        bound = state.bind("top", min(options.top, catalogue.kept), knockout=None)
        row.number_input("k", 1, catalogue.kept, width=140, **bound)
    prompts = limit_of(KnockoutPrompts)
    row.number_input(
        "Held-out prompts", prompts.low, prompts.high, step=10, width=160, **state.bind("n", knockout=None)
    )
    seeds = limit_of(KnockoutSeed)
    row.number_input("Seed", seeds.low, seeds.high, width=140, **state.bind("seed", knockout=None))


def offer_knockout(state: State[NeuronsOptions], model: "Model | None", catalogue: Catalogue) -> None:
    """A new knock-out's choices, and its button or its progress. `model` is given only if it is the catalogue's."""
    subject = catalogue.about.subject
    options = state.options
    how = "set to 0" if subject.is_arithmetic else "held at their means"
    method = f"The neurons are {how}, and so are as many random neurons of the same layers, as a control."
    if subject.is_arithmetic:
        method += " A neuron or a rule is tested on problems that satisfy the rule."
    st.caption(method)
    if model is None or public():
        st.caption("A new knock-out needs this atlas's model, loaded on your own machine. Recorded ones are below.")
        return
    _choose_knockout(state, catalogue)
    target = options.target(catalogue)
    if target is None:
        st.caption(
            "Choose a neuron that has a rule in this atlas." if options.knock == "its rule" else "Choose a neuron."
        )
        return
    keywords: dict[str, Any] = {target.keyword: target.value, "n": options.n, "seed": options.seed}

    def run(progress: Progress) -> Knockout:
        return numlens.knock_out(
            model, subject.task, prompt=subject.prompt, catalogue=catalogue, progress=progress, **keywords
        )

    prefix = f"knock-out:{subject.name}:"
    key = prefix + cache.digest(catalogue.digest, keywords)
    running = next((task for task in tasks.beginning_with(prefix) if task.running), None)
    if not work.show(running or tasks.find(key)) and knockout_as_chosen(options, catalogue) is None:
        work.start_button("Run the knock-out", key, run, then=partial(_clear, state, ["knockout"]))


def show_knockout(state: State[NeuronsOptions], catalogue: Catalogue, saved: Saved[SavedKnockout], view: View) -> None:
    """One of the user's knock-outs, under a picker of the others."""
    pick_saved(state, "knockout", "Your saved knock-outs", [*knockouts_of(catalogue.about.subject), saved], saved.name)
    st.markdown(f"**{literal(view.sentence)}**")
    show(view.only(Origin))
    for column, kind in zip(st.columns(2, gap="medium"), (Chart, Table), strict=True):
        with column:
            show(view.only(kind))
