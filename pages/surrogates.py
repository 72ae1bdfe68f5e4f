"""The Surrogates page: which simple account predicts a model's margins."""

import streamlit as st

from numlens.comparison.surrogates import BOUNDARY
from numlens.present.surrogates import MEASURES, PRESENTER
from numlens.ui.frame import frame
from numlens.ui.models import Served
from numlens.ui.studies import pick_study
from numlens.ui.text import show
from numlens.views.view import Chart, Finding, Note, Origin, Table

with frame(PRESENTER.options) as state:
    st.header("What predicts the model's margin?", anchor=False)
    pick_study(state)
    with st.spinner("Fitting the surrogates…"):
        view = PRESENTER.show(state.options, Served())
    show(view.only(Origin, Finding))

    row = st.container(horizontal=True, gap="medium", vertical_alignment="bottom")
    row.selectbox("Measure", list(MEASURES), width=170, **state.bind("metric"))
    row.segmented_control("Margin", ["summed", "per-token"], required=True, **state.bind("target"))
    hint = f"Boundary pairs are within {BOUNDARY} decades of a tie. The surrogates are fitted again on them."
    row.segmented_control("Pairs", ["all", "boundary"], required=True, help=hint, **state.bind("subset"))
    hint = "Gives every fit the difference of the two answers' lengths in tokens."
    row.toggle("Control for answer length", help=hint, **state.bind("length"))

    show(view.only(Note, Chart))
    with st.expander("Table"):
        show(view.only(Table))
    with st.expander("Method"):
        st.markdown(
            """
A **surrogate** is a ridge regression from simple features of a pair to the model's margin, scored by
five-fold cross-validation. For `r1 u1` against `r2 u2`, with logs to base 10:

- **two cues**: log r1 − log r2 (number), and the same for the units' sizes (unit)
- **Quantity Margin**: their sum, the true difference
- **primitives**: the four logs apart
- **globals**: each quantity's own log size, as a converting model would hold it
- **converted values**: both quantities in the smaller of the two units

Each comes as it is, as **signs** alone, and **thresholded** at every whole decade.

The **exchange rate** is the ρ for which a curve of *number cue + ρ × unit cue* best fits the margin.
A model that converts has 1, though a rate of 1 does not prove that it converts.
"""
        )
