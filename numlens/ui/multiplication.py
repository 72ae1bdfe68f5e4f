"""The Multiplication page's widgets: its models, one product, a user's own picture or sound, and studies of many."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import streamlit as st
from PIL.Image import Image

import numlens
from numlens.analyses.multiplication import defaults, stimuli, uploads
from numlens.analyses.multiplication.options import DEFAULT_NAMES
from numlens.analyses.multiplication.page import (
    ONE_PRODUCT,
    STUDY,
    Answering,
    MultiplicationOptions,
    PageProblems,
    chosen_study,
)
from numlens.analyses.multiplication.problems import MAX_DIGITS, Digits, Problem, ProductSet, Seed
from numlens.analyses.multiplication.products import (
    MODALITIES,
    NAMES,
    Modality,
    Product,
    medium,
    recorded_products,
    short,
)
from numlens.analyses.multiplication.studies import COUNTS, PRODUCT_STUDIES, ProductStudy, list_product_studies
from numlens.analyses.multiplication.view import TERMS
from numlens.core import cache, tasks
from numlens.core.home import public
from numlens.core.limits import limit_of
from numlens.core.store import Saved, Store
from numlens.errors import ModelError
from numlens.progress import Progress
from numlens.ui import work
from numlens.ui.frame import guarded
from numlens.ui.layout import draw
from numlens.ui.models import KEY, Served, ready_model, start_in_turn, unload
from numlens.ui.sidebar import choose_model
from numlens.ui.state import State, pick_saved
from numlens.ui.text import finding, literal, show, table
from numlens.ui.uploads import kept_upload
from numlens.views import style
from numlens.views.view import Finding, Note, Origin, Table, View

Choices = State[MultiplicationOptions]

_MODEL_HINTS = {
    "image": "Any image-text model's hub name or folder.",
    "audio": "An audio language model, or a Whisper model, whose transcript the language model answers: a cascade.",
}
_PURPOSES = {"image": "read pictures", "audio": "hear speech", "voice": "speak"}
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
_WRONG_STYLE = f"color: {style.EDITED}; text-decoration: underline; text-underline-offset: 4px"
_ANSWER_STYLE = "font-size: 1.6rem; font-weight: 600; margin: 0; overflow-wrap: anywhere"


def choose_models(state: Choices) -> None:
    choose_model(state)
    for role, hint in _MODEL_HINTS.items():
        names = list(dict.fromkeys([DEFAULT_NAMES[role], state.options.name_of(role)]))
        # The sidebar is too narrow for an owner's name, which is left out unless it tells two models apart.
        display = short if len(set(map(short, names))) == len(names) else str
        label = f"{role.title()} model"
        bound = state.bind(f"{role}_model")
        st.sidebar.selectbox(label, names, format_func=display, accept_new_options=not public(), help=hint, **bound)


def _ready_role(options: MultiplicationOptions, role: str) -> None:
    """Start loading the image model, the audio model or the voice, and say how it goes. Only a click downloads."""
    name = options.name_of(role)
    key = options.key_of(role)
    unloaded = st.session_state.setdefault(_UNLOADED, set())

    def start() -> None:
        unloaded.discard(key)
        start_in_turn(KEY + key, name, partial(options.load, role))

    def let_go() -> None:
        unload(key)
        unloaded.add(key)

    can_load = tasks.find(KEY + key) is None and options.is_here(role)
    if can_load and key not in unloaded:
        start()
    task = tasks.find(KEY + key)
    if task and task.result:
        if not public():
            st.sidebar.button(f"Unload {literal(short(name))}", f"unload-{role}", on_click=let_go, type="tertiary")
        return
    downloading = bool(task and task.stage.startswith("Downloading"))
    if work.show(task, cancellable=downloading and not public()) or public():
        return
    if task:
        verb = "Try again with"
    elif can_load:
        verb = "Load"
    else:
        verb = "Download"
    st.button(f"{verb} {literal(short(name))}, to {_PURPOSES[role]}", f"load-{role}", on_click=start)


def ready(options: MultiplicationOptions, roles: list[str]) -> None:
    """Get the models of these roles loaded. A cascade needs the language model too."""
    with st.container():
        hears = "audio" in roles and options.model_of("audio", Served())
        if "text" in roles or (hears and defaults.transcribes(options.audio_model)):
            ready_model(options.model)
        for role in _PURPOSES:
            if role in roles:
                with guarded():
                    _ready_role(options, role)


def loaded_solver(options: MultiplicationOptions, kind: str) -> Any:
    """For a job as it starts. Its button must not hold the model, or Unload could not free the memory."""
    solver = options.solver(kind, Served())
    if solver is None:
        raise ModelError("A model of this job has been unloaded. Load it, and start again.")
    return solver


def type_product(state: Choices) -> Any:
    """The fields of the two operands. Returns their row."""
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    hint = f"A whole number of up to {MAX_DIGITS} digits."
    row.text_input("First operand", help=hint, width=150, **state.bind("left"))
    row.text_input("Second operand", width=150, **state.bind("right"))
    return row


def offer(
    state: Choices,
    store: Store[Any],
    option: str,
    shown: Saved[Any] | None,
    plan: object,
    label: str,
    job: Callable[[Progress], str],
) -> None:
    """The button of a job, and in its place the job's progress.

    The job returns the name of its result in the store, which is a value for `option`. One job of a store runs at a
    time, whatever its plan. How a job ended is told only beside the plan that it ran.
    """
    prefix = f"multiplication-{option}:"
    key = prefix + cache.digest(plan)[:16]
    task = work.task_to_show(prefix, key)
    if work.show(task):
        return
    saved = work.saved_by(task, store)
    with st.container(horizontal=True, vertical_alignment="center"):
        if saved and shown and saved.name == shown.name:
            st.caption("It is done, and shown below.")
        elif saved:
            st.button("It is done: show it", on_click=partial(state.choose, **{option: saved.name}), type="primary")
        elif task and task.cancelling:
            work.start_button(f"Resume: {label[0].lower()}{label[1:]}", key, job)
        else:
            work.start_button(label, key, job)


@lru_cache(maxsize=32)
def _picture(problem: Problem, modality: Modality) -> bytes:
    return stimuli.to_png(stimuli.render(problem.words if modality == "image-words" else problem.text))


def _speech(problem: Problem, voice: stimuli.Voice) -> bytes:
    key = cache.key("speech", problem)
    speech = cache.get(key)
    if speech is None:
        speech = voice.speak(problem).to_file()
        cache.put(key, speech)
    return speech


def _show_stimulus(problem: Problem, modality: Modality, voice: stimuli.Voice | None) -> None:
    st.markdown(f"**{NAMES[modality].capitalize()}**")
    with st.container(height=130, border=False, vertical_alignment="center"):
        if medium(modality) == "text":
            st.markdown(literal(str(stimuli.stimulus(problem, modality))))
        elif medium(modality) == "image":
            st.image(_picture(problem, modality), width=128)
        elif voice:
            st.audio(_speech(problem, voice))
        else:
            st.caption("It can be played once the voice is loaded.")


def _marked_digits(product: Product) -> str:
    """The answer as HTML, with its wrong digits marked and a dot for each missing one."""
    if product.answer is None:
        return "–"
    digits = str(product.answer)
    if product.judged is None:
        return digits
    missing = max(0, len(str(product.judged.product)) - len(digits))
    characters = [("·", True)] * missing + list(zip(digits, product.wrong_digits, strict=True))
    return "".join(
        f'<span class="nl-wrong" style="{_WRONG_STYLE}">{digit}</span>' if wrong else digit
        for digit, wrong in characters
    )


def _show_answer(product: Product) -> None:
    st.html(f'<p class="nl-answer" style="{_ANSWER_STYLE}">{_marked_digits(product)}</p>')
    operands = "{} and {}".format(*product.perceived) if product.perceived else "no product of two numbers"
    st.markdown(f":{_BADGES[product.outcome]}-badge[{product.outcome}]  \nRead {literal(operands)}")
    caption = f"By {literal(product.source.who)}"
    if product.recorded:
        caption = f":orange-badge[Recorded result] {caption}"
    if product.source.transcriber:
        caption += f"  \nTranscript: “{literal(product.reading)}”"
    st.caption(caption)


def one_product(state: Choices) -> None:
    """The recorded answers are shown at once, and then each model's own as it comes."""
    options = state.options
    row = type_product(state)
    for example in dict.fromkeys(product.problem for product in recorded_products() if product.problem):
        row.button(str(example), on_click=partial(state.choose, left=example.a, right=example.b))
    answering = Answering(options)
    sentence_slot = st.empty()
    with sentence_slot:
        finding(answering.result.sentence)
    columns = dict(zip(MODALITIES, st.columns(len(MODALITIES), border=True, gap="xsmall"), strict=True))
    below = st.container()
    ready(options, ["text", *_PURPOSES])
    answer_slots: dict[str, Any] = {}

    def fill_slot(modality: Modality, otherwise: str) -> None:
        with answer_slots[modality].container():
            if modality in answering.answers:
                _show_answer(answering.answers[modality])
            else:
                st.caption(otherwise)

    for modality, column in columns.items():
        with column:
            _show_stimulus(answering.problem, modality, options.model_of("voice", Served()))
            answer_slots[modality] = st.empty()
        fill_slot(modality, "Waiting for its model…")
    for modality, column in columns.items():
        with column, guarded(), st.spinner("Asking…"):
            answering.ask(modality, Served())
        fill_slot(modality, "Its model is not loaded.")
    view = ONE_PRODUCT.view(options, answering)
    with sentence_slot:
        show(view.only(Finding).parts[0])
    with below:
        show(View(view.title, view.only(Note).parts, problems=view.problems))
        st.caption(f"Digits that differ from the product's are underlined, and a dot is a missing one. {TERMS}")
    if answering.answers:
        with st.expander("The replies in full, and the models"):
            show(view.only(Origin, Table))


