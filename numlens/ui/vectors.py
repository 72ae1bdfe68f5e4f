"""A user's own vector: its upload, its place and its dial."""

from typing import TYPE_CHECKING, Any

import streamlit as st

from numlens.core.limits import limit_of
from numlens.errors import InputError
from numlens.interventions.options import PartIndex, VectorScale
from numlens.interventions.vectors import MAX_BYTES, SUFFIXES, VECTORS, keep_vector
from numlens.task.named_tokens import TOKENS
from numlens.ui.state import State, pick_saved
from numlens.ui.text import problem

if TYPE_CHECKING:
    from numlens.engine.model import Model

_HOOK = (
    "As TransformerLens names it: blocks.LAYER. and then hook_resid_pre, hook_resid_post, mlp.hook_post or attn.hook_z."
)


def _upload(state: State[Any], hook: str) -> None:
    """A refusal is kept for the uploader's own place, which a callback cannot draw in."""
    key = state.key("upload")
    refusal = state.key("upload-refused")

    def keep() -> None:
        upload = st.session_state[key]
        try:
            if upload:
                state.choose(vector=keep_vector(upload.getvalue(), upload.name), hook=hook)
        except InputError as error:
            st.session_state[refusal] = str(error)

    label = f"Upload a vector: {' or '.join(SUFFIXES)}"  # any file is taken, so that a pickle gets its own message
    st.file_uploader(label, key=key, on_change=keep, max_upload_size=MAX_BYTES // 2**20)
    message = st.session_state.pop(refusal, None)
    if message:
        problem(message)


def controls(state: State[Any], model: "Model") -> None:
    options = state.options
    hook = options.hook or f"blocks.{model.layers // 2}.hook_resid_pre"
    _upload(state, hook)
    offered = VECTORS.list()
    if not (offered or options.vector):
        return
    row = st.container(horizontal=True, vertical_alignment="bottom")
    pick_saved(state, "vector", "Vector", offered, options.vector, row, hook=hook)
    if not options.vector:
        return
    row.button("Take it out", on_click=state.choose, kwargs={"vector": None})
    row = st.container(horizontal=True)
    row.text_input("Hook", help=_HOOK, **state.bind("hook"))
    tokens = list(dict.fromkeys([*TOKENS, options.token]))
    hint = "Or type an index into the prompt; -1 is its last."
    row.selectbox("Token", tokens, accept_new_options=True, help=hint, width=150, **state.bind("token"))
    hint = "One head or neuron there. Leave it empty for all."
    index = limit_of(PartIndex)
    row.number_input(
        "Index", index.low, index.high, None, placeholder="all", help=hint, width=90, **state.bind("index")
    )
    row = st.container(horizontal=True)
    row.segmented_control("Edit", ("add", "replace"), required=True, **state.bind("vector_mode"))
    scale = limit_of(VectorScale)
    row.slider("Vector dial (× the vector)", scale.low, scale.high, step=0.25, **state.bind("vector_scale"))
