"""The Surrogates page: which simple account predicts a model's margins, and whether it keeps one scale."""

from contextlib import suppress
from typing import Any

import streamlit as st

from numlens.analyses.conversion.study import MOST_PAIRS
from numlens.analyses.decimals import USUAL_PAIRS
from numlens.analyses.surrogates.page import MEASURES, PRESENTER, TESTS, ScaleTest, SurrogatesOptions, decimal_studies
from numlens.analyses.surrogates.study import BOUNDARY
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.errors import NumLensError
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import DECIMALS
from numlens.ui import sweeps
from numlens.ui.frame import frame, guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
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


def pick(state: State[SurrogatesOptions], key: str, label: str, offered: list[Saved[Any]]) -> bool:
    """The picker of a view's saved results. Returns whether the form for a new one is open."""
    options = state.options
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = (options.saved_test if options.view in TESTS else options.saved).name
    row = st.container(horizontal=True, vertical_alignment="bottom")
    pick_saved(state, key, label, offered, chosen, row)
    return not public() and row.toggle("Run a new one", **state.bind("new"))


def new_test(state: State[SurrogatesOptions], test: ScaleTest, model_name: str) -> None:
    with st.container(horizontal=True):
        sweeps.choose_setting(state)
        st.number_input("Pairs", 2, MOST_PAIRS, None, placeholder="usual", width=160, **state.bind("n"))
    setting = state.options.setting
    test.check(setting, state.options.n or test.usual_pairs(setting))
    prompt = choose_prompt(state)
    model = ready_model(model_name)
    if model:
        sweeps.offer_test(state, model, prompt)


def new_decimals(state: State[SurrogatesOptions], model_name: str) -> None:
    st.number_input("Pairs", 2, MOST_PAIRS, None, placeholder=str(USUAL_PAIRS), width=160, **state.bind("n"))
    prompt = choose_prompt(state)
    recipe = Recipe(DECIMALS, state.options.seed, "balanced")
    model = ready_model(model_name)
    if model:
        n = state.options.n or USUAL_PAIRS
        sweeps.offer(model, prompt, recipe, n, then=lambda name: state.choose(decimals=name, new=None))


def choose_fit(state: State[SurrogatesOptions]) -> None:
    row = st.container(horizontal=True, gap="medium", vertical_alignment="bottom")
    row.selectbox("Measure", list(MEASURES), width=170, **state.bind("metric"))
    row.segmented_control("Margin", ["summed", "per-token"], required=True, **state.bind("target"))
    hint = f"Boundary pairs are within {BOUNDARY} decades of a tie. The surrogates are fitted again on them."
    row.segmented_control("Pairs", ["all", "boundary"], required=True, help=hint, **state.bind("subset"))
    hint = "Credits no feature set with what the two answers' lengths in tokens explain alone."
    row.toggle("Control for answer length", help=hint, **state.bind("length"))


with frame(PRESENTER.options) as state:
    options = state.options
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.header(HEADERS[options.view], anchor=False)
    top.segmented_control(
        "View", list(HEADERS), required=True, label_visibility="collapsed", **state.bind("view", n=None)
    )

    if options.view in TESTS:
        test = TESTS[options.view]
        model_name = choose_model(state, test=None, study=None, decimals=None)
        if pick(state, "test", test.store.kind.capitalize(), test.store.list()):
            with st.container(border=True), guarded():
                new_test(state, test, model_name)
    elif options.view == DECIMALS:
        model_name = choose_model(state, test=None, study=None, decimals=None)
        if pick(state, "decimals", "Study", decimal_studies()):
            with st.container(border=True), guarded():
                new_decimals(state, model_name)
    else:
        pick_study(state)
    with st.spinner("Fitting the accounts…"):
        view = PRESENTER.show(options, Served())
    head, below = view.split()
    show(head)

    if options.view == "surrogates":
        choose_fit(state)
    rest: list[Part] = [part for part in below.parts if not isinstance(part, Table)]
    if options.view in ("conversion", DECIMALS):
        side_by_side = below.only(Chart).parts[:2]
        for column, chart in zip(st.columns(2, gap="large"), side_by_side, strict=False):
            with column:
                show(chart)
        rest = [part for part in rest if part not in side_by_side]
    show(View(view.title, rest))
    with st.expander("Tables"):
        show(view.only(Table))
    with st.expander("Method"):
        st.markdown(METHODS[options.view])
