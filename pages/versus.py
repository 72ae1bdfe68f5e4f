"""The Side by side page: two models or prompts on one pair or one study, a list of models, and any experiment."""

from contextlib import suppress
from typing import get_args

import streamlit as st

from numlens.analyses.sweep.study import STUDIES
from numlens.analyses.versus.page import NEW_EXPERIMENT, PRESENTER, Lacking, VersusOptions
from numlens.analyses.versus.study import pairs_of
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.ui import experiments, sweeps, verdict
from numlens.ui.frame import frame
from numlens.ui.models import Served, loaded, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt, offered_models, shown_name
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.views.view import Chart, Finding, Note, Origin, Table, View

HEADERS = {
    "one pair": "Do two models or prompts agree?",
    "one study": "Do two models or prompts agree?",
    "many models": "What changes along models?",
    "experiment": "What changes the answers?",
    NEW_EXPERIMENT: "What changes the answers?",
}


def choose_two_sides(state: State[VersusOptions]) -> None:
    left, right = (column.container(horizontal=True, vertical_alignment="bottom") for column in st.columns(2))
    choose_model(state, left, "Left model", other_model=state.options.other_model)
    choose_model(state, right, "Right model", "other_")
    choose_prompt(state, left.popover("Left prompt"))
    choose_prompt(state, right.popover("Right prompt"), "other_")


def choose_series(state: State[VersusOptions]) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    names = list(dict.fromkeys(filter(None, state.options.models)))
    row.multiselect(
        "Models or checkpoints, in order",
        list(dict.fromkeys([*offered_models(), *names])),
        format_func=shown_name,
        accept_new_options=not public(),
        help=None if public() else "Or type NAME@REVISION, or a folder.",
        **state.bind("models", names),
    )
    choose_prompt(state, row.popover("Prompt"))


def one_pair(state: State[VersusOptions]) -> None:
    options = state.options
    with st.container():
        for name in dict.fromkeys([options.model, options.other_model]):
            ready_model(name)
    verdict.type_pair(state)
    with st.container(), st.spinner("Asking both…"):
        result = PRESENTER.compute(options, Served())
    show(PRESENTER.view(options, result))


def offer_the_lacking(options: VersusOptions, lacking: Lacking) -> None:
    """Only the study's pairs are run again, without its edit or its replies."""
    study = options.asked_study.load()
    if options.view == "many models":
        sides = [side for side, saved in zip(options.sides, options.studies, strict=True) if not saved]
        sweeps.offer_series(sides, study, loaded())
        return
    model = ready_model(lacking.side.model)
    if model:
        sweeps.offer(model, lacking.side.prompt, pairs_of(study), study.about.n, study.about.pairs_title)


def show_studies(view: View, origins_first: bool) -> None:
    """The first figures beside each other, and the paired effects below them."""
    show(view.only(Finding, Origin) if origins_first else view.only(Finding))
    reading, *effect_notes = view.only(Note).parts
    beside = [name for name in view.figures if name != "effects"]
    for column, name in zip(st.columns(2, gap="medium"), beside, strict=False):
        with column:
            show(view[name])
    show(reading)
    if not origins_first:
        show(view.only(Origin))
    if "effects" in view:
        effects = view["effects"]
        assert isinstance(effects, Chart)
        st.markdown(literal(effects.about))
        show(View(view.title, [effects, *effect_notes]))
    with st.expander("Tables"):
        show(view.only(Table))


def studies(state: State[VersusOptions]) -> None:
    options = state.options
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = options.asked_study.name
    pick_saved(state, "pairs_of", "The pairs of", STUDIES.list(), chosen)
    result = PRESENTER.compute(options, Served())
    view = PRESENTER.view(options, result)
    if not isinstance(result, Lacking):
        show_studies(view, origins_first=options.view == "one study")
        return
    show(view)
    if not public():
        offer_the_lacking(options, result)


with frame(PRESENTER.options) as state:
    views = list(get_args(VersusOptions.model_fields["view"].annotation))
    if public():
        views.remove(NEW_EXPERIMENT)
    shown = state.options.view if state.options.view in views else "experiment"
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header(HEADERS[shown], anchor=False)
    bound = state.bind("view", shown, by=None)
    top.segmented_control("View", views, required=True, label_visibility="collapsed", **bound)

    if shown == "experiment":
        experiments.results(state)
    elif shown == NEW_EXPERIMENT:
        experiments.form(state)
    elif shown == "many models":
        choose_series(state)
        studies(state)
    elif shown == "one study":
        choose_two_sides(state)
        studies(state)
    else:
        choose_two_sides(state)
        one_pair(state)
