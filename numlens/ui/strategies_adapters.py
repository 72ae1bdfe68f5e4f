"""Strategy adapters on a page: a study's accuracies and cosines, its traces, and a new study."""

import os
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from numlens.engine import hub
from numlens.engine.identity import describe
from numlens.figures.strategies import adapter_accuracy, adapter_losses, update_cosines
from numlens.multiplication.problems import Problem
from numlens.multiplication.strategies import library, stored
from numlens.multiplication.strategies.checking import fault
from numlens.multiplication.strategies.plan import ADAPTER_MODEL, LIMITS, PRESETS, Plan
from numlens.multiplication.strategies.results import PUBLISHED, AdapterStudy, Worked
from numlens.multiplication.strategies.traces import KINDS, LABELS, trace
from numlens.progress import Progress
from numlens.store import tasks
from numlens.ui import work
from numlens.ui.frame import guarded, linked, public
from numlens.ui.models import choose_model
from numlens.ui.strategies_probe import type_product
from numlens.ui.text import chart, finding, literal, origin, table

if TYPE_CHECKING:
    from numlens.engine.model import Model

_JOB, _ASKING, _RECORDED = "strategy-adapters", "strategy-adapter-reply", "recorded"
_SETTINGS = {
    "traces": "Traces",
    "tests": "Held-out problems",
    "runs": "Runs",
    "rank": "Rank",
    "digits": "Most digits",
    "seed": "Seed",
}
_FINE = st.column_config.NumberColumn(format="%.3f")


def _show(study: AdapterStudy, recorded: bool) -> None:
    finding(study.sentence)
    origin(f"{describe(study.model)}. {study.size}", recorded)
    chart(adapter_accuracy(study), "adapter-accuracy")
    table(study.accuracy_table(), "adapter-accuracy")
    st.caption(
        "An **adapter** is a low-rank update (LoRA), trained on worked products. The **style-only** control learns the "
        "same layout and the right products, with no working. Each kind's first run is tested. Brackets hold 95% "
        f"intervals, and differences are paired by problem. {PUBLISHED}"
    )
    st.subheader("Do the strategies change the same weights?", anchor=False)
    st.markdown(literal(study.cosine_sentence))
    chart(update_cosines(study), "update-cosines", about=study.cosine_sentence)
    table(study.cosine_table(), "update-cosines", column_config=dict.fromkeys(("mean", "least", "most"), _FINE))
    st.caption(
        "Cosines are between the updates B·A, over all layers. Adapters of one run start from the same A and see the "
        "same problems, which alone makes them alike. Such pairs make the blocks on the diagonal and the last row only."
    )
    with st.expander("The training loss, and every reply"):
        chart(adapter_losses(study), "adapter-losses", about="Each adapter's loss on traces that it has not yet seen.")
        table(study.reply_table(), "adapter-replies")


def _traces(problem: Problem) -> None:
    texts = {kind: trace(kind, problem.a, problem.b) for kind in KINDS}
    for (kind, text), column in zip(texts.items(), st.columns(len(KINDS)), strict=True):
        column.caption(
            f"**{LABELS[kind]}**  \n{literal(fault(kind, problem.a, problem.b, text) or 'every step checks')}"
        )
        column.code(text, None)


def _open(name: str, progress: Progress) -> "Model":
    """Lazy, and apart from the models that visitors share: all work is done on copies."""
    progress(f"Opening {name}", 0, 1)
    from numlens.engine.model import load  # torch takes seconds to import

    device, dtype = os.environ.get("NUMLENS_DEVICE"), os.environ.get("NUMLENS_DTYPE")
    return load(name, device=device, dtype=dtype, lazy=True, progress=progress)


def _train(name: str, plan: Plan, progress: Progress) -> str:
    model = _open(name, progress)
    from numlens.multiplication.strategies.study import study_adapters

    study_adapters(model, plan, progress)
    return library.study_file(model.identity, plan)


def _ask(name: str, problem: Problem, progress: Progress) -> Worked:
    adapter = stored.Adapter.load(name)
    model = _open(adapter.about.model.name, progress)
    from numlens.multiplication.strategies.study import ask_adapter

    return ask_adapter(model, adapter, problem.a, problem.b)


def _try_adapter(study: AdapterStudy, problem: Problem) -> None:
    names = {one.label: one.name for one in study.adapters}
    row = st.container(horizontal=True, vertical_alignment="bottom")
    name = names[row.selectbox("Saved adapter", list(names), width=300, **linked("adapter"))]
    st.caption(f"PEFT loads it from {literal(str(stored.folder_of(name)))}")
    task = tasks.find(_ASKING)
    if not work.show(task, cancellable=False):
        with row:
            work.start_button("Ask it", _ASKING, partial(_ask, name, problem))
    if task and (found := task.result) and (found.adapter, found.a, found.b) == (name, problem.a, problem.b):
        st.code(found.reply.text, None, wrap_lines=True)
        st.markdown(literal(found.sentence))


def _offer() -> None:
    row = st.container(horizontal=True)
    name = choose_model(row, "Model to adapt", "adapter_model", ADAPTER_MODEL)
    hint = "paper is the published 1,000 traces a strategy, and wants a GPU."
    preset = row.selectbox("Size", list(PRESETS), help=hint, width=160, **linked("adapter_size"))
    row = st.container(horizontal=True)
    changes = {
        setting: row.number_input(
            label,
            *LIMITS[setting],
            None,
            placeholder=str(getattr(PRESETS[preset], setting)),
            **linked(f"adapter_{setting}"),
        )
        for setting, label in _SETTINGS.items()
    }
    plan, task = Plan.named(preset, **changes), tasks.find(_JOB)
    if not (task and task.running):
        verb = "Resume: train" if task and task.cancelling else "Train" if hub.find(name) else "Download it and train"
        work.start_button(f"{verb} {len(KINDS) * plan.runs} adapters", _JOB, partial(_train, name, plan))
    st.caption("Training reads its own copy of the model, beside any that is loaded.")


def adapters_view() -> None:
    task = None if public() else tasks.find(_JOB)
    if task and task.running:
        st.session_state["awaiting-adapters"] = True
    elif st.session_state.pop("awaiting-adapters", False) and task and task.result:
        st.session_state["adapters"] = task.result
    saved = {} if public() else library.own_studies()
    labels = {_RECORDED: _RECORDED} | {name: f"{one.model.name}. {one.size}" for name, one in saved.items()}
    with st.container():
        name = _RECORDED
        if saved:
            name = st.selectbox("Study", list(labels), format_func=lambda one: labels[one], **linked("adapters"))
    with st.container():
        _show(saved.get(name) or library.recorded_adapter_study(), name not in saved)
    st.subheader("The traces", anchor=False)
    with st.container(), guarded():
        _traces(problem := type_product())
        if name in saved:
            _try_adapter(saved[name], problem)
    if not public() and st.toggle("Train new adapters", **linked("adapters_new")):
        with st.container(), guarded():
            _offer()
    work.show(task)
