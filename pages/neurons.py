"""The Neurons page: the neurons that a task depends on, their rules, and what happens without them."""

import streamlit as st

from numlens.neurons.catalogue import COMPARISON, TASKS, Subject, find_catalogue, recorded_catalogue, subject_of
from numlens.ui import catalogues
from numlens.ui.frame import guarded, linked, page
from numlens.ui.knockouts import knockout_panel
from numlens.ui.models import choose_model, ready_model
from numlens.ui.neuron_view import choose_neuron, neuron_view
from numlens.ui.prompts import choose_prompt
from numlens.ui.text import finding


def main() -> None:
    st.header("Which neurons does the model rely on?", anchor=False)
    task = st.pills(
        "Task",
        TASKS,
        default=COMPARISON,
        required=True,
        label_visibility="collapsed",
        on_change=catalogues.forget_choices,
        **linked("task"),
    )
    name = choose_model()
    with st.container():
        model = ready_model(name)
    prompt = choose_prompt() if task == COMPARISON else None
    subject = catalogue = None
    with st.container(), guarded():
        subject = Subject(model.identity, task, prompt) if model else subject_of(name, task, prompt)
        catalogue = find_catalogue(subject) if subject else None
    if catalogue is None:
        with st.container():
            catalogues.offer_build(name, model, subject)
        if subject and st.query_params.get("neuron"):  # a link to this model's neuron must not show another model's
            neuron_view(subject, None, model, *choose_neuron(None))
            return
        catalogue, model = recorded_catalogue(task), None

    finding(catalogue.sentence)
    catalogues.origin(catalogue)
    neuron_column, list_column = st.columns([1, 1.1], gap="large")
    neuron = rule = None
    with neuron_column, guarded():
        layer, index = choose_neuron(catalogue)
        row = neuron_view(catalogue.about.subject, catalogue, model, layer, index)
        neuron, rule = f"{layer}.{index}", None if row is None else catalogue.rule_of(row)
    with list_column, guarded():
        catalogues.browse(catalogue)

    if neuron:
        st.subheader("Knock them out", anchor=False)
        with st.container(), guarded():
            knockout_panel(model, catalogue, neuron, rule)
    st.subheader("How much do they explain?", anchor=False)
    catalogues.findings(catalogue)


with page("Neurons"):
    main()
