"""The Compare page: two typed quantities, the model's verdict, and what is behind it."""

import streamlit as st

import numlens
from numlens.comparison.examples import find_example
from numlens.comparison.prompts import distinct_pair
from numlens.comparison.provenance import Provenance
from numlens.comparison.results import PLAIN_PASS
from numlens.neurons.atlas import find_atlas
from numlens.ui import cues, interventions, lens, neurons, verdict
from numlens.ui.frame import guarded, page
from numlens.ui.models import choose_model, ready_model
from numlens.ui.prompts import choose_prompt
from numlens.ui.text import origin


def main() -> None:
    st.header("How does the model compare two quantities?", anchor=False)
    a, b = verdict.type_pair()
    name = choose_model()
    with st.container():
        model = ready_model(name)
    prompt = choose_prompt()
    pair = distinct_pair(a, b)
    verdict.reading(pair)

    # The verdict is drawn first. Slower parts fill places that are laid out before they run.
    with st.container(), st.spinner("Asking the model…"):
        result = numlens.compare(model, a, b, prompt=prompt) if model else find_example(name, prompt, pair)
    if result is None:
        st.caption("Without the model, only the example pairs have results, for the default model and prompt.")
        return
    found = result.verdict
    made_for = Provenance(found.model, prompt)
    verdict.headline(found)
    greedy_place = verdict.details(found)
    origin(f"{made_for}. {'' if found.outcome.packed else PLAIN_PASS}", recorded=model is None)

    subspaces = atlas = None
    with st.container(), guarded():
        atlas = find_atlas(made_for)
    lens_column, edit_column = st.columns([1.1, 1], gap="medium")
    lens_column.subheader("Logit lens", anchor=False)
    with edit_column:
        st.subheader("Subspace interventions", anchor=False)
        with guarded():
            subspaces = interventions.choose_subspaces(made_for)
        edits = interventions.cue_controls(usable=bool(model and subspaces))
        effect_place = st.container()
        if subspaces:
            interventions.about_subspaces(subspaces, pair)
        elif model and not made_for.find("subspaces"):
            interventions.offer_preparation(model, prompt)

    st.subheader("Heuristic neurons", anchor=False)
    st.caption(
        "The MLP neurons that pushed hardest towards the model's answer, at the second quantity's last token. The "
        "effect is a first-order estimate in nats of margin; the switch measures it. "
        + (
            "A neuron pushes by firing above or below its mean. Click one for its map."
            if atlas
            else "Until they are fitted, neurons have no labels or maps, and ablating sets them to 0."
        )
    )
    list_column, map_column = st.columns([1.6, 1], gap="medium")
    with map_column:
        ablated = neurons.ablated_neurons(model)
        ablation_place = st.container()

    edited = control_place = None
    what = ""
    with effect_place, guarded():
        if model and (any(edits.values()) or ablated):
            changed = numlens.compare(model, a, b, prompt=prompt, ablate=ablated, subspaces=subspaces, **edits)
            if edited := changed.edited:
                what = str(changed.edits)
                control_place = interventions.effect(found, edited, what)
    if edited and ablated:
        ablation_place.markdown(
            f"With all edits, the margin goes from **{found.outcome.margin:+z.2f}** to **{edited.margin:+z.2f}**."
        )
    with lens_column:
        lens_place = st.empty()
        with lens_place:
            lens.lens_chart(found, edited, what=what)
        lens.lens_notes(found, edited)
    with greedy_place:
        verdict.greedy_answer(result.greedy)
    if control_place and (control := changed.control):
        with control_place:
            interventions.control_effect(control)
        if changed.repair:
            with effect_place:
                interventions.repair_effect(changed.repair)
        with lens_place:
            lens.lens_chart(found, edited, control, what)

    with list_column, guarded():
        with st.spinner("Tracing the margin back to neurons…"):
            pushers = result.neurons
        neurons.neuron_list(pushers, ablated, live=model is not None)
        with map_column, guarded():
            if atlas and pushers:
                neurons.neuron_map(found, atlas, pushers[0])

    if pair.cues:
        st.subheader("Number against unit", anchor=False)
        parts_column, curve_column = st.columns([1.1, 1], gap="medium")
        with parts_column, guarded():
            cues.parts_panel(found)
        with curve_column, guarded():
            cues.curve_panel(found, model)


with page("Compare"):
    main()
