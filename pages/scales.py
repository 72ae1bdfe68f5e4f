"""The Scales page: how evenly a model spaces a rating scale, and which scale and model to choose."""

from functools import partial

import streamlit as st

from numlens.analyses.scales.catalogue import MEASURED, PHRASINGS, SCALES
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS, ResidualEmbedder, load_embedder, measure_each
from numlens.analyses.scales.hosted import HOSTED_EXAMPLES
from numlens.analyses.scales.measuring import Embedder, Measurement
from numlens.analyses.scales.page import LINEARITY, OWN, PRESENTER, VIEWS, Measured, ScalesOptions, compute, costs
from numlens.core import tasks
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
from numlens.views.view import Note, View, label

JOB = "scales"
TOKENS_A_SENTENCE = 5  # beyond the beginning that a frame's sentences share
GUIDES = {
    "scale-map": ("Map", "Levels that the model finds alike lie close (metric MDS)."),
    "scale-matrix": ("Every pair", "How unlike two sentences are that differ only in their level."),
    "scale-steps": ("Length of each step", "On an even scale, every bar reaches the dashed average."),
    "scale-triplets": ("Value or numeral", "At +1 an amount has its equal value's embedding; at −1, its numeral's."),
    "scale-fits": ("Fit to ideals", "Correlation with each ideal's distances. Grey, if any, is for shuffled levels."),
    "scale-overview": ("", f"{LINEARITY} With five levels, a shuffled order often scores high too: see the table."),
    "scale-by-layer": ("", "The residual stream at each sentence's last token. Bands are 95% intervals."),
    "published-distortions": ("", "Hajonides reports these for other models. The figures are this model's."),
}


def choose(state: State[ScalesOptions]) -> None:
    """The models, the scale and its sentences, in one row above the result."""
    options, name, row = state.options, state.options.scale, st.container(horizontal=True, vertical_alignment="bottom")
    offered = list(dict.fromkeys([*LISTED_EMBEDDERS, *(() if public() else HOSTED_EXAMPLES), *options.names]))
    hint = None if public() else "Or type a sentence-transformers model's hub name or folder, or provider:model."
    if options.layered:
        choose_model(state)
    elif options.view == "one model":
        bound = state.bind("embedder", options.names[0])
        row.selectbox("Embedding model", offered, accept_new_options=not public(), help=hint, **bound)
    else:
        bound = state.bind("embedders", options.names)
        row.multiselect("Embedding models", offered, accept_new_options=not public(), help=hint, **bound)
    if options.view == "all scales":
        return
    row.selectbox("Scale", list(SCALES) if public() else [*SCALES, OWN], width=230, **state.bind("scale"))
    if name == OWN:
        hint = "Parted by commas, or one a line. A range such as 0-7 works too."
        st.text_area("Levels, lowest first", height=68, help=hint, **state.bind("levels"))
    if public():
        return
    with row.popover("Your own sentences"), st.container(width=420):
        if name in ("scores", "quantities"):
            example = "4/5, 4/10, 8/10, 6/10" if name == "scores" else "2000 g, 2 kg, 2000 kg, 7 kg"
            st.text_input(f"Your own {name}", placeholder=example, **state.bind(name))
        usual = "\n".join((MEASURED.phrasings if name == "quantities" else PHRASINGS)[:2])
        hint = "With {topic}, each frame is used for every topic. Without it, intervals need six frames."
        st.text_area("Frames, one a line, with {x} for the level", placeholder=usual, help=hint, **state.bind("frames"))
        st.text_input("Topics", placeholder="hotel, film, essay…", **state.bind("topics"))


def embed(result: Measured, progress: Progress) -> tuple[list[Measurement], dict[str, str]]:
    def load(name: str) -> Embedder:
        if isinstance(language := result.missing[name][0], ResidualEmbedder):
            return language
        return load_embedder(name, device=hardware().get("device"), progress=progress)

    return measure_each({name: scales for name, (_, scales) in result.missing.items()}, load, progress)


def offer(options: ScalesOptions, result: Measured, task: tasks.Task | None) -> None:
    """The button that measures the rest. Its job's progress and failures take its place."""
    if (task and task.running and work.show(task)) or not result.missing:
        return
    lines, (embedder, scales) = costs(result), next(iter(result.missing.values()))
    if isinstance(embedder, ResidualEmbedder):
        tokens = TOKENS_A_SENTENCE * sum(map(len, scales[0].sentences))
        lines[0] += f" That takes about {duration(embedder.model.seconds_for(tokens))}."
    elif options.layered:
        return
    work.show(task)
    for name, failure in (task.result[1] if task and task.result else {}).items():
        if name in result.missing:
            problem(failure)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        work.start_button("Embed them", JOB, partial(embed, result))
        st.markdown("  \n".join(map(literal, lines)))


with frame(PRESENTER.options) as state:
    options = state.options
    st.header("Is the rating scale even?", anchor=False)
    st.segmented_control("View", VIEWS, required=True, label_visibility="collapsed", **state.bind("view"))
    with st.container():  # so that the result keeps its place, however many inputs a view has
        choose(state)
    task = None if public() else tasks.find(JOB)
    made = task.result[0] if task and task.result else ()
    result = compute(options, Served() if options.layered else Models(), made)
    with st.container():
        if options.layered and result.missing and ready_model(options.model):
            result = compute(options, Served(), made)  # the model may have come in just now
        offer(options, result, task)
        for message in result.problems:
            problem(message)
    view = PRESENTER.view(options, result)
    view.parts = [part for part in view.parts if not (isinstance(part, Note) and part.text in costs(result))]
    headings = {name: (label(name), "") for name in view.figures if name.startswith("map-of-")}
    if options.layered and result.found:
        at = view.parts.index(view["scale-by-layer"]) + 1
        draw(View(view.title, view.parts[:at]), GUIDES)
        layers, view = len(result.found[0].layers), View(view.title, view.parts[at:])
        bound = state.bind("at_layer", str(options.layer(layers) or "peak"))
        st.selectbox("Layer to show in full", ["peak", *map(str, range(1, layers + 1))], width=200, **bound)
    draw(view, GUIDES | headings)
