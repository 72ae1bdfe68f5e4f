"""Start sweeps, of generated pairs or the user's own, and follow them."""

from typing import TYPE_CHECKING, Any, get_args

import streamlit as st

from numlens.comparison.presets import PRESETS
from numlens.comparison.prompts import Prompt
from numlens.progress import duration
from numlens.quantities.generate import Names, Numerals, Recipe, Sampling
from numlens.quantities.settings import SETTINGS
from numlens.quantities.tables import PairTable, read_pairs_file, read_pairs_text
from numlens.store import tasks
from numlens.ui import work
from numlens.ui.frame import linked
from numlens.ui.studies import skipped_rows
from numlens.ui.text import literal

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.experiments.sweeps import Source

_KEY = "sweep:"


def choose_setting() -> str:
    hint = "Or type your own list of units, such as: tsp, tbsp, cup"
    return st.selectbox("Setting", list(SETTINGS), accept_new_options=True, help=hint, **linked("setting")) or next(
        iter(SETTINGS)
    )


def choose_recipe() -> tuple[Recipe, int]:
    left, right = st.columns(2, gap="large")
    with left:
        setting = choose_setting()
        preset = st.radio(
            "Size",
            list(PRESETS),
            captions=[f"{n:,} pairs" for n in PRESETS.values()],
            horizontal=True,
            **linked("preset"),
        )
        seed = st.number_input("Seed", 0, 10**9, 0, **linked("seed"))
    with right:
        captions = ["as they come", "equal thirds", "18 margin bins", "every cue cell"]
        hint = "Natural pairs are mostly far apart. The others fill the hard cases equally: bins is the published way."
        sampling = st.radio(
            "Sampling", get_args(Sampling), 2, captions=captions, horizontal=True, help=hint, **linked("sampling")
        )
        numerals = st.radio(
            "Numerals",
            get_args(Numerals),
            captions=["4.7, 320", "4.712, 320.005"],
            horizontal=True,
            **linked("numerals"),
        )
        names = st.radio(
            "Unit names", get_args(Names), captions=["cm", "centimeters"], horizontal=True, **linked("names")
        )
    return Recipe(setting, int(seed), sampling, numerals, names), PRESETS[preset]


def own_pairs() -> tuple[PairTable, str] | None:
    """The pairs that were uploaded or pasted, and a title for them."""
    left, right = st.columns(2, gap="large")
    text = left.text_area(
        "Paste pairs, one a line",
        placeholder="110 cm vs 1.2 m\n5 kg vs 8 lb",
        height=140,
        key="pasted",
        persist_state="session",
    )
    upload = right.file_uploader("Or upload CSV, TSV or xlsx, of up to 100,000 rows", ["csv", "tsv", "txt", "xlsx"])
    if not upload and not text.strip():
        return None
    read: tuple[Any, PairTable] | None = st.session_state.get("own-pairs")
    if read is None or read[0] != (upload.file_id if upload else text):
        with st.spinner("Reading the pairs…"):
            read = (
                (upload.file_id, read_pairs_file(upload.getvalue(), upload.name))
                if upload
                else (text, read_pairs_text(text))
            )
        st.session_state["own-pairs"] = read
    found = read[1]
    origin = f" from {upload.name}" + ", in place of the pasted ones" * bool(text.strip()) if upload else ""
    st.markdown(
        literal(" ".join([f"Read {len(found.pairs):,} pair{'s' * (len(found.pairs) != 1)}{origin}.", *found.notes]))
    )
    skipped_rows(found.skipped, "unread-rows")
    title = st.text_input("Title", upload.name.rpartition(".")[0] if upload else "pasted pairs", max_chars=60)
    return found, title


def _show_study(name: str) -> None:
    st.query_params["study"] = name
    st.session_state["view"] = "results"


def offer(model: "Model", prompt: Prompt, source: "Source", n: int | None = None, title: str | None = None) -> None:
    """The expected time, and the button that starts or resumes this sweep."""
    from numlens.experiments.sweeps import Sweep

    planned = Sweep.of(model, source, n, prompt=prompt, title=title)
    task = tasks.find(_KEY + planned.name)
    if task and task.running:
        return
    if planned.finished:
        st.success("This sweep is finished and saved.")
        st.button("Show its results", on_click=_show_study, args=(planned.name,), type="primary")
        return
    work.show(task)
    st.markdown(
        f"{planned.n:,} pairs in both orders should take **about {duration(planned.expected_seconds())}** here."
    )
    work.start_button("Resume" if planned.started else "Start", _KEY + planned.name, planned.run)


def running() -> None:
    """Every sweep in progress, whoever started it and from whichever form."""
    for task in tasks.beginning_with(_KEY):
        if task.running:
            with st.container(border=True):
                st.caption(f"{literal(task.key.removeprefix(_KEY))}. You can leave this page: the sweep goes on.")
                work.show(task)
