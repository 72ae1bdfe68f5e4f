"""The Multiplication page's two views of strategies: the probe, and the adapters."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numlens
from numlens.analyses.multiplication import defaults, problems
from numlens.analyses.multiplication.options import ProductOptions
from numlens.analyses.strategies.adapters import LIMITS, PRESETS, AdapterPlan, Digits, Rank, Runs, Seed, Tests, Traces
from numlens.analyses.strategies.preferences import PROBES, RECORDED_PROBES, StrategyProbe
from numlens.analyses.strategies.results import ADAPTER_STUDIES, RECORDED_STUDY, AdapterStudy
from numlens.analyses.strategies.traces import ITEMS, ProbeItems
from numlens.core.store import Saved
from numlens.errors import InputError
from numlens.views.presenter import MODEL, Models, Presenter, call
from numlens.views.saved import for_model, stand_in
from numlens.views.view import Note, View

#: How the product is shown, and to which model, in the order of the recorded probes.
PROBE_KINDS = ("text, language model", "text, image model", "image, image model")


class StrategyOptions(ProductOptions):
    probe: Literal[*PROBE_KINDS] = PROBE_KINDS[0]  # type: ignore[valid-type]
    probe_n: ProbeItems = ITEMS
    probe_seed: problems.Seed = 0
    saved_probe: str | None = None  # a probe's name; by default the model's own probe, or else the recorded one
    adapters: str | None = None  # a study's name; by default the user's newest study, or else the recorded one
    adapter: str | None = None  # one of that study's adapters
    adapters_new: bool = False
    adapter_model: str = defaults.ADAPTER_MODEL
    adapter_size: Literal[*PRESETS] = "quick"  # type: ignore[valid-type]
    adapter_traces: Traces | None = None
    adapter_tests: Tests | None = None
    adapter_runs: Runs | None = None
    adapter_rank: Rank | None = None
    adapter_digits: Digits | None = None
    adapter_seed: Seed | None = None

    @property
    def plan(self) -> AdapterPlan:
        changes = {setting: getattr(self, f"adapter_{setting}", None) for setting in LIMITS}
        return AdapterPlan.named(self.adapter_size, **changes)

    @property
    def probed_role(self) -> str:
        return "text" if self.probe == "text, language model" else "image"

    @property
    def probed_modality(self) -> str:
        return "image" if self.probe == "image, image model" else "text"


def _probes_by_modality(options: StrategyOptions) -> list[Saved[StrategyProbe]]:
    return [saved for saved in PROBES.list() if saved.load().modality == options.probed_modality]


def chosen_probe(options: StrategyOptions) -> Saved[StrategyProbe]:
    """The probe that the link names, or else one of the chosen model in this modality, or else the recorded one.

    Of the model's probes, one of the chosen size and seed comes before a newer one.
    """
    if options.saved_probe:
        return PROBES.require(options.saved_probe)
    of_model = for_model(_probes_by_modality(options), options.name_of(options.probed_role))
    for saved in of_model:
        probe = saved.load()
        if len(probe.items) == options.probe_n and probe.seed == options.probe_seed:
            return saved
    if of_model:
        return of_model[0]
    return PROBES.require(RECORDED_PROBES[PROBE_KINDS.index(options.probe)])


def many_probed(options: StrategyOptions, saved: Saved[StrategyProbe]) -> View:
    """The view of the probe. One that the user picked by name needs no note that it is another model's."""
    if options.saved_probe:
        return saved.load().view()
    notes = stand_in(saved, _probes_by_modality(options), options.name_of(options.probed_role))
    return View(options.page, [*notes]) + saved.load().view()


def one_probed(options: StrategyOptions, saved: Saved[StrategyProbe], model: Any) -> View:
    """The view of the typed product: live, or else from among the products of the probe that is shown."""
    try:
        problem = options.problem
    except InputError as error:
        return View(options.page, problems=[str(error)])
    if model:
        return numlens.probe_product(model, problem.a, problem.b, options.probed_modality).view()
    probe = saved.load()
    for item in (*probe.items, *probe.traps):
        if item.problem == problem:
            return item.view(recorded=saved.recorded)
    return View(options.page, [Note("Until the model runs, only the probe's products have results: try 99 × 99.")])


@dataclass(frozen=True)
class _Probing:
    saved: Saved[StrategyProbe]
    model: Any  # None where it is not to be had


def _compute_probe(options: StrategyOptions, models: Models) -> _Probing:
    return _Probing(chosen_probe(options), options.model_of(options.probed_role, models))


def _probe_view(options: StrategyOptions, probing: _Probing) -> View:
    return many_probed(options, probing.saved) + one_probed(options, probing.saved, probing.model)


def _probe_script(options: StrategyOptions) -> list[str]:
    loading = call("numlens.load_probe", chosen_probe(options).name)
    lines = [f"probe = {loading}  # probe_strategies makes a new one", "view = probe.view()"]
    if options.is_here(options.probed_role):
        with suppress(InputError):  # unusable operands leave the probe alone, as on the page
            problem = options.problem
            probing = call("numlens.probe_product", MODEL, problem.a, problem.b, options.probed_modality)
            lines += [f"model = {options.load_call(options.probed_role)}", f"view += {probing}.view()"]
    return lines


def chosen_adapters(options: StrategyOptions, models: Models | None = None) -> Saved[AdapterStudy]:
    """The study that the link names, or else the user's newest, or else the recorded one."""
    users_studies = [saved for saved in ADAPTER_STUDIES.list() if not saved.recorded]
    if not options.adapters and users_studies:
        return max(users_studies, key=lambda saved: saved.modified)
    if not options.adapters or options.adapters == "recorded":
        return ADAPTER_STUDIES.require(RECORDED_STUDY)
    # The links in stored talks may give a study's model and size, or its file's name.
    for saved in users_studies:
        if options.adapters == f"{saved.entry.model}. {saved.entry.size}.":
            return saved
    return ADAPTER_STUDIES.require(options.adapters.removesuffix(".json"))


def _adapters_script(options: StrategyOptions) -> list[str]:
    loading = call("numlens.load_adapter_study", chosen_adapters(options).name)
    return [f"study = {loading}  # numlens.study_adapters makes a new one", "view = study.view()"]


PROBE = Presenter(StrategyOptions, _compute_probe, _probe_view, _probe_script)
ADAPTERS = Presenter(StrategyOptions, chosen_adapters, lambda options, saved: saved.load().view(), _adapters_script)
