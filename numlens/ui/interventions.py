"""The first screen of the Compare page, under the verdict: the subspace controls, and what the edits did."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd
import streamlit as st

from numlens.analyses.compare import view as panels
from numlens.analyses.compare.page import Asked, CompareOptions
from numlens.analyses.subspaces import library
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import CUES, Subspaces
from numlens.interventions.options import EDITING, STEERING, Mode
from numlens.progress import Progress, duration
from numlens.task.named_tokens import TOKENS
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import DIAL_REACH, DIAL_STEP
from numlens.ui import dials, work
from numlens.ui.frame import apart, guarded, let_draw, redraw
from numlens.ui.state import State, pick_saved
from numlens.ui.text import collected, literal, problem, show, table
from numlens.views.links import FILES
from numlens.views.view import Note, Table, View

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model

#: The parts that an edit draws again.
_EFFECTS, _CURVE = "effects", "under-controls"


def cue_controls(
    state: State[Any], usable: bool, editing: Sequence[str] = EDITING, then: Callable[[str], None] | None = None
) -> None:
    """`then` is told which option the user changed."""
    options = state.options

    def bound(name: str) -> Any:
        return state.bind(name, then=then and partial(then, name))

    for cue in CUES:
        row = st.container(horizontal=True)
        hint = "Remove sets the cue to its training mean. Swap copies it from another pair."
        label = f"**{cue.capitalize()} cue**"
        row.segmented_control(label, get_args(Mode), required=True, help=hint, disabled=not usable, **bound(cue))
        row.slider(
            f"{cue.capitalize()} dial (decades)",
            -DIAL_REACH,
            DIAL_REACH,
            step=DIAL_STEP,
            format="%+.1f",
            help="Positive makes the first quantity look larger by this many factors of ten.",
            disabled=not usable,
            **bound(f"{cue}_shift"),
        )
    row = st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute")
    hint = "A probe reads the Quantity Margin from the model's activations, and an edit writes it into the subspaces."
    row.toggle("**Repair** the answer", help=hint, disabled=not usable, **bound("repair"))
    reset = dict.fromkeys(editing)
    row.button("Reset all edits", on_click=state.choose, kwargs=reset)
    if options.swaps:
        left, right = st.columns(2)
        left.text_input("Swap from: first", **bound("from_a"))
        right.text_input("Swap from: second", **bound("from_b"))


def _edited(before: CompareOptions, page: View, name: str) -> None:
    """Redraw the effects alone, unless the controls change with them or a panel further down shows them too."""
    now = State(CompareOptions).options
    if name.endswith("_shift"):
        dials.touch(name.removesuffix("_shift"))
    alone = now.swaps == before.swaps and not now.changes("ablate", "silence", "head", "vector", "check")
    redraw(page, *(_EFFECTS, _CURVE) * alone)


def controls(state: State[CompareOptions], asked: Asked, made_for: Provenance) -> None:
    """The controls, then what they act on. Unusable ones keep their values."""
    options, (subspaces, problems) = state.options, asked.subspaces()
    with st.container(gap="xsmall"):
        cue_controls(state, bool(asked.model and subspaces), then=partial(_edited, options, collected()))
        apart(_CURVE, state, lambda now: _under_controls(replace(asked, options=now.options), subspaces))
    for message in problems:
        problem(message)
    offered = subspace_library.subspaces_for(made_for)
    if len(offered) > 1 or options.subspaces or (offered and not subspaces):
        pick_saved(state, "subspaces", "Subspaces", offered, options.subspaces or subspace_library.PREPARED)
    if subspaces:
        _about(subspaces)
    elif asked.model and not options.subspaces:
        offer_preparation(asked.model, asked.prompt)


def _under_controls(asked: Asked, subspaces: Subspaces | None) -> None:
    if subspaces and asked.options.changes(*STEERING):
        unfitted = subspaces.repair_warning(asked.pair) if asked.options.repair else None
        if warning := unfitted or subspaces.warning(asked.pair):
            show(Note(warning, warning=True))
    if subspaces:
        dials.curve(asked)


def _about(subspaces: Subspaces) -> None:
    about = subspaces.about
    if not about.evaluations:
        return
    main = about.evaluations[0]
    st.caption(
        f"Subspaces of rank {subspaces.rank} for {literal(', '.join(about.reads))}, learned by distributed alignment "
        f"search (DAS) at layer {about.layer}, on {TOKENS[about.token]}. With all swapped in from other pairs, the "
        f"model answers as they imply **{main.iia.value:.0%}** of the time (held-out **IIA**, "
        f"{literal(main.setting)}, n = {main.iia.n}); with random subspaces, {main.random_iia.value:.0%}."
    )
    with st.expander("Are they used? IIA and repair on held-out pairs"):
        if use := library.find_use(subspaces):
            show(Note(" ".join(map(use.sentence, CUES))))
        st.caption("Interchange intervention accuracy and accuracy under the repair, with 95% intervals.")
        table(pd.DataFrame(evaluation.row() for evaluation in about.evaluations), "iia")
        if about.repairs:
            table(pd.DataFrame(test.row() for test in about.repairs), "repair")


def effects(state: State[CompareOptions], asked: Asked) -> "Comparison | None":
    """The margin before and after the edits, and the lens. Each is drawn as it comes: the control is the slowest."""
    page = collected()
    return apart(_EFFECTS, state, lambda now: _effects(now, replace(asked, options=now.options), page))


def _effects(state: State[CompareOptions], asked: Asked, page: View) -> "Comparison | None":
    assert asked.verdict
    verdict, all_layers, changed = asked.verdict, state.options.all_layers, None
    with st.container(gap="xsmall"):
        before, after, control_place = st.columns([2.2, 1, 1], gap="medium")
        said, lens_place = st.container(gap="xsmall"), st.empty()
    with before:
        show(panels.margins(verdict.outcome))
    with said, guarded():
        found, problems = asked.changed()
        if found and found.edited:
            changed = found
            with after:
                show(panels.edited_reading(verdict.outcome, found.edited))
            st.markdown(literal(panels.edit_sentence(found)))
            let_draw()
        else:
            st.caption(panels.MARGIN)
        for message in problems:
            problem(message)
    with lens_place:
        show(panels.lens_chart(verdict, changed, all_layers=all_layers))
    details = panels.lens_details(verdict.outcome, changed.edited if changed else None)
    show(details.only(Note))
    if panels.folded_layers(verdict.outcome):
        st.toggle("Show the layers that read nothing", **state.bind("all_layers", then=partial(redraw, page, _EFFECTS)))
    with st.expander("Top tokens by layer"):
        show(details.only(Table))
    if changed and not public():
        onward = state.options.sweep_link
        st.page_link(FILES[onward.page], label="Run these edits on many pairs →", query_params=dict(onward.query))
    if changed and (control := changed.control):
        with control_place:
            show(panels.control_reading(control))
        with lens_place:
            show(panels.lens_chart(verdict, changed, control, all_layers), replaces="lens")
        if changed.repair:
            with said:
                show(panels.repair_note(changed.repair))
    return changed


def offer_preparation(model: "Model", prompt: Prompt) -> None:
    from numlens.analyses.prepare import study as preparation

    if public():
        st.info("This model and prompt have no subspaces or neuron labels, and visitors cannot fit them here.")
        return
    key = "prepare:" + cache.key(Provenance(model.identity, prompt))
    if work.show(tasks.find(key)):
        st.caption("Margin and lens keep working meanwhile.")
        return
    st.info("Subspaces and neuron labels belong to one model and prompt, and these have none yet.")

    def fit(size: str, progress: Progress) -> None:
        preparation.prepare(model, prompt, size, progress=progress)

    with st.container(horizontal=True):
        for size in preparation.SIZES:
            label = f"Fit them: {size}, about {duration(preparation.expected_seconds(model, prompt, size))}"
            work.start_button(label, key, partial(fit, size))
