"""Choose a prompt, and link to a pair under a given model and prompt."""

from urllib.parse import urlencode

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.comparison.prompts import TEMPLATES, Prompt
from numlens.comparison.provenance import Provenance
from numlens.ui.frame import linked
from numlens.ui.text import literal

_OWN = "own template"


def choose_prompt(place: DeltaGenerator = st.sidebar, side: str = "") -> Prompt:
    """Raises `InputError` for a template that cannot be used. `side` goes before each name in the link."""
    with place:
        name = st.selectbox("Prompt", [*TEMPLATES, _OWN], **linked(f"{side}prompt"))
        hint = "Put solved comparisons of masses, volumes and times before the question. Small models need them."
        examples = st.toggle("Worked examples", True, help=hint, **linked(f"{side}examples"))
        if name != _OWN:
            st.caption(literal(TEMPLATES[name][0]))
            return Prompt.named(name, examples)
        hint = "{q1} and {q2} stand for the two quantities. The model's answer follows the template."
        template = st.text_area("Template", "max({q1}, {q2}) =", help=hint, **linked(f"{side}template"))
        polarity = st.radio("It asks for the", ["larger", "smaller"], horizontal=True, **linked(f"{side}polarity"))
        hint = "\\n is a line break."
        terminator = st.text_input("An answer ends with", "\\n", help=hint, **linked(f"{side}terminator"))
    return Prompt(template, "smaller" if polarity == "smaller" else "larger", examples, terminator.replace("\\n", "\n"))


def compare_link(made_for: Provenance, first: str, second: str, **choices: str) -> str:
    """The Compare page for this pair, relative to any other page."""
    prompt = made_for.prompt
    query = {"a": first, "b": second, "model": made_for.model.name, "prompt": prompt.name or _OWN}
    if not prompt.examples:
        query["examples"] = "false"
    if prompt.name is None:
        query |= {
            "template": prompt.template,
            "polarity": prompt.polarity,
            "terminator": (prompt.terminator or "").replace("\n", "\\n"),
        }
    return f"./?{urlencode(query | choices)}"
