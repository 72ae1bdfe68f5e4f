"""Choose a scale and models, and get their measurements: recorded, from the cache, or after a click."""

import os
from functools import partial

import streamlit as st

from numlens.progress import Progress, duration
from numlens.scales import stored
from numlens.scales.catalogue import MEASURED, PHRASINGS, SCALES
from numlens.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS, Embedder
from numlens.scales.hosted import HOSTED_EXAMPLES, HostedEmbedder, is_hosted
from numlens.scales.loading import find_embedder, load_embedder
from numlens.scales.measuring import Measurement, measure, measured
from numlens.scales.reading import make_scale
from numlens.scales.residuals import ResidualEmbedder
from numlens.scales.sentences import Scale
from numlens.store import cache, tasks
from numlens.ui import work
from numlens.ui.frame import guarded, linked, public
from numlens.ui.models import choose_model, ready_model
from numlens.ui.text import literal

_KEY = "scales:"
_OWN = "your own"
_TOKENS_A_SENTENCE = 5  # beyond the beginning that a frame's sentences share
_HINT = "Or type a sentence-transformers model's hub name or folder, or provider:model for a hosted one."

#: A model's name, the model if it needs no download, and scales to measure in it.
_Wanted = tuple[str, Embedder | None, list[Scale]]


def choose_scale(thin: bool = False) -> Scale:
    """With `thin`, the built-in phrasings are taken one a topic."""
    names = list(SCALES) if public() else [*SCALES, _OWN]
    name = st.pills("Scale", names, default=names[0], required=True, **linked("scale"))
    levels = frames = topics = None
    if name == _OWN:
        levels = st.text_area(
            "Levels, lowest first",
            "poor, fair, good, very good, excellent",
            height=68,
            help="Parted by commas, or one a line. A range such as 0-7 works too.",
            **linked("levels"),
        )
    if not public():
        own = any(st.query_params.get(key) for key in ("frames", "topics", "scores", "quantities"))
        with st.expander("Your own sentences", expanded=own):
            if name in ("scores", "quantities"):
                example = "4/5, 4/10, 8/10, 6/10" if name == "scores" else "2000 g, 2 kg, 2000 kg, 7 kg"
                levels = st.text_input(f"Your own {name}", placeholder=example, **linked(name)).strip() or None
            frames = st.text_area(
                "Frames, one a line, with {x} for the level",
                placeholder="\n".join((MEASURED.phrasings if name == "quantities" else PHRASINGS)[:2]),
                help="With {topic}, each frame is used for every topic. Without it, intervals need six frames.",
                **linked("frames"),
            )
            topics = st.text_input("Topics", placeholder="hotel, film, essay…", **linked("topics"))
    scale = make_scale(None if name == _OWN else name, levels=levels, frames=frames, topics=topics)
    return scale.thinned() if thin and not (frames or "").strip() else scale


def _offered() -> list[str]:
    return [*LISTED_EMBEDDERS, *(() if public() else HOSTED_EXAMPLES)]


def _allowed(names: list[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in names if name in LISTED_EMBEDDERS or not public()))


def choose_embedder() -> list[str]:
    name = st.selectbox(
        "Embedding model",
        _offered(),
        accept_new_options=not public(),
        help=None if public() else _HINT,
        **linked("embedder"),
    )
    return _allowed([name or DEFAULT_EMBEDDER]) or [DEFAULT_EMBEDDER]


def choose_embedders() -> list[str]:
    names = st.multiselect(
        "Embedding models",
        _offered(),
        LISTED_EMBEDDERS,
        accept_new_options=not public(),
        help=None if public() else _HINT,
        **linked("embedders"),
    )
    if not names:
        st.info("Choose at least one model.")
    return _allowed(names)


def running() -> None:
    """Every measurement in progress, whatever the page shows meanwhile."""
    for task in tasks.beginning_with(_KEY):
        if task.running:
            work.show(task)


def _measure(wanted: list[_Wanted], progress: Progress) -> list[Measurement]:
    found = []
    for name, embedder, scales in wanted:
        # A local model is loaded for this job alone, and let go when the next one starts.
        if not isinstance(embedder, ResidualEmbedder):
            embedder = load_embedder(name, device=os.environ.get("NUMLENS_DEVICE"), progress=progress)
        found += [measure(embedder, scale, progress) for scale in scales]
    return found


def _cost(embedder: Embedder | None, sentences: int) -> str:
    count = f"up to {sentences:,} sentences"
    if isinstance(embedder, HostedEmbedder):
        return f"{count} to send to {embedder.provider.title}, which may charge for them"
    if isinstance(embedder, ResidualEmbedder):
        return f"{count} to embed, in about {duration(embedder.model.seconds_for(_TOKENS_A_SENTENCE * sentences))}"
    return f"{count} to embed" + ", after a download" * (embedder is None)


def _finished_or_offered(wanted: list[_Wanted]) -> list[Measurement]:
    """The measurements that are done. For the rest, what they would take and the button that makes them."""
    key = _KEY + cache.key([(name, isinstance(by, ResidualEmbedder), scales) for name, by, scales in wanted])[:16]
    task = tasks.find(key)
    made = {(found.source, found.scale): found for found in (task and task.result) or ()}  # the cache may be off
    done, lines = [], []
    for name, embedder, scales in wanted:
        found = {s: embedder and (made.get((embedder.source, s)) or measured(embedder.source, s)) for s in scales}
        done += [measurement for measurement in found.values() if measurement]
        if sentences := sum(len(frame) for scale in scales if not found[scale] for frame in scale.sentences):
            lines.append(f"- **{literal(name)}**: {literal(_cost(embedder, sentences))}.")
    if lines and not (task and task.running):
        work.show(task)
        with st.container(border=True):
            st.markdown("\n".join(["Not measured yet:", *lines]))
            work.start_button("Embed them", key, partial(_measure, wanted))
    return done


def measurements(names: list[str], scales: list[Scale]) -> list[Measurement]:
    found, wanted = [], []
    for name in sorted(names, key=is_hosted):  # a missing key then stops no local model
        recorded = {scale: stored.recorded(name, scale) for scale in scales}
        found += [measurement for measurement in recorded.values() if measurement]
        if (others := [scale for scale in scales if not recorded[scale]]) and not public():
            with guarded():
                wanted.append((name, find_embedder(name), others))
    return found + _finished_or_offered(wanted)


def layer_measurements(scale: Scale) -> list[Measurement]:
    """That of the sidebar's language model, or none yet."""
    name = choose_model()
    if recorded := stored.recorded(name, scale, layered=True):
        return [recorded]
    if public():
        shipped = [f"{m.scale.name} in {m.label}" for m in stored.shipped() if m.source.layered]
        st.info(literal(f"This server shows recorded results only: {', '.join(shipped)}."))
    elif model := ready_model(name):
        return _finished_or_offered([(name, ResidualEmbedder(model), [scale])])
    return []
