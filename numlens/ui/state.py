"""A page's state is its link. Widgets are set from the link, and write to it only when the user changes them.

So a page that is merely drawn adds nothing to the browser's history, and no page sees another's widgets.

A timer's request carries the link and every widget's value too. If it crossed the answer to a click, they are old. So a
callback does nothing while another fragment runs: the user's act would have run the page or the widget's own part.

A click that follows typing at once carries an old link as well. So a callback starts from the link that the server has
last seen or written. What only the browser knows of, text in a field that was never left, is kept by typing.js.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Generic

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.core.store import Saved
from numlens.engine.startup_model import opening_model
from numlens.ui.streamlit_internals import another_fragment_runs, keys_in_browser
from numlens.views.links import Link, opening_choices
from numlens.views.options import PromptOptions
from numlens.views.presenter import Chosen
from numlens.views.saved import labels

_UNSET: Any = object()
#: Where the session keeps the link that was last drawn or chosen.
_LATEST_LINK = "nl-latest-link"
#: Where it counts the links that came from the browser and not from a widget, as with Back.
_ARRIVALS = "nl-arrivals"


@cache
def _opening() -> tuple[str, str]:
    """Decided once, before any model takes the memory that it is decided by."""
    return opening_model()


def served_model() -> tuple[str, str]:
    """The model of a link that names none, and why, where that needs saying.

    It is the one that the app was started with. Otherwise it is the default one or, if that does not fit, the smaller.
    """
    served = os.environ.get("NUMLENS_MODEL")
    if served:
        return served, ""
    return _opening()


def named_link(page: str) -> Link:
    """The page's link with its model, since one that names none may mean another on another machine."""
    link = Link(page, {key: st.query_params.get_all(key) for key in st.query_params})
    model = link.text("model").strip() or served_model()[0]
    if not link.query:
        link = link.choosing(**opening_choices(page, model))
    return link.choosing(model=model)


def arrivals() -> int:
    """It grows when the link changes without a widget. What a figure remembers of its clicks is then out of date."""
    return int(st.session_state.get(_ARRIVALS, 0))


def carried(link: Link) -> dict[str, str]:
    """The choices that go along to the next page."""
    return {key: link.text(key) for key in ("a", "b", "study", *PromptOptions.model_fields) if key in link.query}


class State(Generic[Chosen]):
    def __init__(self, kind: type[Chosen]) -> None:
        self.kind = kind
        link = named_link(kind.page)
        if link != st.session_state.get(_LATEST_LINK):
            st.session_state[_ARRIVALS] = arrivals() + 1
        st.session_state[_LATEST_LINK] = link
        self.options, self.faults = kind.usable(link)
        self._shown: dict[str, Any] = {}
        self._held: dict[str, Any] = {}
        self._present = keys_in_browser()

    def bind(self, name: str, shown: Any = _UNSET, then: Callable[[], None] | None = None, **reset: Any) -> Any:
        """The arguments that tie a widget to an option. Give the widget no default of its own.

        `shown` stands in where the option leaves the choice open, or asks for what this widget does not offer.
        A change also sets the options in `reset`, and calls `then`.
        """
        value = getattr(self.options, name) if shown is _UNSET else shown
        if isinstance(value, tuple) and shown is _UNSET:
            value = list(value)
        self._shown[name] = value
        # A widget whose code loads late would start at its default, and report that as a choice, unless each run
        # sends the value. Once it is there, sending it again would lose text that is being typed.
        key = self.key(name)
        if key not in self._present or st.session_state.get(key, _UNSET) != value:
            st.session_state[key] = value
        return {"key": key, "on_change": partial(self._changed, name, reset, then)}

    def key(self, name: str) -> str:
        return f"{Link(self.kind.page).name}-{name}"

    def current(self, name: str) -> Any:
        """For a callback: the widget's value now, which is newer than the options if it was typed just before."""
        return st.session_state.get(self.key(name), getattr(self.options, name))

    def hold(self, **choices: Any) -> None:
        """Write these choices along with the next change. The link only implies them, and they should outlast it."""
        self._held |= choices

    def choose(self, **choices: Any) -> None:
        """Change the link, in one step of the browser's history. For callbacks. None is an option's default."""
        if another_fragment_runs():
            return
        # Widgets that changed in the same request are written along, whichever callback comes first.
        changed = {}
        for name, shown in self._shown.items():
            value = st.session_state.get(self.key(name), shown)
            if value != shown:
                changed[name] = value
        self._shown |= changed

        latest: Link = st.session_state[_LATEST_LINK]
        if latest.page != self.kind.page:
            latest = named_link(self.kind.page)
        query = dict(latest.query)
        for name, value in (self._held | changed | choices).items():
            query[name] = self.kind.spelled(name, value)
        self._held = {}
        query = {name: values for name, values in query.items() if values}
        st.session_state[_LATEST_LINK] = Link(self.kind.page, query)
        st.query_params.from_dict(query)

    def _changed(self, name: str, reset: dict[str, Any], then: Callable[[], None] | None) -> None:
        if another_fragment_runs():
            st.session_state[self.key(name)] = self._shown[name]
            return
        # The widget's own value is written along, unless an earlier callback of this request has dealt with it.
        self.choose(**reset)
        if then:
            then()


def pick_saved(
    state: State[Any],
    name: str,
    label: str,
    offered: Sequence[Saved[Any]],
    chosen: str | None,
    place: DeltaGenerator | None = None,
    **reset: Any,
) -> None:
    """A picker of saved work, which shows what each is. The link holds its name."""
    by_name = list({saved.name: saved for saved in offered}.values())
    shown = {saved.name: text for saved, text in zip(by_name, labels(by_name), strict=True)}
    bound = state.bind(name, chosen if chosen in shown else None, **reset)
    (place or st).selectbox(label, list(shown), None, lambda saved_name: shown[saved_name], **bound)
