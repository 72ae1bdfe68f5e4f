"""The Multiplication page's widgets: its models, one product, a user's own picture or sound, and studies of many."""

import html
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import streamlit as st

import numlens
from numlens.analyses.multiplication import defaults, stimuli, uploads
from numlens.analyses.multiplication.page import (
    MOST_PROBLEMS,
    ONE_PRODUCT,
    STUDY,
    TERMS,
    Answering,
    MultiplicationOptions,
)
from numlens.analyses.multiplication.problems import MAX_DIGITS, Problem, ProductSet
from numlens.analyses.multiplication.products import (
    MODALITIES,
    NAMES,
    Modality,
    Product,
    medium,
    recorded_products,
    short,
)
from numlens.analyses.multiplication.studies import COUNTS, RECORDED, list_product_studies
from numlens.analyses.strategies.page import USUAL
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.progress import Progress
from numlens.ui import work
from numlens.ui.frame import guarded
from numlens.ui.layout import draw
from numlens.ui.models import KEY, Served, ready_model, start_in_turn, unload
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State, pick_saved
from numlens.ui.text import finding, literal, show, table
from numlens.views import style
from numlens.views.view import Finding, Note, Origin, Table, View

Choices = State[MultiplicationOptions]

_ROLES = {"image": "read pictures", "audio": "hear speech", "voice": "speak"}
_UNLOADED = "multiplication-unloaded"  # models that this session let go, and that are not to load again unasked
_GUIDES = {
    "failure-kinds": ("Misread or miscomputed?", ""),
    "fits": (
        "Fits",
        "Brackets hold 95% intervals, from resampling the problems. R² is of the accuracy at each value, weighted by "
        "its problems, and McFadden's is of single answers. A 50% point is given only where the curve falls through "
        "it within the values tried. Published for much larger models (Balter, Jerzak and Jerzak): 50% at loads of 50 "
        "to 75, and operands read in over 99% of failures.",
    ),
    "gaps": ("Against numerals", "Each modality against numerals, within one model."),
}
_BADGES = {"right": "green", "miscomputed": "violet", "misread": "orange", "no answer": "gray", "not judged": "gray"}
_WRONG = f"color: {style.EDITED}; text-decoration: underline; text-underline-offset: 4px"
_DIGITS = "font-size: 1.6rem; font-weight: 600; margin: 0; overflow-wrap: anywhere"


def choose_models(state: Choices) -> None:
    choose_model(state)
    for role, hint in {
        "image": "Any image-text model's hub name or folder.",
        "audio": "An audio language model, or a Whisper model, whose transcript the language model answers: a cascade.",
    }.items():
        names, bound = list(dict.fromkeys([USUAL[role], state.options.name_of(role)])), state.bind(f"{role}_model")
        st.sidebar.selectbox(f"{role.title()} model", names, accept_new_options=not public(), help=hint, **bound)


def _hold(options: MultiplicationOptions, role: str) -> None:
    """Start loading the image model, audio model or voice, and say how it goes. Only a click downloads."""
    name, key, unloaded = options.name_of(role), options.key_of(role), st.session_state.setdefault(_UNLOADED, set())

    def start() -> None:
        unloaded.discard(key)
        start_in_turn(KEY + key, name, partial(options.load, role))

    def let_go() -> None:
        unload(key)
        unloaded.add(key)

    if (here := tasks.find(KEY + key) is None and options.is_here(role)) and key not in unloaded:
        start()
    task = tasks.find(KEY + key)
    downloading = bool(task and task.stage.startswith("Downloading"))
    if task and task.result:
        if not public():
            st.sidebar.button(f"Unload {literal(short(name))}", f"unload-{role}", on_click=let_go, type="tertiary")
    elif not work.show(task, cancellable=downloading and not public()) and not public():
        verb = "Try again with" if task else "Load" if here else "Download"
        st.button(f"{verb} {literal(short(name))}, to {_ROLES[role]}", f"load-{role}", on_click=start)


def ready(options: MultiplicationOptions, roles: list[str]) -> None:
    """Get the models of these roles loaded. A cascade needs the language model too."""
    with st.container():
        hearing = "audio" in roles and options.get("audio", Served())
        if "text" in roles or (hearing and defaults.transcribes(options.audio_model)):
            ready_model(options.model)
        for role in (role for role in _ROLES if role in roles):
            with guarded():
                _hold(options, role)


