"""The Scales page: how evenly a model spaces a rating scale, and which scale and model to choose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import Field

import numlens
from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import RATINGS, SCALES, Scale
from numlens.analyses.scales.embedding import (
    DEFAULT_EMBEDDER,
    LISTED_EMBEDDERS,
    ResidualEmbedder,
    find_embedder,
    load_embedder,
)
from numlens.analyses.scales.hosted import HostedEmbedder
from numlens.analyses.scales.measuring import Embedder, Measurement, cached_measurement
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse, analyse_each
from numlens.core.home import public
from numlens.engine import hub
from numlens.engine.identity import hub_name
from numlens.errors import InputError, ModelError
from numlens.prose import counted
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Code, Models, Presenter, call, hardware, load_call
from numlens.views.view import Note, View

VIEWS = ("one model", "ranking", "all scales", "by layer")
OWN = "your own"
SCALE = Code("scale")


class ScalesOptions(ModelOptions):
    page = "Scales"
    view: Literal[*VIEWS] = VIEWS[0]  # type: ignore[valid-type]
    scale: Literal[*SCALES, OWN] = "x/10"  # type: ignore[valid-type]
    levels: str = "poor, fair, good, very good, excellent"
    scores: str = ""
    quantities: str = ""
    frames: str = ""
    topics: str = ""
    embedder: str = DEFAULT_EMBEDDER
    embedders: tuple[str, ...] = LISTED_EMBEDDERS
    at_layer: str = Field("peak", pattern="^(peak|[0-9]{1,4})?$")

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        implied = super()._implied(link)
        if not link.text("embedder").strip():
            implied["embedder"] = DEFAULT_EMBEDDER
        if public():  # visitors get recorded results only
            implied |= dict.fromkeys(("scores", "quantities", "frames", "topics"), "")
            if link.text("scale") == OWN:
                implied["scale"] = "x/10"
            if link.text("embedder") not in LISTED_EMBEDDERS:
                implied["embedder"] = DEFAULT_EMBEDDER
            if "embedders" in link.query:
                implied["embedders"] = [name for name in link.texts("embedders") if name in LISTED_EMBEDDERS]
        return implied

    @property
    def layered(self) -> bool:
        return self.view == "by layer"

    @property
    def names(self) -> list[str]:
        """The names of the models that this view reads."""
        if self.layered:
            return [self.model.strip()]
        if self.view == "one model":
            return [self.embedder.strip()]
        return list(dict.fromkeys(name.strip() for name in self.embedders))

    @property
    def _scale_arguments(self) -> dict[str, Any]:
        """The keywords of `make_scale`."""
        sentences = {"frames": self.frames.strip(), "topics": self.topics}
        if self.scale == OWN:
            return {"levels": self.levels, **sentences}
        amounts = {"scores": self.scores, "quantities": self.quantities}.get(self.scale, "")
        return {"name": self.scale, "levels": amounts.strip() or None, **sentences}

    @property
    def _thinned(self) -> bool:
        return self.layered and not self.frames.strip()

    @property
    def scales(self) -> list[Scale]:
        """Raises `InputError` for levels or sentences that cannot be used."""
        if self.view == "all scales":
            return list(RATINGS.values())
        scale = make_scale(**self._scale_arguments)
        return [scale.thinned() if self._thinned else scale]

    @property
    def scale_line(self) -> str:
        """The line of a script that makes the scale or scales."""
        if self.view == "all scales":
            return f"scales = {list(RATINGS)!r}"
        line = f"scale = {call('numlens.make_scale', **self._scale_arguments)}"
        return f"{line}.thinned()" if self._thinned else line

    def layer(self, layers: int) -> int | None:
        """The chosen layer or the nearest that the model has, or None for the peak."""
        if not self.at_layer.isdecimal():
            return None
        return min(max(int(self.at_layer), 1), layers)


@dataclass(frozen=True)
class Unmeasured:
    """The scales that one model has yet to embed."""

    embedder: Embedder | None  # None before its download
    scales: list[Scale]


@dataclass
class Measured:
    """What is at hand of the chosen scales in the chosen models. Nothing is embedded without a click."""

    measurements: list[Measurement] = field(default_factory=list)
    missing: dict[str, Unmeasured] = field(default_factory=dict)  # by the model's name
    problems: list[str] = field(default_factory=list)
    loading: bool = False  # the language model is not loaded yet, so its results cannot be looked up
    stand_in: bool = False  # the measurement is another language model's recorded one


def _embedder(name: str, layered: bool, models: Models) -> Embedder | None:
    """The embedder, if it is at hand. Neither kind reads its weights before it has something to embed."""
    if layered:
        load = partial(numlens.load, name, lazy=True, **hardware())
        model = models.get(hub_name(name), lambda: hub.find(name), lambda _: load())
        return ResidualEmbedder(model) if model else None
    device = hardware().get("device")
    return models.get(f"{name} (embedder)", lambda: find_embedder(name), lambda _: load_embedder(name, device=device))


def _add_model(
    result: Measured, name: str, options: ScalesOptions, models: Models, just_made: Sequence[Measurement]
) -> None:
    """Add one model's recorded and cached measurements to the result, and note what it lacks."""
    unrecorded = []
    for scale in options.scales:
        measurement = stored.recorded(name, scale, options.layered)
        if measurement:
            result.measurements.append(measurement)
        else:
            unrecorded.append(scale)
    if not unrecorded or public():
        return
    embedder = _embedder(name, options.layered, models)
    if embedder is None:
        result.missing[name] = Unmeasured(None, unrecorded)
        result.loading = options.layered and hub.find(name) is not None
        return
    made = {measurement.scale: measurement for measurement in just_made if measurement.source == embedder.source}
    missing = []
    for scale in unrecorded:
        measurement = made.get(scale) or cached_measurement(embedder.source, scale)
        if measurement:
            result.measurements.append(measurement)
        else:
            missing.append(scale)
    if missing:
        result.missing[name] = Unmeasured(embedder, missing)


