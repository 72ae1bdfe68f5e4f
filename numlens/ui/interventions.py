"""The edits in force on the Compare page, each with its undo, and the edits' controls that a sweep's form shares."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, get_args

import streamlit as st

from numlens.analyses.compare.effects import dial_names
from numlens.analyses.compare.options import CompareOptions, panel_of
from numlens.analyses.compare.shown import ShownPair, Waiting
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import CUES
from numlens.interventions.options import DIALS, EDITING, ChosenEdit, Mode
from numlens.progress import Progress, duration
from numlens.prose import counted
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import DIAL_POSITIONS, factor
from numlens.ui import work
from numlens.ui.frame import apart
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, problem

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: The part of the page that a dial draws again.
DIALS_PART = "dials-in-force"
#: More neurons or heads than this share one undo.
_MOST_LISTED = 5
_LABELS = {
    "repair": "Repair",
    "ablate": "Neuron {} off",
    "head": "Head {} off",
    "silence": "Family “{}” silenced",
    "patch": "Patch at {}",
    "vector": "Your vector",
}


def _label(edit: ChosenEdit, options: CompareOptions, shown: ShownPair | None) -> str:
    names = dial_names(shown.subspaces if shown else None)
    for cue, option in DIALS.items():
        if edit.option == option:
            return f"{names[cue].capitalize()} dial {factor(edit.value)}"
        if edit.option == cue:
            return f"{names[cue].capitalize()} cue {'removed' if edit.value == 'remove' else 'swapped'}"
    if edit.option == "clamp":
        return f"{counted(edit.value.count('='), 'neuron')} clamped"
    label = _LABELS.get(edit.option, f"{edit.option.capitalize()} {{}}").format(str(edit.value)[:30])
    if edit.option == "patch" and not (shown.in_force if shown else options).patch_alone:
        label += " (made apart)"
    return label


def _undo_button(state: State[CompareOptions], label: str, undone: Sequence[ChosenEdit], waits: bool = False) -> None:
    option = undone[0].option

    def undo() -> None:
        kept = [edit for edit in state.options.chosen_edits() if edit not in undone]
        state.choose(**{option: state.options.choices_for(kept)[option]})
        st.rerun()  # the whole page, also from a part that is drawn alone

    text = f"~~{literal(label)}~~ not made" if waits else literal(label)
    name = option if len(undone) > 1 else f"{option}-{cache.digest(undone[0].value)[:8]}"
    st.button(f"{text} ✕", key=f"undo-{name}", on_click=undo)


def _chips(state: State[CompareOptions], shown: ShownPair | None, dials: bool) -> None:
    waiting = [entry.edit for entry in shown.waiting] if shown else []
    listed = [edit for edit in state.options.chosen_edits() if (edit.option in DIALS.values()) == dials]
    with st.container(horizontal=True, gap="xxsmall", width="content"):
        for option, group in groupby(listed, lambda edit: edit.option):
            edits = list(group)
            if len(edits) > _MOST_LISTED:
                _undo_button(state, f"{len(edits)} {'neurons' if option == 'ablate' else 'heads'} off", edits)
                continue
            for edit in edits:
                _undo_button(state, _label(edit, state.options, shown), [edit], edit in waiting)


def in_force(state: State[CompareOptions], shown: ShownPair | None) -> None:
    """A row of the link's edits, and why any of them is not made. `shown` is None if the pair cannot be read.

    Only the dials' buttons are drawn apart, since a click on such a button waits for the whole page to finish.
    """

    def dial_chips(now: State[CompareOptions]) -> None:
        _chips(now, shown and shown.under(now.options), dials=True)

    with st.container(horizontal=True, gap="xxsmall", vertical_alignment="center", key="nl-edits"):
        st.caption("Edits in force", width="content")
        with st.container(width="content"):
            apart(DIALS_PART, state, dial_chips)
        _chips(state, shown, dials=False)
        st.button("Reset all edits", on_click=state.choose, kwargs=dict.fromkeys(EDITING), type="tertiary")
    if shown is None:
        return
    beside_field = [entry.reason for entry in shown.waiting if _field_is_drawn(entry, shown)]
    for message in shown.problems:
        if message not in beside_field:
            problem(message)
    for reason in dict.fromkeys(entry.reason for entry in shown.waiting):
        if reason in beside_field or reason not in shown.problems:
            st.caption(literal(reason))


def _field_is_drawn(entry: Waiting, shown: ShownPair) -> bool:
    """Whether the open panel shows this mistake beside the field that it was typed into."""
    typed = entry.edit.option == "ablate" or (entry.edit.option == "vector" and shown.model and not public())
    return bool(entry.is_mistake and typed and shown.result) and panel_of(entry.edit.option) == shown.options.open_panel


def mistakes(shown: ShownPair, option: str) -> None:
    """For the place beside an option's field."""
    for entry in shown.waiting:
        if entry.edit.option == option and _field_is_drawn(entry, shown):
            problem(entry.reason)


