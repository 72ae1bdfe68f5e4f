"""Start a DAS training or a whole study from a page, and follow it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import streamlit as st

from numlens import figures
from numlens.comparison.named_tokens import SITE, TOKENS
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.progress import Progress, duration
from numlens.quantities.settings import SETTINGS
from numlens.store import cache, tasks
from numlens.subspaces import library
from numlens.subspaces.hypotheses import HYPOTHESES
from numlens.subspaces.library import usual_layer
from numlens.subspaces.plan import ALL, Plan
from numlens.ui import work
from numlens.ui.frame import linked, public
from numlens.ui.subspace_files import show_subspaces
from numlens.ui.text import chart

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: By task, the accuracy of each step so far. It outlives the page that started the task.
_curves: dict[str, list[float]] = {}


def can_run(model: "Model | None") -> bool:
    if public() or model is None:
        st.info("Visitors cannot start jobs here." if public() else "Once the model is running, you can compute this.")
    return model is not None and not public()


def choose_plan(model: "Model", prompt: Prompt, units: bool = True) -> Plan:
    usual = usual_layer(model, prompt)
    left, middle, right = st.columns(3)
    hint = "The residual entering this block. Left empty, it is that of the prepared subspaces."
    layer = left.number_input("Layer", 1, model.layers - 1, None, placeholder=str(usual), help=hint, **linked("layer"))
    hint = "  \n".join(f"**{name}**: {meaning}" for name, meaning in TOKENS.items())
    token = middle.selectbox("Token", list(TOKENS), list(TOKENS).index(SITE), help=hint, **linked("token"))
    hint = "Of all the variables together. A multiple of 12 suits all four hypotheses."
    rank = right.number_input("Total rank", 1, 4096, 24, 12, help=hint, **linked("rank"))
    setting = left.selectbox("Units", [*list(SETTINGS)[:-1], ALL], disabled=not units, **linked("units"))
    hint = "A family is one base pair and about seven sources."
    families = middle.number_input("Families of pairs", 20, 20_000, 200, 20, help=hint, **linked("families"))
    hint = "Steps through the model, of 16 interventions each, after a start solved on its linear approximation."
    steps = right.number_input("Steps", 0, 100_000, 20, 10, help=hint, **linked("steps"))
    seed = left.number_input("Seed", 0, 10**9, 0, **linked("seed"))
    return Plan(layer or usual, token, rank, setting if units else Plan.setting, families, steps, seed)


def job_key(name: str, made_for: Provenance | None) -> str:
    return f"{name}:{cache.key(made_for)}"


def offer(key: str, label: str, seconds: float, job: Callable[[Progress], object]) -> None:
    """A job's progress or, while none runs, the button that starts or resumes it."""
    task = tasks.find(key)
    if not work.show(task, beside=lambda: _curve(key)):
        stopped = "Resume: " if task and task.cancelling else ""
        work.start_button(f"{stopped}{label} (up to about {duration(seconds)})", key, job)


def _curve(key: str) -> None:
    if _curves.get(key):
        chart(figures.training_curve(_curves[key]), "live-curve")


def train(model: "Model", prompt: Prompt) -> None:
    from numlens.subspaces.training import train_subspaces

    row = st.container(horizontal=True, vertical_alignment="bottom")
    hypothesis = row.selectbox("Hypothesis", list(HYPOTHESES), **linked("hypothesis"))
    controls = row.toggle("All controls", True, help="They take two more trainings.", **linked("controls"))
    plan, key = choose_plan(model, prompt), job_key("das", Provenance(model.identity, prompt))

    def watch(curve: list[float]) -> None:
        _curves[key] = curve

    def job(progress: Progress) -> str:
        watch([])
        trained = train_subspaces(
            model, plan, hypothesis, controls=controls, prompt=prompt, watch=watch, progress=progress
        )
        return library.name_of(trained)

    offer(key, "Train", plan.seconds(model, 3 if controls else 1, 60, 25 if controls else 8), job)
    task = tasks.find(key)
    for saved in library.list_subspaces():
        if task and saved.name == task.result:
            show_subspaces(saved)
