"""The Side by side page: two models or prompts on one pair or one study, a list of models, and any experiment."""

from dataclasses import dataclass
from typing import Any, Literal

import numlens
from numlens.analyses.compare.examples import find_example
from numlens.analyses.experiment.conditions import edits_from, prompts_from
from numlens.analyses.experiment.outcomes import ALL_PAIRS
from numlens.analyses.experiment.plan import Replies
from numlens.analyses.experiment.study import EXPERIMENTS, Experiment
from numlens.analyses.experiment.view import TITLE
from numlens.analyses.sweep.own_table import ReadingOptions
from numlens.analyses.sweep.study import STUDIES, Study
from numlens.analyses.versus.series import Series, SeriesLength
from numlens.analyses.versus.study import PairVersus, StudyVersus, counterpart, usual_other
from numlens.core.limits import within
from numlens.core.store import Saved
from numlens.engine.identity import SECOND_MODEL, hub_name
from numlens.errors import InputError
from numlens.interventions.options import EditOptions
from numlens.quantities.tables import DECIDES
from numlens.task.prompts import OPENER, SYSTEM, Polarity, Prompt, distinct_pair
from numlens.views.links import Link
from numlens.views.options import Budget, PromptName, PromptOptions, chosen_prompt
from numlens.views.presenter import Code, Models, Presenter, call, hardware, load_call, prompt_call
from numlens.views.saved import opening, stand_in
from numlens.views.view import Finding, Note, View

NEW_EXPERIMENT = "new experiment"


@dataclass(frozen=True)
class Side:
    model: str
    prompt: Prompt

    def __str__(self) -> str:
        return f"{hub_name(self.model)} (prompt: {self.prompt.label})"


class VersusOptions(EditOptions, ReadingOptions):
    """The prompt's own options are the left side's. On a new experiment they, and the edit's, draft a condition."""

    page = TITLE
    view: Literal["one pair", "one study", "many models", "experiment", "new experiment"] = "one pair"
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
    experiment: str | None = None  # a saved one's name; by default the model's
    by: str | None = None  # a column, or "all pairs"; by default the experiment's own
    # A new experiment's conditions, each as the flag of `numlens experiment` takes it.
    prompts: tuple[str, ...] = ("larger",)
    interventions: tuple[str, ...] = ()
    more_models: tuple[str, ...] = ()
    replies: Replies = 0

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        left = super()._implied(link)
        return left | {"other_model": link.text("other_model").strip() or usual_other(left["model"])}

    @property
    def sides(self) -> tuple[Side, ...]:
        if self.view == "many models":
            names = [name.strip() for name in self.models if name.strip()]
            within(SeriesLength, len(names))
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

    @property
    def saved_experiment(self) -> Saved[Experiment]:
        if self.experiment:
            return EXPERIMENTS.require(self.experiment)
        saved = opening(sorted(EXPERIMENTS.list(), key=lambda saved: saved.name), self.model)
        if saved is None:
            raise InputError("There is no experiment yet. Run a new one.")
        return saved

    @property
    def column(self) -> str | None:
        """What `by` says to group by. A new experiment is grouped by which cue decides, unless the user chooses."""
        return None if self.by == ALL_PAIRS else self.by or DECIDES

    @property
    def experiment_models(self) -> list[str]:
        return list(dict.fromkeys(name.strip() for name in (self.model, *self.more_models) if name.strip()))


@dataclass(frozen=True)
class Lacking:
    """A side that has no result yet."""

    side: Side
    sentence: str


Shown = PairVersus | StudyVersus | Series | Experiment | Lacking | None


def _one_pair(options: VersusOptions, models: Models) -> PairVersus | Lacking:
    pair = distinct_pair(options.a, options.b)
    verdicts = []
    recorded = []
    for side in options.sides:
        model = models.language(side.model)
        if model:
            verdicts.append(numlens.compare(model, options.a, options.b, prompt=side.prompt).verdict)
        else:
            example = find_example(hub_name(side.model), side.prompt, pair)
            if example is None:
                return Lacking(side, f"{side} is not loaded, and has no recorded result for this pair.")
            verdicts.append(example.verdict)
        recorded.append(model is None)
    return PairVersus((verdicts[0], verdicts[1]), (recorded[0], recorded[1]))


