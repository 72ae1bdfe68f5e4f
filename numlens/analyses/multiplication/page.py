"""The Multiplication page: one product in five modalities, accuracy against load, and strategies."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from pydantic import Field

import numlens
from numlens.analyses.multiplication import figures
from numlens.analyses.multiplication.defaults import transcribes
from numlens.analyses.multiplication.problems import DEFAULT_DIGITS, MAX_DIGITS, ProductSet
from numlens.analyses.multiplication.products import (
    MODALITIES,
    NAMES,
    Modality,
    Product,
    ProductAnswers,
    Respondent,
    medium,
    recorded_product,
    short,
)
from numlens.analyses.multiplication.studies import COUNTS, PRODUCT_STUDIES, RECORDED, ProductStudy, load_product_study
from numlens.analyses.strategies import page as strategies
from numlens.analyses.strategies.page import Seed, StrategyOptions, stand_in
from numlens.engine.identity import describe
from numlens.errors import InputError, ModelError
from numlens.views.presenter import Code, Models, Presenter, call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

VIEWS = ("one product", "your own picture or sound", "many products", "strategy probe", "strategy adapters")
MOST_PROBLEMS = 5000
TERMS = (
    "The load C is the digits of both operands times their non-zero digits. The model is asked for the operands apart "
    "from the product: a wrong answer is miscomputed if it read both, and misread if not. In a cascade, Whisper writes "
    "the speech down and the language model answers the transcript."
)
_SOLVERS = {"text": "model", "image": "seeing", "audio": "hearing"}  # their names in a script


class MultiplicationOptions(StrategyOptions):
    view: Literal[*VIEWS] = VIEWS[0]  # type: ignore[valid-type]
    products: str = RECORDED  # a study
    against: Literal[*COUNTS.values()] = COUNTS["load"]  # type: ignore[valid-type]
    products_new: bool = False
    products_n: int = Field(200, ge=1, le=MOST_PROBLEMS)
    products_seed: Seed = 0
    products_digits: int = Field(DEFAULT_DIGITS, ge=1, le=MAX_DIGITS)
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

    def solver(self, kind: str, models: Models) -> Any:
        """Of text, image or audio; None unless all of its models are to be had."""
        found = self.get(kind, models)
        if found and kind == "audio" and transcribes(self.audio_model):
            return (language := self.get("text", models)) and numlens.Cascade(found, language)
        return found


def _facts(sources: list[Respondent]) -> str:
    models = dict.fromkeys(model for source in sources for model in (source.transcriber, source.model) if model)
    return "; ".join(map(describe, models)) + "."


def _replies(products: list[Product]) -> list[Part]:
    """The models, the recorded ones apart from the others, and what they said."""
    sources = {recorded: [one.source for one in products if one.recorded == recorded] for recorded in (True, False)}
    rows = pd.DataFrame([one.row() for one in products], columns=["modality", "cascade", "outcome", "reply", "reading"])
    return [*(Origin(_facts(some), recorded) for recorded, some in sources.items() if some), Table("replies", rows)]


def product_view(found: Product) -> View:
    load = [Note(f"{found.judged} has load {found.judged.load}.")] if found.judged else []
    return View("Multiplication", [Finding(found.sentence), *_replies([found]), *load])


def answers_view(found: ProductAnswers) -> View:
    return View("Multiplication", [Finding(found.sentence), *(_replies(found.products) if found.products else ())])


def study_view(found: ProductStudy, against: str = "load") -> View:
    """A figure of curves for each model, since modalities compare only within one."""
    facts = f"{_facts([run.source for run in found.runs])} {found.recipe}, the same in every modality."
    view = View("Multiplication", [Finding(found.sentence), Origin(facts, found == load_product_study())])
    for i, model in enumerate(models := dict.fromkeys(run.source.model for run in found.runs)):
        runs = [run for run in found.runs if run.source.model == model]
        figure, title = figures.load_curves(runs, against), f"Load curves of {short(model.name)}"
        view.parts.append(Chart(f"load-curves-{i}", figure, runs[0].sentence_against(against), title))
    apart = " Compare modalities within a figure: between figures, the model differs too." * (len(models) > 1)
    view.parts += [
        Note(f"Lines are logistic fits, and a larger point stands for more problems.{apart} {TERMS}"),
        Chart("failure-kinds", figures.failure_kinds(found.runs), found.failure_sentence),
        Table("accuracies", pd.DataFrame(found.accuracies())),
        Table("fits", pd.DataFrame(found.fit_rows())),
        *([Table("gaps", pd.DataFrame(gaps))] if (gaps := found.gap_rows()) else []),
        Table("answers", found.rows()),
    ]
    return view


@dataclass
class Answering:
    """One product in each modality: the recorded answer, if any, until a model has given its own."""

    options: MultiplicationOptions
    found: dict[Modality, Product] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.problem = self.options.problem
        for modality in MODALITIES:
            with suppress(InputError):
                self.found[modality] = recorded_product(self.problem.a, self.problem.b, modality)

    def ask(self, modality: Modality, models: Models) -> None:
        """A model that fails leaves a message, and does not stop the others."""
        try:
            solver = self.options.solver(medium(modality), models)
            voice = self.options.get("voice", models) if solver and modality == "audio" else None
            if solver and (voice or modality != "audio"):
                self.found[modality] = numlens.multiply(solver, self.problem.a, self.problem.b, modality, voice)
        except ModelError as error:
            self.problems = list(dict.fromkeys([*self.problems, str(error)]))

    @property
    def result(self) -> ProductAnswers:
        return ProductAnswers(
            self.problem.a, self.problem.b, [self.found[one] for one in MODALITIES if one in self.found]
        )


def _ask_all(options: MultiplicationOptions, models: Models) -> Answering:
    answering = Answering(options)
    for modality in MODALITIES:
        answering.ask(modality, models)
    return answering


def _product_view(options: MultiplicationOptions, answering: Answering) -> View:
    shown = {}
    for source in (one.source for one in answering.found.values() if one.recorded):
        shown[options.name_of(medium(source.modality))] = source.transcriber or source.model
    notes = [note for chosen, model in shown.items() for note in stand_in(chosen, model)]
    return answering.result.view() + View(options.page, notes, problems=answering.problems)


def _product_script(options: MultiplicationOptions) -> list[str]:
    answering, here = Answering(options), {role for role in (*_SOLVERS, "voice") if options.is_here(role)}
    cascade, operands = "audio" in here and transcribes(options.audio_model), (answering.problem.a, answering.problem.b)
    if "voice" not in here or (cascade and "text" not in here):
        here.discard("audio")
    lines = [f"{name} = {options.loading(role)}" for role, name in _SOLVERS.items() if role in here]
    lines += ["hearing = numlens.Cascade(hearing, model)"] * (cascade and "audio" in here) + ["products = ["]
    for modality in MODALITIES:
        if medium(modality) in here:
            lines.append(f"    {call('numlens.multiply', Code(_SOLVERS[medium(modality)]), *operands, modality)},")
        elif modality in answering.found:
            lines.append(f"    {call('numlens.recorded_product', *operands, modality)},  # multiply makes it again")
    return [*lines, "]", f"view = {call('numlens.ProductAnswers', *operands, Code('products'))}.view()"]


def _own_view(options: MultiplicationOptions, nothing: None) -> View:
    return View(options.page, [Note("A link holds no picture or sound. Give yours to the page, or to its script.")])


def _own_script(options: MultiplicationOptions) -> list[str]:
    hearing = call("numlens.load_multimodal", options.audio_model, "audio")
    if options.audio_model == strategies.USUAL["audio"] or (
        options.is_here("audio") and transcribes(options.audio_model)
    ):
        hearing = f"numlens.Cascade({call('numlens.load_transcriber', options.audio_model)}, {options.loading('text')})"
    lines = ['pictures, sounds = [], []  # a link holds no file: list yours, such as "photo.jpg" and "memo.wav"']
    lines.append(f"view = {call('numlens.View', options.page)}")
    for files, solver in (("pictures", options.loading("image")), ("sounds", hearing)):
        lines += [f"for file in {files}:", f"    solver = {solver}"]
        lines.append("    view += numlens.multiply_own(solver, numlens.open_stimulus(file)).view()")
    return lines


def _study(options: MultiplicationOptions, models: Models) -> ProductStudy:
    if options.products in (RECORDED, ""):
        return load_product_study()
    return PRODUCT_STUDIES.require(options.products).load()


def _study_view(options: MultiplicationOptions, found: ProductStudy) -> View:
    notes = stand_in(options.model, found.runs[0].source.model) if options.products in (RECORDED, "") else []
    return View(options.page, notes) + found.view(against=options.count)


def _study_script(options: MultiplicationOptions) -> list[str]:
    name = RECORDED if options.products in (RECORDED, "") else PRODUCT_STUDIES.require(options.products).name
    loading = call("numlens.load_product_study", name)
    return [
        f"study = {loading}  # numlens.study_products makes a new one",
        f"view = {call('study.view', against=options.count)}",
    ]


ONE_PRODUCT = Presenter(MultiplicationOptions, _ask_all, _product_view, _product_script)
OWN_FILE = Presenter(MultiplicationOptions, lambda options, models: None, _own_view, _own_script)
STUDY = Presenter(MultiplicationOptions, _study, _study_view, _study_script)
_BY_VIEW: dict[str, Presenter[Any, Any]] = dict(
    zip(VIEWS, (ONE_PRODUCT, OWN_FILE, STUDY, strategies.PROBE, strategies.ADAPTERS), strict=True)
)
PRESENTER = Presenter(
    MultiplicationOptions,
    lambda options, models: _BY_VIEW[options.view].compute(options, models),
    lambda options, result: _BY_VIEW[options.view].view(options, result),
    lambda options: _BY_VIEW[options.view].script(options),
)
