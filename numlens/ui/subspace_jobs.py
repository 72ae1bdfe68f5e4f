"""The forms that start a DAS training or a subspace study on the running model, and follow it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import numlens
from numlens.analyses.subspaces import figures, library, limits, page
from numlens.analyses.subspaces.findings import Finding
from numlens.analyses.subspaces.hypotheses import hypotheses_of
from numlens.analyses.subspaces.page import UNITS, SubspacesOptions
from numlens.analyses.subspaces.plan import Plan
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.core.limits import limit_of
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Subspaces
from numlens.fitted.training_pairs import ALL
from numlens.progress import Progress, duration
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance
from numlens.ui import work
from numlens.ui.state import State
from numlens.ui.text import chart

if TYPE_CHECKING:
    from numlens.engine.model import Model

Choices = State[SubspacesOptions]

_RANKS = (12, 24, 48, 96, 192, 384, 768)

#: The accuracy of each step so far, by `_prefix`. It outlives the page that started the training.
_curves: dict[str, list[float]] = {}


@dataclass(frozen=True)
class Offer:
    """The work that a form's choices ask for."""

    label: str
    seconds: float  # about how long it takes
    choices: tuple[object, ...]  # all that tells it from other work of this view, model and prompt
    run: Callable[..., Finding | Subspaces]  # it is given `progress`


def _prefix(options: SubspacesOptions, model: "Model") -> str:
    """What the keys of a view's tasks begin with. Each ends in a digest of its choices."""
    return f"subspaces-{options.view}:{cache.key(Provenance(model.identity, options.asked))}:"


def _number(place: DeltaGenerator, label: str, limited_type: Any, **widget: Any) -> None:
    limit = limit_of(limited_type)
    place.number_input(label, limit.low, limit.high, **widget)


def _choose_plan(state: Choices, model: "Model") -> Plan:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if options.view != "rivals":
        offered = list(hypotheses_of(options.trained_on))
        row.selectbox("Hypothesis", offered, width=220, **state.bind("hypothesis", options.declared))

    hint = "The residual entering this block. Left empty, it is that of the prepared subspaces."
    usual = subspace_library.usual_layer(model, options.asked)
    last = model.layers - 1
    bound = state.bind("layer", min(options.layer, last) if options.layer else None)
    row.number_input("Layer", 1, last, None, placeholder=str(usual), help=hint, width=130, **bound)
    hint = "  \n".join(f"**{name}**: {meaning}" for name, meaning in TOKENS.items())
    row.selectbox("Token", list(TOKENS), help=hint, width=180, **state.bind("token"))
    hint = "Of all the variables together. A multiple of 12 suits every hypothesis."
    _number(row, "Total rank", limits.Rank, step=12, help=hint, width=130, **state.bind("rank"))

    if options.view != "transfer":
        row.selectbox("Units", [*UNITS, ALL], width=180, **state.bind("units"))
    hint = "A family is one base pair and about seven sources."
    _number(row, "Families of pairs", limits.Families, step=20, help=hint, width=150, **state.bind("families"))
    hint = "Steps through the model, of 16 interventions each, after a start solved on its linear approximation."
    _number(row, "Steps", limits.Steps, step=10, help=hint, width=130, **state.bind("steps"))
    _number(row, "Seed", limits.Seed, width=130, **state.bind("seed"))
    if options.view == "train":
        row.toggle("All controls", help="They take two more trainings.", **state.bind("controls"))
    return options.plan(model)


def _rivals(state: Choices, model: "Model") -> Offer:
    plan = _choose_plan(state, model)
    run = partial(numlens.compare_rivals, model, plan, prompt=state.options.asked)
    return Offer("Compare the hypotheses", plan.seconds(model, trainings=21, n=150, tests=100), (plan,), run)


def _maps(state: Choices, model: "Model") -> Offer:
    options = state.options
    left, right = st.columns(2)
    left.selectbox("Units", UNITS, **state.bind("map_units"))
    _number(right, "Patched pairs a cue", limits.PatchedPairs, **state.bind("patched"))
    run = partial(numlens.map_decision, model, options.patched, setting=options.map_units, prompt=options.asked)
    seconds = model.seconds_for(4000 + 800 * options.patched)
    return Offer("Make both maps", seconds, (options.map_units, options.patched), run)


