"""One product on the Multiplication page: typed, in every modality, or in a user's own picture or sound."""

import html
from collections.abc import Sequence
from functools import lru_cache

import pandas as pd
import streamlit as st

from numlens.engine.identity import describe
from numlens.figures import style
from numlens.multiplication import images, sounds
from numlens.multiplication.operands import read_operand
from numlens.multiplication.problems import MAX_DIGITS, Problem
from numlens.multiplication.products import (
    MODALITIES,
    NAMES,
    Modality,
    Product,
    Source,
    medium,
    recorded_products,
    summary,
)
from numlens.multiplication.sounds import Sound
from numlens.multiplication.stimuli import IMAGE_ENDINGS, SOUND_ENDINGS, read_stimulus, stimulus
from numlens.multiplication.voice import Voice
from numlens.store import cache
from numlens.ui.frame import guarded, linked, public
from numlens.ui.multiplication_models import Names, held, ready_solvers
from numlens.ui.text import finding, literal, origin, table

_BADGES = {"right": "green", "miscomputed": "violet", "misread": "orange", "no answer": "gray"}
_WRONG = f"color: {style.EDITED}; text-decoration: underline; text-underline-offset: 4px"
_DIGITS = "font-size: 1.6rem; font-weight: 600; margin: 0; overflow-wrap: anywhere"
TERMS = (
    "The **load** C is the digits of both operands times their non-zero digits. The model is asked for the operands "
    "apart from the product: a wrong answer is **miscomputed** if it read both, and **misread** if not. In a "
    "**cascade**, Whisper writes the speech down and the language model answers the transcript."
)


def provenance(sources: list[Source]) -> str:
    models = dict.fromkeys(model for source in sources for model in (source.transcriber, source.model) if model)
    return "; ".join(map(describe, models)) + "."


def _use(problem: Problem) -> None:
    st.session_state["left"], st.session_state["right"] = str(problem.a), str(problem.b)


def _type_problem() -> Problem:
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    hint = f"A whole number of up to {MAX_DIGITS} digits."
    a = row.text_input("First operand", "47", help=hint, width=150, **linked("left"))
    b = row.text_input("Second operand", "36", width=150, **linked("right"))
    for example in dict.fromkeys(product.problem for product in recorded_products()):
        row.button(str(example), on_click=_use, args=(example,))
    return Problem(read_operand(a), read_operand(b))


@lru_cache(maxsize=32)
def _picture(problem: Problem, modality: Modality) -> bytes:
    return images.to_png(images.render(problem.words if modality == "image-words" else problem.text))


def _speech(problem: Problem, voice: Voice) -> bytes:
    if (spoken := cache.get(key := cache.key("speech", problem))) is None:
        cache.put(key, spoken := voice.speak(problem).to_file())
    return spoken


def _show_stimulus(problem: Problem, modality: Modality, voice: Voice | None) -> None:
    st.markdown(f"**{NAMES[modality].capitalize()}**")
    with st.container(height=130, border=False, vertical_alignment="center"):
        if medium(modality) == "text":
            st.markdown(literal(str(stimulus(problem, modality))))
        elif medium(modality) == "image":
            st.image(_picture(problem, modality), width=128)
        elif voice:
            st.audio(_speech(problem, voice))
        else:
            st.caption("It can be played once the voice is loaded.")


def _show_answer(product: Product, recorded: bool = False) -> None:
    text = "–" if product.answer is None else str(product.answer)
    marks = product.wrong_digits or [False] * len(text)
    if product.judged and product.answer is not None and (missing := len(str(product.judged.product)) - len(text)) > 0:
        text, marks = "·" * missing + text, [True] * missing + marks
    digits = (
        f'<span class="nl-wrong" style="{_WRONG}">{digit}</span>' if wrong else digit
        for digit, wrong in zip(html.escape(text), marks, strict=True)
    )
    st.html(f'<p class="nl-answer" style="{_DIGITS}">{"".join(digits)}</p>')
    read = "{} and {}".format(*product.perceived) if product.perceived else "no two operands"
    st.markdown(f":{_BADGES[product.outcome]}-badge[{product.outcome}]  \nRead {literal(read)}")
    heard = f"  \nTranscript: “{literal(product.reading)}”" * bool(product.source.transcriber)
    st.caption(":orange-badge[Recorded result] " * recorded + f"By {literal(product.source.who)}{heard}")


