"""A user's own table on a page: where it is given, how it was read, and how to read it otherwise."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from numlens.analyses.sweep.own_table import ReadingOptions, preview_view
from numlens.quantities.tables import SUFFIXES, AmbiguousTable, PairTable, read_pairs_file, read_pairs_text
from numlens.quantities.tables.choices import DECIMALS, DELIMITERS, DIRECTIONS
from numlens.ui.frame import guarded
from numlens.ui.state import State
from numlens.ui.text import literal, show

_AS_FOUND = "as found"


def own_pairs(state: State[Any]) -> tuple[PairTable, str] | None:
    """The pairs that were uploaded or pasted, and a title for them. None until they have been read."""
    left, right = st.columns([2, 3], gap="large")
    with left:
        example = "110 cm vs 1.2 m\n5 kg vs 8 lb"
        text = st.text_area(
            "Paste pairs, one a line", placeholder=example, key=state.key("pasted"), persist_state="session"
        )
        upload = st.file_uploader("Or upload a table, of up to 100,000 rows", SUFFIXES, key=state.key("table"))
        _choose_reading(state)
    if not upload and not text.strip():
        right.caption("Before anything runs, the columns, the first pairs and their truths are shown here.")
        return None

    with right, guarded():
        if upload and text.strip():
            st.caption(literal(f"{upload.name} is read in place of the pasted pairs."))
        read = partial(read_pairs_file, upload.getvalue(), upload.name) if upload else partial(read_pairs_text, text)
        try:
            table = _read_once(state, upload.file_id if upload else text, read)
        except AmbiguousTable as asked:
            _ask(state, asked)
            return None
        show(preview_view(table, upload.name if upload else None))
        title = upload.name.rpartition(".")[0] if upload else "pasted pairs"
        return table, st.text_input("Title", title, max_chars=60)
    return None


def _choose_reading(state: State[Any]) -> None:
    options: ReadingOptions = state.options

    def pick(label: str, name: str, values: Any) -> None:
        bound = state.bind(name, getattr(options, name) or None)
        row.selectbox(label, list(values), None, placeholder=_AS_FOUND, **bound)

    hint = "For a table of whole questions: how they are worded. The model is still asked with its own prompt."
    example = "Which is larger, {q1} or {q2}?"
    row = st.container(horizontal=True)
    row.text_input("Question template", placeholder=example, help=hint, **state.bind("question_template"))
    hint = "The heading or number of a column of true answers. The two texts then need not be quantities."
    row.text_input("Column of truths", placeholder="none", help=hint, **state.bind("truth_column"))

    with st.popover("Read it otherwise"), st.container(width=330):
        row = st.container(horizontal=True)
        hint = "By heading or by number, as in C,D or 2,3."
        row.text_input("The pair's columns", placeholder=_AS_FOUND, help=hint, **state.bind("columns"))
        row.number_input("Header row", 0, placeholder=_AS_FOUND, help="0 for none.", value=None, **state.bind("header"))
        row = st.container(horizontal=True)
        pick("The truths name the", "truth_names", DIRECTIONS)
        hint = "For the first and for the second, as in 0,1. Or: texts."
        row.text_input("Their labels", placeholder=_AS_FOUND, help=hint, **state.bind("labels"))
        row = st.container(horizontal=True)
        pick("Delimiter", "delimiter", DELIMITERS)
        pick("Decimal mark", "decimal", DECIMALS)
        row = st.container(horizontal=True)
        hint = "Sheets, JSON lists or blocks of columns, with commas between them."
        row.text_input("Groups", placeholder="all", help=hint, **state.bind("groups"))
        row.text_input("Encoding", placeholder=_AS_FOUND, help="Such as utf-8.", **state.bind("encoding"))
    # A choice holds for the next table too, so it stays in sight.
    chosen = [f"{name} = {value}" for name, value in options.reading.items() if name not in ("template", "truth")]
    if chosen:
        st.caption(literal(f"You chose: {'; '.join(chosen)}."))


def _read_once(state: State[Any], source: str, read: Callable[..., PairTable]) -> PairTable:
    """A large table takes seconds to read, so the session keeps the last one."""
    key, given = state.key("read"), (source, state.options.reading)
    if key not in st.session_state or st.session_state[key][0] != given:
        with st.spinner("Reading the pairs…"):
            st.session_state[key] = (given, read(**state.options.reading))
    table: PairTable = st.session_state[key][1]
    return table


def _ask(state: State[Any], asked: AmbiguousTable) -> None:
    st.warning(literal(asked.question))
    row = st.container(horizontal=True)
    for answer in asked.answers:
        row.button(literal(answer), on_click=partial(state.choose, **{asked.option: answer}))