def _take_files(state: Choices) -> list[Image | stimuli.Sound]:
    """The fields for a file and for a recording, and what can be read of them."""
    left, right = st.columns(2)
    limits = (
        f"Up to {uploads.MAX_BYTES // 10**6} MB. A picture has up to {uploads.MAX_PIXELS // 10**6} million pixels, "
        f"and a sound up to {uploads.MAX_SECONDS} seconds."
    )
    with left:
        label = "A picture or a sound of a product"
        endings = uploads.IMAGE_ENDINGS + uploads.SOUND_ENDINGS
        upload = kept_upload(st.file_uploader, label, state.key("file"), type=endings, help=limits)
    with right:
        label = "Or say one: “What is forty-seven times thirty-six?”"
        recording = kept_upload(st.audio_input, label, state.key("speech"))
    st.caption("The answer is held against the operands that the model reads. The file stays on this machine.")
    readable = []
    if upload is not None:
        with guarded():
            readable.append(uploads.read_stimulus(upload.getvalue(), upload.name))
    if recording is not None:
        with guarded():
            readable.append(uploads.read_stimulus(recording.getvalue(), "The recording.wav"))
    return readable


def _medium_of(stimulus: Image | stimuli.Sound) -> str:
    return "audio" if isinstance(stimulus, stimuli.Sound) else "image"


