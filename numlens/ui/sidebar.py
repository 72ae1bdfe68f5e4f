"""Choose the model and the prompt."""

import os
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.comparison.prompts import TEMPLATES, Prompt
from numlens.engine.identity import LISTED_MODELS, SHORT_NAMES, hub_name, shipped
from numlens.present.options import OWN_TEMPLATE, PromptOptions, chosen_prompt, served_model
from numlens.store.home import public
from numlens.ui.state import State, current_link
from numlens.ui.text import literal


def offered_models() -> list[str]:
    """The short names, the model that the app was started with, and the other listed ones."""
    shipped_names = {one.hub_name for one in SHORT_NAMES.values()}
    others = [name for name in LISTED_MODELS if name not in shipped_names]
    return list(dict.fromkeys(filter(None, [*SHORT_NAMES, os.environ.get("NUMLENS_MODEL"), *others])))


def choose_model(
    state: State[Any], place: DeltaGenerator = st.sidebar, label: str = "Model", side: str = "", **reset: Any
) -> str:
    """`side` goes before each name in the link. A new model starts from the prompt that suits it."""
    name, names = getattr(state.options, f"{side}model"), offered_models()
    reset |= {key: None for key in (f"{side}examples", f"{side}any_ending") if key in state.kind.model_fields}
    hint = "Choose a listed model" + ("." if public() else ", or type any causal language model's hub name or folder.")
    place.selectbox(
        label,
        list(dict.fromkeys([*names, name])),
        format_func=lambda one: one if os.path.isabs(one) else one.rpartition("/")[2],  # noqa: PTH117
        accept_new_options=not public(),
        help=f"{hint} A short name brings the prompt that suits its model. The Models page has their sizes.",
        **state.bind(f"{side}model", **reset),
    )
    why = "" if side or "model" in st.query_params else served_model(current_link(state.kind.page))[1]
    place.caption(literal(f"{hub_name(name)}{'. ' * bool(why)}{why}"))
    return str(name)


def choose_prompt(state: State[Any], place: DeltaGenerator = st.sidebar, side: str = "") -> Prompt:
    """Raises `InputError` for a template that cannot be used."""
    chosen = {name: getattr(state.options, side + name) for name in PromptOptions.model_fields}
    usual = chosen_prompt(chosen["model"], chosen | {"prompt": "larger"})
    with place:
        st.selectbox("Prompt", [*TEMPLATES, OWN_TEMPLATE], **state.bind(f"{side}prompt"))
        hint = "Put solved comparisons of masses, volumes and times before the question. Small models need them."
        st.toggle("Worked examples", help=hint, **state.bind(f"{side}examples", usual.examples))
        if chosen["prompt"] == OWN_TEMPLATE or not shipped(chosen["model"]) or chosen["any_ending"] is not None:
            hint = "Score an answer with every token that ends the quantity, such as a full stop, not with one ending."
            st.toggle("Any ending", help=hint, **state.bind(f"{side}any_ending", usual.terminator is None))
        if chosen["prompt"] != OWN_TEMPLATE:
            st.caption(literal(TEMPLATES[chosen["prompt"]][0]))
        else:
            hint = "{q1} and {q2} stand for the two quantities. The model's answer follows the template."
            st.text_area("Template", help=hint, **state.bind(f"{side}template"))
            st.radio("It asks for the", ["larger", "smaller"], horizontal=True, **state.bind(f"{side}polarity"))
            if usual.terminator:
                st.text_input("An answer ends with", help="\\n is a line break.", **state.bind(f"{side}terminator"))
    return chosen_prompt(chosen["model"], chosen)
