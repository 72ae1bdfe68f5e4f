"""The choice of saved subspaces on the Compare page."""

import streamlit as st

from numlens.subspaces import library
from numlens.ui.frame import linked

visible_subspaces, named = library.list_subspaces, library.SUBSPACES.require


def choose_name(names: list[str]) -> str:
    """A link's name stays on offer even if it cannot be used, so that it is refused and not silently replaced."""
    asked = st.query_params.get("subspaces") or st.session_state.get("subspaces") or library.PREPARED
    hint = "Train or open others on the Subspaces page."
    offered = list(dict.fromkeys([library.PREPARED, *names, asked]))
    return st.selectbox("Subspaces", offered, help=hint, **linked("subspaces"))
