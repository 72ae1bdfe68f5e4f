"""The Multiplication page's two views of strategies, the probe and the adapters, and the choice of its models."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

import numlens
from numlens.analyses.multiplication import defaults
from numlens.analyses.multiplication.problems import Problem, read_operand
from numlens.analyses.multiplication.products import short
from numlens.analyses.strategies import figures, preferences, results
from numlens.analyses.strategies.adapters import LIMITS, PRESETS, AdapterPlan
from numlens.analyses.strategies.preferences import PROBES, RECORDED_PROBES, Probed, StrategyProbe
from numlens.analyses.strategies.results import ADAPTER_STUDIES, RECORDED_STUDY, AdapterStudy
from numlens.analyses.strategies.traces import ITEMS, MAX_ITEMS, NEUTRAL
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.engine import hub
from numlens.engine.fingerprints import is_of
from numlens.engine.identity import Identity, describe, hub_name
from numlens.errors import InputError, ModelError
from numlens.progress import Progress
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Models, Presenter, call, hardware, load_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

#: A modality and who gets it, in the order of the recorded probes.
ASKED = ("text, language model", "text, image model", "image, image model")
USUAL = {"image": defaults.IMAGE_MODEL, "audio": defaults.TRANSCRIBER, "voice": defaults.VOICE}
Seed = Annotated[int, Field(ge=0, le=10**9)]


def _setting(name: str) -> Any:
    return Field(None, ge=LIMITS[name][0], le=LIMITS[name][1])


class StrategyOptions(ModelOptions):
    page = "Multiplication"
    image_model: str = defaults.IMAGE_MODEL
    audio_model: str = defaults.TRANSCRIBER
    left: str = "47"
    right: str = "36"
    probe: Literal[*ASKED] = ASKED[0]  # type: ignore[valid-type]
    probe_n: int = Field(ITEMS, ge=2, le=MAX_ITEMS)
    probe_seed: Seed = 0
    saved_probe: str | None = None  # by default the one of these choices, or else the recorded one
    adapters: str = "recorded"  # a study
    adapter: str | None = None  # one of its adapters
    adapters_new: bool = False
    adapter_model: str = defaults.ADAPTER_MODEL
    adapter_size: Literal[*PRESETS] = "quick"  # type: ignore[valid-type]
    adapter_traces: int | None = _setting("traces")
    adapter_tests: int | None = _setting("tests")
    adapter_runs: int | None = _setting("runs")
    adapter_rank: int | None = _setting("rank")
    adapter_digits: int | None = _setting("digits")
    adapter_seed: int | None = _setting("seed")

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """A blank name, and any name from a visitor, is the usual model."""
        typed = {key: link.text(key).strip() * (not public()) for key in cls.model_fields if key.endswith("_model")}
        return super()._implied(link) | {key: name or cls.model_fields[key].default for key, name in typed.items()}

    @property
    def problem(self) -> Problem:
        """Raises `InputError` for operands that cannot be used."""
        return Problem(read_operand(self.left), read_operand(self.right))

    @property
    def plan(self) -> AdapterPlan:
        return AdapterPlan.named(self.adapter_size, **{key: getattr(self, f"adapter_{key}", None) for key in LIMITS})

    @property
    def probed_role(self) -> str:
        return "text" if self.probe == ASKED[0] else "image"

    @property
    def probed_modality(self) -> str:
        return str(self.probe).partition(",")[0]

    def name_of(self, role: str) -> str:
        """A role is text, image, audio or voice."""
        return {"text": self.model, "image": self.image_model, "audio": self.audio_model, "voice": defaults.VOICE}[role]

    def key_of(self, role: str) -> str:
        """A typed name carries its role: a language model's name typed here must not get, or spoil, that model."""
        return self.name_of(role) + f" ({role})" * (self.name_of(role) != USUAL[role])

    def is_here(self, role: str) -> bool:
        with suppress(ModelError):  # loading it says what is wrong with the name
            return bool(hub.find(self.model)) if role == "text" else defaults.is_here(self.name_of(role))
        return False

    def load(self, role: Any, progress: Progress) -> Any:
        """The model that sees, hears or speaks."""
        from numlens.analyses.multiplication.asking import load_perceiver  # imports torch
        from numlens.analyses.multiplication.stimuli import load_voice

        if role == "voice":
            return load_voice(progress)
        return load_perceiver(self.name_of(role), role, progress=progress, **hardware())

    def get(self, role: str, models: Models) -> Any:
        if role == "text":
            return models.language(self.model)
        return models.get(self.key_of(role), lambda: self.is_here(role), lambda progress: self.load(role, progress))

    def loading(self, role: str) -> str:
        """A script's call."""
        if role == "text":
            return load_call(self.model)
        if role == "audio" and defaults.transcribes(self.audio_model):
            return call("numlens.load_transcriber", self.audio_model, **hardware())
        return call("numlens.load_multimodal", self.name_of(role), role, **hardware())


def stand_in(chosen: str, shown: Identity) -> list[Part]:
    """Says that a recorded result is not of the model that was chosen."""
    said = f"{short(chosen)} has no result of its own here, so this is the recorded one of {short(shown.name)}."
    return [] if hub_name(chosen) == shown.name else [Note(said, warning=True)]