def own_file(state: Choices) -> None:
    if public():
        st.info("This public server takes no pictures or sounds. Run NumLens on your own machine to try yours.")
        return
    given = _take_files(state)
    ready(state.options, [_medium_of(stimulus) for stimulus in given])
    for number, stimulus in enumerate(given, start=1):
        sentence_slot = st.container()
        stimulus_column, answer_column = st.columns([1, 2])
        if isinstance(stimulus, stimuli.Sound):
            stimulus_column.audio(stimulus.to_file())
        else:
            stimulus_column.image(stimulus, width=260)
        solver = state.options.solver(_medium_of(stimulus), Served())
        if solver is None:
            continue
        with answer_column, st.spinner("Asking…"):
            product = numlens.multiply_own(solver, stimulus)
        view = product.view()
        with sentence_slot:
            show(view.only(Finding, Origin))
        with answer_column:
            _show_answer(product)
            show(view.only(Note))
            table(view.tables["replies"], f"replies-{number}")


def whole_number(state: Choices, row: Any, label: str, option: str, limited_type: Any, **settings: Any) -> None:
    """A field for an option, within the limits of its type."""
    limit = limit_of(limited_type)
    row.number_input(label, limit.low, limit.high, **settings, **state.bind(option))


def _run_study(options: MultiplicationOptions, progress: Progress) -> str:
    from numlens.analyses.multiplication.asking import pairings, saved_study  # imports torch

    solvers = {kind: loaded_solver(options, kind) for kind in map(medium, options.modalities)}
    return saved_study(pairings(solvers, options.modalities), options.recipe, progress).name


