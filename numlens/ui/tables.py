"""A user's own table on a page: where it is given, how it was read, and how to read it otherwise."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from numlens.analyses.sweep.own_table import ReadingOptions, preview_view
from numlens.quantities.tables import MAX_ROWS, SUFFIXES, AmbiguousTable, PairTable, read_pairs_file, read_pairs_text
from numlens.quantities.tables.choices import DECIMALS, DELIMITERS, DIRECTIONS
from numlens.ui.frame import guarded
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.ui.uploads import kept_upload

_AS_FOUND = "as found"


class OwnPairs(NamedTuple):
    table: PairTable
    title: str


def own_pairs(state: State[Any], example: Path | None = None, keeps_columns: bool = False) -> OwnPairs | None:
    """The pairs that were uploaded or pasted. None until they have been read. A button pastes the `example`."""
    pasted_key = state.key("pasted")
    left, right = st.columns([2, 3], gap="large")
    with left:
        placeholder = "110 cm vs 1.2 m\n5 kg vs 8 lb"
        text = st.text_area("Paste pairs, one a line", placeholder=placeholder, key=pasted_key, persist_state="session")
        label = f"Or upload a table, of up to {MAX_ROWS:,} rows"
        upload = kept_upload(st.file_uploader, label, state.key("table"), type=SUFFIXES)
        _choose_reading(state)

    if not upload and not text.strip():
        right.caption("Before anything runs, the columns, the first pairs and their truths are shown here.")
        if example:
            paste = partial(st.session_state.update, {pasted_key: example.read_text(encoding="utf-8")})
            right.button(f"Try the {example.stem}", on_click=paste)
        return None

    with right, guarded():
        if upload and text.strip():
            st.caption(literal(f"{upload.name} is read in place of the pasted pairs."))
        try:
            if upload:
                table = _read_once(state, upload.file_id, partial(read_pairs_file, upload.getvalue(), upload.name))
            else:
                table = _read_once(state, text, partial(read_pairs_text, text))
        except AmbiguousTable as question:
            _ask(state, question)
            return None
        show(preview_view(table.keeping_columns() if keeps_columns else table, upload.name if upload else None))
        usual_title = Path(upload.name).stem if upload else "pasted pairs"
        key = state.key(f"title-{usual_title}")
        return OwnPairs(table, st.text_input("Title", usual_title, max_chars=60, key=key, persist_state="session"))
    return None


def _choose_reading(state: State[Any]) -> None:
    options: ReadingOptions = state.options
    with st.container(horizontal=True):
        hint = "For a table of whole questions: how they are worded. The model is still asked with its own prompt."
        example = "Which is larger, {q1} or {q2}?"
        st.text_input("Question template", placeholder=example, help=hint, **state.bind("question_template"))
        hint = "The heading or number of a column of true answers. The two texts then need not be quantities."
        st.text_input("Column of truths", placeholder="none", help=hint, **state.bind("truth_column"))
    with st.popover("Read it otherwise"), st.container(width=330):
        _choose_details(state)
    # A choice holds for the next table too, so it stays in sight.
    chosen = [f"{name} = {value}" for name, value in options.reading.items() if name not in ("template", "truth")]
    if chosen:
        st.caption(literal(f"You chose: {'; '.join(chosen)}."))


def _choose_details(state: State[Any]) -> None:
    def pick(label: str, name: str, values: Iterable[str]) -> None:
        bound = state.bind(name, getattr(state.options, name) or None)
        st.selectbox(label, list(values), None, placeholder=_AS_FOUND, **bound)

    with st.container(horizontal=True):
        hint = "By heading or by number, as in C,D or 2,3."
        st.text_input("The pair's columns", placeholder=_AS_FOUND, help=hint, **state.bind("columns"))
        st.number_input("Header row", 0, placeholder=_AS_FOUND, help="0 for none.", value=None, **state.bind("header"))
    with st.container(horizontal=True):
        pick("The truths name the", "truth_names", DIRECTIONS)
        hint = "For the first and for the second, as in 0,1. Or: texts."
        st.text_input("Their labels", placeholder=_AS_FOUND, help=hint, **state.bind("labels"))
    with st.container(horizontal=True):
        pick("Delimiter", "delimiter", DELIMITERS)
        pick("Decimal mark", "decimal", DECIMALS)
    with st.container(horizontal=True):
        hint = "Sheets, JSON lists or blocks of columns, with commas between them."
        st.text_input("Groups", placeholder="all", help=hint, **state.bind("groups"))
        st.text_input("Encoding", placeholder=_AS_FOUND, help="Such as utf-8.", **state.bind("encoding"))


def _read_once(state: State[Any], source: str, read: Callable[..., PairTable]) -> PairTable:
    """A large table takes seconds to read, so the session keeps the last one."""
    key = state.key("read")
    wanted = source, state.options.reading
    last_read, table = st.session_state.get(key, (None, None))
    if last_read != wanted:
        with st.spinner("Reading the pairs…"):
            table = read(**state.options.reading)
        st.session_state[key] = wanted, table
    return table


def _ask(state: State[Any], question: AmbiguousTable) -> None:
    st.warning(literal(question.question))
    row = st.container(horizontal=True)
    for answer in question.answers:
        row.button(literal(answer), on_click=partial(state.choose, **{question.option: answer}))
