"""Files that the user gave a page. Streamlit drops one as soon as its field is not drawn, so the session keeps it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from numlens.ui.streamlit_internals import UploadedFile
from numlens.ui.text import literal


def kept_upload(field: Callable[..., UploadedFile | None], label: str, key: str, **options: Any) -> UploadedFile | None:
    """Draw `st.file_uploader` or `st.audio_input`. Its file outlasts a look at another view or page."""
    kept_key = f"kept-{key}"

    def keep() -> None:
        st.session_state[kept_key] = st.session_state[key]

    def forget() -> None:
        st.session_state[kept_key] = None

    in_field = field(label, key=key, on_change=keep, **options)
    if in_field:
        st.session_state[kept_key] = in_field
        return in_field

    kept: UploadedFile | None = st.session_state.get(kept_key)
    if kept:
        row = st.container(horizontal=True, vertical_alignment="center")
        row.caption(literal(f"In use: {kept.name}"), width="content")
        row.button("Remove", key=f"forget-{key}", on_click=forget, type="tertiary")
    return kept
