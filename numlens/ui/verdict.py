"""The top of the Compare page: the two quantities, how they were read, and the verdict."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.comparison.examples import EXAMPLES
from numlens.comparison.results import Verdict
from numlens.quantities import Pair
from numlens.quantities.summary import reading_lines
from numlens.ui.frame import linked
from numlens.ui.text import finding, literal


def _use(first: str, second: str) -> None:
    st.session_state.update(a=first, b=second)


def type_pair() -> tuple[str, str]:
    left, right = st.columns(2)
    # A link leaves out a value that equals its default, so these defaults are part of every link.
    first = left.text_input("First quantity", "110 cm", **linked("a"))
    second = right.text_input("Second quantity", "1.2 m", **linked("b"))
    chips = st.container(horizontal=True, gap="xsmall")
    for a, b in EXAMPLES:
        chips.button(literal(f"{a} vs {b}"), on_click=_use, args=(a, b))
    chips.button("⇄ Swap", on_click=_use, args=(second, first), type="tertiary")
    return first, second


def reading(pair: Pair) -> None:
    st.caption("  \n".join(map(literal, reading_lines(pair))))


def headline(verdict: Verdict) -> None:
    finding(verdict.sentence)
    st.caption(
        "The **margin** is the log-probability of the first quantity as the answer, minus that of the second, in "
        "nats: positive favours the first, and 1 nat is odds of 2.7 to 1."
    )


def details(verdict: Verdict) -> DeltaGenerator:
    """The figures under the verdict. Returns the place of the greedy answer, which may take longer."""
    outcome, cues = verdict.outcome, verdict.pair.cues
    row = st.container(horizontal=True, horizontal_alignment="distribute")

    def metric(label: str, value: str, hint: str) -> None:
        row.metric(label, value, help=hint, width="content")

    per_token = f"The published alternative, the mean log-probability a token, gives {outcome.per_token_margin:+z.2f}."
    metric("Margin", f"{outcome.margin:+z.2f}", f"Summed over each answer's tokens and its terminator. {per_token}")
    both = f"The mean of both orders, the content preference, is {outcome.content:+z.2f}."
    metric(
        "Other order",
        f"{outcome.swapped_margin:+z.2f}",
        f"The second quantity is named first; the signs keep their meaning. {both}",
    )
    metric(
        "Position bias",
        f"{outcome.position_bias:+z.2f}",
        "Half the difference of the two orders. Positive favours whichever is named first.",
    )
    first, second = outcome.probabilities
    metric(
        "Probabilities",
        f"{first:.0%} and {second:.0%}",
        f"Of the first and the second as the whole answer: {first + second:.0%} together.",
    )
    greedy = row.container(width="content")
    if cues:
        metric("Number cue", f"{cues.number:+z.2f}", "log₁₀ of the first numeral over the second, in decades.")
        metric("Unit cue", f"{cues.unit:+z.2f}", "log₁₀ of the first unit's size over the second's, in decades.")
        relation = "conflict" if cues.conflict else "agree" if cues.number and cues.unit else "one is zero"
        metric(
            "Cues", relation, f"Their sum, the Quantity Margin, is {cues.margin:+z.2f} decades. Its sign is the truth."
        )
    return greedy


def greedy_answer(text: str) -> None:
    st.metric(
        "Greedy answer",
        literal(text.strip()) or "nothing",
        help="What the model writes, taking its likeliest token each time.",
        width="content",
    )
