"""The Multiplication page's widgets for strategies: the forced-completion probe, and the adapters."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

import numlens
from numlens.analyses.multiplication.page import MultiplicationOptions
from numlens.analyses.multiplication.problems import Problem, Seed
from numlens.analyses.strategies.adapters import ADAPTERS, LIMITS, PRESETS, Adapter, AdapterPlan, study_name
from numlens.analyses.strategies.checking import fault
from numlens.analyses.strategies.page import PROBE_KINDS, chosen_adapters, chosen_probe, many_probed, one_probed
from numlens.analyses.strategies.preferences import PROBES, StrategyProbe
from numlens.analyses.strategies.results import ADAPTER_STUDIES, AdapterStudy, Worked
from numlens.analyses.strategies.traces import KINDS, LABELS, ProbeItems, trace
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.engine import hub
from numlens.progress import Progress
from numlens.ui import work
from numlens.ui.frame import guarded
from numlens.ui.layout import draw
from numlens.ui.models import Served
from numlens.ui.multiplication import Choices, loaded_solver, offer, ready, type_product, whole_number
from numlens.ui.sidebar import choose_model
from numlens.ui.state import pick_saved
from numlens.ui.text import literal, show
from numlens.views.presenter import hardware

if TYPE_CHECKING:
    from numlens.engine.model import Model

_SETTING_LABELS = {
    "traces": "Traces",
    "tests": "Held out",
    "runs": "Runs",
    "rank": "Rank",
    "digits": "Most digits",
    "seed": "Seed",
}
_GUIDES = {
    "trap-items": ("", "The figures are supports. The lift is the suited strategy's, less its mean on other products."),
    "update-cosines": ("Do the strategies change the same weights?", ""),
    "adapter-losses": ("Training", ""),
}


def _run_probe(options: MultiplicationOptions, progress: Progress) -> str:
    from numlens.analyses.strategies.probe import probe_name  # imports torch

    model = loaded_solver(options, options.probed_role)
    settings = (options.probed_modality, options.probe_n, options.probe_seed)
    numlens.probe_strategies(model, *settings, progress)
    return probe_name(model, *settings)


def _new_probe(state: Choices, shown: Saved[StrategyProbe] | None) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    whole_number(state, row, "Products", "probe_n", ProbeItems, step=10, width=150)
    whole_number(state, row, "Seed", "probe_seed", Seed, width=150)
    plan = (options.name_of(options.probed_role), options.probe, options.probe_n, options.probe_seed)
    with row:
        offer(state, PROBES, "saved_probe", shown, plan, "Run the probe", partial(_run_probe, options))


def probe(state: Choices) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    row.pills(
        "How the product is shown, and to which model",
        PROBE_KINDS,
        required=True,
        **state.bind("probe", saved_probe=None),
    )
    shown = None
    with st.container(), guarded():
        shown = chosen_probe(options)
    pick_saved(state, "saved_probe", "Probe", PROBES.list(), shown.name if shown else None, row)
    ready(options, [options.probed_role])
    model = options.model_of(options.probed_role, Served())
    with st.container():  # it is always there, so that the result keeps its own place
        if model and not public():
            _new_probe(state, shown)
    if shown is None:
        return
    draw(many_probed(options, shown), _GUIDES, ["trap-items"])
    st.subheader("One product", anchor=False)
    type_product(state)
    with st.spinner("Scoring the openings…"):
        view = one_probed(options, shown, model)
    show(view)


def _open(name: str, progress: Progress) -> "Model":
    """The model without its weights, and apart from those that visitors share, since all work is done on copies."""
    progress(f"Opening {name}", 0, 1)
    return numlens.load(name, lazy=True, progress=progress, **hardware())


def _train(name: str, plan: AdapterPlan, progress: Progress) -> str:
    study = numlens.study_adapters(_open(name, progress), plan, progress)
    return study_name(study.model, plan)


def _ask(name: str, problem: Problem, progress: Progress) -> Worked:
    adapter = Adapter.load(name)
    return numlens.ask_adapter(_open(adapter.about.model.name, progress), adapter, problem.a, problem.b)


def _new_adapters(state: Choices, shown: Saved[AdapterStudy] | None) -> None:
    options = state.options
    row = st.container(horizontal=True)
    name = choose_model(state, row.container(width=320), "Model to adapt", "adapter_")
    hint = "paper is the published 1,000 traces a strategy, and wants a GPU."
    row.selectbox("Size", list(PRESETS), help=hint, width=160, **state.bind("adapter_size"))
    row = st.container(horizontal=True)
    for setting, label in _SETTING_LABELS.items():
        preset = str(getattr(PRESETS[options.adapter_size], setting))
        whole_number(state, row, label, f"adapter_{setting}", LIMITS[setting], value=None, placeholder=preset)
    plan = options.plan
    verb = "Train" if hub.find(name) else "Download it and train"
    label = f"{verb} {len(KINDS) * plan.runs} adapters"
    offer(state, ADAPTER_STUDIES, "adapters", shown, (name, plan), label, partial(_train, name, plan))
    st.caption("Training reads its own copy of the model, beside any that is loaded.")


def _try_adapter(state: Choices, study: AdapterStudy, problem: Problem) -> None:
    names = {adapter.label: adapter.name for adapter in study.adapters if ADAPTERS.path(adapter.name).exists()}
    if not names:
        st.caption("This study's adapters have been deleted. Training the same plan makes them again.")
        return
    label = state.options.adapter if state.options.adapter in names else next(iter(names))
    name = names[label]
    row = st.container(horizontal=True, vertical_alignment="bottom")
    row.selectbox("Saved adapter", list(names), width=300, **state.bind("adapter", label))
    st.caption(f"PEFT loads it from {literal(str(ADAPTERS.path(name).parent))}")
    prefix = "multiplication-adapter:"
    key = f"{prefix}{name} {problem}"
    task = work.task_to_show(prefix, key)
    with row:
        if work.show(task, cancellable=False):
            return
        work.start_button("Ask it", key, partial(_ask, name, problem))
    if task and task.result:
        st.code(task.result.reply.text, None, wrap_lines=True)
        st.markdown(literal(task.result.sentence))


def _show_traces(problem: Problem) -> None:
    for kind, column in zip(KINDS, st.columns(len(KINDS)), strict=True):
        text = trace(kind, problem.a, problem.b)
        verdict = fault(kind, problem.a, problem.b, text) or "every step checks"
        column.caption(f"**{LABELS[kind]}**  \n{literal(verdict)}")
        column.code(text, None)


def adapters(state: Choices) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    shown = None
    with st.container(), guarded():
        shown = chosen_adapters(options)
    offered = ADAPTER_STUDIES.list()
    if len(offered) > 1 or shown is None:
        pick_saved(state, "adapters", "Study", offered, shown.name if shown else None, row)
    form_slot = st.container()  # it is always there, so that the result keeps its own place
    if not public() and row.toggle("Train new adapters", **state.bind("adapters_new")):
        with form_slot.container(border=True), guarded():
            _new_adapters(state, shown)
    if shown is None:
        return
    draw(shown.load().view(), _GUIDES, ["adapter-accuracy", "update-cosines"])
    st.subheader("The traces", anchor=False)
    type_product(state)
    _show_traces(options.problem)
    if not shown.recorded:
        _try_adapter(state, shown.load(), options.problem)
