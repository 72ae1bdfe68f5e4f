"""The Scales page: how evenly a model spaces a rating scale, and which scale and model to choose."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from numlens.analyses.scales.catalogue import MEASURED, PHRASINGS, SCALES
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS, ResidualEmbedder, load_embedder, measure_each
from numlens.analyses.scales.hosted import HOSTED_EXAMPLES
from numlens.analyses.scales.measuring import Embedder, Measurement
from numlens.analyses.scales.page import OWN, PRESENTER, VIEWS, Measured, ScalesOptions, Unmeasured, compute, costs
from numlens.analyses.scales.view import LINEARITY
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.progress import Progress, duration
from numlens.ui import work
from numlens.ui.frame import frame
from numlens.ui.layout import draw
from numlens.ui.models import Served, ready_model
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State
from numlens.ui.text import literal, problem
from numlens.views.presenter import Models, hardware
from numlens.views.view import Note, View

JOB_PREFIX = "scales:"
TOKENS_A_SENTENCE = 5  # beyond the beginning that a frame's sentences share
EXAMPLE_AMOUNTS = {"scores": "4/5, 4/10, 8/10, 6/10", "quantities": "2000 g, 2 kg, 2000 kg, 7 kg"}
GUIDES = {
    "scale-map": ("Map", "Levels that the model finds alike lie close (metric MDS)."),
    "scale-matrix": ("Every pair", "How unlike two sentences are that differ only in their level."),
    "scale-steps": ("Length of each step", "On an even scale, every bar reaches the dashed average."),
    "scale-triplets": ("Value or numeral", "At +1 an amount has its equal value's embedding; at −1, its numeral's."),
    "scale-fits": ("Fit to ideals", "Correlation with each ideal's distances. Grey, if any, is for shuffled levels."),
    "scale-overview": ("", f"{LINEARITY} With five levels, a shuffled order often scores high too."),
    "scale-by-layer": ("", "The residual stream at each sentence's last token. Bands are 95% intervals."),
    "published-distortions": ("", "Hajonides reports these for other models. The figures are this model's."),
}


def choose_embedders(state: State[ScalesOptions], row: DeltaGenerator) -> None:
    options = state.options
    hosted = () if public() else HOSTED_EXAMPLES
    offered = list(dict.fromkeys([*LISTED_EMBEDDERS, *hosted, *options.names]))
    hint = None if public() else "Or type a sentence-transformers model's hub name or folder, or provider:model."
    if options.view == "one model":
        bound = state.bind("embedder", options.names[0])
        row.selectbox("Embedding model", offered, accept_new_options=not public(), help=hint, **bound)
    else:
        bound = state.bind("embedders", options.names)
        row.multiselect("Embedding models", offered, accept_new_options=not public(), help=hint, **bound)


def choose_scale(state: State[ScalesOptions], row: DeltaGenerator) -> None:
    name = state.options.scale
    row.selectbox("Scale", list(SCALES) if public() else [*SCALES, OWN], width=230, **state.bind("scale"))
    if name == OWN:
        hint = "Parted by commas, or one a line. A range such as 0-7 works too."
        st.text_area("Levels, lowest first", height=68, help=hint, **state.bind("levels"))
    if public():
        return
    with row.popover("Your own sentences"), st.container(width=420):
        if name in EXAMPLE_AMOUNTS:
            st.text_input(f"Your own {name}", placeholder=EXAMPLE_AMOUNTS[name], **state.bind(name))
        phrasings = MEASURED.phrasings if name == "quantities" else PHRASINGS
        hint = "With {topic}, each frame is used for every topic. Without it, intervals need six frames."
        label = "Frames, one a line, with {x} for the level"
        st.text_area(label, placeholder="\n".join(phrasings[:2]), help=hint, **state.bind("frames"))
        st.text_input("Topics", placeholder="hotel, film, essay…", **state.bind("topics"))


def embed(missing: dict[str, Unmeasured], progress: Progress) -> tuple[list[Measurement], dict[str, str]]:
    def load(name: str) -> Embedder:
        embedder = missing[name].embedder
        if isinstance(embedder, ResidualEmbedder):
            return embedder
        return load_embedder(name, device=hardware().get("device"), progress=progress)

    return measure_each({name: rest.scales for name, rest in missing.items()}, load, progress)


def job_key(options: ScalesOptions) -> str:
    """How a job ended is told only beside the models and scales that it ran."""
    return JOB_PREFIX + cache.digest(options.names, options.scales)[:16]


def offer(options: ScalesOptions, result: Measured, task: tasks.Task | None) -> None:
    """The button that measures the rest. Its job's progress takes its place."""
    if task and task.running:
        work.show(task)
        return
    if not result.missing:
        return
    lines = costs(result)
    if options.layered:
        [missing] = result.missing.values()
        if not isinstance(missing.embedder, ResidualEmbedder):
            return  # the model is not loaded, and the page says why
        tokens = TOKENS_A_SENTENCE * missing.scales[0].sentence_count
        lines[0] += f" That takes about {duration(missing.embedder.model.seconds_for(tokens))}."
    work.show(task)
    _, failures = outcome(task)
    for name, failure in failures.items():
        if name in result.missing:
            problem(failure)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        work.start_button("Embed them", job_key(options), partial(embed, result.missing))
        st.markdown("  \n".join(map(literal, lines)))


def outcome(task: tasks.Task | None) -> tuple[list[Measurement], dict[str, str]]:
    """What the last job measured and, by name, why any model failed."""
    return task.result if task and task.result else ([], {})


def draw_layers(state: State[ScalesOptions], view: View, layers: int) -> None:
    """The choice of a layer stands between the curve over all layers and that layer's figures."""
    end_of_curve = view.parts.index(view["scale-by-layer"]) + 1
    draw(View(view.title, view.parts[:end_of_curve]), GUIDES)
    bound = state.bind("at_layer", str(state.options.layer(layers) or "peak"))
    st.selectbox("Layer to show in full", ["peak", *map(str, range(1, layers + 1))], width=200, **bound)
    draw(View(view.title, view.parts[end_of_curve:]), GUIDES)


with frame(PRESENTER.options) as state:
    options = state.options
    st.header("Is the rating scale even?", anchor=False)
    st.segmented_control("View", VIEWS, required=True, label_visibility="collapsed", **state.bind("view"))
    with st.container():  # so that the result keeps its place, however many inputs a view has
        row = st.container(horizontal=True, vertical_alignment="bottom")
        if options.layered:
            choose_model(state)
        else:
            choose_embedders(state, row)
        if options.view != "all scales":
            choose_scale(state, row)
    task = None if public() else work.task_to_show(JOB_PREFIX, job_key(options))
    just_made, _ = outcome(task)
    result = compute(options, Served() if options.layered else Models(), just_made)
    with st.container():
        if options.layered and result.missing and ready_model(options.model):
            result = compute(options, Served(), just_made)  # the model may have come in just now
        offer(options, result, task)
        for message in result.problems:
            problem(message)
    view = PRESENTER.view(options, result)
    beside_button = costs(result)
    view.parts = [part for part in view.parts if not (isinstance(part, Note) and part.text in beside_button)]
    if options.layered and result.measurements:
        draw_layers(state, view, len(result.measurements[0].layers))
    else:
        draw(view, GUIDES)
