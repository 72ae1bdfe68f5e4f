"""The views of the geometry and of the gate, on the Subspaces page, and what Compare shows of them."""

from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.shown import ShownPair
from numlens.analyses.gate import page as gate_page
from numlens.analyses.gate.design import Contrast
from numlens.analyses.gate.running import USUAL_TOKENS, gate
from numlens.analyses.gate.study import GATES, gate_name
from numlens.analyses.geometry import page as geometry_page
from numlens.analyses.geometry.study import geometry
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.progress import Progress, duration
from numlens.quantities.settings import SETTINGS
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance
from numlens.ui import layout, work
from numlens.ui.frame import guarded
from numlens.ui.models import Served, ready_model
from numlens.ui.panel_parts import folded_tables, lead
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.views.links import FILES
from numlens.views.view import Chart, Note, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

_GATE_HINT = (
    "Makes one fixed edit at the second unit, where the numeral stops counting. It is no repair, and can spoil a right "
    "answer. It was tested on a map of tipping points."
)
_CONTRASTS = {"units": "8000 g beside 8000 kg", "commas": "4500 g beside 4,500 g"}


def captioned(view: View) -> None:
    """A view in its own order, with each figure's own sentence under it."""
    layout.draw(view, {part.name: ("", part.about) for part in view.parts if isinstance(part, Chart)})


def _sidebar(state: State[Any]) -> "Model | None":
    name = choose_model(state, geometry=None, gate=None, finding=None, subspaces=None)
    choose_prompt(state)
    return ready_model(name)


def _offer(label: str, key: str, job: work.Job) -> None:
    if not public() and not work.show(tasks.find(key)):
        work.start_button(label, key, job)


def _layer_slider(state: State[Any], shown: geometry_page.ShownGeometry, place: DeltaGenerator) -> None:
    last = len(shown.result.about.layers) - 1
    layer = shown.result.shown_layer(geometry_page.chosen_layer(state.options, shown.result))
    place.slider("Layer", 0, last, **state.bind("shown_layer", layer))


def geometry_view(state: State[Any]) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    row.text_input("Mark a quantity", placeholder="900 cm", width=130, **state.bind("a", geometry=None))
    row.text_input("and another", placeholder="9 m", width=130, **state.bind("b", geometry=None))
    named = [name for name, setting in SETTINGS.items() if setting.units]
    row.selectbox(
        "Units",
        dict.fromkeys(filter(None, [*named, options.geometry_units])),
        None,
        placeholder="as the pair's",
        accept_new_options=True,
        help="A setting, or your own list, such as tsp, tbsp, cup.",
        width=190,
        **state.bind("geometry_units", options.geometry_units or None, geometry=None),
    )
    row.selectbox("Token", list(TOKENS), width=170, **state.bind("read_at", geometry=None))
    offer_place = st.container()
    result_place = st.container()
    model = _sidebar(state)

    with result_place, guarded():
        with st.spinner("Reading the quantities…"):
            shown = geometry_page.compute(options, Served())
        _layer_slider(state, shown, row)
        captioned(geometry_page.view(options, shown))
        if model and not shown.wanted:
            with offer_place:
                choices = {"setting": options.geometry_setting, "token": options.read_at, "prompt": options.asked}
                key = "geometry:" + cache.key(options.model, choices)
                _offer("Measure it for the running model", key, partial(_measure, model, choices))


def _measure(model: "Model", choices: dict[str, Any], progress: Progress) -> None:
    geometry(model, progress=progress, **choices)


def geometry_panel(state: State[CompareOptions], shown: ShownPair) -> None:
    if state.options.why_no_geometry:
        show(Note(state.options.why_no_geometry))
        return
    options = state.options.for_geometry
    with st.spinner("Reading the quantities…"):
        measured = geometry_page.shown_with(options, shown.model)
    view = geometry_page.view(options, measured)
    lead(view.sentence)
    columns = st.columns([1.3, 1], gap="medium")
    for column, chart in zip(columns, view.only(Chart).parts, strict=True):
        assert isinstance(chart, Chart)
        with column:
            show(chart)
            st.caption(literal(chart.about))
    _layer_slider(state, measured, columns[1])
    show(view.only(Note))
    folded_tables("As a table", view)


def gate_switch(state: State[CompareOptions], shown: ShownPair) -> None:
    """Where the running model has a gate whose edit holds. It sets the link's own keys for that edit."""
    result = gate_page.opened_for(shown.result.made_for) if shown.model and shown.result else None
    if result is None:
        return
    choices = result.link_choices
    is_on = all(getattr(state.options, option) == value for option, value in choices.items())
    key = state.key("gate")
    st.session_state[key] = is_on
    st.toggle(
        "Open the gate",
        key=key,
        help=literal(f"{_GATE_HINT} {result.edit_sentence} The Subspaces page has the study."),
        on_change=state.choose,
        kwargs=dict.fromkeys(choices) if is_on else choices,
    )


def gate_view(state: State[Any]) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="center")
    row.segmented_control(
        "Contrast",
        get_args(Contrast),
        format_func=_CONTRASTS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **state.bind("contrast", gate=None),
    )
    offer_place = st.container()
    result_place = st.container()
    model = _sidebar(state)

    with result_place, guarded():
        saved = gate_page.chosen(options)
        link = saved and gate_page.compare_link(saved.load())
        if link:
            row.page_link(FILES[link.page], label="Open the gate on Compare →", query_params=dict(link.query))
        captioned(gate_page.view(options, saved))
    if model is None:
        return
    with offer_place, guarded():
        made_for = Provenance(model.identity, options.asked)
        name = gate_name(made_for, options.contrast)
        if GATES.find(name) is None:
            label = f"Run it for the running model: about {duration(model.seconds_for(USUAL_TOKENS))}"
            _offer(label, f"gate:{name}", partial(_find_gate, model, options))


def _find_gate(model: "Model", options: gate_page.GateOptions, progress: Progress) -> None:
    gate(model, options.contrast, prompt=options.asked, progress=progress)


#: By the page's option `view`.
VIEWS = {"geometry": geometry_view, "gate": gate_view}
