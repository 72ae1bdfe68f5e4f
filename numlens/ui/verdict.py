"""The top of the Compare page: the two quantities, the example pairs, the verdict, and where it came from."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.compare import view as views
from numlens.analyses.compare.examples import Texts, chosen_errors, example_pairs, was_chosen
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.page import origin_of
from numlens.analyses.compare.shown import ShownPair
from numlens.engine.identity import brief_name
from numlens.errors import InputError
from numlens.ui import work
from numlens.ui.state import State
from numlens.ui.text import collected, collecting, literal, show
from numlens.views.view import Finding, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

_CSS = f"<style>{Path(__file__).with_name('compare.css').read_text()}</style>"
#: About the tokens of a pair's two orders, and the time above which the typed order is worth a pass of its own.
_PAIR_TOKENS = 36
_SLOW_SECONDS = 1.0


def example_buttons(state: State[Any], **reset: Any) -> None:
    """The model's example pairs, with those that were chosen for being errors set apart."""
    chosen = list(chosen_errors(state.options.model))
    others = [texts for texts in example_pairs(state.options.model) if texts not in chosen]

    def buttons(pairs: list[Texts]) -> None:
        for a, b in pairs:
            st.button(literal(f"{a} vs {b}"), on_click=state.choose, kwargs={"a": a, "b": b} | reset)

    with st.container(horizontal=True, gap="xxsmall", vertical_alignment="center", key="nl-examples"):
        if chosen:
            hint = (
                "Chosen because this model gets them wrong in both orders. The Behaviour page says how often it errs."
            )
            st.caption("Chosen errors", width="content", help=hint)
            buttons(chosen)
        st.caption("Others" if chosen else "Examples", width="content")
        buttons(others)


def _swap_button(state: State[Any], row: DeltaGenerator) -> None:
    def swap() -> None:
        state.choose(a=state.current("b"), b=state.current("a"))

    row.button("⇄ Swap", on_click=swap, type="tertiary")


def type_pair(state: State[Any]) -> None:
    """Plain fields for the options `a` and `b`."""
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="nl-pair")
    row.text_input("First quantity", **state.bind("a"))
    _swap_button(state, row)
    row.text_input("Second quantity", **state.bind("b"))
    example_buttons(state)


def _opening_words(options: CompareOptions) -> str:
    try:
        prompt = options.asked
    except InputError:  # the template's own field says why
        return "Which one,"
    return f"Which is {prompt.polarity}," if prompt.directed else "Which one,"


def question(state: State[CompareOptions]) -> None:
    """The two fields, as the blanks of the question."""
    st.html(_CSS)
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="nl-question")
    row.header(_opening_words(state.options), anchor=False, width="content")
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    row.text_input("First quantity", placeholder="such as 4500 g", **hidden, **state.bind("a", check=None))
    row.markdown("or", width="content")
    row.text_input("Second quantity", placeholder="such as 3 kg", **hidden, **state.bind("b", check=None))
    row.markdown("?", width="content")
    _swap_button(state, row)
    example_buttons(state, check=None)


def answer(state: State[CompareOptions], model: "Model | None") -> ShownPair:
    """The verdict's sentence, and a line that opens on what made it. A slow model says the typed order's first."""
    sentence_place = st.empty()
    below = st.container(gap="xsmall")

    def say(sentence: str) -> None:
        with sentence_place:
            show(Finding(sentence))

    is_slow = model is not None and model.seconds_for(_PAIR_TOKENS) > _SLOW_SECONDS
    with st.container(key="nl-asking"), st.spinner("Asking the model…"), work.progress_here() as progress:
        shown = ShownPair.of(state.options, model, progress=progress, early=say if is_slow else None)
    if shown.verdict is None:
        with sentence_place:
            show(views.reading_note(shown.pair))
        return shown
    say(shown.verdict.sentence)
    with below:
        _provenance(state, shown)
        if shown.pair.notes:
            st.caption(literal(" ".join(shown.pair.notes)))
    return shown


def _provenance(state: State[CompareOptions], shown: ShownPair) -> None:
    verdict = shown.verdict
    assert verdict
    origin = origin_of(shown)
    reading = views.reading_note(shown.pair)
    line = f"{'Recorded result from' if origin.recorded else 'Computed by'} {brief_name(verdict.model.name)}"
    if was_chosen(verdict):
        line += ", on a pair that was chosen because it errs"
    fold = st.expander(literal(line), type="compact", **state.bind("details"))
    if not state.options.details:
        collected().parts += [origin, reading]
        return
    with fold:
        show(origin)
        show(reading)
        st.caption(literal(views.MARGIN))
        with collecting(View("")):  # the balance gives these to the page's view
            show(views.margins(verdict.outcome, shown.effect()))
        if shown.result:
            show(views.details(verdict, shown.result.greedy))
