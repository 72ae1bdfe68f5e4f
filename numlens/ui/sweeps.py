"""Start and follow the jobs over many pairs: sweeps, searches for stumpers, spelling studies and conversion tests."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import streamlit as st

import numlens
from numlens.analyses.spelling.study import saved_name
from numlens.analyses.surrogates.page import TESTS
from numlens.analyses.sweep.edit_links import link_of_options
from numlens.analyses.sweep.presets import PRESETS, Seed
from numlens.analyses.sweep.study import Study
from numlens.analyses.versus.page import Side
from numlens.analyses.versus.study import pairs_of
from numlens.core import cache, tasks
from numlens.core.limits import limit_of
from numlens.engine.identity import hub_name
from numlens.fitted import subspace_library
from numlens.interventions.options import EDITING, EditOptions
from numlens.progress import Progress, duration
from numlens.prose import counted
from numlens.quantities.generate import Names, Numerals, Recipe, Sampling
from numlens.quantities.settings import SETTINGS
from numlens.task.explanations import FAMILIES
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.ui import vectors, work
from numlens.ui.interventions import cue_controls
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal
from numlens.views.presenter import hardware

if TYPE_CHECKING:
    from numlens.analyses.sweep.running import Source
    from numlens.engine.model import Model

_KEY = "sweep:"


def choose_units(state: State[Any]) -> None:
    setting = state.options.setting or next(iter(SETTINGS))
    offered = list(dict.fromkeys([*SETTINGS, setting]))
    hint = "Or type your own list of units, such as: tsp, tbsp, cup"
    st.selectbox("Setting", offered, accept_new_options=True, help=hint, **state.bind("setting", setting))


def choose_setting(state: State[Any]) -> None:
    """The units of generated pairs, and their seed."""
    choose_units(state)
    st.number_input("Seed", limit_of(Seed).low, limit_of(Seed).high, width=160, **state.bind("seed"))


def choose_recipe(state: State[Any]) -> None:
    def radio(label: str, name: str, values: Any, captions: list[str], hint: str | None = None) -> None:
        st.radio(label, values, captions=captions, horizontal=True, help=hint, **state.bind(name))

    left, right = st.columns([2, 3], gap="large")
    with left:
        with st.container(horizontal=True):
            choose_setting(state)
        radio("Size", "preset", list(PRESETS), [counted(n, "pair") for n in PRESETS.values()])
    with right:
        captions = ["as they come", "equal thirds", "18 margin bins", "every cue cell"]
        hint = "Natural pairs are mostly far apart. The others fill the hard cases equally: bins is the published way."
        radio("Sampling", "sampling", get_args(Sampling), captions, hint)
        with st.container(horizontal=True, gap="large"):
            radio("Numerals", "numerals", get_args(Numerals), ["4.7, 320", "4.712, 320.005"])
            radio("Unit names", "names", get_args(Names), ["cm", "centimeters"])


def edit_controls(state: State[Any], model: "Model", prompt: Prompt) -> None:
    """Every edit of the Compare page, for many pairs."""
    options = state.options

    def addresses(label: str, name: str, example: str) -> None:
        chosen = list(dict.fromkeys(getattr(options, name)))
        st.multiselect(label, chosen, accept_new_options=True, placeholder=example, **state.bind(name, chosen))

    left, right = st.columns(2, gap="large")
    with left:
        offered = subspace_library.subspaces_for(Provenance(model.plain_identity, prompt))
        cue_controls(state, bool(offered), (*EDITING, "patch"))
        if len(offered) > 1 or options.subspaces:
            pick_saved(state, "subspaces", "Subspaces", offered, options.subspaces or subspace_library.PREPARED)
    with right:
        st.segmented_control("**Silence** a family", FAMILIES, **state.bind("silence"))
        with st.container(horizontal=True):
            addresses("Ablate neurons", "ablate", "14.2031")
            addresses("Switch heads off", "head", "20.3")
        with st.container(horizontal=True):
            st.text_input("Patch", placeholder="16.second-unit", **state.bind("patch", options.patch or ""))
            st.text_input("Patch from", placeholder="each pair, with one cue reversed", **state.bind("source"))
        st.text_input("Clamp neurons", placeholder="14.2031@second-unit=0.5", **state.bind("clamp"))
        vectors.controls(state, model)


def choose_edits(state: State[Any], model: "Model", prompt: Prompt) -> None:
    with st.expander("Edit the model on every pair"):
        edit_controls(state, model, prompt)


def choose_replies(state: State[Any]) -> None:
    hint = "The study then says how often the reply and the margin agree. A reply takes several times as long."
    st.toggle("Also let the model answer in its own words", help=hint, **state.bind("replies"))


def finished(what: str, then: Callable[[], None] | None) -> None:
    row = st.container(horizontal=True, vertical_alignment="center")
    row.success(f"This {what} is finished and saved.", width=360)
    if then:
        row.button("Show its results", on_click=then, type="primary")


def offer(
    model: "Model",
    prompt: Prompt,
    source: "Source",
    n: int | None = None,
    title: str | None = None,
    then: Callable[[str], None] | None = None,
    editing: EditOptions | None = None,
    replies: bool = False,
) -> str:
    """A sweep's button, progress or end, in one place. `then` opens the study of a name. Returns the task's key."""
    from numlens.analyses.sweep.running import Sweep  # torch takes seconds to import

    edits = editing.every_edit(patch=True) if editing else None
    subspaces = editing.subspaces if editing and edits and edits.uses_subspaces else None
    planned = Sweep.of(model, source, n, prompt=prompt, title=title, edits=edits, subspaces=subspaces, replies=replies)
    if editing and edits:  # the page's own link also names an uploaded vector
        planned = replace(planned, edit_link=link_of_options(editing))
    key = _KEY + planned.name
    if work.show(tasks.find(key)):
        st.caption("You can leave this page: the sweep goes on.")
    elif planned.finished:
        finished("sweep", then and partial(then, planned.name))
    else:
        time = duration(planned.expected_seconds())
        under = literal(f", then with {edits} and with its control,") if edits else ""
        st.markdown(f"{counted(planned.n, 'pair')} in both orders{under} should take **about {time}** here.")
        work.start_button("Resume" if planned.started else "Start", key, planned.run)
    return key


def offer_series(sides: Sequence[Side], study: Study, loaded: dict[str, Any]) -> None:
    """Run a study's pairs on each side in turn. A model that the server has `loaded` is not read again."""

    def run(progress: Progress) -> None:
        from numlens.analyses.versus.running import sweep_in_turn  # torch takes seconds to import

        given = [(loaded.get(hub_name(side.model), side.model), side.prompt) for side in sides]
        sweep_in_turn(given, pairs_of(study), study.about.n, study.about.pairs_title, progress, **hardware())

    key = "series:" + cache.key(study.digest, sides[-1])
    if not work.show(tasks.find(key)):
        st.caption("Each is downloaded if need be, loaded, asked and unloaded in turn. Starting again resumes.")
        work.start_button(f"Run {counted(study.about.n, 'pair')} on {counted(len(sides), 'model')}", key, run)


