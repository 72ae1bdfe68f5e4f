"""A page's state is its link. Widgets are set from the link, and write to it only when the user changes them.

So a page that is merely drawn adds nothing to the browser's history, and no page sees another's widgets.

A timer's request carries the link and every widget's value too. If it crossed the answer to a click, they are old. So a
callback does nothing while another fragment runs: the user's act would have run the page or the widget's own part.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Generic

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.core.store import Saved
from numlens.engine.opening import opening_model
from numlens.ui.streamlit_internals import another_fragment_runs, keys_in_browser
from numlens.views.links import OPENING_VIEWS, Link
from numlens.views.options import PromptOptions
from numlens.views.presenter import Chosen

_UNSET: Any = object()


@cache
def _opening() -> tuple[str, str]:
    """Decided once, before any model takes the memory that it is decided by."""
    return opening_model()


def served_model() -> tuple[str, str]:
    """The model of a link that names none, and why, where that needs saying.

    It is the one that the app was started with. Otherwise it is the default one or, if that does not fit, the smaller.
    """
    if served := os.environ.get("NUMLENS_MODEL"):
        return served, ""
    return _opening()


def named_link(page: str) -> Link:
    """The page's link with its model, since one that names none may mean another on another machine."""
    link = Link(page, {key: st.query_params.get_all(key) for key in st.query_params})
    if not link.query:
        link = link.choosing(**OPENING_VIEWS.get(page, {}))
    return link.choosing(model=link.text("model").strip() or served_model()[0])


def carried(link: Link) -> dict[str, str]:
    """The choices that go along to the next page."""
    return {key: link.text(key) for key in ("a", "b", "study", *PromptOptions.model_fields) if key in link.query}


class State(Generic[Chosen]):
    def __init__(self, kind: type[Chosen]) -> None:
        self.kind = kind
        self.options, self.faults = kind.usable(named_link(kind.page))
        self._shown: dict[str, Any] = {}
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

    def choose(self, **choices: Any) -> None:
        """Change the link, in one step of the browser's history. For callbacks. None is an option's default."""
        if another_fragment_runs():
            return
        # With quick clicks the browser's link lags behind its widgets, which are therefore written along.
        now = {name: st.session_state.get(self.key(name), shown) for name, shown in self._shown.items()}
        choices = {name: value for name, value in now.items() if value != self._shown[name]} | choices
        query = dict(named_link(self.kind.page).query)
        for name, value in choices.items():
            query[name] = self.kind.spelled(name, value)
            if name in now:  # for the other callbacks of this click
                self._shown[name] = now[name]
        st.query_params.from_dict({name: values for name, values in query.items() if values})

    def _changed(self, name: str, reset: dict[str, Any], then: Callable[[], None] | None) -> None:
        if another_fragment_runs():
            st.session_state[self.key(name)] = self._shown[name]
            return
        self.choose(**{name: st.session_state[self.key(name)]} | reset)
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
    labels: dict[str, str] = {}
    for saved in offered:  # Streamlit tells options apart by what they show
        labels[saved.name] = f"{saved.label} · {saved.name}" if saved.label in labels.values() else saved.label
    bound = state.bind(name, chosen if chosen in labels else None, **reset)
    (place or st).selectbox(label, list(labels), None, lambda one: labels[one], **bound)
