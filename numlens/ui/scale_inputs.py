"""Choose a scale and models, and get their measurements: recorded, from the cache, or after a click."""

import os
from functools import partial

import streamlit as st

from numlens.progress import Progress, duration
from numlens.scales import stored
from numlens.scales.catalogue import MEASURED, PHRASINGS, SCALES
from numlens.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS, Embedder
from numlens.scales.hosted import HOSTED_EXAMPLES, HostedEmbedder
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


def _measure(model: Embedder | str, scales: list[Scale], progress: Progress) -> list[Measurement]:
    if isinstance(model, str):
        model = load_embedder(model, device=os.environ.get("NUMLENS_DEVICE"), progress=progress)
    return [measure(model, scale, progress) for scale in scales]


def _finished_or_offered(
    name: str, embedder: Embedder | None, scales: list[Scale], cost: str = ""
) -> list[Measurement]:
    """The measurements that are done. For the rest, the button that makes them."""
    key = _KEY + cache.key(name, isinstance(embedder, ResidualEmbedder), scales)[:16]
    task = tasks.find(key)
    if task and task.result and embedder and task.result[0].source == embedder.source:
        return task.result
    done = [measured(embedder.source, scale) if embedder else None for scale in scales]
    missing = [scale for scale, found in zip(scales, done, strict=True) if found is None]
    if missing and not (task and task.running):
        work.show(task)
        count = f"{sum(len(frame) for scale in missing for frame in scale.sentences):,} sentences"
        if isinstance(embedder, HostedEmbedder):
            label, text = (
                "Send them",
                f"This sends up to {count} to {embedder.provider.title}, which may charge for them.",
            )
        elif embedder:
            label, text = "Embed them", f"It has up to {count} to embed{cost}."
        else:
            label, text = "Download it and embed them", f"It is not on this machine yet, and has {count} to embed."
        with st.container(border=True, key=f"offer-{key.removeprefix(_KEY)}"):
            st.markdown(f"**{literal(name)}** has no result for this yet. {literal(text)}")
            # The task loads its own copy of a local model, and lets it go when it is done.
            job = partial(_measure, embedder if isinstance(embedder, ResidualEmbedder) else name, scales)
            st.button(label, key=f"start-{key}", on_click=_start, args=(key, job), type="primary")
    return [found for found in done if found]


def _start(key: str, job: "partial[list[Measurement]]") -> None:
    tasks.start(key, job)


def measurements(names: list[str], scales: list[Scale]) -> list[Measurement]:
    found = []
    for name in names:
        recorded = {scale: stored.recorded(name, scale) for scale in scales}
        found += [measurement for measurement in recorded.values() if measurement]
        if (others := [scale for scale in scales if not recorded[scale]]) and not public():
            with guarded():
                found += _finished_or_offered(name, find_embedder(name), others)
    return found


def layer_measurement(scale: Scale) -> Measurement | None:
    name = choose_model()
    if recorded := stored.recorded(name, scale, layered=True):
        return recorded
    if public():
        shipped = [f"{m.scale.name} in {m.label}" for m in stored.shipped() if m.source.layered]
        st.info(literal(f"This server shows recorded results only: {', '.join(shipped)}."))
    elif model := ready_model(name):
        seconds = model.seconds_for(_TOKENS_A_SENTENCE * sum(map(len, scale.sentences)))
        done = _finished_or_offered(name, ResidualEmbedder(model), [scale], f", in about {duration(seconds)}")
        return next(iter(done), None)
    return None
