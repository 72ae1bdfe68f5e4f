"""What every page starts with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from numlens.errors import explain
from numlens.figures import style
from numlens.ui.text import literal

NAVIGATION = {
    "One pair": {"Compare": "app.py"},
    "Many pairs": {"Behaviour": "pages/behaviour.py", "Surrogates": "pages/surrogates.py"},
}

_CSS = f"""<style>
.stMainBlockContainer {{ padding-top: 2.5rem; max-width: 1400px; }}
@media (min-width: 736px) {{ .stMainBlockContainer {{ padding-inline: 2.5rem; }} }}
[data-testid="stCaptionContainer"] {{ opacity: 0.8; }}
.nl-finding {{ font-size: 1.45rem; font-weight: 600; line-height: 1.35; margin: 0; overflow-wrap: anywhere; }}
.st-key-a input {{ border-left: 5px solid {style.FIRST}; font-size: 1.2rem; }}
.st-key-b input {{ border-left: 5px solid {style.SECOND}; font-size: 1.2rem; }}
[data-testid="stMetricValue"] {{ font-size: 1.4rem; }}
</style>"""


def public() -> bool:
    """Whether this server takes visitors, who get the listed models only and start no downloads or jobs."""
    return os.environ.get("NUMLENS_PUBLIC") == "1"


def linked(key: str) -> dict[str, Any]:
    """Arguments that keep a widget's value in the page's link, and while the widget is out of view."""
    return {"key": key, "bind": "query-params", "persist_state": "session"}


@contextmanager
def guarded() -> Iterator[None]:
    """Show a failure as one message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        st.error(literal(explain(error)))


@contextmanager
def page(title: str) -> Iterator[None]:
    st.set_page_config(page_title=f"{title} · NumLens", layout="wide", initial_sidebar_state=260)
    st.html(_CSS)
    with st.sidebar:
        st.markdown("## NumLens")
        for group, pages in NAVIGATION.items():
            with st.container(gap="xxsmall"):
                st.caption(group)
                for label, path in pages.items():
                    st.page_link(path, label=label)
    with guarded():
        yield