def _studies(options: VersusOptions) -> StudyVersus | Series | Lacking:
    studies = []
    for side, saved in zip(options.sides, options.studies, strict=True):
        if saved is None:
            return Lacking(side, f"{side} has not run these pairs yet.")
        studies.append(saved.load())
    return Series(studies) if options.view == "many models" else StudyVersus((studies[0], studies[1]))


def compute(options: VersusOptions, models: Models) -> Shown:
    """None for a new experiment, which has no result until it is started."""
    if options.view == NEW_EXPERIMENT:
        return None
    if options.view == "experiment":
        result = options.saved_experiment.load()
        return result.grouped(options.column) if options.by else result
    if options.view == "one pair":
        return _one_pair(options, models)
    return _studies(options)


def view(options: VersusOptions, result: Shown) -> View:
    if result is None:
        return View(TITLE, [Finding("An experiment asks your pairs under each prompt and edit, in both orders.")])
    if isinstance(result, Lacking):
        return View(TITLE, [Note(result.sentence, warning=True)])
    if isinstance(result, Experiment) and not options.experiment:
        return View(TITLE, [*stand_in(options.saved_experiment, EXPERIMENTS.list(), options.model)]) + result.view()
    return result.view()


def _pair_script(options: VersusOptions) -> list[str]:
    left, right = options.sides
    lines = [f"a, b = {options.a!r}, {options.b!r}", f"model = {load_call(left.model)}"]
    lines.append(f"left = numlens.compare(model, a, b, prompt={prompt_call(left.prompt)})")
    if right.model != left.model:
        lines.append(f"model = {load_call(right.model)}")
    lines.append(f"right = numlens.compare(model, a, b, prompt={prompt_call(right.prompt)})")
    return [*lines, "result = numlens.versus(left, right)"]


def _study_script(options: VersusOptions) -> list[str]:
    lines = []
    loaded = None
    for name, side, saved in zip(("left", "right"), options.sides, options.studies, strict=True):
        if saved:
            lines.append(f"{name} = {call('numlens.Study.load', saved.name)}")
            continue
        if side.model != loaded:
            lines.append(f"model = {load_call(side.model)}")
            loaded = side.model
        lines += [
            f"study = {call('numlens.Study.load', options.asked_study.name)}",
            f"{name} = numlens.sweep(model, numlens.pairs_of(study), study.about.n, prompt={prompt_call(side.prompt)})",
        ]
    return [*lines, "result = numlens.versus(left, right)"]


def _series_script(options: VersusOptions) -> list[str]:
    studies = options.studies
    if all(studies):
        loads = "".join(f"    {call('numlens.Study.load', saved.name)},\n" for saved in studies if saved)
        return [f"studies = [\n{loads}]  # numlens.sweep_models makes new ones", "result = numlens.Series(studies)"]
    prompts = "".join(f"    {side.model!r}: {prompt_call(side.prompt)},\n" for side in options.sides)
    given = Code("list(prompts)"), Code("numlens.pairs_of(study)"), Code("study.about.n")
    return [
        f"study = {call('numlens.Study.load', options.asked_study.name)}",
        f"prompts = {{\n{prompts}}}",
        f"result = {call('numlens.sweep_models', *given, prompt=Code('prompts.get'), **hardware())}",
    ]


def _experiment_script(options: VersusOptions) -> list[str]:
    lines = [
        "# result.bundle() states the whole experiment, and numlens.run_bundle runs such a file on any machine.",
        f"result = {call('numlens.Experiment.load', options.saved_experiment.name)}",
    ]
    if options.by:
        lines.append(f"result = {call('result.grouped', options.column)}")
    return lines


def _new_experiment_script(options: VersusOptions) -> list[str]:
    example = "4500 g vs 3 kg\n900 cm vs 2 m"
    run = call(
        "numlens.experiment",
        options.experiment_models,
        Code("table"),
        prompts=prompts_from(options.prompts),
        edits=edits_from(options.interventions),
        by=options.column,
        replies=options.replies or None,
        **hardware(),
    )
    return [
        f"table = {call('numlens.read_pairs_text', example, **options.reading)}  # put your own here",
        f"result = {run}",
    ]


_SCRIPTS = {
    "one pair": _pair_script,
    "one study": _study_script,
    "many models": _series_script,
    "experiment": _experiment_script,
    NEW_EXPERIMENT: _new_experiment_script,
}


def script(options: VersusOptions) -> list[str]:
    return [*_SCRIPTS[options.view](options), "view = result.view()"]


PRESENTER = Presenter(VersusOptions, compute, view, script)