def _replies(products: list[Product], recorded: Sequence[Product] = ()) -> None:
    with st.expander("The replies in full, and the models"):
        if recorded:
            origin(provenance([product.source for product in recorded]), True)
        if live := [product.source for product in products if product not in recorded]:
            origin(provenance(live), False)
        columns = ["modality", "cascade", "outcome", "reply", "reading"]
        table(pd.DataFrame([product.row() for product in products])[columns], "replies")


def _recorded(problem: Problem, modality: Modality, names: Names) -> Product | None:
    wanted = (problem, modality, names.asked_in(medium(modality)))
    return next((p for p in recorded_products() if (p.problem, p.source.modality, p.source.names) == wanted), None)


def product_view(names: Names) -> None:
    problem = _type_problem()
    sentence, columns = st.empty(), st.columns(len(MODALITIES), border=True, gap="xsmall")
    st.caption(f"Digits that differ from {problem.product} are underlined, and a dot is a missing one. {TERMS}")
    with st.container():
        solvers = ready_solvers(names, ("text", "image", "audio"))
        voice = held("voice", names.of("voice"))
    found = {modality: _recorded(problem, modality, names) for modality in MODALITIES}
    places = {}

    def tell() -> None:
        known = [product for product in found.values() if product]
        with sentence:
            finding(summary(known) if known else f"{problem} = {problem.product}, of load {problem.load}.")

    tell()
    for modality, column in zip(MODALITIES, columns, strict=True):
        with column:
            _show_stimulus(problem, modality, voice)
            places[modality] = st.empty()
        with places[modality].container():
            if product := found[modality]:
                _show_answer(product, recorded=True)
            else:
                st.caption("Waiting for its turn…" if medium(modality) in solvers else "Its model is not loaded.")
    for modality, column in zip(MODALITIES, columns, strict=True):
        if medium(modality) in solvers and (voice or modality != "audio"):
            from numlens.multiplication.asking import multiply  # imports torch

            with column, guarded():
                with st.spinner("Asking…"):
                    found[modality] = live = multiply(solvers[medium(modality)], problem.a, problem.b, modality, voice)
                with places[modality].container():
                    _show_answer(live)
    tell()
    if known := [product for product in found.values() if product]:
        _replies(known, [product for product in known if any(product is one for one in recorded_products())])


def own_view(names: Names) -> None:
    if public():
        st.info("This public server takes no pictures or sounds. Run NumLens on your own machine to try yours.")
        return
    upload_column, record_column = st.columns(2)
    limits = f"Up to 20 MB. A picture has up to 50 million pixels, and a sound up to {sounds.MAX_SECONDS} seconds."
    upload = upload_column.file_uploader(
        "A picture or a sound of a product", IMAGE_ENDINGS + SOUND_ENDINGS, help=limits, key="own-file"
    )
    recording = record_column.audio_input("Or say one: “What is forty-seven times thirty-six?”", key="own-speech")
    given = [file for file in (upload, recording) if file]
    if not given:
        st.caption("The answer is held against the operands that the model reads. The file stays on this machine.")
        return
    shown = []
    for file in given:
        with guarded():
            shown.append(read_stimulus(file.getvalue(), "The recording.wav" if file is recording else file.name))
    with st.container():
        solvers = ready_solvers(names, ["audio" if isinstance(one, Sound) else "image" for one in shown])
    products = []
    for one in shown:
        sentence, (seen, answered) = st.empty(), st.columns([1, 2])
        if isinstance(one, Sound):
            seen.audio(one.to_file())
        else:
            seen.image(one, width=260)
        if solver := solvers.get("audio" if isinstance(one, Sound) else "image"):
            from numlens.multiplication.asking import multiply_own  # imports torch

            with answered:
                with st.spinner("Asking…"):
                    products.append(product := multiply_own(solver, one))
                _show_answer(product)
                if product.judged:
                    st.caption(f"{product.judged} has load {product.judged.load}.")
            with sentence:
                finding(product.sentence)
    if products:
        _replies(products)
