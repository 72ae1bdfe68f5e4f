"""The Surrogates page: which simple account predicts a model's margins, and whether it keeps one scale."""

from contextlib import suppress

import streamlit as st

from numlens.analyses.conversion.study import MOST_PAIRS
from numlens.analyses.surrogates.page import MEASURES, PRESENTER, TESTS, decimal_studies
from numlens.analyses.surrogates.study import BOUNDARY
from numlens.core.home import public
from numlens.errors import NumLensError
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import DECIMALS
from numlens.ui import sweeps
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import pick_saved
from numlens.ui.studies import pick_study
from numlens.ui.text import show
from numlens.views.view import Chart, Part, Table, View

HEADERS = {
    "surrogates": "What predicts the model's margin?",
    "conversion": "One scale, or none?",
    "spelling": "Does the spelling matter?",
    DECIMALS: "9.11 or 9.9?",
}
METHODS = {
    "surrogates": """
A **surrogate** is a ridge regression from simple features of a pair to the model's margin, scored by
five-fold cross-validation. For `r1 u1` against `r2 u2`, with logs to base 10:

- **two cues**: log r1 − log r2 (number), and the same for the units' sizes (unit)
- **Quantity Margin**: their sum, the true difference
- **primitives**: the four logs apart
- **globals**: each quantity's own log size
- **converted values**: both quantities in the smaller of the two units

Each comes as it is, as **signs** alone, and **thresholded** at every whole decade. A longer answer costs more, so
with the control for **answer length** an R² is the gain over length alone, as a share of what length leaves.

The **exchange rate** is the ρ for which a curve of *number cue + ρ × unit cue* best fits the margin. Exact conversion
gives 1. Another rate, or a gain from the cues, rules that out. The conversion view tests whether any one scale fits.
""",
    "conversion": """
Tournaments of six quantities are asked in both orders. Each account predicts them from fits that saw none of their
numerals:

- **exact**: a rising curve of the true difference
- **own scale**: the same, of one number for each quantity: a bent numeral plus a learned size of its unit
- **two cues**: a curve of the numerals' ratio plus a curve of the units'
- **gated**: the numerals' weight depends on which units meet
- the **ceiling** is a free model. No account is named while it clearly predicts more.

On one scale a larger numeral never lowers the margin, and no three quantities go in a **circle**, A > B > C > A. The
**choices**, which are the margins' signs, get a verdict of their own. Margins are logit differences at the decision
token, averaged over both orders.
""",
    "spelling": """
Each pair is written in every combination of its family's units, so its truth never changes. A pair's mean margin over
its spellings is the **values'** part of the variance, and what is left around that mean is the **spelling's**.
""",
    DECIMALS: """
Two decimals with one whole part differ in three variables, each first minus second:

- the **true difference**: 9.11 − 9.9 = −0.79
- the **whole-number cue**: the fractions' digits read as whole numbers, log 11 − log 9
- the **length cue**: how many digits each fraction has, 2 − 1

The margin, averaged over both orders, is fitted to the three signs and to the true difference's size. A **weight** is
the mean number of nats that a variable adds for the side it favours. The length's includes what a longer answer costs
in tokens. Choose the setting *decimals* on Subspaces, or the task *decimals* on Neurons, to look for them inside.
""",
}

with frame(PRESENTER.options) as state:
    options = state.options
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header(HEADERS[options.view], anchor=False)
    bound = state.bind("view", test=None, n=None, study=None)
    top.segmented_control("View", list(HEADERS), required=True, label_visibility="collapsed", **bound)

    test = TESTS.get(options.view)
    if test:
        name = choose_model(state, test=None, study=None)
        chosen = None
        with suppress(NumLensError):  # the page says why, and another can still be picked
            chosen = options.saved_test.name
        row = st.container(horizontal=True, vertical_alignment="bottom")
        pick_saved(state, "test", test.store.kind.capitalize(), test.store.list(), chosen, row)
        if not public() and row.toggle("Run a new one", **state.bind("new")):
            with st.container(border=True), guarded():
                with st.container(horizontal=True):
                    sweeps.choose_setting(state)
                    st.number_input("Pairs", 2, MOST_PAIRS, None, placeholder="usual", width=160, **state.bind("n"))
                prompt = choose_prompt(state)
                model = ready_model(name)
                if model:
                    sweeps.offer_test(state, model, prompt)
    elif options.view == DECIMALS:
        name = choose_model(state, study=None)
        chosen = None
        with suppress(NumLensError):
            chosen = options.saved.name
        row = st.container(horizontal=True, vertical_alignment="bottom")
        pick_saved(state, "study", "Study", decimal_studies(), chosen, row)
        if not public() and row.toggle("Run a new one", **state.bind("new")):
            with st.container(border=True), guarded():
                st.number_input("Pairs", 2, MOST_PAIRS, None, placeholder="90", width=160, **state.bind("n"))
                prompt = choose_prompt(state)
                recipe = Recipe(DECIMALS, options.seed, "balanced")
                model = ready_model(name)
                if model:
                    sweeps.offer(model, prompt, recipe, options.n or 90, then=lambda n: state.choose(study=n, new=None))
    else:
        pick_study(state)
    with st.spinner("Fitting the accounts…"):
        view = PRESENTER.show(options, Served())
    head, below = view.split()
    show(head)
    rest: list[Part] = [part for part in below.parts if not isinstance(part, Table)]

    if options.view == "surrogates":
        row = st.container(horizontal=True, gap="medium", vertical_alignment="bottom")
        row.selectbox("Measure", list(MEASURES), width=170, **state.bind("metric"))
        row.segmented_control("Margin", ["summed", "per-token"], required=True, **state.bind("target"))
        hint = f"Boundary pairs are within {BOUNDARY} decades of a tie. The surrogates are fitted again on them."
        row.segmented_control("Pairs", ["all", "boundary"], required=True, help=hint, **state.bind("subset"))
        hint = "Credits no feature set with what the two answers' lengths in tokens explain alone."
        row.toggle("Control for answer length", help=hint, **state.bind("length"))
    if options.view == "conversion":
        for column, figure in zip(st.columns(2, gap="large"), rest[:2], strict=True):
            with column:
                show(figure)
        show(View(view.title, rest[2:]))
    elif options.view == DECIMALS:
        for column, figure in zip(st.columns(2, gap="large"), view.only(Chart).parts, strict=False):
            with column:
                show(figure)
        show(View(view.title, [part for part in rest if not isinstance(part, Chart)]))
    else:
        show(View(view.title, rest))
    with st.expander("Tables"):
        show(view.only(Table))
    with st.expander("Method"):
        st.markdown(METHODS[options.view])
