"""The Side by side page: two models or prompts on one pair or one study, and a study along a list of models."""

from dataclasses import dataclass
from typing import Any, Literal

import numlens
from numlens.analyses.compare.examples import find_example
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.analyses.versus import figures
from numlens.analyses.versus.series import Series, require_length
from numlens.analyses.versus.study import PairVersus, StudyVersus, counterpart
from numlens.core.store import Saved
from numlens.engine.identity import SECOND_MODEL, SHORT_NAMES, hub_name, shipped
from numlens.task.prompts import OPENER, SYSTEM, Polarity, Prompt, distinct_pair
from numlens.views.links import Link
from numlens.views.options import Budget, PromptName, PromptOptions, chosen_prompt
from numlens.views.presenter import Code, Models, Presenter, call, hardware, load_call, prompt_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

TITLE = "Side by side"


@dataclass(frozen=True)
class Side:
    model: str
    prompt: Prompt

    def __str__(self) -> str:
        return f"{hub_name(self.model)} (prompt: {self.prompt.label})"


def usual_other(model: str) -> str:
    """The other shipped model for a shipped one, and otherwise one that is small enough to load beside any."""
    return next(name for name, one in SHORT_NAMES.items() if one != shipped(model)) if shipped(model) else SECOND_MODEL


class VersusOptions(PromptOptions):
    page = TITLE
    view: Literal["one pair", "one study", "many models"] = "one pair"
    models: tuple[str, ...] = (SECOND_MODEL, "smollm2", "smollm3")
    a: str = "110 cm"
    b: str = "1.2 m"
    pairs_of: str | None = None  # a study's name; by default `study`
    study: str | None = None  # the one that the last page showed
    other_model: str = ""
    other_prompt: PromptName = "larger"
    other_examples: bool | None = None
    other_any_ending: bool | None = None
    other_template: str = PromptOptions().template
    other_polarity: Polarity | None = None
    other_answer_q1: str = ""
    other_answer_q2: str = ""
    other_terminator: str = PromptOptions().terminator
    other_own_examples: str = ""
    other_chat: bool = False
    other_system: str = SYSTEM
    other_think: Budget = None
    other_opener: str = OPENER

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        left = super()._implied(link)
        return left | {"other_model": link.text("other_model").strip() or usual_other(left["model"])}

    @property
    def sides(self) -> tuple[Side, ...]:
        if self.view == "many models":
            require_length(len(names := list(filter(None, map(str.strip, self.models)))))
            return tuple(Side(name, chosen_prompt(name, dict(self))) for name in names)
        other = {name: getattr(self, f"other_{name}") for name in PromptOptions.model_fields}
        return Side(self.model, self.asked), Side(self.other_model, chosen_prompt(self.other_model, other))

    @property
    def asked_study(self) -> Saved[Study]:
        return STUDIES.require(self.pairs_of or self.study or "metric-length")

    @property
    def studies(self) -> list[Saved[Study] | None]:
        """Each side's run of that study's pairs, if it has one."""
        return [counterpart(self.asked_study, hub_name(side.model), side.prompt) for side in self.sides]


@dataclass(frozen=True)
class Lacking:
    """A side that has no result yet."""

    side: Side
    sentence: str


def _headline(found: PairVersus | StudyVersus) -> list[Part]:
    origins = (Origin(f"{one}.", recorded) for one, recorded in zip(found.made_for, found.recorded, strict=True))
    return [Finding(found.sentence), *origins]


def pair_view(found: PairVersus) -> View:
    lens = "The logit lens: each layer's residual, read as if it were the last, where the two answers first differ."
    shown: list[Part] = [
        Chart("both-lenses", figures.versus_lens(found)),
        Note(lens),
        Table("side-by-side", found.rows),
    ]
    return View(TITLE, [*_headline(found), *shown])


