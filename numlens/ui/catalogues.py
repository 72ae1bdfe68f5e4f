"""A task's atlas on a page: where it came from, how to build one, its neurons, and its findings."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from numlens.figures import arithmetic as arithmetic_figures
from numlens.figures import neurons as neuron_figures
from numlens.neurons.catalogue import PLACES, Catalogue, Subject
from numlens.neurons.summary import PUBLISHED_SOURCE, summary
from numlens.progress import duration
from numlens.store import cache, tasks
from numlens.ui import text, work
from numlens.ui.frame import linked, public
from numlens.ui.neuron_links import neuron_link
from numlens.ui.text import chart, literal, table

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: What a link holds about one task's neurons, and another task has no use for.
_OF_ONE_TASK = ("layers", "type", "digit")


def origin(catalogue: Catalogue) -> None:
    about = catalogue.about
    first, end = about.layers
    each = " for each digit of the answer" * (len(catalogue.seen) > 1)
    facts = f"{about.subject}. {catalogue.table['rank'].max():,} neurons of layers {first} to {end - 1} are kept{each}."
    text.origin(facts, catalogue.recorded)


def offer_build(name: str, model: "Model | None", subject: Subject | None) -> None:
    """For a model that has no atlas of this task."""
    st.info(f"{literal(name)} has no atlas for this task{' and prompt' * bool(subject and subject.prompt)} yet.")
    if model is None or subject is None or public():
        return
    from numlens.experiments.atlases import build_atlas, expected_seconds, open_task

    key = "atlas:" + cache.key(subject.file_name)
    if not work.show(tasks.find(key)):
        task = open_task(model, subject.task, subject.prompt)
        times = [f"about {duration(expected_seconds(task, size))}" for size in task.sizes]
        size = st.radio("Size", list(task.sizes), captions=times, horizontal=True, **linked("size"))
        work.start_button(
            "Build the atlas",
            key,
            lambda progress: build_atlas(model, subject.task, size, prompt=subject.prompt, progress=progress),
        )


def forget_choices() -> None:
    st.session_state["neuron"] = ""
    st.query_params.pop("at", None)
    for key in _OF_ONE_TASK:
        st.session_state.pop(key, None)
        st.query_params.pop(key, None)


def _pick(neuron: str, digit: str, several: bool) -> None:
    st.session_state["neuron"] = neuron
    if several:
        st.query_params["at"] = digit


def _pick_cell(rows: pd.DataFrame, several: bool) -> None:
    for row, _ in st.session_state["neuron-table"].selection.cells[:1]:
        _pick(rows["neuron"].iloc[row], rows["digit"].iloc[row], several)


def _pick_point(several: bool) -> None:
    for point in st.session_state["chart-neuron-effects"].selection.points[:1]:
        _pick(point["customdata"][0], point["customdata"][1], several)


def _filtered(catalogue: Catalogue) -> pd.DataFrame:
    first, end = catalogue.about.layers
    left, right = st.columns(2, gap="medium")
    types = left.multiselect("Rule type", sorted(set(catalogue.table["type"])), placeholder="Any", **linked("type"))
    hint = "The mean change of the right token's lead, to first order, if the neuron were held at its mean."
    effect = right.number_input("Least effect (logits)", 0.0, step=0.01, format="%.3f", help=hint, **linked("effect"))
    left, right = st.columns(2, gap="medium")
    layers = left.slider("Layers", first, end - 1, (first, end - 1), **linked("layers")) if end - first > 1 else None
    hint = "Where k held-out prompts satisfy a rule, the share of the neuron's top k prompts that do."
    score = right.slider("Least score", 0.0, 1.0, 0.0, 0.05, help=hint, **linked("score"))
    digits = [PLACES[place] for place in sorted(catalogue.seen, reverse=True)]
    digit = st.pills("Digit of the answer", digits, **linked("digit")) if len(digits) > 1 else None
    return catalogue.select(layers, types, score, effect, digit)


def browse(catalogue: Catalogue) -> None:
    rows, several = _filtered(catalogue), len(catalogue.seen) > 1
    st.caption(f"{len(rows):,} of {len(catalogue.table):,} neurons pass the filters. Click one to open it.")
    if rows.empty:
        return
    figure = neuron_figures.neuron_effects(rows, catalogue.about.width).update_layout(dragmode=False)
    chart(figure, "neuron-effects", on_select=partial(_pick_point, several), selection_mode="points")
    subject = catalogue.about.subject
    links = [neuron_link(subject, *one) for one in zip(rows["neuron"], rows["digit"], strict=True)]
    config = {
        "label": st.column_config.TextColumn(width="large"),
        "given": st.column_config.CheckboxColumn(help="The answer's earlier digits already decide this rule."),
        "effect": st.column_config.NumberColumn(format="%.3f"),
        "link": st.column_config.LinkColumn(display_text="open"),
    }
    table(
        catalogue.shown(rows).assign(link=links),
        "neurons",
        column_config=config,
        key="neuron-table",
        height="auto" if len(rows) < 14 else 525,
        on_select=partial(_pick_cell, rows, several),
        selection_mode="single-cell",
    )


def findings(catalogue: Catalogue) -> None:
    found, arithmetic = catalogue.findings, catalogue.about.subject.prompt is None
    left, right = st.columns(2, gap="medium")
    with left:
        sentence = found.knockouts[-1 if arithmetic else 0].sentence
        st.markdown(literal(sentence))
        chart(neuron_figures.knockouts(found.knockouts), "knockouts", about=sentence)
    with right:
        if found.failures:
            st.markdown(literal(found.failures.sentence))
            chart(arithmetic_figures.boosts(found.failures), "boosts", about=found.failures.sentence)
        elif arithmetic:
            st.markdown("The failure analysis needs both right and wrong digits, and the sample has too few of one.")
        else:
            _patching(catalogue)
    table(pd.DataFrame(summary(catalogue)), "findings")
    st.caption(
        "Brackets are 95% intervals. **Faithfulness** is how much of the right answer's logit the kept neurons restore "
        "when all others of their layers are held at their means: 0 is none, and 1 is all. Above 1, the others work "
        "against the answer on balance." + f" The published figures are from {PUBLISHED_SOURCE}." * arithmetic
    )
    with st.expander("Knock-outs in full, rules by effect" + ", and patching" * arithmetic):
        table(pd.DataFrame(knockout.row() for knockout in found.knockouts), "knockouts")
        table(catalogue.heuristics, "heuristics")
        if arithmetic:
            _patching(catalogue)


def _patching(catalogue: Catalogue) -> None:
    if correlation := catalogue.findings.rank_correlation:
        sentence = (
            f"Neurons are ranked by a first-order estimate. Over {correlation.n} that were really patched, its rank "
            f"correlation with the measured effect is {correlation}."
        )
        st.markdown(literal(sentence))
        chart(neuron_figures.patching(catalogue.table), "patching", about=sentence)
