"""The Side by side page's two sides, and their results."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st

import numlens
from numlens import figures
from numlens.comparison.examples import find_example
from numlens.comparison.prompts import Prompt, distinct_pair
from numlens.comparison.study import Study, list_studies
from numlens.comparison.versus import PairVersus, StudyVersus, counterpart, pairs_of
from numlens.engine.identity import SECOND_MODEL
from numlens.errors import InputError
from numlens.ui import sweeps, verdict
from numlens.ui.frame import linked, public
from numlens.ui.models import choose_model, ready_model
from numlens.ui.prompts import choose_prompt
from numlens.ui.text import chart, finding, literal, origin, table

if TYPE_CHECKING:
    from numlens.engine.model import Model

_USUAL_STUDY = "metric-length"


@dataclass(frozen=True)
class Side:
    name: str
    prompt: Prompt
    model: "Model | None"


def choose_sides() -> tuple[Side, Side]:
    left, right = (column.container(horizontal=True, vertical_alignment="bottom") for column in st.columns(2))
    names = choose_model(left, "Left model"), choose_model(right, "Right model", "other_model", SECOND_MODEL)
    prompts = (
        choose_prompt(left.popover("Left prompt")),
        choose_prompt(right.popover("Right prompt"), "other_"),
    )
    with st.container():
        models = {name: ready_model(name) for name in dict.fromkeys(names)}
    return Side(names[0], prompts[0], models[names[0]]), Side(names[1], prompts[1], models[names[1]])


def _headline(found: PairVersus | StudyVersus, recorded: list[bool]) -> None:
    finding(found.sentence)
    for made_for, was_recorded in zip(found.made_for, recorded, strict=True):
        origin(f"{made_for}.", was_recorded)


def one_pair(sides: tuple[Side, Side]) -> None:
    a, b = verdict.type_pair()
    pair = distinct_pair(a, b)
    with st.container(), st.spinner("Asking both…"):
        left, right = (
            numlens.compare(side.model, a, b, prompt=side.prompt)
            if side.model
            else find_example(side.name, side.prompt, pair)
            for side in sides
        )
    if left is None or right is None:
        st.caption("Without the models, only the example pairs have results, for the two usual models and prompt.")
        return
    found = PairVersus((left.verdict, right.verdict))
    _headline(found, [side.model is None for side in sides])
    chart(figures.versus_lens(found), "both-lenses")
    st.caption(
        "The logit lens: each layer's residual, read as if it were the last, where the two answers first differ."
    )
    table(found.rows, "side-by-side")


def one_study(sides: tuple[Side, Side]) -> None:
    entries = {entry.name: entry for entry in list_studies() if entry.recorded or not public()}
    names = sorted(entries, key=lambda name: name != _USUAL_STUDY)
    study = Study.load(entries[st.selectbox("The pairs of", names, **linked("pairs_of"))].path)
    if not public():
        sweeps.running()
    left, right = saved = [counterpart(study, side.name, side.prompt) for side in sides]
    if left is None or right is None:
        side = sides[saved.index(None)]
        missing = f"{side.name} (prompt: {side.prompt.label}) has not run these pairs"
        if public():
            raise InputError(f"{missing}, and visitors cannot start a sweep here.")
        st.info(literal(f"{missing} yet." + " Load it to run them." * (side.model is None)))
        if side.model:
            sweeps.offer(side.model, side.prompt, pairs_of(study), study.about.n, study.about.title)
        return
    found = StudyVersus((Study.load(left.path), Study.load(right.path)))
    _headline(found, [left.recorded, right.recorded])
    accuracy, margins = st.columns(2, gap="medium")
    with accuracy:
        chart(figures.versus_accuracy(found), "both-accuracies")
        st.caption("Cues agree where the larger numeral has the larger unit. Whiskers are 95% intervals.")
    with margins:
        chart(figures.versus_margins(found), "both-margins")
        st.caption("Each pair's lead for the first quantity as the larger. The sides disagree where the signs differ.")
    with st.expander("Tables"):
        table(found.rows, "accuracies")
        table(found.pairs, "pairs")
