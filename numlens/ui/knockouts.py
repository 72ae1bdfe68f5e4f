"""Live knock-outs on the Neurons page."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from numlens.figures.neurons import knockouts
from numlens.neurons.catalogue import Catalogue
from numlens.neurons.findings import Knockout
from numlens.neurons.rules import Rule
from numlens.progress import Progress
from numlens.store import cache, tasks
from numlens.ui import work
from numlens.ui.frame import linked, public
from numlens.ui.text import chart, literal, table

if TYPE_CHECKING:
    from numlens.engine.model import Model


def _choose(catalogue: Catalogue, neuron: str, rule: Rule | None) -> dict[str, Any] | None:
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    kinds = ["this neuron", "its rule", "the top k"]
    kind = row.segmented_control("Knock out", kinds, default=kinds[0], required=True, **linked("knock"))
    asked: dict[str, Any] = {"neuron": neuron} if kind == "this neuron" else {"rule": rule and rule.text}
    if kind == "the top k":
        kept = int(catalogue.table["rank"].max())
        asked = {"top": row.number_input("k", 1, kept, min(200, kept), width=140, **linked("top"))}
    asked["n"] = row.number_input("Held-out prompts", 1, 10_000, 40, 10, width=160, **linked("n"))
    asked["seed"] = row.number_input("Seed", 0, 10**9, 0, width=140, **linked("seed"))
    if None in asked.values():
        st.caption("The neuron above has no rule in this atlas. Choose one that has.")
        return None
    return asked


def knockout_panel(model: "Model | None", catalogue: Catalogue, neuron: str, rule: Rule | None) -> None:
    """`model` is given only if the catalogue is its own."""
    subject = catalogue.about.subject
    how = "held at their means" if subject.prompt else "set to 0"
    where = "" if subject.prompt else " A neuron or a rule is tested on problems that satisfy the rule."
    st.caption(f"The neurons are {how}, and so are as many random neurons of the same layers, as a control.{where}")
    if model is None or public():
        st.caption("A live knock-out needs this atlas's model, loaded on your own machine. Recorded ones are below.")
        return
    if (asked := _choose(catalogue, neuron, rule)) is None:
        return

    def run(progress: Progress) -> Knockout:
        from numlens.experiments.atlases import knock_out

        return knock_out(model, subject.task, prompt=subject.prompt, progress=progress, **asked)

    key = "knock-out:" + cache.key(model.identity, subject.file_name, catalogue.digest, asked)
    task = tasks.find(key)
    if task and task.result:
        st.markdown(f"**{literal(task.result.sentence)}**")
        left, right = st.columns(2, gap="medium")
        with left:
            chart(knockouts([task.result]), "live-knockout", about=task.result.sentence)
        with right:
            cells = [(name, str(value)) for name, value in task.result.row().items() if value != ""]
            table(pd.DataFrame(cells, columns=["measure", "value"]), "live-knockout")
    elif not work.show(task):
        work.start_button("Run the knock-out", key, run)