def type_product(state: Choices) -> Any:
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    hint = f"A whole number of up to {MAX_DIGITS} digits."
    row.text_input("First operand", help=hint, width=150, **state.bind("left"))
    row.text_input("Second operand", width=150, **state.bind("right"))
    return row


def offer(state: Choices, option: str, label: str, job: Callable[[Progress], str]) -> None:
    """A job's button, and in its place the progress and the end. The job gives the name of its result, for `option`."""
    if not work.show(task := tasks.find(key := f"multiplication-{option}")):
        with st.container(horizontal=True):
            if task and task.result not in (None, getattr(state.options, option)):
                st.button(
                    "It is done: show it", on_click=partial(state.choose, **{option: task.result}), type="primary"
                )
            work.start_button(f"Resume: {label[0].lower()}{label[1:]}" if task and task.cancelling else label, key, job)


@lru_cache(maxsize=32)
def _picture(asked: Problem, modality: Modality) -> bytes:
    return stimuli.to_png(stimuli.render(asked.words if modality == "image-words" else asked.text))


def _show_stimulus(asked: Problem, modality: Modality, voice: stimuli.Voice | None) -> None:
    st.markdown(f"**{NAMES[modality].capitalize()}**")
    with st.container(height=130, border=False, vertical_alignment="center"):
        if medium(modality) == "text":
            st.markdown(literal(str(stimuli.stimulus(asked, modality))))
        elif medium(modality) == "image":
            st.image(_picture(asked, modality), width=128)
        elif voice:
            if (spoken := cache.get(key := cache.key("speech", asked))) is None:
                cache.put(key, spoken := voice.speak(asked).to_file())
            st.audio(spoken)
        else:
            st.caption("It can be played once the voice is loaded.")


def _show_answer(product: Product) -> None:
    text = "–" if product.answer is None else str(product.answer)
    marks = product.wrong_digits or [False] * len(text)
    if product.judged and product.answer is not None and (missing := len(str(product.judged.product)) - len(text)) > 0:
        text, marks = "·" * missing + text, [True] * missing + marks
    digits = (
        f'<span class="nl-wrong" style="{_WRONG}">{digit}</span>' if wrong else digit
        for digit, wrong in zip(html.escape(text), marks, strict=True)
    )
    st.html(f'<p class="nl-answer" style="{_DIGITS}">{"".join(digits)}</p>')
    read = "{} and {}".format(*product.perceived) if product.perceived else "no product of two numbers"
    st.markdown(f":{_BADGES[product.outcome]}-badge[{product.outcome}]  \nRead {literal(read)}")
    heard = f"  \nTranscript: “{literal(product.reading)}”" * bool(product.source.transcriber)
    st.caption(":orange-badge[Recorded result] " * product.recorded + f"By {literal(product.source.who)}{heard}")


def one_product(state: Choices) -> None:
    """The recorded answers at once, and then each model's own as it comes."""
    options, row = state.options, type_product(state)
    for example in dict.fromkeys(product.problem for product in recorded_products() if product.problem):
        row.button(str(example), on_click=partial(state.choose, left=example.a, right=example.b))
    answering, sentence = Answering(options), st.empty()
    with sentence:
        finding(answering.result.sentence)
    columns, places = st.columns(len(MODALITIES), border=True, gap="xsmall"), dict[str, Any]()
    below = st.container()
    ready(options, ["text", *_ROLES])

    def tell(modality: Modality, otherwise: str) -> None:
        with places[modality].container():
            if product := answering.found.get(modality):
                _show_answer(product)
            else:
                st.caption(otherwise)

    for modality, column in zip(MODALITIES, columns, strict=True):
        with column:
            _show_stimulus(answering.problem, modality, options.get("voice", Served()))
            places[modality] = st.empty()
        tell(modality, "Waiting for its model…")
    for modality, column in zip(MODALITIES, columns, strict=True):
        with column, guarded(), st.spinner("Asking…"):
            answering.ask(modality, Served())
        tell(modality, "Its model is not loaded.")
    view = ONE_PRODUCT.view(options, answering)
    with sentence:
        show(view.parts[0])
    with below:
        show(View(view.title, view.only(Note).parts, problems=view.problems))
        st.caption(f"Digits that differ from the product's are underlined, and a dot is a missing one. {TERMS}")
    if answering.found:
        with st.expander("The replies in full, and the models"):
            show(view.only(Origin, Table))


