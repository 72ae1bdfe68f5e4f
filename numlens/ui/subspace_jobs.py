"""The forms that start a DAS training or a subspace study on the running model, and follow it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

import numlens
from numlens.analyses.subspaces import figures
from numlens.analyses.subspaces.hypotheses import hypotheses_of
from numlens.analyses.subspaces.page import UNITS, SubspacesOptions
from numlens.analyses.subspaces.plan import ALL, Plan
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted import subspace_library
from numlens.progress import duration
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance
from numlens.ui import work
from numlens.ui.state import State
from numlens.ui.text import chart

if TYPE_CHECKING:
    from numlens.engine.model import Model

Choices = State[SubspacesOptions]
#: The button's label, about how many seconds the work takes, and the call that does it, given `progress`.
Offer = tuple[str, float, Callable[..., object]]

_RANKS = (12, 24, 48, 96, 192, 384, 768)

#: By task, the accuracy of each step so far. It outlives the page that started the task.
_curves: dict[str, list[float]] = {}


def _key(options: SubspacesOptions, model: "Model") -> str:
    return f"subspaces-{options.view}:{cache.key(Provenance(model.identity, options.asked))}"


def _choose_plan(state: Choices, model: "Model") -> Plan:
    options, row = state.options, st.container(horizontal=True, vertical_alignment="bottom")
    if options.view != "rivals":
        offered = list(hypotheses_of(Plan.setting if options.view == "transfer" else options.units))
        row.selectbox("Hypothesis", offered, width=220, **state.bind("hypothesis", options.declared))
    hint = "The residual entering this block. Left empty, it is that of the prepared subspaces."
    usual, last = str(subspace_library.usual_layer(model, options.asked)), model.layers - 1
    layer = state.bind("layer", options.layer and min(options.layer, last))
    row.number_input("Layer", 1, last, None, placeholder=usual, help=hint, width=130, **layer)
    hint = "  \n".join(f"**{name}**: {meaning}" for name, meaning in TOKENS.items())
    row.selectbox("Token", list(TOKENS), help=hint, width=180, **state.bind("token"))
    hint = "Of all the variables together. A multiple of 12 suits every hypothesis."
    row.number_input("Total rank", 1, 4096, step=12, help=hint, width=130, **state.bind("rank"))
    if options.view == "transfer":
        options = options.but(units=Plan.setting)
    else:
        row.selectbox("Units", [*UNITS, ALL], width=180, **state.bind("units"))
    hint = "A family is one base pair and about seven sources."
    row.number_input("Families of pairs", 20, 20_000, step=20, help=hint, width=150, **state.bind("families"))
    hint = "Steps through the model, of 16 interventions each, after a start solved on its linear approximation."
    row.number_input("Steps", 0, 100_000, step=10, help=hint, width=130, **state.bind("steps"))
    row.number_input("Seed", 0, 10**9, width=130, **state.bind("seed"))
    if options.view == "train":
        row.toggle("All controls", help="They take two more trainings.", **state.bind("controls"))
    return options.plan(model)


def _rivals(state: Choices, model: "Model") -> Offer:
    plan = _choose_plan(state, model)
    study = partial(numlens.compare_rivals, model, plan, prompt=state.options.asked)
    return "Compare the hypotheses", plan.seconds(model, 21, 150, 100), study


def _maps(state: Choices, model: "Model") -> Offer:
    options, (left, right) = state.options, st.columns(2)
    left.selectbox("Units", UNITS, **state.bind("map_units"))
    right.number_input("Patched pairs a cue", 2, 200, **state.bind("patched"))
    study = partial(numlens.map_decision, model, options.patched, setting=options.map_units, prompt=options.asked)
    return "Make both maps", model.seconds_for(4000 + 800 * options.patched), study


def _scan(state: Choices, model: "Model") -> Offer:
    options, plan = state.options, _choose_plan(state, model)
    offered: dict[str, Any] = {"layers": range(1, model.layers), "tokens": list(TOKENS), "ranks": _RANKS}
    chosen: dict[str, Any] = {name: [one for one in offered[name] if one in getattr(options, name)] for name in offered}
    for name, place in zip(offered, st.columns(3), strict=True):
        place.multiselect(f"Other {name}", offered[name], **state.bind(name, chosen[name]))
    runs = 1 + sum(map(len, chosen.values()))
    study = partial(numlens.scan_subspaces, model, plan, hypothesis=options.declared, prompt=options.asked, **chosen)
    return "Train them all", plan.seconds(model, runs, 120, runs), study


def _transfer(state: Choices, model: "Model") -> Offer:
    options, plan = state.options, _choose_plan(state, model)
    settings = list(dict.fromkeys(options.settings))
    st.multiselect("Settings", UNITS, **state.bind("settings", settings))
    study = partial(numlens.transfer_matrix, model, plan, settings, hypothesis=options.declared, prompt=options.asked)
    return "Train on each and test on all", len(settings) * plan.seconds(model, 1, 90, len(settings)), study


def _random(state: Choices, model: "Model") -> Offer:
    options, plan = state.options, _choose_plan(state, model)
    study = partial(numlens.random_weights_control, model, plan, hypothesis=options.declared, prompt=options.asked)
    return "Train with both sets of weights", 2 * plan.seconds(model, 1, 90, 1), study


def _use(state: Choices, model: "Model") -> Offer:
    subspaces = subspace_library.require_subspaces(
        Provenance(model.identity, state.options.asked), state.options.saved.load()
    )
    study = partial(numlens.measure_use, model, subspaces, setting=subspaces.about.tested_on)
    return "Remove, patch and dial them", model.seconds_for(3200), study


def _train(state: Choices, model: "Model") -> Offer:
    options, plan = state.options, _choose_plan(state, model)
    watch = partial(_curves.__setitem__, _key(options, model))

    def training(**reporting: Any) -> object:
        watch([])
        named: dict[str, Any] = {"controls": options.controls, "prompt": options.asked, "watch": watch}
        return numlens.train_subspaces(model, plan, options.declared, **named, **reporting)

    return "Train", plan.seconds(model, 3, 60, 30) if options.controls else plan.seconds(model, 1, 60, 8), training


_FORMS = {
    "rivals": _rivals,
    "where": _maps,
    "layers": _scan,
    "transfer": _transfer,
    "random": _random,
    "use": _use,
    "train": _train,
}


def _curve(key: str) -> None:
    if _curves.get(key):
        chart(figures.training_curve(_curves[key]), "live-curve")


def started(options: SubspacesOptions, model: "Model | None") -> bool:
    return bool(model and tasks.find(_key(options, model)))


def form(state: Choices, model: "Model | None") -> None:
    """The view's choices for new work, and its progress or, while none runs, the button that starts or resumes it."""
    if public() or model is None:
        st.info("Visitors cannot start jobs here." if public() else "Once the model is running, you can compute this.")
        return
    label, seconds, study = _FORMS[state.options.view](state, model)
    task = tasks.find(key := _key(state.options, model))
    if work.show(task, beside=partial(_curve, key)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"{'Resume: ' * bool(task and task.cancelling)}{label} (up to about {duration(seconds)})"
        work.start_button(label, key, lambda progress: study(progress=progress))
        if task and task.result:
            st.caption("The last run has finished, and its result is saved.")
