"""The Multiplication page's widgets for strategies: the forced-completion probe, and the adapters."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

import numlens
from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.strategies.adapters import ADAPTERS, LIMITS, PRESETS, Adapter, AdapterPlan, study_name
from numlens.analyses.strategies.checking import fault
from numlens.analyses.strategies.page import ASKED, chosen_adapters, chosen_probe, many_probed, one_probed
from numlens.analyses.strategies.preferences import PROBES
from numlens.analyses.strategies.results import ADAPTER_STUDIES, AdapterStudy, Worked
from numlens.analyses.strategies.traces import KINDS, LABELS, MAX_ITEMS, trace
from numlens.core import tasks
from numlens.core.home import public
from numlens.engine import hub
from numlens.progress import Progress
from numlens.ui import work
from numlens.ui.frame import guarded
from numlens.ui.layout import draw
from numlens.ui.models import Served
from numlens.ui.multiplication import Choices, offer, ready, type_product
from numlens.ui.sidebar import choose_model
from numlens.ui.state import pick_saved
from numlens.ui.text import literal, show
from numlens.views.presenter import hardware

if TYPE_CHECKING:
    from numlens.engine.model import Model

_SETTINGS = {key: key.title() for key in LIMITS if key != "batch"} | {"tests": "Held out", "digits": "Most digits"}
_GUIDES = {
    "trap-items": ("", "The figures are supports. The lift is the suited strategy's, less its mean on other products."),
    "update-cosines": ("Do the strategies change the same weights?", ""),
    "adapter-losses": ("Training", ""),
}


def _start_probe(state: Choices, model: "Model") -> None:
    options = state.options
    settings = (options.probed_modality, options.probe_n, options.probe_seed)
    work.start("multiplication-probe", partial(numlens.probe_strategies, model, *settings))
    state.choose(saved_probe=None)  # so that the new one is shown when it is there


def probe(state: Choices) -> None:
    options, row, saved = state.options, st.container(horizontal=True, vertical_alignment="bottom"), None
    row.pills("Result as, and to", ASKED, required=True, **state.bind("probe", saved_probe=None))
    with st.container(), guarded():
        saved = chosen_probe(options)
    pick_saved(state, "saved_probe", "Probe", PROBES.list(), saved.name if saved else None, row)
    ready(options, [options.probed_role])
    place, model = st.container(), options.get(options.probed_role, Served())
    if model and not public():
        with place.container(horizontal=True, vertical_alignment="bottom"):
            st.number_input("Products", 2, MAX_ITEMS, step=10, width=150, **state.bind("probe_n", saved_probe=None))
            st.number_input("Seed", 0, 10**9, width=150, **state.bind("probe_seed", saved_probe=None))
            if not work.show(task := tasks.find("multiplication-probe")):
                label = "Resume the probe" if task and task.cancelling else "Run the probe"
                st.button(label, on_click=_start_probe, args=(state, model), type="primary")
    if saved is None:
        return
    draw(many_probed(options, saved), _GUIDES, ["trap-items"])
    st.subheader("One product", anchor=False)
    type_product(state)
    with st.spinner("Scoring the openings…"):
        view = one_probed(options, saved, model)
    show(view)


def _open(name: str, progress: Progress) -> "Model":
    """Lazy, and apart from the models that visitors share: all work is done on copies."""
    progress(f"Opening {name}", 0, 1)
    return numlens.load(name, lazy=True, progress=progress, **hardware())


def _train(name: str, plan: AdapterPlan, progress: Progress) -> str:
    return study_name(numlens.study_adapters(_open(name, progress), plan, progress).model, plan)


def _ask(name: str, problem: Problem, progress: Progress) -> Worked:
    adapter = Adapter.load(name)
    return numlens.ask_adapter(_open(adapter.about.model.name, progress), adapter, problem.a, problem.b)


def _new_adapters(state: Choices) -> None:
    options, row = state.options, st.container(horizontal=True)
    name = choose_model(state, row.container(width=320), "Model to adapt", "adapter_")
    hint = "paper is the published 1,000 traces a strategy, and wants a GPU."
    row.selectbox("Size", list(PRESETS), help=hint, width=160, **state.bind("adapter_size"))
    row = st.container(horizontal=True)
    for setting, label in _SETTINGS.items():
        usual = str(getattr(PRESETS[options.adapter_size], setting))
        row.number_input(label, *LIMITS[setting], None, placeholder=usual, **state.bind(f"adapter_{setting}"))
    label = f"{'Train' if hub.find(name) else 'Download it and train'} {len(KINDS) * options.plan.runs} adapters"
    offer(state, "adapters", label, partial(_train, name, options.plan))
    st.caption("Training reads its own copy of the model, beside any that is loaded.")


def _try_adapter(state: Choices, study: AdapterStudy, problem: Problem) -> None:
    names = {one.label: one.name for one in study.adapters}
    row = st.container(horizontal=True, vertical_alignment="bottom")
    chosen = state.options.adapter if state.options.adapter in names else next(iter(names))
    row.selectbox("Saved adapter", list(names), width=300, **state.bind("adapter", chosen))
    st.caption(f"PEFT loads it from {literal(str(ADAPTERS.path(name := names[chosen]).parent))}")
    with row:
        if not work.show(task := tasks.find(key := "multiplication-adapter"), cancellable=False):
            work.start_button("Ask it", key, partial(_ask, name, problem))
    if task and (found := task.result) and (found.adapter, found.a, found.b) == (name, problem.a, problem.b):
        st.code(found.reply.text, None, wrap_lines=True)
        st.markdown(literal(found.sentence))


def adapters(state: Choices) -> None:
    options, row, saved = state.options, st.container(horizontal=True, vertical_alignment="bottom"), None
    with st.container(), guarded():
        saved = chosen_adapters(options)
    if (offered := ADAPTER_STUDIES.list())[1:] or saved is None:
        pick_saved(state, "adapters", "Study", offered, saved.name if saved else None, row)
    place = st.container()  # one slot, so that the result keeps its own
    if not public() and row.toggle("Train new adapters", **state.bind("adapters_new")):
        with place.container(border=True), guarded():
            _new_adapters(state)
    if saved is None:
        return
    draw(saved.load().view(), _GUIDES, ["adapter-accuracy", "update-cosines"])
    st.subheader("The traces", anchor=False)
    type_product(state)
    problem = options.problem
    for kind, column in zip(KINDS, st.columns(len(KINDS)), strict=True):
        text = trace(kind, problem.a, problem.b)
        column.caption(
            f"**{LABELS[kind]}**  \n{literal(fault(kind, problem.a, problem.b, text) or 'every step checks')}"
        )
        column.code(text, None)
    if not saved.recorded:
        _try_adapter(state, saved.load(), problem)
