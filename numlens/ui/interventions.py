"""The subspace controls on the Compare page, and what an edit did."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.comparison.named_tokens import TOKENS
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.comparison.results import Control, Outcome, Repair, Verdict
from numlens.progress import Progress, duration
from numlens.quantities import Pair
from numlens.store import cache, tasks
from numlens.subspaces.library import PREPARED, find_subspaces
from numlens.subspaces.stored import CUES, Subspaces
from numlens.ui import work
from numlens.ui.frame import linked, public
from numlens.ui.subspace_files import choose_name, named, visible_subspaces
from numlens.ui.text import literal, table

if TYPE_CHECKING:
    from numlens.engine.model import Model


def reset() -> None:
    st.session_state.update(
        dict.fromkeys(CUES, "keep") | {f"{cue}_shift": 0.0 for cue in CUES} | {"ablate": [], "repair": False}
    )


def cue_controls(usable: bool) -> dict[str, Any]:
    """The `shift`, `remove`, `swap` and `repair` of `compare`. Unusable controls keep their values and give none."""
    modes, shifts = {}, {}
    for cue in CUES:
        row = st.container(horizontal=True)
        hint = "Remove sets the cue to its training mean. Swap copies it from another pair."
        modes[cue] = row.segmented_control(
            f"**{cue.capitalize()} cue**",
            ["keep", "remove", "swap"],
            default="keep",
            required=True,
            help=hint,
            disabled=not usable,
            **linked(cue),
        )
        hint = "Positive makes the first quantity look larger by this many factors of ten."
        shifts[cue] = row.slider(
            f"{cue.capitalize()} dial (decades)",
            -6.0,
            6.0,
            0.0,
            0.5,
            "%+.1f",
            help=hint,
            disabled=not usable,
            **linked(f"{cue}_shift"),
        )
    source = ("", "")
    if "swap" in modes.values():
        left, right = st.columns(2, gap="medium")
        source = (
            left.text_input("Swap from: first", "900 km", **linked("from_a")),
            right.text_input("Swap from: second", "2 mm", **linked("from_b")),
        )
    hint = "A probe reads the Quantity Margin from the model's activations, and an edit writes it into the subspaces."
    repair = st.toggle("**Repair** the answer", help=hint, disabled=not usable, **linked("repair"))
    if not usable:
        return {}
    return {
        "shift": {cue: decades for cue, decades in shifts.items() if decades},
        "remove": [cue for cue, mode in modes.items() if mode == "remove"],
        "swap": {cue: source for cue, mode in modes.items() if mode == "swap"},
        "repair": repair,
    }


def effect(verdict: Verdict, edited: Outcome, what: str) -> DeltaGenerator:
    """The edited margin beside the unedited one. Returns the place of the control, which is computed after."""
    before, after, control = st.columns(3)
    before.metric("Unedited", f"{verdict.outcome.margin:+z.2f}")
    change = f"{edited.margin - verdict.outcome.margin:+z.2f}"
    after.metric(
        "Edited",
        f"{edited.margin:+z.2f}",
        change,
        delta_color="off",
        help=f"In the other order: {edited.swapped_margin:+z.2f}.",
    )
    sentence = replace(verdict, outcome=edited).sentence
    st.markdown(literal(f"With {what}, {sentence[0].lower()}{sentence[1:]}"))
    st.button("Reset all edits", on_click=reset)
    return control


def control_effect(control: Control) -> None:
    hint = (
        f"The mean of {len(control.margins)} random edits of the same size at the same place: random directions for a "
        "subspace, random neurons of the same layers for an ablation. Below it, their mean absolute change."
    )
    st.metric(
        "Control", f"{control.margin:+z.2f}", f"±{control.change:.2f}", delta_color="off", delta_arrow="off", help=hint
    )


def repair_effect(found: Repair) -> None:
    st.caption(
        f"The probe reads a Quantity Margin of **{found.reading:+z.2f}** decades. It was **trained on true values**, "
        "but here it sees only the model's activations. Two controls: the same probe on the input embeddings reads "
        f"{found.embedding_reading:+z.2f} and gives a margin of **{found.embedding_margin:+z.2f}**; the first "
        f"reading written into random subspaces gives **{found.random_margin:+z.2f}**."
    )


def choose_subspaces(made_for: Provenance) -> Subspaces | None:
    """The prepared ones or, where others are saved for this model and prompt, a choice."""
    names = [one.name for one in visible_subspaces() if one.subspaces.about.made_for.matches(made_for)]
    name = choose_name(names) if names or "subspaces" in st.query_params else PREPARED
    return find_subspaces(made_for, None if name == PREPARED else named(name).path)


def about_subspaces(subspaces: Subspaces, pair: Pair | None) -> None:
    about = subspaces.about
    if pair and (warning := subspaces.warning(pair)):
        st.warning(literal(warning))
    if not about.evaluations:
        return
    main = about.evaluations[0]
    st.caption(
        f"Subspaces of rank {subspaces.rank} for {literal(', '.join(about.reads))}, learned by distributed alignment "
        f"search (DAS) at layer {about.layer}, on {TOKENS[about.token]}. With all swapped in from other pairs, "
        "the model "
        f"answers as they imply **{main.iia.value:.0%}** of the time (held-out **IIA**, {literal(main.setting)}, "
        f"n = {main.iia.n}); with random subspaces, {main.random_iia.value:.0%}."
    )
    with st.expander("IIA and repair on held-out pairs"):
        st.caption(
            "Interchange intervention accuracy and accuracy under the repair, with 95% intervals, "
            "recorded when the subspaces were fitted."
        )
        table(pd.DataFrame(evaluation.row() for evaluation in about.evaluations), "iia")
        if about.repairs:
            table(pd.DataFrame(test.row() for test in about.repairs), "repair")


def offer_preparation(model: "Model", prompt: Prompt) -> None:
    from numlens.experiments import preparation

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
