"""The Subspaces page: where the decision is made, and which causal account of it holds."""

from typing import Any

import streamlit as st

from numlens.comparison.examples import recorded_examples
from numlens.comparison.provenance import Provenance
from numlens.store import tasks
from numlens.subspaces import findings, library
from numlens.ui import subspace_files, subspace_findings, subspace_studies, subspace_training
from numlens.ui.frame import guarded, linked, page
from numlens.ui.models import choose_model, ready_model
from numlens.ui.prompts import choose_prompt

STUDIES: dict[str, Any] = {
    "rivals": (findings.Rivals, subspace_findings.rivals, subspace_studies.rivals),
    "where": (findings.Maps, subspace_findings.maps, subspace_studies.maps),
    "layers": (findings.Scan, subspace_findings.scan, subspace_studies.scan),
    "transfer": (findings.Transfer, subspace_findings.transfer, subspace_studies.transfer),
}

with page("Subspaces"):
    st.header("Which variables does the model compare?", anchor=False)
    view = st.segmented_control(
        "View",
        [*STUDIES, "repair", "train", "saved"],
        default="rivals",
        required=True,
        label_visibility="collapsed",
        **linked("view"),
    )
    result_place = st.container()
    model = ready_model(choose_model())
    prompt = choose_prompt()
    running = Provenance(model.identity, prompt) if model else None
    # A model that has no result of its own yet shows the recorded one, which names its model.
    candidates = [*filter(None, [running]), recorded_examples()[0].made_for]
    prepared = next(filter(None, map(library.prepared, candidates)), None)

    if view in STUDIES:
        shape, show, form = STUDIES[view]
        with result_place, guarded():
            show(*findings.latest(shape, *candidates))
        key = subspace_training.job_key(view, running)
        task = tasks.find(key)
        with st.expander("Compute it for the running model", expanded=bool(task and (task.running or task.error))):
            if subspace_training.can_run(model):
                form(model, prompt, key)
    elif view == "repair" and prepared:
        with result_place:
            subspace_findings.repair(prepared)
    elif view == "saved":
        subspace_files.browse(running, prepared)
    elif subspace_training.can_run(model) and model:
        subspace_training.train(model, prompt)