def _offer_dataset(recipe: ProductSet, modalities: list[Modality]) -> None:
    """Only the last data set is kept, since one with pictures and speech is large."""
    prefix = "multiplication-dataset:"
    key = prefix + cache.digest(recipe, modalities)[:16]

    def make(progress: Progress) -> bytes:
        for earlier in tasks.beginning_with(prefix):
            if earlier.key != key:
                tasks.forget(earlier.key)
        return stimuli.dataset_bytes(recipe, modalities, progress)

    task = work.task_to_show(prefix, key)
    if work.show(task):
        return
    if task and task.result:
        st.download_button("Download the data set", task.result, stimuli.FILE, on_click="ignore")
        st.caption('Put it in a folder of its own, and open it with `datasets.load_dataset("folder")`.')
    else:
        work.start_button("Make the data set", key, make)


def _new_study(state: Choices, shown: Saved[ProductStudy] | None) -> None:
    options = state.options
    row = st.container(horizontal=True)
    whole_number(state, row, "Problems", "products_n", PageProblems, step=20, width=140)
    whole_number(state, row, "Seed", "products_seed", Seed, width=140)
    whole_number(state, row, "Most digits", "products_digits", Digits, width=140)
    row.pills("Modalities", list(NAMES.values()), selection_mode="multi", **state.bind("forms"))
    options.recipe.problems()  # an impossible recipe is refused beside its fields
    if not options.modalities:
        st.info("Choose at least one modality.")
        return
    media = list(dict.fromkeys(map(medium, options.modalities)))
    ready(options, media)
    if "audio" in media and not defaults.is_here(defaults.VOICE):
        st.caption("Speech downloads the voice first (64 MB).")
    study_column, dataset_column = st.columns(2)
    if all(options.solver(kind, Served()) for kind in media):
        plan = (options.recipe, options.modalities, options.model, options.image_model, options.audio_model)
        with study_column:
            offer(state, PRODUCT_STUDIES, "products", shown, plan, "Run the study", partial(_run_study, options))
    with dataset_column:
        _offer_dataset(options.recipe, options.modalities)


def study(state: Choices) -> None:
    options = state.options
    row = st.container(horizontal=True, vertical_alignment="bottom")
    shown = None
    with st.container(), guarded():
        shown = chosen_study(options)
    offered = list_product_studies()
    if len(offered) > 1 or shown is None:
        pick_saved(state, "products", "Study", offered, shown.name if shown else None, row)
    row.segmented_control("Accuracy against", list(COUNTS.values()), required=True, **state.bind("against"))
    form_slot = st.container()  # it is always there, so that the result keeps its own place
    if not public() and row.toggle("New study or data set", **state.bind("products_new")):
        with form_slot.container(border=True), guarded():
            _new_study(state, shown)
    if shown:
        draw(STUDY.view(options, shown), _GUIDES, ["accuracies"])