def own_file(state: Choices) -> None:
    if public():
        st.info("This public server takes no pictures or sounds. Run NumLens on your own machine to try yours.")
        return
    (left, right), endings = st.columns(2), uploads.IMAGE_ENDINGS + uploads.SOUND_ENDINGS
    limits = f"Up to 20 MB. A picture has up to 50 million pixels, and a sound up to {uploads.MAX_SECONDS} seconds."
    upload = left.file_uploader("A picture or a sound of a product", endings, help=limits, key=state.key("file"))
    recording = right.audio_input("Or say one: “What is forty-seven times thirty-six?”", key=state.key("speech"))
    st.caption("The answer is held against the operands that the model reads. The file stays on this machine.")
    given, products = [], []
    for file in filter(None, (upload, recording)):
        with guarded():
            one = uploads.read_stimulus(file.getvalue(), "The recording.wav" if file is recording else file.name)
            given.append(("audio" if isinstance(one, stimuli.Sound) else "image", one))
    ready(state.options, [kind for kind, _ in given])
    for kind, one in given:
        sentence, (seen, answered) = st.container(), st.columns([1, 2])
        if isinstance(one, stimuli.Sound):
            seen.audio(one.to_file())
        else:
            seen.image(one, width=260)
        if solver := state.options.solver(kind, Served()):
            with answered, st.spinner("Asking…"):
                products.append(product := numlens.multiply_own(solver, one))
            with sentence:
                show((view := product.view()).only(Finding, Origin))
            with answered:
                _show_answer(product)
                show(view.only(Note))
                table(view.tables["replies"], f"replies-{len(products)}")


def _run_study(solvers: dict[str, Any], modalities: list[Modality], recipe: ProductSet, progress: Progress) -> str:
    from numlens.analyses.multiplication.asking import pairings  # imports torch

    return numlens.study_products(pairings(solvers, modalities), recipe, progress).save().stem


def _new_study(state: Choices) -> None:
    options, row = state.options, st.container(horizontal=True)
    row.number_input("Problems", 1, MOST_PROBLEMS, step=20, width=140, **state.bind("products_n"))
    row.number_input("Seed", 0, 10**9, width=140, **state.bind("products_seed"))
    row.number_input("Most digits", 1, MAX_DIGITS, width=140, **state.bind("products_digits"))
    row.pills("Modalities", list(NAMES.values()), selection_mode="multi", **state.bind("forms"))
    recipe, modalities = options.recipe, options.modalities
    recipe.problems()
    if not modalities:
        st.info("Choose at least one modality.")
        return
    ready(options, media := list(map(medium, modalities)))
    if "audio" in media and not defaults.is_here(defaults.VOICE):
        st.caption("Speech downloads the voice first (64 MB).")
    running, exporting = st.columns(2)
    if all((solvers := {kind: options.solver(kind, Served()) for kind in media}).values()):
        with running:
            offer(state, "products", "Run the study", partial(_run_study, solvers, modalities, recipe))
    with exporting:
        task, wanted = tasks.find(key := "multiplication-dataset"), (recipe, modalities)
        if task and task.result and task.result[0] == wanted:
            st.download_button("Download the data set", task.result[1], stimuli.FILE, on_click="ignore")
            st.caption('Put it in a folder of its own, and open it with `datasets.load_dataset("folder")`.')
        elif not work.show(task):
            work.start_button(
                "Make the data set", key, lambda progress: (wanted, stimuli.dataset_bytes(*wanted, progress))
            )


def study(state: Choices) -> None:
    options, row = state.options, st.container(horizontal=True, vertical_alignment="bottom")
    if (offered := list_product_studies())[1:] or options.products != RECORDED:
        pick_saved(state, "products", "Study", offered, options.products or RECORDED, row)
    row.segmented_control("Accuracy against", list(COUNTS.values()), required=True, **state.bind("against"))
    place = st.container()  # one slot, so that the result keeps its own
    if not public() and row.toggle("New study or data set", **state.bind("products_new")):
        with place.container(border=True), guarded():
            _new_study(state)
    draw(STUDY.show(options, Served()), _GUIDES, ["accuracies"])
