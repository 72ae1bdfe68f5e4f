"""The forms that run a subspace study on the running model."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

import numlens
from numlens.comparison.named_tokens import TOKENS
from numlens.comparison.prompts import Prompt
from numlens.quantities.settings import PUBLISHED, SETTINGS
from numlens.subspaces.hypotheses import HYPOTHESES
from numlens.ui.frame import linked
from numlens.ui.subspace_training import choose_plan, offer

if TYPE_CHECKING:
    from numlens.engine.model import Model


def rivals(model: "Model", prompt: Prompt, key: str) -> None:
    plan = choose_plan(model, prompt)
    study = partial(numlens.compare_rivals, model, plan, prompt=prompt)
    offer(key, "Compare the four hypotheses", plan.seconds(model, 17, 150, 70), lambda report: study(progress=report))


def maps(model: "Model", prompt: Prompt, key: str) -> None:
    left, right = st.columns(2)
    setting = left.selectbox("Units", list(SETTINGS)[:-1], **linked("map_units"))
    n = right.number_input("Patched pairs a cue", 2, 200, 16, **linked("patched"))
    study = partial(numlens.map_decision, model, n, setting=setting, prompt=prompt)
    offer(key, "Make both maps", model.seconds_for(4000 + 800 * n), lambda report: study(progress=report))


def scan(model: "Model", prompt: Prompt, key: str) -> None:
    hypothesis = st.selectbox("Hypothesis", list(HYPOTHESES), **linked("hypothesis"))
    plan, (left, middle, right) = choose_plan(model, prompt), st.columns(3)
    layers = left.multiselect("Other layers", range(1, model.layers), **linked("layers"))
    tokens = middle.multiselect("Other tokens", list(TOKENS), **linked("tokens"))
    ranks = right.multiselect("Other ranks", [12, 24, 48, 96, 192, 384, 768], **linked("ranks"))
    runs = 1 + len(layers) + len(tokens) + len(ranks)
    study = partial(
        numlens.scan_subspaces,
        model,
        plan,
        hypothesis=hypothesis,
        prompt=prompt,
        layers=layers,
        tokens=tokens,
        ranks=ranks,
    )
    offer(key, "Train them all", plan.seconds(model, runs, 120, runs), lambda report: study(progress=report))


def transfer(model: "Model", prompt: Prompt, key: str) -> None:
    hypothesis = st.selectbox("Hypothesis", list(HYPOTHESES), **linked("hypothesis"))
    plan = choose_plan(model, prompt, units=False)
    settings = st.multiselect("Settings", list(SETTINGS)[:-1], PUBLISHED, **linked("settings"))
    study = partial(numlens.transfer_matrix, model, plan, settings, hypothesis=hypothesis, prompt=prompt)
    seconds = len(settings) * plan.seconds(model, 1, 90, len(settings))
    offer(key, "Train on each and test on all", seconds, lambda report: study(progress=report))