def study_view(found: StudyVersus) -> View:
    reading = (
        "Cues agree where the larger numeral has the larger unit, and whiskers are 95% intervals. A margin is a pair's "
        "lead for the first quantity as the larger, so the sides disagree where the signs differ."
    )
    parts: list[Part] = [
        Chart("both-accuracies", figures.versus_accuracy(found)),
        Chart("both-margins", figures.versus_margins(found)),
        Note(f"{reading} {found.left_out}".strip()),
        Table("accuracies", found.rows),
        Table("pairs", found.pairs),
    ]
    return View(TITLE, [*_headline(found), *parts])


def series_view(found: Series) -> View:
    note = (
        "Whiskers are 95% intervals. A weight is the slope of the margin, averaged over both orders, on that cue in a "
        "fit to both. Exact conversion weighs them alike."
    )
    origins = [Origin(f"{study.about.made_for}.", study.recorded) for study in found.studies]
    charts = [Chart("series-accuracy", figures.series_accuracy(found))]
    charts += [Chart("series-weights", figures.series_weights(found))] * any(found.weights)
    return View(TITLE, [Finding(found.sentence), *origins, *charts, Note(note), Table("series", found.rows)])


def compute(options: VersusOptions, models: Models) -> PairVersus | StudyVersus | Series | Lacking:
    if options.view != "one pair":
        if None in (saved := options.studies):
            return Lacking(side := options.sides[saved.index(None)], f"{side} has not run these pairs yet.")
        studies = [one.load() for one in saved if one]
        return Series(studies) if options.view == "many models" else StudyVersus((studies[0], studies[1]))
    pair, verdicts, recorded = distinct_pair(options.a, options.b), [], []
    for side in options.sides:
        if model := models.language(side.model):
            verdicts.append(numlens.compare(model, options.a, options.b, prompt=side.prompt).verdict)
        elif example := find_example(hub_name(side.model), side.prompt, pair):
            verdicts.append(example.verdict)
        else:
            return Lacking(side, f"{side} is not loaded, and has no recorded result for this pair.")
        recorded.append(model is None)
    return PairVersus((verdicts[0], verdicts[1]), (recorded[0], recorded[1]))


def view(options: VersusOptions, found: PairVersus | StudyVersus | Series | Lacking) -> View:
    return View(TITLE, [Note(found.sentence, warning=True)]) if isinstance(found, Lacking) else found.view()


def _series_script(options: VersusOptions) -> list[str]:
    if all(saved := options.studies):
        loads = "".join(f"    {call('numlens.Study.load', one.name)},\n" for one in saved if one)
        return [f"studies = [\n{loads}]  # numlens.sweep_models makes new ones", "result = numlens.Series(studies)"]
    prompts = "".join(f"    {side.model!r}: {prompt_call(side.prompt)},\n" for side in options.sides)
    given = Code("list(prompts)"), Code("numlens.pairs_of(study)"), Code("study.about.n")
    return [
        f"study = {call('numlens.Study.load', options.asked_study.name)}",
        f"prompts = {{\n{prompts}}}",
        f"result = {call('numlens.sweep_models', *given, prompt=Code('prompts.get'), **hardware())}",
    ]


def script(options: VersusOptions) -> list[str]:
    if options.view == "many models":
        return [*_series_script(options), "view = result.view()"]
    one_study = options.view == "one study"
    lines = [] if one_study else [f"a, b = {options.a!r}, {options.b!r}"]
    loaded = None
    for name, side, saved in zip(
        ("left", "right"), options.sides, options.studies if one_study else [None] * 2, strict=True
    ):
        if saved:
            lines.append(f"{name} = {call('numlens.Study.load', saved.name)}")
            continue
        if side.model != loaded:
            lines.append(f"model = {load_call(loaded := side.model)}")
        prompt = prompt_call(side.prompt)
        if one_study:
            study = Code(call("numlens.Study.load", options.asked_study.name))
            lines += [
                f"study = {study}",
                f"{name} = numlens.sweep(model, numlens.pairs_of(study), study.about.n, prompt={prompt})",
            ]
        else:
            lines.append(f"{name} = numlens.compare(model, a, b, prompt={prompt})")
    return [*lines, "result = numlens.versus(left, right)", "view = result.view()"]


PRESENTER = Presenter(VersusOptions, compute, view, script)