def _scan(state: Choices, model: "Model") -> Offer:
    options = state.options
    plan = _choose_plan(state, model)
    offered: dict[str, Any] = {"layers": range(1, model.layers), "tokens": list(TOKENS), "ranks": _RANKS}
    others: dict[str, Any] = {}
    for (name, values), column in zip(offered.items(), st.columns(3), strict=True):
        others[name] = [value for value in values if value in getattr(options, name)]
        column.multiselect(f"Other {name}", values, **state.bind(name, others[name]))
    runs = 1 + sum(map(len, others.values()))
    run = partial(numlens.scan_subspaces, model, plan, hypothesis=options.declared, prompt=options.asked, **others)
    seconds = plan.seconds(model, trainings=runs, n=120, tests=runs)
    return Offer("Train them all", seconds, (plan, options.declared, others), run)


def _transfer(state: Choices, model: "Model") -> Offer:
    options = state.options
    plan = _choose_plan(state, model)
    settings = list(dict.fromkeys(options.settings))
    st.multiselect("Settings", UNITS, **state.bind("settings", settings))
    run = partial(numlens.transfer_matrix, model, plan, settings, hypothesis=options.declared, prompt=options.asked)
    seconds = len(settings) * plan.seconds(model, trainings=1, n=90, tests=len(settings))
    return Offer("Train on each and test on all", seconds, (plan, options.declared, settings), run)


def _random(state: Choices, model: "Model") -> Offer:
    options = state.options
    plan = _choose_plan(state, model)
    run = partial(numlens.random_weights_control, model, plan, hypothesis=options.declared, prompt=options.asked)
    seconds = 2 * plan.seconds(model, trainings=1, n=90, tests=1)
    return Offer("Train with both sets of weights", seconds, (plan, options.declared), run)


def _use(state: Choices, model: "Model") -> Offer:
    wanted = Provenance(model.identity, state.options.asked)
    subspaces = subspace_library.require_subspaces(wanted, page.chosen(state.options).load())
    run = partial(numlens.measure_use, model, subspaces)
    return Offer("Remove, patch and dial them", model.seconds_for(3200), (subspaces.digest,), run)


def _train(state: Choices, model: "Model") -> Offer:
    options = state.options
    plan = _choose_plan(state, model)
    prefix = _prefix(options, model)

    def watch(curve: list[float]) -> None:
        _curves[prefix] = curve

    def run(progress: Progress) -> Subspaces:
        watch([])
        return numlens.train_subspaces(
            model,
            plan,
            options.declared,
            controls=options.controls,
            prompt=options.asked,
            watch=watch,
            progress=progress,
        )

    if options.controls:
        seconds = plan.seconds(model, trainings=3, n=60, tests=30)
    else:
        seconds = plan.seconds(model, trainings=1, n=60, tests=8)
    return Offer("Train", seconds, (plan, options.declared, options.controls), run)


_FORMS = {
    "rivals": _rivals,
    "where": _maps,
    "layers": _scan,
    "transfer": _transfer,
    "random": _random,
    "use": _use,
    "train": _train,
}


def _show_curve(prefix: str) -> None:
    if _curves.get(prefix):
        chart(figures.training_curve(_curves[prefix]), "live-curve")


def _is_saved(result: Finding | Subspaces) -> bool:
    """Whether a finished task's result is still there. The user may have deleted it since."""
    if isinstance(result, Subspaces):
        return subspace_library.SUBSPACES.find(subspace_library.name_of(result)) is not None
    return any(saved.load() == result for saved in library.FINDINGS[type(result)].list())


def started(options: SubspacesOptions, model: "Model | None") -> bool:
    """Whether any work of this view has been started since the app was."""
    return bool(model and tasks.beginning_with(_prefix(options, model)))


def form(state: Choices, model: "Model | None") -> None:
    """The view's choices for new work. Under them stands its progress or, while none runs, its button."""
    if public() or model is None:
        st.info("Visitors cannot start jobs here." if public() else "Once the model is running, you can compute this.")
        return
    offer = _FORMS[state.options.view](state, model)
    prefix = _prefix(state.options, model)
    key = prefix + cache.digest(*offer.choices)
    task = tasks.find(key)
    # Running work stays in view, and can be cancelled, when the choices change. All else is said of these choices.
    running = next((other for other in tasks.beginning_with(prefix) if other.running), None)
    if running and running is not task:
        st.caption("Work with other choices is still running.")
    if work.show(running or task, beside=partial(_show_curve, prefix)):
        return

    label = f"{offer.label} (up to about {duration(offer.seconds)})"
    if task and task.error and task.cancelling:
        label = f"Resume: {label}"
    with st.container(horizontal=True, vertical_alignment="center"):
        work.start_button(label, key, lambda progress: offer.run(progress=progress))
        if task and task.result and _is_saved(task.result):
            st.caption("This has been run, and its result is saved.")
