"""The Subspaces page: where the decision is made, which causal account of it holds, and whether the model uses it."""

from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

import streamlit as st

from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.findings import Rivals
from numlens.analyses.subspaces.page import PRESENTER, STUDIES, VIEWS, SubspacesOptions
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Subspaces
from numlens.task.provenance import Provenance
from numlens.ui import subspace_jobs
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.views.options import link_to
from numlens.views.view import Chart, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

UPLOAD, REFUSAL = "subspaces-upload", "subspaces-refusal"
LABELS = {"random": "random weights", "use": "used or usable"}
METHOD = """
A **hypothesis** names the variables that the model holds apart. Distributed alignment search, **DAS**, learns a
subspace for each. Four give the exact answer: the **two cues** (the numerals' ratio and the units' ratio), the **two
globals** (one size for each quantity), the **four primitives** (each numeral and unit), and the **number** cue **and
two units**. The **rule of thumb** has no single scale: the larger unit wins, unless the other numeral is over 100 times
as large. **Near ties** are swaps that leave the quantities within a factor of two.

In **decimals**, a fraction is read as digits and a length: .11 is 11 hundredths. **Digits and length** together, and
the **true difference**, give the exact answer. By **whole numbers** and by **longer wins**, 9.11 is above 9.9.

- **No edit**, **random subspaces** and **DAS on shuffled labels** should stay near 0.5, the dotted line.
- **Judged by true labels**, the shuffled training can score more. Its loss is lowest where the model is unsure, and a
  partial swap makes it so. This is what training reaches without labels.
- **Probe directions** and their **principal components** swap where a variable can be read. A low score means that
  the model does not use it there.
- **DAS on an unrelated variable** learns to answer by whether the second numeral's leading digit is odd. What it
  reaches, DAS can wire up unaided.
- **Sign-inverted edits** move away from the source, and should not give its answer.
- **Swapped alone** changes one variable and keeps the base's others. Chance is 0.5 here too.
- **A cue's sign** is what answering by that cue alone would score: 0.67 on a balanced set, and far more for the unit
  on a **natural** one.
"""


def add_uploaded(state: State[SubspacesOptions], model: "Model | None") -> None:
    """A shared file must fit the running model."""
    if upload := st.session_state[UPLOAD]:
        try:
            subspaces = Subspaces.from_bytes(upload.getvalue(), upload.name)
            if model:
                subspaces.about.made_for.require(Provenance(model.identity, state.options.asked), upload.name)
            state.choose(subspaces=subspace_library.keep(subspaces))
        except NumLensError as error:  # shown later: a callback draws at the top, which would close the popover
            st.session_state[REFUSAL] = str(error)


def pick(state: State[SubspacesOptions], model: "Model | None") -> None:
    """Which result the view shows, and of which cue."""
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if options.view in ("where", "use"):
        with suppress(NumLensError):  # the page says why, and another can still be picked
            row.segmented_control("Cue", options.cues, required=True, **state.bind("cue", options.shown_cue))
    if options.view not in STUDIES:
        offered = [options.prepared, *subspace_library.list_subspaces()]
        pick_saved(state, "subspaces", "Subspaces", offered, options.subspaces or subspace_library.PREPARED, row)
    elif len(own := options.own(library.findings_of(options.study_name).list())) > 1 or options.finding:
        pick_saved(state, "finding", "Result", own, options.finding or own[0].name, row)
    if options.view == "saved" and not public():
        row.popover("Open a shared file").file_uploader(
            "Subspaces that were shared with you", key=UPLOAD, on_change=add_uploaded, args=(state, model)
        )
    with st.container():
        if refusal := st.session_state.pop(REFUSAL, None):
            st.error(literal(refusal))


def offer_uses(options: SubspacesOptions, found: Subspaces) -> None:
    name = options.subspaces if options.view != "train" else subspace_library.name_of(found)
    label, edit = (
        ("Try it", {"repair": "true"}) if options.view == "repair" else ("Drive the dials", {"unit_shift": "2"})
    )
    a, b = ("110 cm", "1.2 m") if any(found.about.units) else ("9.11", "9.9")
    link = link_to("Compare", found.about.made_for, a=a, b=b, subspaces=name, **edit)
    path = options.but(view="saved", subspaces=name).saved.path
    row = st.container(horizontal=True)
    row.link_button(f"{label} on Compare", f".{link}", type="primary")
    row.download_button(
        "Download to share", path.read_bytes, f"{subspace_library.name_of(found)}.safetensors", on_click="ignore"
    )


def draw(state: State[SubspacesOptions], found: object, view: View) -> None:
    """Figures that follow one another stand side by side, and tables without a note of their own fold away."""
    folded = [part for part in view.parts if isinstance(part, Table) and part.name not in ("disputes", "decoding")]
    for is_chart, run in groupby((part for part in view.parts if part not in folded), lambda p: isinstance(p, Chart)):
        parts = list(run)
        if isinstance(found, Rivals) and isinstance(parts[0], Chart) and parts[0].name == "controls":
            names = [rival.hypothesis for rival in found.rivals]
            chosen = state.options.rival if state.options.rival in names else names[0]
            st.selectbox("Beside its controls", names, width=300, **state.bind("rival", chosen))
        abreast = is_chart and state.options.view in ("where", "layers")
        for part, place in zip(
            parts, st.columns(len(parts)) if abreast else [st.container()] * len(parts), strict=True
        ):
            with place:
                show(part)
    if isinstance(found, Subspaces):
        offer_uses(state.options, found)
    if folded:
        with st.expander("Tables"):
            show(View(view.title, [*folded]))
    if "controls" in view:
        with st.expander("What the hypotheses and the controls mean"):
            st.markdown(METHOD)


with frame(SubspacesOptions) as state:
    options = state.options
    st.header("Which variables does the model compare?", anchor=False)
    st.segmented_control(
        "View",
        VIEWS,
        format_func=lambda name: LABELS.get(name, name),
        required=True,
        label_visibility="collapsed",
        **state.bind("view", finding=None),
    )
    above, result_place = st.container(), st.container()
    name = choose_model(state, finding=None, subspaces=None)
    choose_prompt(state)
    model = ready_model(name)
    with above, guarded():
        if options.view == "train":
            subspace_jobs.form(state, model)
        else:
            pick(state, model)
    with result_place, guarded():
        found = PRESENTER.compute(options, Served())
        draw(state, found, PRESENTER.view(options, found))
    if options.view in (*STUDIES, "use"):
        with st.expander("Compute it for the running model", expanded=subspace_jobs.started(options, model)), guarded():
            subspace_jobs.form(state, model)
