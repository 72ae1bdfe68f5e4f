"""The Talk page: arrange the pinned slides, and play them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.talk.history import History
from numlens.analyses.talk.page import TalkOptions, slide_parts
from numlens.analyses.talk.talks import CURRENT, MAX_CHARACTERS, TALKS, Slide, Talk
from numlens.core.home import public
from numlens.errors import explain
from numlens.ui import talk_keeping, talk_stage
from numlens.ui.frame import talk_owner
from numlens.ui.state import State, carried, named_link
from numlens.ui.text import literal, problem, show
from numlens.views.links import FILES, Link
from numlens.views.saved import labels
from numlens.views.view import Chart, Finding, Origin

#: Keys of the session: why the last change was refused, and the download that Save asked for.
_REFUSAL = "talk-refusal"
_SAVING = "talk-saving"
_SCRIPT = Path(__file__).with_name("talk.js").read_text()
_OFFERED_TALKS = 8


def current() -> Talk:
    return talk_keeping.current(talk_owner())


@contextmanager
def _refusal_kept() -> Iterator[None]:
    """A failure is shown later, since a callback draws at the top of the page and that would close the popover."""
    try:
        yield
    except Exception as error:
        st.session_state[_REFUSAL] = explain(error)


def _change(action: str, how: Callable[[Talk], Talk], another: bool = False) -> None:
    with _refusal_kept():
        talk_keeping.change(talk_owner(), action, how, another)


def _travel(step: Callable[[History, Talk], Talk]) -> None:
    with _refusal_kept():
        talk_keeping.travel(talk_owner(), step)


def _open_upload() -> None:
    upload = st.session_state["talk-file"]
    if upload:
        _change("open a talk", lambda _: Talk.from_bytes(upload.getvalue(), upload.name).with_new_keys(), another=True)


def _open_saved(state: State[TalkOptions], name: str) -> None:
    _change("open a talk", lambda _: TALKS.require(name).load().with_new_keys(), another=True)
    state.choose(saved=None)


def _remove_all() -> None:
    _change("remove all slides", lambda _: Talk(), another=True)


def _retitle() -> None:
    _change("change the title", partial(replace, title=st.session_state["talk-title"].strip() or Talk.title))


def _reword(key: str) -> None:
    _change("reword a slide", lambda talk: talk.worded(talk.index(key), st.session_state[f"talk-sentence-{key}"]))


def _move(key: str, by: int) -> None:
    _change("move a slide", lambda talk: talk.moved(talk.index(key), talk.index(key) + by))


def _remove(key: str) -> None:
    _change("remove a slide", lambda talk: talk.without(talk.index(key)))


def _save(as_html: bool) -> None:
    st.session_state[_SAVING] = f"download-{uuid4().hex}", as_html


def _set(key: str, text: str) -> str:
    """Only where it differs, or what is being typed would be lost."""
    if st.session_state.get(key) != text:
        st.session_state[key] = text
    return key


def _live_link(slide: Slide) -> None:
    """A new tab, so that the talk keeps its place and no choice of this session leaks into the view."""
    if slide.link:
        st.link_button("Live view ↗", f".{Link.read(slide.link)}", type="tertiary")


def play(state: State[TalkOptions], talk: Talk) -> None:
    numbers = range(1, len(talk.slides) + 1)
    number = min(max(state.options.slide or 1, 1), len(numbers))
    slide = talk.slides[number - 1]
    view = talk.view(slide=number)
    with talk_stage.stage(bare=True):
        with st.container(key="nl-sentence" if slide.figure else "nl-alone"):
            show(view.only(Finding))
        figure_place = talk_stage.figure_place() if slide.figure else st.space("stretch")
        with st.container(gap=None):
            show(view.only(Origin))
        with talk_stage.steering(state, "slide", numbers, number):
            st.space("stretch")
            _live_link(slide)
            talk_stage.leave_button(state, "slide")
        for name, figure in view.figures.items():
            with figure_place:
                talk_stage.large_chart(figure, name, 22)


def _files(state: State[TalkOptions], talk: Talk) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if talk.slides:
        row.text_input("Title", max_chars=100, key=_set("talk-title", talk.title[:100]), on_change=_retitle, width=200)
        row.button("Play", type="primary", on_click=partial(state.choose, slide=1))
        row.button("Save", on_click=_save, args=(False,))
        hint = "One file that plays in any browser, without NumLens."
        row.button("Save as HTML", help=hint, on_click=_save, args=(True,))
        row.button("Remove all", on_click=_remove_all)
    if not public():
        with row.popover("Open"):
            st.file_uploader("A saved talk, in place of this one", key="talk-file", on_change=_open_upload)
            _earlier_talks(state)
    history = talk_keeping.history(talk_owner())
    for label, step, changes in (("Undo", History.undo, history.done), ("Redo", History.redo, history.undone)):
        text = f"{label}: {changes[-1].action}" if changes else label
        key = f"nl-{label.lower()}"
        row.button(text, key=key, on_click=_travel, args=(step,), type="tertiary", disabled=not changes)


def _earlier_talks(state: State[TalkOptions]) -> None:
    earlier = [saved for saved in TALKS.list() if saved.name != CURRENT]
    newest = sorted(earlier, key=lambda saved: saved.modified, reverse=True)[:_OFFERED_TALKS]
    if newest:
        st.caption("Or one that was replaced. The Models page lists them all.")
    for saved, label in zip(newest, labels(newest), strict=True):
        st.button(literal(label), key=f"earlier-{saved.name}", on_click=_open_saved, args=(state, saved.name))


def _download(talk: Talk) -> None:
    """Unseen: the page's script presses it once for each Save."""
    script = _SCRIPT
    with st.container(key="nl-unseen"):
        if _SAVING in st.session_state:
            key, as_html = st.session_state[_SAVING]
            name = re.sub(r"\W+", "-", talk.title.lower()).strip("-")[:60] or "talk"
            file_name = f"{name}.html" if as_html else f"{name}.talk.json"
            st.download_button(
                "Download", talk.html if as_html else talk.to_bytes, file_name, key=key, on_click="ignore"
            )
            script += f"nlSave({key!r});"
        hidden = "<style>div:has(> .st-key-nl-unseen) { display: none; }</style>"
        st.html(f"{hidden}<script>{script}</script>", unsafe_allow_javascript=True)