def probe_view(found: StrategyProbe) -> View:
    terms = (
        "The reply is forced to open as each strategy would. Δloss is the opening's mean token loss less that of "
        f"“{NEUTRAL}”, and support is the softmax of −Δloss. A contrast sets a correct first step against one with a "
        f"digit changed. The 95% intervals are over products: the dots show what the wording does. "
        f"{preferences.PUBLISHED}"
    )
    parts: list[Part] = [
        Finding(found.sentence),
        Origin(f"{describe(found.model)}; seed {found.seed}.", found in preferences.recorded_probes()),
        Chart("strategy-losses", figures.strategy_losses(found)),
        Chart("step-contrasts", figures.step_contrasts(found)),
        Note(terms),
        Table("strategy-probe", found.table()),
        Table("strategy-openings", found.opening_table()),
        Note(f"A trap item looks suited to one strategy, or to none. {found.trap_sentence}"),
        Table("trap-items", found.trap_table()),
    ]
    return View("Multiplication", parts)


def probed_view(found: Probed, recorded: bool = False) -> View:
    margin = Note("The margin is log P(correct step) − log P(perturbed step), in nats.")
    origin = Origin(f"{describe(found.model)}.", recorded)
    return View("Multiplication", [Finding(found.sentence), origin, Table("one-product", found.table()), margin])


def adapters_view(found: AdapterStudy) -> View:
    terms = (
        "An adapter is a low-rank update (LoRA), trained on worked products. The style-only control learns the same "
        "layout and the right products, with no working. Each kind's first run is tested. Brackets hold 95% intervals, "
        f"and differences are paired by problem. {results.PUBLISHED}"
    )
    cosines = (
        f"{found.cosine_sentence} Cosines are between the updates B·A, over all layers. Adapters of one run start from "
        "the same A and see the same problems, which alone makes them alike. Such pairs make the blocks on the "
        "diagonal and the table's last row only."
    )
    losses = f"The training loss of each of {len(found.adapters)} adapters, on traces that it has not yet seen."
    parts: list[Part] = [
        Finding(found.sentence),
        Origin(f"{describe(found.model)}. {found.size}", found == results.recorded_adapter_study()),
        Chart("adapter-accuracy", figures.adapter_accuracy(found)),
        Table("adapter-accuracy", found.accuracy_table()),
        Note(terms),
        Chart("update-cosines", figures.update_cosines(found), found.cosine_sentence),
        Table("update-cosines", found.cosine_table()),
        Note(cosines),
        Chart("adapter-losses", figures.adapter_losses(found), losses),
        Table("adapter-replies", found.reply_table()),
    ]
    return View("Multiplication", parts)


def chosen_probe(options: StrategyOptions) -> Saved[StrategyProbe]:
    """The one that the link names; or the latest of these weights, modality, size and seed; or the recorded one."""
    if options.saved_probe:
        return PROBES.require(options.saved_probe)
    name = hub_name(options.name_of(options.probed_role))
    wanted = (name, options.probed_modality, options.probe_n, options.probe_seed)
    for saved in sorted(PROBES.list(), key=lambda one: -one.path.stat().st_mtime_ns):
        found = saved.load()
        as_asked = (found.model.name, found.modality, len(found.items), found.seed) == wanted
        if as_asked and not saved.recorded and is_of(name, found.model):
            return saved
    return PROBES.require(RECORDED_PROBES[ASKED.index(options.probe)])


def many_probed(options: StrategyOptions, saved: Saved[StrategyProbe]) -> View:
    chosen = options.name_of(options.probed_role)
    return View(options.page, [] if options.saved_probe else stand_in(chosen, saved.load().model)) + saved.load().view()


def one_probed(options: StrategyOptions, saved: Saved[StrategyProbe], model: Any) -> View:
    """The typed product: live, or else from among those of the probe that is shown."""
    try:
        problem, probe = options.problem, saved.load()
    except InputError as error:
        return View(options.page, problems=[str(error)])
    if model:
        return numlens.probe_product(model, problem.a, problem.b, options.probed_modality).view()
    if found := next((one for one in (*probe.items, *probe.traps) if one.problem == problem), None):
        return found.view(recorded=saved.recorded)
    return View(options.page, [Note("Until the model runs, only the probe's products have results: try 99 × 99.")])


def _probe_script(options: StrategyOptions) -> list[str]:
    name, role = chosen_probe(options).name, options.probed_role
    lines = [f"probe = {call('numlens.load_probe', name)}  # probe_strategies makes a new one", "view = probe.view()"]
    with suppress(InputError):
        if (problem := options.problem) and options.is_here(role):
            one = call("numlens.probe_product", MODEL, problem.a, problem.b, options.probed_modality)
            lines += [f"model = {options.loading(role)}", f"view += {one}.view()"]
    return lines


def chosen_adapters(options: StrategyOptions, models: Models | None = None) -> Saved[AdapterStudy]:
    """A link may give a study's name, its file's name, or its model and size."""
    if options.adapters in ("recorded", ""):
        return ADAPTER_STUDIES.require(RECORDED_STUDY)
    for saved in ADAPTER_STUDIES.list():
        if not saved.recorded and options.adapters == f"{saved.entry.model}. {saved.entry.size}.":
            return saved
    return ADAPTER_STUDIES.require(options.adapters.removesuffix(".json"))


def _adapters_script(options: StrategyOptions) -> list[str]:
    loading = call("numlens.load_adapter_study", chosen_adapters(options).name)
    return [f"study = {loading}  # numlens.study_adapters makes a new one", "view = study.view()"]


PROBE = Presenter(
    StrategyOptions,
    lambda options, models: (chosen_probe(options), options.get(options.probed_role, models)),
    lambda options, found: many_probed(options, found[0]) + one_probed(options, *found),
    _probe_script,
)
ADAPTERS = Presenter(StrategyOptions, chosen_adapters, lambda options, saved: saved.load().view(), _adapters_script)
