"""The Compare page's neurons: the single ones that push hardest, and the families that they belong to."""

from typing import TYPE_CHECKING

import streamlit as st

from numlens.analyses.compare import view as views
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.panels import families_view
from numlens.analyses.compare.shown import ShownPair
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.fitted.atlas import atlas_for
from numlens.interventions.options import part_name
from numlens.task.explanations import FAMILIES, Heuristics
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.ui import interventions, work
from numlens.ui.frame import guarded
from numlens.ui.panel_parts import clickable, effect_beside, folded_tables, lead
from numlens.ui.state import State
from numlens.ui.text import literal, show
from numlens.views.links import FILES
from numlens.views.options import link_to
from numlens.views.view import Chart, Note, View

if TYPE_CHECKING:
    from numlens.engine.model import Model


def draw(state: State[CompareOptions], shown: ShownPair) -> None:
    _single_neurons(state, shown)
    if not shown.prompt.think:
        _families(state, shown)


def _single_neurons(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.result
    with st.spinner("Tracing the margin back through the model…"):
        view = views.top_neurons_view(shown.result, shown.edits)
    if "neurons" not in view:
        show(view)
        interventions.mistakes(shown, "ablate")
        return
    names = [neuron.name for neuron in shown.result.neurons]
    switched_off = state.options.parts("ablate")

    def switch(name: str) -> None:
        if name in switched_off:
            after = [other for other in switched_off if other != name]
        else:
            after = [*switched_off, name] if shown.model else [name]
        state.choose(ablate=after, neuron=name, **shown.making_room_for("ablate"))

    lead(view.sentence)
    left, right = st.columns([1.45, 1], gap="medium")
    with left:
        clickable(view, "neurons", switch)
        show(view.only(Note))
        folded_tables("As a table", view)
    with right:
        st.multiselect(
            "**Click a neuron** to switch it off (mean-ablate)",
            list(dict.fromkeys([*names, *switched_off])),
            accept_new_options=True,
            placeholder="or type any, as layer.index",
            help="It is held at its usual level. The control holds as many random neurons of the same layers.",
            **state.bind("ablate", switched_off),
        )
        interventions.mistakes(shown, "ablate")
        effect_beside(shown, "ablate")
        with guarded():
            _map(state, shown, names)


def _map(state: State[CompareOptions], shown: ShownPair, names: list[str]) -> None:
    assert shown.result
    atlas = atlas_for(shown.result.made_for, shown.pair)
    if not (atlas and atlas.describes(shown.pair)):
        return
    name = part_name("ablate", state.options.neuron or names[0])
    offered = list(dict.fromkeys([*names, name]))
    st.selectbox("Where it fires, over many pairs", offered, accept_new_options=True, **state.bind("neuron", name))
    view = views.neuron_map_view(shown.result, state.options.neuron)
    chart = view["activation-map"]
    assert isinstance(chart, Chart)
    st.caption(literal(chart.about))
    show(view)
    link = link_to("Neurons", shown.result.made_for, a=state.options.a, b=state.options.b, neuron=name)
    if atlas.about.setting:
        link = link.choosing(task=atlas.about.setting)
    st.page_link(FILES[link.page], label=f"Open {name} on the Neurons page →", query_params=link.query)


def _offer_sorting(model: "Model", prompt: Prompt) -> None:
    from numlens.analyses.families.sorting import fit_families

    st.caption("The neurons of this model have not been sorted into families for this prompt.")
    key = "families:" + cache.key(Provenance(model.identity, prompt))
    if not work.show(tasks.find(key)):
        work.start_button(
            "Sort them", key, lambda progress: fit_families(model, prompt=prompt, size="quick", progress=progress)
        )


def _families(state: State[CompareOptions], shown: ShownPair) -> None:
    assert shown.result
    with st.spinner("Splitting the margin into its parts…"):
        view = families_view(shown)
    if "tug-of-war" not in view:
        if shown.model and shown.model.neurons and not public():
            _offer_sorting(shown.model, shown.prompt)
        elif view.sentence:
            st.caption(literal(view.sentence))
        return
    st.subheader("The margin in parts", anchor=False)
    lead(view.sentence)
    left, right = st.columns([1.45, 1], gap="medium")
    with left:
        show(view["tug-of-war"])
    with right:
        hint = "Holds the family's neurons at their means. The control holds as many random neurons there."
        bound = state.bind("silence", **shown.making_room_for("silence"))
        st.segmented_control("**Silence** a family (mean-ablate)", FAMILIES, help=hint, **bound)
        effect_beside(shown, "silence")
        show(view.only(Note))
        if "pulling-heads" in view:
            with st.expander("The strongest heads"):
                st.caption("With the families silenced, and in both orders. Other heads may matter more unedited.")
                show(view["pulling-heads"])
    st.segmented_control("**Open** a family", FAMILIES, **state.bind("family", rule=None))
    if "family-rules" in view:
        assert shown.result.heuristics
        _rules(state, shown.result.heuristics, view)
    elif state.options.family:
        st.caption("This family has no neurons.")


def _rules(state: State[CompareOptions], heuristics: Heuristics, view: View) -> None:
    assert state.options.family
    rules = heuristics[state.options.family].rules
    left, right = st.columns([1.45, 1], gap="medium")
    with left:
        show(view["family-rules"])
    with right:
        bound = state.bind("rule", min(max(state.options.rule, 1), len(rules)))
        numbers = range(1, len(rules) + 1)
        st.selectbox("Open a rule", numbers, format_func=lambda number: f"{number}. {rules[number - 1].label}", **bound)
        show(view["rule-neurons"], height=210)
