"""The Subspaces page: where the decision is made, which causal account of it holds, and whether the model uses it."""

from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any

import streamlit as st

from numlens.analyses.subspaces import page
from numlens.analyses.subspaces.findings import Rivals
from numlens.analyses.subspaces.library import STUDY_OF_VIEW
from numlens.analyses.subspaces.page import PRESENTER, VIEWS, SubspacesOptions
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.errors import NumLensError
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Subspaces
from numlens.task.provenance import Provenance
from numlens.ui import inside, subspace_jobs
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.views.view import Chart, Part, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

Page = State[SubspacesOptions]

UPLOAD = "subspaces-upload"
REFUSAL = "subspaces-refusal"
LABELS = {"random": "random weights", "use": "used or usable"}
#: These follow a note of their own. The other tables fold away.
OPEN_TABLES = ("disputes", "decoding")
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


def add_uploaded(state: Page, model: "Model | None") -> None:
    """Save a shared file and show it. It must fit the running model."""
    upload = st.session_state[UPLOAD]
    if not upload:
        return
    try:
        subspaces = Subspaces.from_bytes(upload.getvalue(), upload.name)
        if model:
            subspaces.about.made_for.require(Provenance(model.identity, state.options.asked), upload.name)
        state.choose(subspaces=subspace_library.keep(subspaces))
    except NumLensError as error:  # shown later: a callback draws at the top, which would close the popover
        st.session_state[REFUSAL] = str(error)


def pick(state: Page, model: "Model | None") -> None:
    """The widgets that choose which result the view shows, and of which cue."""
    options = state.options
    shown = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        shown = page.chosen(options)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if shown and options.view in ("where", "use"):
        result = shown.load()
        bound = state.bind("cue", page.shown_cue(options, result))
        row.segmented_control("Cue", page.cues_of(result), required=True, **bound)

    offered = page.offered(options)
    name = next((saved.name for saved in offered if shown and saved.path == shown.path), None)
    if options.view in STUDY_OF_VIEW:
        if len(offered) > 1 or options.finding:
            pick_saved(state, "finding", "Result", offered, name, row)
    else:
        pick_saved(state, "subspaces", "Subspaces", offered, name, row)

    if options.view == "saved" and not public():
        row.popover("Open a shared file").file_uploader(
            "Subspaces that were shared with you", key=UPLOAD, on_change=add_uploaded, args=(state, model)
        )
    with st.container():
        refusal = st.session_state.pop(REFUSAL, None)
        if refusal:
            st.error(literal(refusal))


def offer_uses(saved: Saved[Subspaces], repair: bool) -> None:
    label = "Try it on Compare" if repair else "Drive the dials on Compare"
    file_name = f"{subspace_library.name_of(saved.load())}.safetensors"
    row = st.container(horizontal=True)
    row.link_button(label, f".{page.compare_link(saved, repair)}", type="primary")
    row.download_button("Download to share", saved.path.read_bytes, file_name, on_click="ignore")


def choose_rival(state: Page, rivals: Rivals) -> None:
    names = [rival.hypothesis for rival in rivals.rivals]
    chosen = state.options.rival if state.options.rival in names else names[0]
    st.selectbox("Beside its controls", names, width=300, **state.bind("rival", chosen))


def show_abreast(parts: list[Part]) -> None:
    for part, column in zip(parts, st.columns(len(parts)), strict=True):
        with column:
            show(part)


def draw(state: Page, saved: Saved[Any] | None, view: View) -> None:
    """In the maps and the scan, figures that follow one another stand side by side."""
    result = saved.load() if saved else None
    folded = [part for part in view.parts if isinstance(part, Table) and part.name not in OPEN_TABLES]
    unfolded = [part for part in view.parts if part not in folded]
    for are_charts, run in groupby(unfolded, lambda part: isinstance(part, Chart)):
        parts = list(run)
        if are_charts and state.options.view in ("where", "layers"):
            show_abreast(parts)
            continue
        if isinstance(result, Rivals) and isinstance(parts[0], Chart) and parts[0].name == "controls":
            choose_rival(state, result)
        with st.container():
            for part in parts:
                show(part)
    if saved and isinstance(result, Subspaces):
        offer_uses(saved, repair=state.options.view == "repair")
    if folded:
        with st.expander("Tables"):
            show(View(view.title, [*folded]))
    if "controls" in view:
        with st.expander("What the hypotheses and the controls mean"):
            st.markdown(METHOD)


def main(state: Page) -> None:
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
    if options.view in inside.VIEWS:
        inside.VIEWS[options.view](state)
        return
    choices_place = st.container()
    result_place = st.container()
    name = choose_model(state, finding=None, subspaces=None)
    choose_prompt(state)
    model = ready_model(name)
    with choices_place, guarded():
        if options.view == "train":
            subspace_jobs.form(state, model)
        else:
            pick(state, model)
    with result_place, guarded():
        saved = PRESENTER.compute(options, Served())
        draw(state, saved, PRESENTER.view(options, saved))
    if options.view in (*STUDY_OF_VIEW, "use"):
        with st.expander("Compute it for the running model", expanded=subspace_jobs.started(options, model)), guarded():
            subspace_jobs.form(state, model)


with frame(SubspacesOptions) as page_state:
    main(page_state)
