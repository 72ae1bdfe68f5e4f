"""Choose, share and list the pairs of a study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from numlens.comparison.provenance import Provenance
from numlens.comparison.study import STUDIES, Study, list_studies
from numlens.errors import InputError, NumLensError
from numlens.quantities.tables import SkippedRow
from numlens.ui.frame import guarded, public
from numlens.ui.prompts import compare_link
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, origin, table


@lru_cache(maxsize=8)
def _open(path: Path, modified: int) -> Study:
    return Study.load(path)


def _add_uploaded() -> None:
    if upload := st.session_state["shared-study"]:
        with guarded():
            st.query_params["study"] = Study.from_bytes(upload.getvalue(), upload.name).keep()


def _write_choice() -> None:
    st.query_params["study"] = st.session_state["study-choice"]


def choose_study() -> Study:
    entries = {entry.name: entry for entry in list_studies() if entry.recorded or not public()}
    if not entries:
        raise InputError("There is no study yet. Run a sweep on the Behaviour page.")
    asked = st.query_params.get("study")
    if asked and asked not in entries:
        st.warning(f"This link's study, {literal(asked[:80])}, is not on this machine. Open its file under Share.")
    row = st.container(horizontal=True, vertical_alignment="bottom")
    # Not a bound widget, which would leave the first study's name out of the link.
    st.session_state["study-choice"] = asked if asked in entries else next(iter(entries))
    entry = entries[row.selectbox("Study", list(entries), key="study-choice", on_change=_write_choice)]
    if not asked:
        _write_choice()
    study = _open(entry.path, entry.path.stat().st_mtime_ns)
    with row.popover("Share"):
        st.download_button("Download this study", study.to_bytes, f"{entry.name}.parquet", on_click="ignore")
        if not public():
            st.file_uploader(
                "Open a study that was shared with you", "parquet", key="shared-study", on_change=_add_uploaded
            )
    about, recipe = study.about, study.about.recipe
    pairs = (
        f"{recipe.setting}, {recipe.sampling} sampling, {recipe.numerals} numerals, {recipe.names} names, "
        f"seed {recipe.seed}"
        if recipe
        else about.title
    )
    saved = "" if entry.recorded else f" Saved {about.created}."
    origin(f"{about.made_for}. {about.n:,} pairs: {pairs}.{saved}", entry.recorded)
    return study


def pair_table(rows: pd.DataFrame, made_for: Provenance, name: str) -> None:
    """Pairs, each with a link that opens it in Compare."""
    links = [compare_link(made_for, first, second) for first, second in zip(rows["first"], rows["second"], strict=True)]
    wanted = ("first", "second", "truth", "right", "margin", "edited_margin", "swapped_margin", "quantity_margin")
    shown = rows[[column for column in wanted if column in rows]].assign(link=links)
    config = {"link": st.column_config.LinkColumn("open", display_text="Compare")}
    table(shown, name, column_config=config, column_order=["link", *shown.columns[:-1]])


def skipped_rows(skipped: Sequence[SkippedRow], name: str) -> None:
    if skipped:
        st.warning(
            f"{len(skipped):,} {'row' if len(skipped) == 1 else 'rows'} could not be used. The rest are not affected."
        )
        table(pd.DataFrame(map(asdict, skipped)), name, column_config={"cause": {"width": 900}})


def _open_shared(state: State[Any]) -> None:
    if upload := st.session_state["shared-study"]:
        with guarded():
            state.choose(study=Study.from_bytes(upload.getvalue(), upload.name).keep())


def pick_study(state: State[Any]) -> None:
    """With the sidebar's model, whose largest study is the default."""
    choose_model(state, study=None)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    chosen = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        chosen = state.options.saved
    pick_saved(state, "study", "Study", STUDIES.list(), chosen and chosen.name, row)
    with row.popover("Share"):
        if chosen:
            download = chosen.load().to_bytes
            st.download_button("Download this study", download, f"{chosen.name}.parquet", on_click="ignore")
        if not public():
            label = "Open a study that was shared with you"
            st.file_uploader(label, "parquet", key="shared-study", on_change=_open_shared, args=(state,))
