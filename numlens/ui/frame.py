"""What every page starts with."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import streamlit as st

from numlens.core.home import open_to_visitors, public
from numlens.errors import Busy, explain
from numlens.ui import access, share, talk_keeping
from numlens.ui.state import State, carried, named_link
from numlens.ui.streamlit_internals import keep_downloads_briefly
from numlens.ui.text import collected, collecting, literal, problem
from numlens.views import style
from numlens.views.links import NAVIGATION, PLAIN_NAMES, Link, opening_choices
from numlens.views.options import Options
from numlens.views.presenter import Chosen
from numlens.views.view import View

T = TypeVar("T")

#: Where the session keeps what its page showed last.
VIEW = "nl-view"

#: Where it keeps an event that is set once the page's script has ended.
DRAWN = "nl-drawn"

_SHARE = "share"
_VISITOR_HINT = (
    "Visitors cannot download models, start jobs or see saved work. If this server is yours, open the owner's link "
    "that it printed when it started."
)
_COLOURS = f":root {{ --nl-first: {style.FIRST}; --nl-second: {style.SECOND}; }}"
_CSS = f"<style>{_COLOURS}{Path(__file__).with_name('page.css').read_text()}</style>"
_TYPING = f"<span></span><script>{Path(__file__).with_name('typing.js').read_text()}</script>"


def talk_owner() -> str | None:
    """Whose talk this session sees: a visitor's own, or (None) that of the machine's user."""
    return talk_keeping.visitor() if public() else None


@contextmanager
def guarded() -> Iterator[None]:
    """Show a failure as one message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        problem(explain(error))
        if isinstance(error, Busy):  # Enter on an unchanged field would do nothing
            st.button("Try again", key=f"again-{uuid4()}")


def let_draw() -> None:
    """Pause after what the user waits for. A browser paints nothing while more keeps coming.

    On a first visit it has its own code to fetch and compile as well.
    """
    time.sleep(0.15 if VIEW in st.session_state else 0.5)


def apart(key: str, state: State[Chosen], draw: Callable[[State[Chosen]], T]) -> T | None:
    """Draw a part of the page that `redraw` can draw again alone, from the link as it is then.

    What it shows replaces what it showed before, in the page's view too. None if it fails.
    """
    page = collected()
    first_part = len(page.parts)
    first_problem = len(page.problems)
    shown = View("")

    @st.fragment(key=key)
    def run() -> T | None:
        result = None
        redrawn = View("")
        with collecting(redrawn), guarded():
            result = draw(State(state.kind))
        page.parts[first_part : first_part + len(shown.parts)] = redrawn.parts
        page.problems[first_problem : first_problem + len(shown.problems)] = redrawn.problems
        shown.parts = redrawn.parts
        shown.problems = redrawn.problems
        return result

    return run()


def redraw(page: View, *keys: str) -> None:
    """For a callback: draw only these parts, and Pin and Export. A page that is not whole yet is run again."""
    page_is_whole = st.session_state.get(VIEW) is page
    st.rerun([*keys, _SHARE] if keys and page_is_whole else "app")


@st.fragment(key=_SHARE)
def _share(view: View, owner: str | None) -> None:
    view.link = named_link(view.title)
    with st.container(key="nl-share", horizontal=True):
        share.bar(view, owner)


def _navigation(options: Options, link: Link) -> None:
    st.markdown("## NumLens", anchors=False)
    for group, pages in NAVIGATION.items():
        st.caption(group)
        for title, path in pages.items():
            onward = options.onward(title)
            query = dict(onward.query) if onward else _carried_to(title, link)
            st.page_link(path, label=f"{PLAIN_NAMES[title]} :small[:gray[{title}]]", query_params=query)


def _carried_to(page: str, link: Link) -> dict[str, str]:
    """The choices that go along, and what the page opens on unless those have chosen it already."""
    choices = carried(link)
    if page == "Side by side" and opening_choices("Compare", link.text("model")).items() <= choices.items():
        # Nobody typed this pair, and the other model may have no recorded answer to it.
        del choices["a"], choices["b"]
    opening = opening_choices(page, link.text("model"))
    return choices if choices.keys() & opening.keys() else choices | opening


@contextmanager
def frame(kind: type[Chosen]) -> Iterator[State[Chosen]]:
    """Navigation, then the page, then Pin and Export for all that it drew. A failure inside is one message."""
    st.set_page_config(page_title=f"{kind.page} · NumLens", layout="wide", initial_sidebar_state=260)
    st.html(_CSS)
    if not access.is_loopback(st.get_option("server.address") or "localhost"):
        open_to_visitors()  # `numlens app` has done so already, but `streamlit run` has not
    keep_downloads_briefly()
    state = State(kind)
    link = named_link(kind.page)
    with st.sidebar.container(key="nl-navigation", gap=None):
        _navigation(state.options, link)
    if public():
        st.sidebar.caption("You are a visitor here.", help=_VISITOR_HINT)
    bar = st.container(key="nl-share-place")
    bar.html(_TYPING, unsafe_allow_javascript=True)
    view = View(kind.page, link=link)
    for fault in state.faults:
        st.toast(literal(f"{fault} The page shows its default."), duration="infinite")
    drawn = threading.Event()
    st.session_state[DRAWN] = drawn
    try:
        with collecting(view), guarded():
            yield state
    finally:
        drawn.set()
    owner = talk_owner()
    with bar:
        _share(view, owner)
    st.session_state[VIEW] = view
    if owner:
        talk_keeping.remember(owner)