def compute(options: ScalesOptions, models: Models, just_made: Sequence[Measurement] = ()) -> Measured:
    """`just_made` holds what a job has just measured, since the cache may be off."""
    scale = options.scales[0]  # unusable levels are refused here, once for all models
    result = Measured()
    for name in options.names:
        try:
            _add_model(result, name, options, models, just_made)
        except (ModelError, InputError) as error:
            result.problems.append(str(error))
    if not options.layered:
        readable, failures = analyse_each(result.measurements)
        result.measurements = [layout.measurement for layout in readable]
        result.problems += failures.values()
    elif not result.measurements:
        result.measurements = [recorded for recorded in _recorded_layers() if recorded.scale == scale][:1]
        result.stand_in = bool(result.measurements)
    return result


def _recorded_layers() -> list[Measurement]:
    return [measurement for measurement in stored.shipped() if measurement.source.layered]


def costs(result: Measured) -> list[str]:
    """For each model, what it takes to measure the rest."""
    if result.loading:
        return []
    lines = []
    for name, missing in result.missing.items():
        sentences = counted(sum(scale.sentence_count for scale in missing.scales), "sentence")
        if isinstance(missing.embedder, HostedEmbedder):
            work = f"to send to {missing.embedder.provider.title}, which may charge for them"
        elif missing.embedder is None:
            work = "to embed, once the model is here"
        else:
            work = "to embed"
        lines.append(f"Not measured yet in {name}: up to {sentences} {work}.")
    return lines


def _notices(options: ScalesOptions, result: Measured) -> list[str]:
    """Why the view is not simply of what was chosen."""
    if result.stand_in:
        other_model = result.measurements[0].label
        if result.loading:
            return [f"Until {options.model} is loaded, this is the recorded result of {other_model}."]
        return [f"{options.model} has no result for this scale yet, so this is {other_model}'s."]
    if result.measurements or result.missing or result.problems:
        return costs(result)
    if not options.names:
        return ["Choose a model."]
    recorded = ", ".join(f"{measurement.scale.name} in {measurement.label}" for measurement in _recorded_layers())
    return [f"This server has recorded results only: {recorded}."]


def view(options: ScalesOptions, result: Measured) -> View:
    notices = [Note(notice, warning=True) for notice in _notices(options, result)]
    opening = View(options.page, [*notices], problems=result.problems)
    if not result.measurements:
        return opening
    if options.layered:
        by_layer = ByLayer(result.measurements[0])
        return opening + by_layer.view(layer=options.layer(len(by_layer.layers)))
    results = [analyse(measurement) for measurement in result.measurements]
    if options.view == "ranking":
        return opening + Ranking(results).view()
    if options.view == "all scales":
        return opening + ScaleOverview(results).view()
    return opening + results[0].view()


def _layers_script(options: ScalesOptions, recorded_names: list[str]) -> list[str]:
    if recorded_names:
        recorded = call("numlens.recorded_layers", recorded_names[0], SCALE)
        lines = [f"result = {recorded}  # analyse_layers makes it again"]
    else:
        lines = [f"model = {load_call(options.model)}", f"result = {call('numlens.analyse_layers', MODEL, SCALE)}"]
    if options.at_layer.isdecimal():
        return [*lines, f"view = result.view(layer=min({max(int(options.at_layer), 1)}, len(result.layers)))"]
    return [*lines, "view = result.view()"]


def _embedders_script(options: ScalesOptions, recorded_names: list[str], measured_names: list[str]) -> list[str]:
    each_scale = " for scale in scales" if options.view == "all scales" else ""
    lines = ["results = []"]
    if recorded_names:
        lines += [
            f"for name in {recorded_names!r}:",
            f"    results += [numlens.recorded_scale(name, scale){each_scale}]  # analyse_scale makes it again",
        ]
    if measured_names or not recorded_names:
        lines += [
            f"for name in {measured_names or options.names!r}:",
            f"    embedder = {call('numlens.load_embedder', Code('name'), device=hardware().get('device'))}",
            f"    results += [numlens.analyse_scale(embedder, scale){each_scale}]",
        ]
    combined = {"ranking": "numlens.Ranking(results)", "all scales": "numlens.ScaleOverview(results)"}
    return [*lines, f"result = {combined.get(options.view, 'results[0]')}", "view = result.view()"]


def script(options: ScalesOptions) -> list[str]:
    """Recorded results are read. The others are measured, which is instant where they are in the cache."""
    is_recorded = {
        measurement.source.name: measurement.recorded for measurement in compute(options, Models()).measurements
    }
    recorded_names = [name for name, recorded in is_recorded.items() if recorded]
    measured_names = [name for name, recorded in is_recorded.items() if not recorded]
    if options.layered:
        return [options.scale_line, *_layers_script(options, recorded_names)]
    return [options.scale_line, *_embedders_script(options, recorded_names, measured_names)]


PRESENTER = Presenter(ScalesOptions, compute, view, script)
