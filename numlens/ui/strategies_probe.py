"""The forced-completion probe on a page: over many products, on the trap items, and for one typed product."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from numlens.engine.identity import describe
from numlens.figures.strategies import step_contrasts, strategy_losses
from numlens.multiplication.operands import read_operand
from numlens.multiplication.problems import Problem
from numlens.multiplication.strategies import library
from numlens.multiplication.strategies.openings import ITEMS, MAX_ITEMS, NEUTRAL
from numlens.multiplication.strategies.preferences import PUBLISHED, Probe
from numlens.progress import Progress
from numlens.store import tasks
from numlens.ui import work
from numlens.ui.frame import guarded, linked, public
from numlens.ui.models import ready_model
from numlens.ui.multiplication_models import choose_models, held
from numlens.ui.text import chart, finding, literal, origin, table

if TYPE_CHECKING:
    from numlens.multiplication.strategies.probe import Reader

#: In the order of the recorded probes.
_ASKED = ("text, language model", "text, image model", "image, image model")
_JOB = "strategy-probe"
_FINE = st.column_config.NumberColumn(format="%.3f")


def type_product() -> Problem:
    row = st.container(horizontal=True, gap="xsmall")
    a = row.text_input("First operand", "47", width=150, **linked("left"))
    b = row.text_input("Second operand", "36", width=150, **linked("right"))
    return Problem(read_operand(a), read_operand(b))


def _show(probe: Probe, recorded: bool) -> None:
    finding(probe.sentence)
    origin(f"{describe(probe.model)}; seed {probe.seed}.", recorded)
    left, right = st.columns(2, gap="large")
    with left:
        chart(strategy_losses(probe), "strategy-losses")
    with right:
        chart(step_contrasts(probe), "step-contrasts")
    st.caption(
        f"The reply is forced to open as each strategy would. **Δloss** is the opening's mean token loss less that of "
        f"“{NEUTRAL}”, and **support** is the softmax of −Δloss. A **contrast** sets a correct first step against one "
        f"with a digit changed. The 95% intervals are over products: the dots show what the wording does. {PUBLISHED}"
    )
    with st.expander("The estimates, and each opening"):
        table(probe.table(), "strategy-probe")
        table(probe.opening_table(), "strategy-openings")
    st.subheader("Does the product change the choice?", anchor=False)
    st.markdown(literal(probe.trap_sentence))
    table(probe.trap_table(), "trap-items", column_config={"lift": _FINE}, placeholder="")
    st.caption(
        "A **trap item** looks suited to one strategy, or to none. The figures are supports, and the **lift** is the "
        "suited strategy's, less its mean on the ordinary products."
    )


def _one_product(model: "Reader | None", modality: str, recorded: Probe) -> None:
    problem = type_product()
    found = next((one for one in (*recorded.items, *recorded.traps) if one.problem == problem), None)
    if model:
        from numlens.multiplication.strategies.probe import probe_product  # imports torch

        with st.spinner("Scoring the openings…"):
            found = probe_product(model, problem.a, problem.b, modality)
    if found is None:
        st.caption("Until the model is running, only recorded products have results, such as 99 × 99.")
        return
    st.markdown(literal(found.sentence))
    origin(f"{describe(found.model)}.", recorded=model is None)
    table(found.table(), "one-product")
    st.caption("The **margin** is log P(correct step) − log P(perturbed step), in nats.")


def _run(model: "Reader", modality: str, n: int, seed: int, progress: Progress) -> None:
    from numlens.multiplication.strategies.probe import probe_strategies  # imports torch

    probe_strategies(model, modality, n, seed, progress)


def _own(model: "Reader", modality: str) -> Probe | None:
    """The saved probe of the chosen size or, while there is none, the button that makes it."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    n = row.number_input("Products", 2, MAX_ITEMS, ITEMS, 10, width=150, **linked("probe_n"))
    seed = row.number_input("Seed", 0, 10**9, 0, width=150, **linked("probe_seed"))
    task = tasks.find(_JOB)
    running = work.show(task)
    found = library.own(Probe, library.probe_file(model.identity, modality, n, seed))
    if not (found or running):
        with row:
            label = "Resume the probe" if task and task.cancelling else "Run the probe"
            work.start_button(label, _JOB, partial(_run, model, modality, n, seed))
    return found


def probe_view() -> None:
    names = choose_models()
    asked = st.pills("Shown as, and to", _ASKED, default=_ASKED[0], required=True, **linked("probe"))
    modality, recorded = asked.partition(",")[0], library.recorded_probes()[_ASKED.index(asked)]
    with st.container():
        model = ready_model(names.text) if asked == _ASKED[0] else held("image", names.image)
    with st.container():
        own = _own(model, modality) if model and not public() else None
    with st.container():
        _show(own or recorded, recorded=own is None)
    st.subheader("One product", anchor=False)
    with guarded():
        _one_product(model, modality, recorded)
