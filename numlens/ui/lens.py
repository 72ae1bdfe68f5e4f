"""The logit lens on the Compare page."""

import pandas as pd
import streamlit as st

from numlens import figures
from numlens.comparison.results import Control, Outcome, Verdict, visible
from numlens.ui.text import chart, literal, table


def lens_chart(verdict: Verdict, edited: Outcome | None = None, control: Control | None = None) -> None:
    names = verdict.pair.first.text, verdict.pair.second.text
    chart(
        figures.lens(verdict.outcome.lens, edited.lens if edited else None, control, names),
        "lens-control" if control else "lens",
    )


def lens_notes(verdict: Verdict, edited: Outcome | None) -> None:
    outcome = verdict.outcome
    first, second = (literal(visible(token)) for token in outcome.decision_tokens)
    shared = f"After “{literal(visible(outcome.shared_text))}”, the" if outcome.shared_text else "The"
    st.caption(
        f"Each layer is read as if it were the last. {shared} answers part at the **decision token**: “{first}” or "
        f"“{second}”. The last bar ({outcome.lens[-1].margin:+.2f}) and the later tokens "
        f"({outcome.remainder:+.2f}) make up the margin."
    )
    with st.expander("Top tokens by layer"):
        rows = pd.DataFrame(
            {
                "layer": row.layer,
                "margin": row.margin,
                **({"edited": edited.lens[row.layer].margin} if edited else {}),
                "other order": row.swapped_margin,
                "top tokens": "   ".join(f"{visible(token)} ({p:.2f})" for token, p in row.top),
            }
            for row in outcome.lens
        )
        table(rows, "lens")
