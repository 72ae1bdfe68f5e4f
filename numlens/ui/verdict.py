"""The two quantities at the top of a page: their fields, the example pairs, and how they were read."""

from typing import Any

import streamlit as st

from numlens.analyses.compare.examples import Texts, chosen_errors, example_pairs
from numlens.analyses.compare.page import reading_note
from numlens.quantities import Pair
from numlens.ui.state import State
from numlens.ui.text import literal, show


def example_buttons(state: State[Any], **reset: Any) -> None:
    """The model's example pairs, with those that were chosen for being errors set apart."""
    chosen = chosen_errors(state.options.model)
    others = [texts for texts in example_pairs(state.options.model) if texts not in chosen]
    groups: dict[str, list[Texts]] = {"Chosen errors": list(chosen), "Others" if chosen else "Examples": others}
    hint = "Chosen because this model gets them wrong in both orders. The Behaviour page says how often it errs."
    with st.container(horizontal=True, gap="xxsmall", vertical_alignment="center", key="nl-examples"):
        for title, pairs in groups.items():
            if pairs:
                st.caption(title, width="content", help=None if pairs is others else hint)
            for a, b in pairs:
                st.button(literal(f"{a} vs {b}"), on_click=state.choose, kwargs={"a": a, "b": b} | reset)


def type_pair(state: State[Any], **reset: Any) -> Texts:
    """For the options `a` and `b`. A new pair also sets those in `reset`."""

    def swap() -> None:
        state.choose(a=state.current("b"), b=state.current("a"), **reset)

    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="nl-pair")
    row.text_input("First quantity", **state.bind("a", **reset))
    row.button("⇄ Swap", on_click=swap, type="tertiary")
    row.text_input("Second quantity", **state.bind("b", **reset))
    example_buttons(state, **reset)
    return state.options.a, state.options.b


def reading(pair: Pair) -> None:
    show(reading_note(pair))
