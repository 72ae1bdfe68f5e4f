"""Stump the model, on the Behaviour page."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from numlens.comparison.prompts import Prompt
from numlens.comparison.results import Stumped
from numlens.progress import Progress
from numlens.store import cache, files, home, tasks
from numlens.ui import work
from numlens.ui.frame import linked, public
from numlens.ui.studies import pair_table
from numlens.ui.sweeps import choose_setting
from numlens.ui.text import finding, origin

if TYPE_CHECKING:
    from numlens.engine.model import Model


def _search(model: "Model | None", prompt: Prompt) -> Stumped | None:
    left, right = st.columns(2, gap="large")
    with left:
        setting = choose_setting()
    seed = int(right.number_input("Seed", 0, 10**9, 0, **linked("seed")))
    if model is None:
        return None

    def search(progress: Progress) -> Stumped:
        from numlens.experiments.stumping import stump

        return stump(model, setting, seed=seed, prompt=prompt, progress=progress)

    key = "stump:" + cache.key(model.identity, prompt, setting, seed)
    task = tasks.find(key)
    if not work.show(task):
        work.start_button("Stump the model", key, search)
    return task.result if task else None


def stump_panel(model: "Model | None", prompt: Prompt) -> None:
    st.caption(
        "A surrogate picks natural-looking pairs that the model should get wrong, and the model confirms them. "
        "Confidently wrong means by half a nat or more. A setting without a study gets a small sweep first."
    )
    live = None if public() else _search(model, prompt)
    found = live or files.load_json(home.RECORDED / "stump.json", "stump", Stumped)
    finding(found.sentence)
    shares = f"{found.setting}: a share of {found.rate}, against {found.random_rate}."
    origin(f"{found.made_for}. {shares}", recorded=live is None)
    if found.found:
        pair_table(pd.DataFrame(map(asdict, found.found)), found.made_for, "stumpers")
