"""Choose the model and the prompt."""

import os
from typing import Any, get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.core.home import public
from numlens.engine.identity import LISTED_MODELS, SHORT_NAMES, brief_name, hub_name
from numlens.quantities.directions import plain_direction_of
from numlens.task.prompts import MAX_THINK_TOKENS, NAMES, Polarity, Prompt
from numlens.ui.state import State, served_model
from numlens.ui.text import literal
from numlens.views.options import OWN_TEMPLATE, PromptOptions, chosen_prompt


def offered_models() -> list[str]:
    """The short names, the model that the app was started with, and the other listed ones."""
    shipped_names = {model.hub_name for model in SHORT_NAMES.values()}
    others = [name for name in LISTED_MODELS if name not in shipped_names]
    return list(dict.fromkeys(filter(None, [*SHORT_NAMES, os.environ.get("NUMLENS_MODEL"), *others])))


def shown_name(name: str) -> str:
    return name if os.path.isabs(name) else brief_name(name)  # noqa: PTH117


def choose_model(
    state: State[Any], place: DeltaGenerator = st.sidebar, label: str = "Model", side: str = "", /, **reset: Any
) -> str:
    """`side` goes before each name in the link. A new model starts from the prompt that suits it."""
    name = getattr(state.options, f"{side}model")
    reset |= {key: None for key in (f"{side}examples", f"{side}any_ending") if key in state.kind.model_fields}
    hint = "Choose a listed model."
    if not public():
        hint = "Choose a listed model, or type any causal language model's hub name, NAME@REVISION or folder."
    place.selectbox(
        label,
        list(dict.fromkeys([*offered_models(), name])),
        format_func=shown_name,
        accept_new_options=not public(),
        help=f"{hint} The Models page has their sizes.",
        **state.bind(f"{side}model", **reset),
    )
    why = "" if side or "model" in st.query_params else served_model()[1]
    place.caption(literal(f"{hub_name(name)}. {why}" if why else hub_name(name)))
    return str(name)


def choose_prompt(
    state: State[Any], place: DeltaGenerator = st.sidebar, side: str = "", template_place: DeltaGenerator | None = None
) -> Prompt:
    """Raises `InputError` for a template that cannot be used. Its field may have a place of its own, in plain view."""
    chosen = {name: getattr(state.options, side + name) for name in PromptOptions.model_fields}
    usual = Prompt.suiting(chosen["model"])
    is_own = chosen["prompt"] == OWN_TEMPLATE
    named = Prompt.named("larger" if is_own else chosen["prompt"])
    polarity = chosen["polarity"] or plain_direction_of(chosen["template"]) or "none"
    examples = chosen["examples"]
    if examples is None:
        examples = usual.examples and not (is_own and polarity == "none")
    any_ending = chosen["any_ending"]
    if any_ending is None:
        any_ending = usual.terminator is None

    with place:
        cleared: dict[str, Any] = dict.fromkeys(side + name for name in ("chat", "think", "answer_q1", "answer_q2"))
        st.selectbox("Prompt", [*NAMES, OWN_TEMPLATE], **state.bind(f"{side}prompt", **cleared))
        if is_own:
            _template(state, side, polarity, template_place)
        else:
            st.caption(literal(named.template))
        hint = "Put solved comparisons of masses, volumes and times before the question. Small models need them."
        st.toggle("Worked examples", help=hint, **state.bind(f"{side}examples", examples))
        hint = "Score an answer with every token that ends the quantity, such as a full stop, not with one ending."
        st.toggle("Any ending", help=hint, **state.bind(f"{side}any_ending", any_ending))
        if is_own and not any_ending:
            st.text_input("An answer ends with", help="\\n is a line break.", **state.bind(f"{side}terminator"))
        if is_own or chosen["answer_q1"] or chosen["answer_q2"]:
            hint = "For a template that wants yes or no, or A or B. Left empty, the answers are the two quantities."
            for slot in ("q1", "q2"):
                st.text_input(f"The answer for {{{slot}}}", help=hint, **state.bind(f"{side}answer_{slot}"))
        with st.expander("Chat and own examples", expanded=bool(chosen["own_examples"] or chosen["chat"])):
            _own_question(state, side, named)
    return chosen_prompt(chosen["model"], chosen)


def _template(state: State[Any], side: str, polarity: str, place: DeltaGenerator | None) -> None:
    with place.container(horizontal=True) if place else st.container():
        hint = (
            "{q1} and {q2} stand for the two quantities. The model's answer follows the template. "
            "Enter applies it, and Shift+Enter begins a new line."
        )
        reread: dict[str, Any] = {f"{side}polarity": None}  # a direction that was chosen for other words is void
        st.text_area("Template", help=hint, height=68 if place else None, **state.bind(f"{side}template", **reread))
        st.radio(
            "It asks for the",
            get_args(Polarity),
            format_func=lambda name: "neither" if name == "none" else name,
            horizontal=True,
            help="As the template's words say, unless you choose. With neither, no answer is right or wrong.",
            **state.bind(f"{side}polarity", polarity),
        )


def _own_question(state: State[Any], side: str, named: Prompt) -> None:
    think = getattr(state.options, f"{side}think")
    chat = bool(getattr(state.options, f"{side}chat") or think or named.chat)
    if think is None:
        think = named.think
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
    hint = "One a line, in place of the usual ones. They need not be quantities."
    example = "3 kg > 40 g\nMaus < Elefant"
    st.text_area("Own worked examples", placeholder=example, help=hint, **state.bind(f"{side}own_examples"))
