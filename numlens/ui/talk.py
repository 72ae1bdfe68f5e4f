"""The Talk page: arrange the pinned slides, and play them."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import plotly.graph_objects as go
import streamlit as st

from numlens.analyses.talk.page import TalkOptions, slide_parts
from numlens.analyses.talk.talks import MAX_CHARACTERS, Slide, Talk
from numlens.core.home import public
from numlens.errors import explain
from numlens.ui import talk_keeping, talk_stage
from numlens.ui.frame import talk_owner
from numlens.ui.state import State, carried, named_link
from numlens.ui.text import literal, problem, show
from numlens.views.links import FILES, Link
from numlens.views.view import Chart, Finding, Origin

_UNDO, _REFUSAL, _SAVING = "talk-undo", "talk-refusal", "talk-saving"
_SCRIPT = Path(__file__).with_name("talk.js").read_text()


def current() -> Talk:
    return talk_keeping.current(talk_owner())


def _change(how: Callable[[Talk], Talk], undoable: bool = False, another: bool = False) -> None:
    try:
        before, after = talk_keeping.change(talk_owner(), how, another)
        if undoable:
            st.session_state[_UNDO] = partial(Talk.undoing, before=before, after=after)
    except Exception as error:  # shown later: a callback draws at the top, which would close the popover
        st.session_state[_REFUSAL] = explain(error)


def _undo() -> None:
    if how := st.session_state.pop(_UNDO, None):
        _change(how)


def _opened(data: bytes, name: str) -> Talk:
    """Its slides are new to every tab, even if it is this talk as it was saved."""
    talk = Talk.from_bytes(data, name)
    return replace(talk, slides=tuple(replace(slide, key=uuid4().hex) for slide in talk.slides))


def _open_upload() -> None:
    if upload := st.session_state["talk-file"]:
        _change(lambda _: _opened(upload.getvalue(), upload.name), undoable=True, another=True)


def _retitle() -> None:
    _change(partial(replace, title=st.session_state["talk-title"].strip() or Talk.title))


def _reword(key: str) -> None:
    _change(lambda talk: talk.worded(talk.index(key), st.session_state[f"talk-sentence-{key}"]))


def _move(key: str, by: int) -> None:
    _change(lambda talk: talk.moved(talk.index(key), talk.index(key) + by))


def _remove(key: str) -> None:
    _change(lambda talk: talk.without(talk.index(key)), undoable=True)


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
    at = talk_stage.position(state, "slide", len(talk.slides))
    slide, view = talk.slides[at - 1], talk.view(slide=at)
    with talk_stage.stage(bare=True):
        with st.container(key="nl-sentence" if slide.figure else "nl-alone"):
            show(view.only(Finding))
        figure_place = talk_stage.figure_place() if slide.figure else st.space("stretch")
        with st.container(gap=None):
            show(view.only(Origin))
        with talk_stage.steering(state, "slide", len(talk.slides)):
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
        row.button("Remove all", on_click=_change, args=(lambda _: Talk(), True, True))
    if not public():
        with row.popover("Open"):
            st.file_uploader("A saved talk, in place of this one", key="talk-file", on_change=_open_upload)
    if _UNDO in st.session_state:
        row.button("Undo", on_click=_undo, type="tertiary")


def _download(talk: Talk) -> None:
    """Unseen: the page's script presses it once for each Save."""
    with st.container(key="nl-unseen"):
        key, as_html = st.session_state.get(_SAVING, ("", False))
        if key:
            name = re.sub(r"\W+", "-", talk.title.lower()).strip("-")[:60] or "talk"
            data, name = (talk.html, f"{name}.html") if as_html else (talk.to_bytes, f"{name}.talk.json")
            st.download_button("Download", data, name, key=key, on_click="ignore")
        hidden = "<style>div:has(> .st-key-nl-unseen) { display: none; }</style>"
        st.html(f"{hidden}<script>{_SCRIPT}{f'nlSave({key!r});' * bool(key)}</script>", unsafe_allow_javascript=True)


def _slide_row(state: State[TalkOptions], number: int, slide: Slide, count: int) -> None:
    with st.container(border=True, key=f"slide-{number}"):
        left, right = st.columns([1, 1.1], gap="medium")
    key = slide.key
    with left:
        title, field = f"**{literal(f'{number}. {slide.name}')}**", f"talk-sentence-{key}"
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
    for part in slide_parts(slide, number):
        if isinstance(part, Chart):
            with right:
                show(part, drawn_as=go.Figure(part.figure).update_layout(height=260))
        else:
            with origins:
                show(part)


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
        if refusal := st.session_state.pop(_REFUSAL, None):
            problem(refusal)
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