def other_sweeps(shown: str | None) -> None:
    """Every sweep in progress but the one that has its own place, whoever started it."""
    for task in tasks.beginning_with(_KEY):
        if task.running and task.key != shown:
            with st.container(border=True):
                st.caption(f"The sweep {literal(task.key.removeprefix(_KEY))} is running.")
                work.show(task)


def offer_stump(state: State[Any], model: "Model", prompt: Prompt) -> None:
    """The button of a search, or its progress. The page then opens on the saved result."""
    setting = state.options.recipe.setting
    seed = state.options.seed
    key = "stump:" + cache.key(model.identity, prompt, setting, seed)

    def search(progress: Progress) -> None:
        numlens.stump(model, setting, seed=seed, prompt=prompt, progress=progress)

    if not work.show(tasks.find(key)):
        work.start_button("Stump the model", key, search, then=partial(state.choose, searched=True, stump=None))


def offer_test(state: State[Any], model: "Model", prompt: Prompt) -> None:
    """A new conversion test or spelling study: its button, progress or end."""
    options = state.options
    made_for = Provenance(model.identity, prompt)
    test = TESTS[options.view]
    setting = Recipe(options.setting or "metric-length").setting
    n = options.n or test.usual_pairs(setting)
    name = saved_name(options.view, made_for, setting, n, options.seed)

    def run(progress: Progress) -> object:
        return test.run(model, setting, n, options.seed, prompt=prompt, progress=progress)

    key = f"test:{name}"
    if work.show(tasks.find(key)):
        return
    if test.store.find(name):
        finished(test.store.kind, partial(state.choose, test=name, new=None))
    else:
        time = duration(model.seconds_for(n * test.tokens_a_pair))
        st.markdown(f"{counted(n, 'pair')} should take **about {time}** here. Starting again resumes.")
        work.start_button("Start", key, run)
