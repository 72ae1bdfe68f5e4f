"""The Compare page's first panel: the logit lens, where the answers part or at any token of the prompt."""

import streamlit as st

from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.panels import layers_view
from numlens.analyses.compare.shown import ShownPair
from numlens.analyses.compare.token_lens import PromptTokens
from numlens.task.results import visible
from numlens.ui.frame import apart, guarded, let_draw
from numlens.ui.panel_parts import folded_tables, lead
from numlens.ui.state import State
from numlens.ui.text import show
from numlens.views.links import FILES
from numlens.views.options import link_to
from numlens.views.view import Chart, Note

#: The part of the page that a dial draws again.
PART = "lens"
_PARTING = "Read at another token…"
_ALL = "all"


def draw(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.result
    tokens = shown.result.prompt_tokens
    if tokens:
        with st.container(key="nl-lens-token"):
            _choose_token(state, tokens, live=shown.model is not None)
    with st.container(key="nl-lens", gap="xsmall"):
        if state.options.lens is None:
            apart(PART, state, lambda now: _lens(shown.under(now.options)))
        else:
            with guarded(), st.spinner("Reading every layer…"):
                _lens(shown)
    if shown.prompt.think:
        link = link_to("Behaviour", shown.result.made_for, view="thinking")
        st.page_link(FILES[link.page], label="Does thinking mend wrong answers? →", query_params=link.query)


def _choose_token(state: State[CompareOptions], tokens: PromptTokens, live: bool) -> None:
    """The question's own tokens are listed. Any other, as in the worked examples, is typed as its index."""
    labels = {_ALL: "Every token of the question"}
    labels |= {str(position): f"Token {position}: {visible(tokens.texts[position])}" for position in tokens.question}
    chosen = state.options.lens
    offered = list(dict.fromkeys([*labels, *filter(None, [chosen])]))
    st.selectbox(
        "Read the lens at",
        offered,
        index=None,
        format_func=lambda value: labels.get(value, value),
        placeholder=_PARTING,
        accept_new_options=live,
        label_visibility="collapsed",
        **state.bind("lens"),
    )


def _lens(shown: ShownPair) -> None:
    if shown.edits:
        let_draw()  # the balance goes first, since a browser takes much longer over a figure
    view = layers_view(shown)
    lead(view.sentence)
    show(view.only(Chart, Note))
    folded_tables("As a table", view)
