"""The Multiplication page: one product in five modalities, accuracy against load, and strategies."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import numlens
from numlens.analyses.multiplication.defaults import TRANSCRIBER, transcribes
from numlens.analyses.multiplication.problems import DEFAULT_DIGITS, MAX_RENDERED, Digits, ProductSet, Seed
from numlens.analyses.multiplication.products import (
    MODALITIES,
    NAMES,
    Modality,
    Product,
    ProductAnswers,
    medium,
    recorded_product,
    short,
)
from numlens.analyses.multiplication.studies import (
    COUNTS,
    PRODUCT_STUDIES,
    RECORDED,
    ProductStudy,
    list_product_studies,
)
from numlens.analyses.strategies import page as strategies
from numlens.core.limits import Limit
from numlens.core.store import Saved
from numlens.engine.identity import hub_name
from numlens.errors import InputError, ModelError
from numlens.views.presenter import Code, Models, Presenter, call
from numlens.views.saved import for_model, stand_in
from numlens.views.view import Note, View

VIEWS = ("one product", "your own picture or sound", "many products", "strategy probe", "strategy adapters")
#: The page also makes data sets with pictures and speech, so it has their limit.
PageProblems = Annotated[int, Limit(1, MAX_RENDERED, "The page takes {low} to {high} problems")]
#: By medium, the variable that holds its solver in a script.
_SOLVER_VARIABLES = {"text": "model", "image": "seeing", "audio": "hearing"}


class MultiplicationOptions(strategies.StrategyOptions):
    view: Literal[*VIEWS] = VIEWS[0]  # type: ignore[valid-type]
    products: str | None = None  # a study's name; by default the model's own study, or else the recorded one
    against: Literal[*COUNTS.values()] = COUNTS["load"]  # type: ignore[valid-type]
    products_new: bool = False
    products_n: PageProblems = 200
    products_seed: Seed = 0
    products_digits: Digits = DEFAULT_DIGITS
    forms: tuple[Literal[*NAMES.values()], ...] = tuple(NAMES.values())  # type: ignore[valid-type]

    @property
    def count(self) -> str:
        return next(key for key, label in COUNTS.items() if label == self.against)

    @property
    def recipe(self) -> ProductSet:
        return ProductSet(self.products_n, self.products_seed, self.products_digits)

    @property
    def modalities(self) -> list[Modality]:
        return [modality for modality in MODALITIES if NAMES[modality] in self.forms]


class Answering:
    """One product in each modality: the recorded answer, if there is one, until a model has given its own."""

    def __init__(self, options: MultiplicationOptions) -> None:
        self.options = options
        self.problem = options.problem
        self.answers: dict[Modality, Product] = {}
        self.errors: list[str] = []
        for modality in MODALITIES:
            with suppress(InputError):
                self.answers[modality] = recorded_product(self.problem.a, self.problem.b, modality)

    def ask(self, modality: Modality, models: Models) -> None:
        """Ask the modality's model, if it is to be had. One that fails leaves a message, and does not stop the rest."""
        try:
            solver = self.options.solver(medium(modality), models)
            if solver is None:
                return
            voice = None
            if modality == "audio":
                voice = self.options.model_of("voice", models)
                if voice is None:
                    return
            self.answers[modality] = numlens.multiply(solver, self.problem.a, self.problem.b, modality, voice)
        except ModelError as error:
            if str(error) not in self.errors:
                self.errors.append(str(error))

    @property
    def result(self) -> ProductAnswers:
        products = [self.answers[modality] for modality in MODALITIES if modality in self.answers]
        return ProductAnswers(self.problem.a, self.problem.b, products)


def _ask_all(options: MultiplicationOptions, models: Models) -> Answering:
    answering = Answering(options)
    for modality in MODALITIES:
        answering.ask(modality, models)
    return answering


def _product_view(options: MultiplicationOptions, answering: Answering) -> View:
    """A model's earlier answers are in the cache, which only the loaded model can look up. So no note denies them."""
    notices = []
    for product in answering.answers.values():
        chosen = options.name_of(medium(product.source.modality))
        shown = product.source.identities[0].name
        if product.recorded and hub_name(chosen) != shown:
            notices.append(f"Until {short(chosen)} has answered, the recorded answer of {short(shown)} is shown.")
    notes = [Note(notice, warning=True) for notice in dict.fromkeys(notices)]
    return answering.result.view() + View(options.page, [*notes], problems=answering.errors)


