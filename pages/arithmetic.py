"""The Arithmetic page: one typed problem, the neurons that vote on its answer, and how much they explain."""

import streamlit as st

from numlens.engine.identity import describe
from numlens.neurons.catalogue import Subject, find_catalogue, recorded_catalogue, subject_of
from numlens.ui import arithmetic, catalogues
from numlens.ui.frame import guarded, page
from numlens.ui.models import choose_model, ready_model
from numlens.ui.text import finding, literal, origin


def main() -> None:
    st.header("How does the model do arithmetic?", anchor=False)
    name = choose_model()
    problem = arithmetic.type_problem(name)
    with st.container():
        model = ready_model(name)

    with st.container(), guarded():
        solution = arithmetic.recorded_solution(name, problem)
        if model:
            from numlens.arithmetic.solving import solve  # imports torch

            with st.spinner("Asking the model…"):
                solution = solve(model, problem)
        if solution is None:
            st.caption("Without the model, only the example problems have results, for the default model.")
        else:
            finding(solution.sentence)
            examples = " and ".join(problem.operator.examples.split())
            origin(f"{describe(solution.model)}. It read {problem} after {examples}.", recorded=model is None)
            for note in solution.notes:
                st.info(literal(note))
            if solution.steps:
                arithmetic.step_view(solution, arithmetic.choose_step(solution))

    task = problem.operator.task
    st.subheader(f"How much of {task} do heuristics explain?", anchor=False)
    subject = Subject(model.identity, task) if model else subject_of(name, task)
    catalogue = find_catalogue(subject) if subject else None
    with st.container():
        if catalogue is None:
            catalogues.offer_build(name, model, subject)
    catalogue = catalogue or recorded_catalogue(task)
    catalogues.origin(catalogue)
    catalogues.findings(catalogue)


with page("Arithmetic"):
    main()