def dial(
    state: State[Any], cue: str, name: str, then: Callable[[], None] | None = None, disabled: bool = False, **reset: Any
) -> None:
    option = DIALS[cue]
    positions = sorted({*DIAL_POSITIONS, getattr(state.options, option)})  # a link may lie between two
    hint = (
        f"Steers the model's activations, as if the first quantity's {name} were this many times larger. "
        "The text stays as it is. ×100 is 2 decades."
    )
    bound = state.bind(option, then=then, **reset)
    st.select_slider(f"{name.capitalize()} dial", positions, format_func=factor, help=hint, disabled=disabled, **bound)


def repair_switch(state: State[Any], disabled: bool = False, **reset: Any) -> None:
    hint = "A probe reads the Quantity Margin from the model's activations, and an edit writes it into the subspaces."
    st.toggle("Repair the answer", help=hint, disabled=disabled, **state.bind("repair", **reset))


def cue_mode(state: State[Any], cue: str, name: str, disabled: bool = False) -> None:
    hint = "Remove sets the cue to its training mean. Swap copies it from another pair."
    label = f"**{name.capitalize()} cue**"
    st.segmented_control(label, get_args(Mode), required=True, help=hint, disabled=disabled, **state.bind(cue))


def swap_source(state: State[Any]) -> None:
    if state.options.swaps:
        left, right = st.columns(2)
        left.text_input("Swap from: first", **state.bind("from_a"))
        right.text_input("Swap from: second", **state.bind("from_b"))


def cue_controls(state: State[Any], usable: bool, editing: Sequence[str] = EDITING) -> None:
    """All the edits of the subspaces in one block, for a form."""
    for cue in CUES:
        with st.container(horizontal=True):
            cue_mode(state, cue, cue, disabled=not usable)
            dial(state, cue, cue, disabled=not usable)
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        repair_switch(state, disabled=not usable)
        st.button("Reset all edits", on_click=state.choose, kwargs=dict.fromkeys(editing))
    swap_source(state)


def pick_subspaces(state: State[CompareOptions], made_for: Provenance) -> None:
    offered = subspace_library.subspaces_for(made_for)
    pick_saved(state, "subspaces", "Subspaces", offered, state.options.subspaces or subspace_library.PREPARED)


def offer_preparation(model: "Model", prompt: Prompt) -> None:
    """Buttons that fit what the dials and the neurons' labels need or, after a quick fit, a larger one."""
    from numlens.analyses.prepare import study as preparation

    made_for = Provenance(model.identity, prompt)
    fitted = subspace_library.prepared(made_for)
    steps_done = fitted.load().about.steps if fitted else -1
    sizes = [name for name, size in preparation.SIZES.items() if size.steps > steps_done]
    if fitted and (fitted.recorded or public() or not sizes):
        return
    if public():
        st.info("This model and prompt have no subspaces or neuron labels, and visitors cannot fit them here.")
        return
    key = "prepare:" + cache.key(made_for)
    if work.show(tasks.find(key)):
        st.caption("Margin and lens keep working meanwhile.")
        return
    if fitted:
        st.caption("These come from a short fit. After a longer one, they stay among the saved work.")
    else:
        st.info("The dials and the neurons' labels are fitted to one model and prompt, and these have none yet.")

    def fit(size: str, progress: Progress) -> None:
        preparation.prepare(model, prompt, size, progress=progress)

    with st.container(horizontal=True):
        for size in sizes:
            label = f"Fit them: {size}, about {duration(preparation.expected_seconds(model, prompt, size))}"
            work.start_button(label, key, partial(fit, size))
