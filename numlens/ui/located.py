"""The Neurons page's view of located parts: give your own pairs, run the search, and carry its edit on."""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.locate import page
from numlens.analyses.locate.limits import PairCount, TopHeads, TopNeurons
from numlens.analyses.locate.search import Search
from numlens.analyses.locate.study import LOCATED, Located
from numlens.core import tasks
from numlens.core.home import public
from numlens.core.limits import limit_of
from numlens.progress import Progress, duration
from numlens.prose import counted
from numlens.quantities.tables import DECIDES, PairTable, group_labels
from numlens.ui import tables, work
from numlens.ui.frame import guarded
from numlens.ui.inside import captioned
from numlens.ui.models import ready_model
from numlens.ui.sidebar import choose_model, choose_prompt
from numlens.ui.state import State, pick_saved
from numlens.views.links import FILES

if TYPE_CHECKING:
    from numlens.engine.model import Model

_VIEWS = {"atlas": "A task's atlas", "locate": "Your own pairs"}
_TASK = "locate"
_MOST_GROUPS = 50


def choose_view(state: State[Any], row: DeltaGenerator) -> None:
    bound = state.bind("view")
    row.segmented_control(
        "View", _VIEWS, format_func=_VIEWS.__getitem__, required=True, label_visibility="collapsed", **bound
    )


def draw(state: State[Any]) -> None:
    name = choose_model(state, located=None, atlas=None, neuron=None)
    choose_prompt(state)
    with st.container():
        model = ready_model(name)
    if not public():
        _new_search(state, model)
    with st.container(), guarded():
        saved = page.chosen(state.options)
        if saved:
            row = st.container(horizontal=True, vertical_alignment="center")
            if len(LOCATED.list()) > 1:
                pick_saved(state, "located", "Result", LOCATED.list(), saved.name, st.sidebar)
            _carry_on(saved.load(), row)
        captioned(page.view(state.options, saved))


def _carry_on(result: Located, row: DeltaGenerator) -> None:
    if not result.edit:
        return
    link = page.compare_link(result)
    row.page_link(FILES[link.page], label="Knock them out on Compare →", query_params=dict(link.query))
    with row.popover("Use this edit elsewhere"):
        st.caption("As a line among an experiment's edits:")
        st.code(result.edit_line, language=None)
        st.caption("As options of numlens compare, tipping, tipping-map or sweep:")
        st.code(result.flags, language=None)


def _new_search(state: State[Any], model: "Model | None") -> None:
    running = work.show(tasks.find(_TASK))
    with st.expander("Locate them on your own pairs"), guarded():
        given = tables.own_pairs(state)
        if given is None:
            return
        table, title = given
        choices = _choices(state, table)
        if model is None:
            st.caption("Locating needs the model.")
            return
        search = Search.of(model, table, title=title, prompt=state.options.asked, **choices)
        if search.finished:
            if search.name != getattr(page.chosen(state.options), "name", None):
                st.button("Show its result", on_click=state.choose, kwargs={"located": search.name}, type="primary")
            else:
                st.caption("Its result is shown below.")
        elif not running:
            action = "Resume" if LOCATED.started(search.name, search.made_for) else "Locate"
            size = counted(len(search.halves.choosing) + len(search.halves.held_out), "pair")
            label = f"{action} on {size}: about {duration(search.expected_seconds())}"
            work.start_button(label, _TASK, partial(_run, search))


def _run(search: Search, progress: Progress) -> None:
    search.run(progress)


def _choices(state: State[Any], table: PairTable) -> dict[str, Any]:
    """The keywords of `Search.of`. A column or group that this table lacks is passed over."""
    options = state.options
    row = st.container(horizontal=True)
    columns = list(dict.fromkeys([DECIDES, *table.columns]))
    by = options.by if options.by in columns else DECIDES
    row.selectbox("Groups by", columns, help="“decides” is the cue that decides.", **state.bind("by", by, group=None))
    sizes = dict(Counter(group_labels(table, by)).most_common(_MOST_GROUPS))
    group = options.group if options.group in sizes else None
    row.selectbox("Only the group", list(sizes), None, placeholder="all pairs", **state.bind("group", group))
    numbers = (
        ("Pairs to draw", "drawn", PairCount),
        ("Most neurons", "top_neurons", TopNeurons),
        ("Most heads", "top_heads", TopHeads),
    )
    for label, option, limited in numbers:
        limit = limit_of(limited)
        row.number_input(label, limit.low, limit.high, value=None, placeholder="all", **state.bind(option))
    chosen = {"n": options.drawn, "top_neurons": options.top_neurons, "top_heads": options.top_heads}
    return chosen | ({"by": by, "group": group} if group else {})