def _figure_and_origins(slide: Slide, number: int, figure_place: DeltaGenerator, origins_place: DeltaGenerator) -> None:
    for part in slide_parts(slide, number):
        if isinstance(part, Chart):
            with figure_place:
                show(part, drawn_as=go.Figure(part.figure).update_layout(height=260))
        else:
            with origins_place:
                show(part)


def _slide_row(state: State[TalkOptions], number: int, slide: Slide, count: int) -> None:
    with st.container(border=True, key=f"slide-{number}"):
        left, right = st.columns([1, 1.1], gap="medium")
    key = slide.key
    with left:
        title = f"**{literal(f'{number}. {slide.name}')}**"
        field = f"talk-sentence-{key}"
        _set(field, slide.sentence[:MAX_CHARACTERS])
        st.text_area(title, max_chars=MAX_CHARACTERS, key=field, on_change=_reword, args=(key,))
        origins = st.container()
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            for label, by in (("↑ Up", -1), ("↓ Down", 1)):
                stuck = not 1 <= number + by <= count
                st.button(label, key=f"move-{key}-{by}", on_click=_move, args=(key, by), disabled=stuck)
            st.button("Remove", key=f"remove-{key}", on_click=_remove, args=(key,))
            st.button("Show", key=f"show-{key}", on_click=partial(state.choose, slide=number))
            _live_link(slide)
    _figure_and_origins(slide, number, right, origins)


def preview(state: State[TalkOptions], talk: Talk) -> None:
    """A talk that was replaced. Only a click makes it the one in progress again."""
    st.header(literal(talk.title), anchor=False)
    show(talk.view().only(Finding))
    row = st.container(horizontal=True, vertical_alignment="center")
    row.button("Go on with this talk", type="primary", on_click=_open_saved, args=(state, state.options.saved))
    row.button("Play", on_click=partial(state.choose, slide=1), disabled=not talk.slides)
    row.button("Back to the talk in progress", on_click=partial(state.choose, saved=None), type="tertiary")
    st.caption("This talk was replaced. If you go on with it, the talk in progress stays among your saved work.")
    for number, slide in enumerate(talk.slides, 1):
        with st.container(border=True, key=f"slide-{number}"):
            left, right = st.columns([1, 1.1], gap="medium")
        left.markdown(f"**{literal(f'{number}. {slide.name}')}**  \n{literal(slide.sentence)}")
        _figure_and_origins(slide, number, right, left)


def arrange(state: State[TalkOptions], talk: Talk) -> None:
    st.header("Give a talk", anchor=False)
    show(talk.view().only(Finding))
    kept = "It is kept for this browser alone, and not for good: save it." if public() else "It is kept as you go."
    st.caption(
        "**Pin**, at the top right of any page, adds a figure as it is then, so the talk plays without a model. "
        f"{kept} While it plays, the arrow keys or a clicker move, **F** fills the screen and **Esc** leaves."
    )
    _files(state, talk)
    _download(talk)
    with st.container():
        if _REFUSAL in st.session_state:
            problem(st.session_state.pop(_REFUSAL))
    with st.container(key="nl-slides"):
        for number, slide in enumerate(talk.slides, 1):
            _slide_row(state, number, slide, len(talk.slides))
    if not talk.slides:
        st.page_link(
            FILES["Tour"], label="The tour's steps can be pinned too →", query_params=carried(named_link("Talk"))
        )


def start_again() -> None:
    """For a kept talk that cannot be read. Its file is set aside."""
    st.button("Start a new talk in its place", on_click=talk_keeping.keep, args=(talk_owner(), Talk(), True))
