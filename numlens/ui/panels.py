"""The Compare page below its first screen. Each panel has its controls beside what they change."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.compare import view as panels
from numlens.analyses.compare.examples import Example
from numlens.analyses.compare.page import Asked, CompareOptions
from numlens.analyses.spelling import figures
from numlens.analyses.spelling.grid import Respelled, spellings
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.errors import InputError, NumLensError
from numlens.fitted.atlas import UNEXPLAINED, atlas_for
from numlens.fitted.rule_wording import reworded
from numlens.interventions.edits import read_head, read_neuron
from numlens.task.explanations import FAMILIES
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import Neuron
from numlens.task.sources import default_source
from numlens.task.unlabelled import UNLABELLED
from numlens.ui import vectors, work
from numlens.ui.frame import guarded
from numlens.ui.state import State
from numlens.ui.text import downloads, literal, show
from numlens.views.links import FILES
from numlens.views.options import link_to
from numlens.views.view import Chart, Note, Reading, Readings, Table, View

if TYPE_CHECKING:
    from numlens.analyses.compare.study import Comparison
    from numlens.engine.model import Model

_WIDTHS = {"Neuron": 84, "Label": None, "Activation": 76, "Effect": 44, "Ablate": 44}  # pixels
_SWITCHED_HEADS = 8
_NEEDS_MODEL = "This needs the model."


def _lead(view: View) -> None:
    """A panel's sentence. The page's one finding is the verdict."""
    if view.sentence:
        st.markdown(f"**{literal(view.sentence)}**")


def _effect(changed: "Comparison | None") -> None:
    if changed and changed.edited and changed.control:
        after = panels.edited_reading(changed.outcome, changed.edited, "After").readings
        random = panels.control_reading(changed.control, "Random").readings
        show(Readings("effect", [Reading("Before", panels.signed(changed.margin)), *after, *random]))
        st.caption(literal(panels.edit_sentence(changed)))


def _clickable(view: View, name: str, choose: Callable[[Any, Any], None]) -> None:
    """`choose` gets the two values that the clicked point carries."""

    def clicked() -> None:
        for point in st.session_state[f"chart-{name}"].selection.points[-1:]:
            if "customdata" in point:
                values = point["customdata"]
                choose(*(values.values() if isinstance(values, dict) else values))

    show(Chart(name, view.figures[name], view.sentence), on_select=clicked, selection_mode="points")


def _plain_name(read: Callable[[str], tuple[int, int]], text: str) -> str:
    """ "14.2031" for every way of writing it."""
    with suppress(InputError):
        return "{}.{}".format(*read(text))
    return text


def _switches(
    state: State[CompareOptions], option: str, read: Callable[[str], tuple[int, int]], names: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """For each name, the arguments that tie a toggle to its being in a list of the link, however it is written."""
    held = [_plain_name(read, text) for text in getattr(state.options, option)]
    keys = {name: state.key(f"{option}-{name}") for name in names}

    def switched() -> None:
        on = [name for name, key in keys.items() if st.session_state.get(key, name in held)]
        state.choose(**{option: [*(name for name in held if name not in keys), *on]})

    st.session_state.update({key: name in held for name, key in keys.items()})
    return {name: {"key": key, "on_change": switched} for name, key in keys.items()}


def thinking(asked: Asked) -> None:
    """In the place of the subspace controls, which like the map and the families read direct answers."""
    assert asked.result and not isinstance(asked.result, Example) and asked.result.thinking
    view = (found := asked.result.thinking).view()
    with st.container(height=190, gap="xxsmall", key="nl-reasoning"):
        for step in filter(lambda step: step.text, found.orders[0].steps):
            colour = "blue" if step.margin > 0 else "orange"
            st.markdown(f":{colour}-badge[{panels.signed(step.margin)}] {literal(step.text.strip())}")
    _lead(view)
    show(view.only(Chart, Note))
    with st.expander("Both orders' reasoning"):
        show(view.only(Table))
    link = link_to("Behaviour", found.made_for, view="thinking")
    st.page_link(FILES[link.page], label="Does thinking mend wrong answers? →", query_params=link.query)


def _offer_sorting(model: "Model", prompt: Prompt) -> None:
    from numlens.analyses.families.sorting import fit_families

    st.caption("The neurons of this model have not been sorted into families for this prompt.")
    if not work.show(tasks.find(key := "families:" + cache.key(Provenance(model.identity, prompt)))):
        work.start_button(
            "Sort them", key, lambda step: fit_families(model, prompt=prompt, size="quick", progress=step)
        )


def heuristics(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    view = asked.heuristics()
    if "tug-of-war" not in view:
        if asked.model and asked.model.neurons and not public():
            _offer_sorting(asked.model, asked.prompt)
        else:
            st.caption(literal(view.sentence or _NEEDS_MODEL))
        return
    _lead(view)
    left, right = st.columns([1.25, 1], gap="medium")
    with left:
        show(view["tug-of-war"])
    with right:
        hint = "Holds the family's neurons at their means. The control holds as many random neurons there."
        live = asked.model is not None
        st.segmented_control("**Silence** a family", FAMILIES, help=hint, disabled=not live, **state.bind("silence"))
        if state.options.silence and live:
            _effect(changed)
        else:
            show(view.only(Note))
    st.segmented_control("**Open** a family", FAMILIES, **state.bind("family", rule=None))
    if "family-rules" in view:
        assert asked.result and asked.result.heuristics and state.options.family
        rules = asked.result.heuristics[state.options.family].rules
        left, right = st.columns([1.25, 1], gap="medium")
        with left:
            show(view["family-rules"])
        with right:
            bound = state.bind("rule", min(max(state.options.rule, 1), len(rules)))
            places = range(1, len(rules) + 1)
            st.selectbox("Open a rule", places, format_func=lambda at: f"{at}. {rules[at - 1].label}", **bound)
            show(view["rule-neurons"], height=210)
    elif state.options.family:
        st.caption("This family has no neurons.")


def flow(state: State[CompareOptions], asked: Asked) -> None:
    live, said = asked.model is not None, st.container()
    row = st.container(horizontal=True, vertical_alignment="bottom")
    hint = "The pair whose activations are patched in, as in 7 km vs 52 mm. By default it differs in one cue."
    default = " vs ".join(default_source(asked.pair))
    row.text_input("Source pair", placeholder=default, help=hint, disabled=not live, **state.bind("source"))
    peak_place = row.container(width="content")
    row.button("No patch", on_click=state.choose, kwargs={"patch": None}, disabled=not (live and state.options.patch))
    with st.spinner("Tracing the margin back through the model…"):
        view = asked.flow()
    if "flow" not in view:
        said.caption(_NEEDS_MODEL)
        return
    with said:
        _lead(view)
    if live and asked.result and (found := asked.result.flow(state.options.source_pair)):
        peak = {"patch": "{}.{}".format(*found.peak)}
        hint = "Or click any cell."
        peak_place.button("Patch the strongest cell for real", help=hint, on_click=state.choose, kwargs=peak)
        _clickable(view, "flow", lambda layer, token: state.choose(patch=f"{layer}.{token}"))
    else:
        show(view["flow"])
    st.caption(literal(f"{view.only(Note)}{' Click a cell to make that patch for real.' * live}"))


def heads(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    view = asked.heads()
    if "heads" not in view:
        st.caption(literal(view.sentence or _NEEDS_MODEL))
        return
    _lead(view)
    left, right = st.columns([1.7, 1], gap="medium")
    with left:
        show(view["heads"])
    strongest = view.tables["heads"]["head"][:_SWITCHED_HEADS]
    names = list(dict.fromkeys([*strongest, *(_plain_name(read_head, text) for text in state.options.head)]))
    with right:
        st.markdown("**Switch off** a head, at the decision token")
        row = st.container(horizontal=True, gap="xsmall")
        for name, bound in _switches(state, "head", read_head, names).items():
            row.toggle(literal(name[:20]), disabled=asked.model is None, width=96, **bound)
        if state.options.head:
            _effect(changed)


def spelling(state: State[CompareOptions], asked: Asked) -> None:
    try:
        firsts, seconds = spellings(state.options.a, state.options.b)
    except InputError as error:
        st.caption(literal(str(error)))
        return
    label = f"Ask it in all {len(firsts) * len(seconds)} spellings"
    hint = "Both quantities in every unit of their family. Each cell takes as long as a new pair."
    st.toggle(label, help=hint, disabled=asked.model is None, **state.bind("spellings"))
    said, place = st.empty(), st.empty()

    def so_far(found: Respelled) -> None:
        said.progress(len(found.cells) / len(found.questions), literal(found.sentence))
        key, still = f"spelled-{len(found.cells)}", {"staticPlot": True}
        place.plotly_chart(figures.spelling_grid(found), key=key, config=still)

    if (found := asked.respelled(so_far)) is None:
        said.caption("The truth is the same in every spelling. Is the model's answer?")
        return
    view = found.view()
    with said:
        _lead(view)
    with place:
        _clickable(view, "spelling", lambda a, b: state.choose(a=a, b=b))
    assert asked.verdict
    opened = f"Open now: {state.options.a} against {state.options.b}. {asked.verdict.sentence}"
    st.markdown(f"Click a cell to open it on this page. {literal(opened)}")
    show(view.only(Note))


def _scores(neuron: Neuron) -> str:
    if neuron.score is None:
        return "those at hand were fitted on other pairs" if neuron.label == UNLABELLED else "no labels fitted yet"
    which = "best rule" if neuron.label == UNEXPLAINED else "held-out score"
    return f"{which} {neuron.score:.2f}, chance {neuron.coverage:.2f}"


def _row() -> list[DeltaGenerator]:
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    return [row.container(width=width or "stretch") for width in _WIDTHS.values()]


def _neuron_list(state: State[CompareOptions], found: Sequence[Neuron], shown: str, live: bool) -> None:
    switches = _switches(state, "ablate", read_neuron, [neuron.name for neuron in found])
    with st.container(gap="xsmall", key="neurons"):
        for cell, title in zip(_row(), _WIDTHS, strict=True):
            cell.caption(title)
        for neuron in found:
            name, label, activation, effect, switch = _row()
            kind: Any = "primary" if neuron.name == shown else "secondary"
            name.button(neuron.name, on_click=state.choose, kwargs={"neuron": neuron.name}, type=kind, width="stretch")
            label.markdown(f"{literal(reworded(neuron.label))}  \n:small[:gray[{_scores(neuron)}]]")
            mean = "" if neuron.score is None else f"  \n:small[:gray[mean {neuron.baseline:+z.2f}]]"
            activation.markdown(f"{neuron.activation:+z.2f}{mean}")
            effect.markdown(f"{neuron.effect:+z.2f}")
            bound = switches[neuron.name]
            switch.toggle(f"Ablate {neuron.name}", label_visibility="collapsed", disabled=not live, **bound)
    downloads(pd.DataFrame(map(asdict, found)), "neurons")


def neurons(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    result = asked.result
    assert result
    if not result.neurons:
        st.info("This architecture has no dense MLP in each layer, so it has no neurons to list.")
        return
    atlas = atlas_for(result.made_for, asked.pair)
    shown = _plain_name(read_neuron, state.options.neuron or result.neurons[0].name)
    st.caption(
        "The MLP neurons that pushed hardest towards the model's answer, at the second quantity's last token. The "
        "effect is a first-order estimate in nats of margin; the switch measures it. "
        + (
            "A neuron pushes by firing above or below its mean. Click one for its map."
            if atlas
            else "Until they are fitted, neurons have no labels or maps, and ablating sets them to 0."
        )
    )
    left, right = st.columns([1.6, 1], gap="medium")
    with left:
        _neuron_list(state, result.neurons, shown, asked.model is not None)
    with right, guarded():
        hint = "Held at their mean activation. Use the switches, or type any neuron as layer.index."
        typed = {"accept_new_options": True, "placeholder": "None: type layer.index", **state.bind("ablate")}
        st.multiselect("Ablated neurons", [], help=hint, **typed)
        if state.options.ablate:
            _effect(changed)
        if "activation-map" in (view := panels.neuron_view(result, atlas, state.options.neuron)):
            assert atlas
            st.markdown(f"**Neuron {shown}**: {literal(atlas.label(*read_neuron(shown)).text)}")
            show(view)
            link = link_to("Neurons", result.made_for, a=state.options.a, b=state.options.b, neuron=shown)
            link = link.choosing(task=atlas.about.setting) if atlas.about.setting else link
            st.page_link(FILES[link.page], label=f"Open {shown} on the Neurons page →", query_params=link.query)


def cues(asked: Asked) -> None:
    assert asked.verdict
    view = panels.parts_view(asked.verdict)
    _lead(view)
    show(view.only(Chart, Note))


def own_vector(state: State[CompareOptions], model: "Model", changed: "Comparison | None") -> None:
    left, right = st.columns([1.25, 1], gap="medium")
    with left:
        vectors.controls(state, model)
    with right:
        if changed and changed.edits.edits:
            _effect(changed)
        else:
            st.caption(
                "Add your own steering vector to a residual stream, a layer's neurons or its heads' outputs, or put "
                "it in their place. The control moves them as far in random directions."
            )
        try:
            state.options.own_edit(model)
        except NumLensError as error:  # the first screen has it too, but is out of sight
            st.warning(literal(str(error)))


def check(state: State[CompareOptions], asked: Asked, changed: "Comparison | None") -> None:
    st.caption("Runs this view again, with its edits as hooks, on whole sequences. Export has it as a script.")
    if not state.options.check:
        st.button("Check with TransformerLens", on_click=state.choose, kwargs={"check": True})
        return
    st.button("Stop checking", on_click=state.choose, kwargs={"check": None})
    with st.spinner("Running TransformerLens…"):
        view = asked.check(changed)
    _lead(view)
    show(view.only(Readings))