def _product_script(options: MultiplicationOptions) -> list[str]:
    """The models that are on this machine are asked. The other modalities take their recorded answers, if any."""
    media = [kind for kind in _SOLVER_VARIABLES if options.is_here(kind)]
    is_cascade = "audio" in media and transcribes(options.audio_model)
    if "audio" in media and (not options.is_here("voice") or (is_cascade and "text" not in media)):
        media.remove("audio")
    lines = [f"{_SOLVER_VARIABLES[kind]} = {options.load_call(kind)}" for kind in media]
    if is_cascade and "audio" in media:
        lines.append("hearing = numlens.Cascade(hearing, model)")

    recorded = Answering(options).answers
    operands = (options.problem.a, options.problem.b)
    lines.append("products = [")
    for modality in MODALITIES:
        if medium(modality) in media:
            solver = Code(_SOLVER_VARIABLES[medium(modality)])
            lines.append(f"    {call('numlens.multiply', solver, *operands, modality)},")
        elif modality in recorded:
            lines.append(f"    {call('numlens.recorded_product', *operands, modality)},  # multiply makes it again")
    return [
        *lines,
        "]",
        "for product in products:",
        '    print(f"{product.source.modality}: {product.sentence}")',
        f"view = {call('numlens.ProductAnswers', *operands, Code('products'))}.view()",
    ]


def _own_file_view(options: MultiplicationOptions, nothing: None) -> View:
    return View(options.page, [Note("A link holds no picture or sound. Give yours to the page, or to its script.")])


def _own_file_script(options: MultiplicationOptions) -> list[str]:
    # A script is written without the network, so only a model that is here can be asked whether it is a Whisper.
    if options.audio_model == TRANSCRIBER or (options.is_here("audio") and transcribes(options.audio_model)):
        transcriber = call("numlens.load_transcriber", options.audio_model)
        hearing = f"numlens.Cascade({transcriber}, {options.load_call('text')})"
    else:
        hearing = call("numlens.load_multimodal", options.audio_model, "audio")
    lines = [
        'pictures, sounds = [], []  # a link holds no file: list yours, such as "photo.jpg" and "memo.wav"',
        f"view = {call('numlens.View', options.page)}",
    ]
    for files, solver in (("pictures", options.load_call("image")), ("sounds", hearing)):
        lines += [
            f"for file in {files}:",
            f"    solver = {solver}",
            "    view += numlens.multiply_own(solver, numlens.open_stimulus(file)).view()",
        ]
    return lines


def chosen_study(options: MultiplicationOptions, models: Models | None = None) -> Saved[ProductStudy]:
    """The study that the link names, or else the newest of one of the chosen models, or else the recorded one."""
    offered = list_product_studies()
    recorded = offered[0]
    if options.products == RECORDED:
        return recorded
    if options.products:
        return PRODUCT_STUDIES.require(options.products)
    for model in (options.model, options.image_model, options.audio_model):
        studies = for_model(offered, model)
        if studies:
            return studies[0]
    return recorded


def _study_view(options: MultiplicationOptions, saved: Saved[ProductStudy]) -> View:
    notes = stand_in(saved, list_product_studies(), options.model)
    return View(options.page, [*notes]) + saved.load().view(against=options.count)


def _study_script(options: MultiplicationOptions) -> list[str]:
    loading = call("numlens.load_product_study", chosen_study(options).name)
    return [
        f"study = {loading}  # numlens.study_products makes a new one",
        f"view = {call('study.view', against=options.count)}",
    ]


ONE_PRODUCT = Presenter(MultiplicationOptions, _ask_all, _product_view, _product_script)
OWN_FILE = Presenter(MultiplicationOptions, lambda options, models: None, _own_file_view, _own_file_script)
STUDY = Presenter(MultiplicationOptions, chosen_study, _study_view, _study_script)
_BY_VIEW: dict[str, Presenter[Any, Any]] = {
    "one product": ONE_PRODUCT,
    "your own picture or sound": OWN_FILE,
    "many products": STUDY,
    "strategy probe": strategies.PROBE,
    "strategy adapters": strategies.ADAPTERS,
}
PRESENTER = Presenter(
    MultiplicationOptions,
    lambda options, models: _BY_VIEW[options.view].compute(options, models),
    lambda options, result: _BY_VIEW[options.view].view(options, result),
    lambda options: _BY_VIEW[options.view].script(options),
)
