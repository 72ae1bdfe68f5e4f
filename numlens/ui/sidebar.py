"""Choose the model and the prompt."""

import os
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.comparison.prompts import MAX_THINK_TOKENS, NAMES, Prompt
from numlens.engine.identity import LISTED_MODELS, SHORT_NAMES, brief_name, hub_name
from numlens.present.options import OWN_TEMPLATE, PromptOptions, chosen_prompt
from numlens.store.home import public
from numlens.ui.state import State, served_model
from numlens.ui.text import literal


def offered_models() -> list[str]:
    """The short names, the model that the app was started with, and the other listed ones."""
    shipped_names = {one.hub_name for one in SHORT_NAMES.values()}
    others = [name for name in LISTED_MODELS if name not in shipped_names]
    return list(dict.fromkeys(filter(None, [*SHORT_NAMES, os.environ.get("NUMLENS_MODEL"), *others])))


def shown_name(name: str) -> str:
    return name if os.path.isabs(name) else brief_name(name)  # noqa: PTH117


def choose_model(
    state: State[Any], place: DeltaGenerator = st.sidebar, label: str = "Model", side: str = "", /, **reset: Any
) -> str:
    """`side` goes before each name in the link. A new model starts from the prompt that suits it."""
    name, names = getattr(state.options, f"{side}model"), offered_models()
    reset |= {key: None for key in (f"{side}examples", f"{side}any_ending") if key in state.kind.model_fields}
    hint = "Choose a listed model" + (
        "." if public() else ", or type any causal language model's hub name, NAME@REVISION or folder."
    )
    place.selectbox(
        label,
        list(dict.fromkeys([*names, name])),
        format_func=shown_name,
        accept_new_options=not public(),
        help=f"{hint} The Models page has their sizes.",
        **state.bind(f"{side}model", **reset),
    )
    why = "" if side or "model" in st.query_params else served_model()[1]
    place.caption(literal(f"{hub_name(name)}{'. ' * bool(why)}{why}"))
    return str(name)


def choose_prompt(state: State[Any], place: DeltaGenerator = st.sidebar, side: str = "") -> Prompt:
    """Raises `InputError` for a template that cannot be used."""
    chosen = {name: getattr(state.options, side + name) for name in PromptOptions.model_fields}
    usual = chosen_prompt(chosen["model"], chosen | {"prompt": "larger", "own_examples": "", "chat": False, "think": 0})
    named = Prompt.named("larger" if chosen["prompt"] == OWN_TEMPLATE else chosen["prompt"])
    plain: dict[str, Any] = dict.fromkeys((f"{side}chat", f"{side}think"))
    with place:
        st.selectbox("Prompt", [*NAMES, OWN_TEMPLATE], **state.bind(f"{side}prompt", **plain))
        hint = "Put solved comparisons of masses, volumes and times before the question. Small models need them."
        st.toggle("Worked examples", help=hint, **state.bind(f"{side}examples", usual.examples))
        hint = "Score an answer with every token that ends the quantity, such as a full stop, not with one ending."
        st.toggle("Any ending", help=hint, **state.bind(f"{side}any_ending", usual.terminator is None))
        if chosen["prompt"] != OWN_TEMPLATE:
            st.caption(literal(named.template))
        else:
            hint = "{q1} and {q2} stand for the two quantities. The model's answer follows the template."
            st.text_area("Template", help=hint, **state.bind(f"{side}template"))
            st.radio("It asks for the", ["larger", "smaller"], horizontal=True, **state.bind(f"{side}polarity"))
            if usual.terminator:
                st.text_input("An answer ends with", help="\\n is a line break.", **state.bind(f"{side}terminator"))
        with st.expander("Chat and own examples", expanded=bool(chosen["own_examples"] or chosen["chat"])):
            _own_question(state, side, named)
    return chosen_prompt(chosen["model"], chosen)


def _own_question(state: State[Any], side: str, named: Prompt) -> None:
    chat, think = (getattr(state.options, side + name) for name in ("chat", "think"))
    chat, think = bool(chat or think or named.chat), named.think if think is None else think
    hint = "Put the question in the model's chat template, with worked examples as turns."
    st.toggle("As a chat", help=hint, disabled=named.chat, **state.bind(f"{side}chat", chat, **{f"{side}think": None}))
    if chat:
        hint = "The most that the model may write before it answers. With 0, it answers at once."
        st.number_input(
            "Tokens of reasoning", 0, MAX_THINK_TOKENS, step=50, help=hint, **state.bind(f"{side}think", think)
        )
        st.text_input("System turn", **state.bind(f"{side}system"))
    if think:
        st.text_input("The reasoning begins", **state.bind(f"{side}opener"))
    hint, example = (
        "One a line, in place of the usual ones. They need not be quantities.",
        "3 kg > 40 g\nMaus < Elefant",
    )
    st.text_area("Own worked examples", placeholder=example, help=hint, **state.bind(f"{side}own_examples"))
