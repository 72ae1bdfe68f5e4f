"""The Scales page: how evenly a model spaces a rating scale, and which scale and model to choose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import pandas as pd
from pydantic import Field

import numlens
from numlens.analyses.scales import figures, stored
from numlens.analyses.scales.catalogue import RATINGS, SCALES, Scale
from numlens.analyses.scales.embedding import (
    DEFAULT_EMBEDDER,
    LISTED_EMBEDDERS,
    ResidualEmbedder,
    find_embedder,
    load_embedder,
)
from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Distortion, Evenness
from numlens.analyses.scales.hosted import HostedEmbedder
from numlens.analyses.scales.layout import MIN_TOPICS, Layout, Point, columns
from numlens.analyses.scales.measuring import Embedder, Measurement, measured
from numlens.analyses.scales.reading import make_scale
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse
from numlens.core.home import public
from numlens.core.intervals import Estimate
from numlens.engine import hub
from numlens.engine.identity import hub_name
from numlens.errors import ModelError
from numlens.progress import Progress
from numlens.prose import counted
from numlens.views.links import Link
from numlens.views.options import ModelOptions
from numlens.views.presenter import MODEL, Code, Models, Presenter, call, hardware, load_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

VIEWS = ("one model", "ranking", "all scales", "by layer")
OWN = "your own"
LINEARITY = (
    "Linearity is the correlation between how unlike two levels' embeddings are (1 − cosine) and how many steps "
    "apart the levels are: 1 for an even scale, about 0 for shuffled levels."
)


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
        """Visitors get recorded results only."""
        implied = super()._implied(link)
        if not link.text("embedder").strip() or (public() and link.text("embedder") not in LISTED_EMBEDDERS):
            implied["embedder"] = DEFAULT_EMBEDDER
        if public():
            implied |= dict.fromkeys(("scores", "quantities", "frames", "topics"), "")
            implied |= {"scale": "x/10"} if link.text("scale") == OWN else {}
            if "embedders" in link.query:
                implied["embedders"] = [name for name in link.texts("embedders") if name in LISTED_EMBEDDERS]
        return implied

    @property
    def layered(self) -> bool:
        return self.view == "by layer"

    @property
    def names(self) -> list[str]:
        """Of the models that this view reads."""
        names = {"by layer": [self.model], "one model": [self.embedder]}.get(self.view, self.embedders)
        return list(dict.fromkeys(name.strip() for name in names))

    @property
    def _typed(self) -> dict[str, Any]:
        amounts = {"scores": self.scores, "quantities": self.quantities}.get(self.scale, "").strip()
        named = {"levels": self.levels} if self.scale == OWN else {"name": self.scale, "levels": amounts or None}
        return named | {"frames": self.frames.strip(), "topics": self.topics}

    @property
    def _thinned(self) -> bool:
        return self.layered and not self.frames.strip()

    @property
    def scales(self) -> list[Scale]:
        """Raises `InputError` for levels or sentences that cannot be used."""
        if self.view == "all scales":
            return list(RATINGS.values())
        return [make_scale(**self._typed).thinned() if self._thinned else make_scale(**self._typed)]

    @property
    def making(self) -> str:
        """A script's line."""
        if self.view == "all scales":
            return f"scales = {list(RATINGS)!r}"
        return f"scale = {call('numlens.make_scale', **self._typed)}{'.thinned()' * self._thinned}"

    def layer(self, layers: int) -> int | None:
        """The nearest that there is; None for the peak."""
        return min(max(int(self.at_layer), 1), layers) if self.at_layer.isdecimal() else None


def _origins(*measurements: Measurement) -> list[Origin]:
    """One for the recorded results, and one for those of this machine."""
    origins = []
    for recorded in (True, False):
        if found := [one for one in measurements if one.recorded == recorded]:
            sources = "; ".join(dict.fromkeys(str(one.source) for one in found))
            facts = found[0].provenance if len(found) == 1 else f"{sources}. Each scale in {found[0].scale.frames}."
            origins.append(Origin(facts, recorded))
    return origins


def _reading(label: str, estimate: Estimate, hint: str, reach: str = "95% interval") -> Reading:
    detail = "" if isinstance(estimate, Point) else f"{reach} {estimate.low:z.2f} to {estimate.high:z.2f}"
    return Reading(label, f"{estimate.value:z.2f}", detail, hint)


def _claims(name: str, distortions: Sequence[Distortion]) -> list[Table]:
    rows = [{"claim": one.claim, "holds": one.holds, **columns("average_steps", one.gap)} for one in distortions]
    return [Table(name, pd.DataFrame(rows))] if rows else []


def _evenness(found: Evenness) -> tuple[list[Reading], list[Part]]:
    readings = [
        _reading("Linearity", found.linearity, LINEARITY),
        _reading("With shuffled levels", found.baseline, f"The control. p = {found.p_value:.3f}.", "95% within"),
        Reading("Nearest ideal", found.shape),
    ]
    parts: list[Part] = [Chart("scale-steps", figures.scale_steps(found), found.step_sentence)]
    if found.topics >= MIN_TOPICS:
        held = " ".join(one.sentence for one in found.distortions) or "None held."
        halves = f"found on {found.topics - found.topics // 2} topics and measured on the other {found.topics // 2}"
        parts.append(Note(f"Distortions, {halves}, with intervals that hold together at 95%: {held}"))
    parts += [*_claims("scale-distortions", found.distortions), *_claims("published-distortions", found.published)]
    return readings, [*parts, Table("scale-steps", found.steps)]


def _equivalence(found: Equivalence) -> tuple[list[Reading], list[Part]]:
    hint = "How often an amount's equal in another unit is the nearer of two. Chance is 0.5."
    readings = [_reading("Beats the same numeral", found.value_wins, hint)]
    if found.control:
        readings.append(_reading("Beats an unrelated one", found.control, "The control: other amounts of that unit."))
    return readings, [Chart("scale-triplets", figures.scale_triplets(found)), Table("scale-triplets", found.table)]


def layout_view(found: Evenness | Equivalence) -> View:
    readings, (chart, *own) = _evenness(found) if isinstance(found, Evenness) else _equivalence(found)
    readings.append(Reading("Map stress", f"{found.map.stress:.2f}", hint="At 0 the map keeps every distance."))
    parts: list[Part] = [
        Finding(found.sentence),
        *_origins(found.measurement),
        *(Note(note, warning=True) for note in found.notes),
        Readings("scale-readings", readings),
        Chart("scale-map", figures.scale_map(found)),
        Chart("scale-matrix", figures.scale_matrix(found)),
        chart,
        Chart("scale-fits", figures.scale_fits(found), found.fit_sentence),
        *own,
        Table("scale-fits", found.fit_table),
        Table("scale-dissimilarities", found.pair_table),
        Table("scale-map", found.map_table),
        Table("scale-sentences", pd.DataFrame(found.measurement.scale.sentences, columns=list(found.levels))),
    ]
    return View("Scales", parts)


def ranking_view(found: Ranking) -> View:
    parts: list[Part] = [Finding(found.sentence), *_origins(*(result.measurement for result in found.results))]
    maps = (
        "The dashed line is chance. Each model's map is turned and scaled onto the first (Procrustes). In the table, "
        "disparity is the share that still differs, and stress how much a flat map bends the distances."
    )
    view = View("Scales", [*parts, Chart("scale-ranking", figures.scale_ranking(found)), Note(maps)])
    for i, (name, result, (drawn, _)) in enumerate(zip(found.names, found.results, found.maps, strict=True)):
        figure = figures.scale_map(result, drawn, 340)
        view.parts.append(Chart(f"aligned-map-{i}", figure, result.sentence, f"Map of {name}"))
    view.parts.append(Table("scale-ranking", found.table))
    return view


def overview_view(found: ScaleOverview) -> View:
    parts: list[Part] = [Finding(found.sentence), *_origins(*(result.measurement for result in found.results))]
    parts += [Chart("scale-overview", figures.scale_overview(found)), Table("scale-overview", found.table)]
    return View("Scales", parts)


def layers_view(found: ByLayer, layer: int | None = None) -> View:
    """Every layer, and then one in full under its own finding: by default the peak."""
    layer = found.peak if layer is None else layer
    shown, curve = found.at(layer), Chart("scale-by-layer", figures.scale_by_layer(found, layer))
    parts: list[Part] = [Finding(found.sentence), *_origins(found.measurement), curve]
    return View("Scales", [*parts, Table("scale-layers", found.table)]) + shown.view()


@dataclass
class Measured:
    """What is at hand of the chosen scales in the chosen models. Nothing is embedded without a click."""

    found: list[Measurement] = field(default_factory=list)
    #: By a model's name: its embedder, or None before a download, and the scales that it has yet to embed.
    missing: dict[str, tuple[Embedder | None, list[Scale]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    stand_in: bool = False  # `found` is another language model's recorded result


def _embedder(name: str, layered: bool, models: Models) -> Embedder | None:
    """Neither kind reads its weights before it has something to embed."""

    def load(progress: Progress) -> Any:
        if layered:
            return numlens.load(name, lazy=True, **hardware())
        return load_embedder(name, device=hardware().get("device"))

    if not layered:
        return models.get(f"{name} (embedder)", partial(find_embedder, name), load)
    model = models.get(hub_name(name), partial(hub.find, name), load)
    return model and ResidualEmbedder(model)


def compute(options: ScalesOptions, models: Models, made: Sequence[Measurement] = ()) -> Measured:
    """`made` holds what a job has just measured, since the cache may be off."""
    result, scales, fresh = Measured(), options.scales, {(one.source, one.scale): one for one in made}
    for name in options.names:
        found = {scale: stored.recorded(name, scale, options.layered) for scale in scales}
        try:
            if not all(found.values()) and not public():
                if by := _embedder(name, options.layered, models):
                    found = {s: found[s] or fresh.get((by.source, s)) or measured(by.source, s) for s in scales}
                if missing := [scale for scale in scales if not found[scale]]:
                    result.missing[name] = by, missing
        except ModelError as error:
            result.problems.append(str(error))
        result.found += filter(None, found.values())
    if options.layered and not result.found:
        result.found = [one for one in stored.shipped() if one.source.layered and one.scale == scales[0]][:1]
        result.stand_in = bool(result.found)
    return result


def costs(result: Measured) -> list[str]:
    """What it takes to measure the rest, for each model."""
    lines = []
    for name, (embedder, scales) in result.missing.items():
        cost = f"up to {counted(sum(len(frame) for scale in scales for frame in scale.sentences), 'sentence')}"
        if isinstance(embedder, HostedEmbedder):
            cost += f" to send to {embedder.provider.title}, which may charge for them"
        else:
            cost += " to embed" + ", once the model is here" * (embedder is None)
        lines.append(f"Not measured yet in {name}: {cost}.")
    return lines


def view(options: ScalesOptions, result: Measured) -> View:
    notes = costs(result)
    if result.stand_in:
        notes = [f"{options.model} has no result for this scale yet, so this is {result.found[0].label}'s."]
    elif not (result.found or notes or result.problems):
        shipped = ", ".join(f"{one.scale.name} in {one.label}" for one in stored.shipped() if one.source.layered)
        notes = [f"This server has recorded results only: {shipped}." if options.names else "Choose a model."]
    opening = View(options.page, [Note(note, warning=True) for note in notes], problems=result.problems)
    if not result.found:
        return opening
    if options.layered:
        return opening + ByLayer(result.found[0]).view(layer=options.layer(len(result.found[0].layers)))
    results: list[Layout] = list(map(analyse, result.found))
    together = {"ranking": Ranking, "all scales": ScaleOverview}.get(options.view)
    return opening + (together(results) if together else results[0]).view()


def script(options: ScalesOptions) -> list[str]:
    """Recorded results are read. The others are measured: at once where they are in the cache."""
    shown, scale = compute(options, Models()), Code("scale")
    recorded = list(dict.fromkeys(one.source.name for one in shown.found if one.recorded))
    if options.layered:
        if recorded:
            lines = [f"result = {call('numlens.recorded_layers', recorded[0], scale)}  # analyse_layers makes it again"]
        else:
            lines = [f"model = {load_call(options.model)}", f"result = {call('numlens.analyse_layers', MODEL, scale)}"]
        layer = (
            f"layer=min({max(int(options.at_layer), 1)}, len(result.layers))" if options.at_layer.isdecimal() else ""
        )
        return [options.making, *lines, f"view = result.view({layer})"]
    live = list(dict.fromkeys(one.source.name for one in shown.found if not one.recorded))
    each, lines = " for scale in scales" * (options.view == "all scales"), [options.making, "results = []"]
    if recorded:
        lines += [f"for name in {recorded!r}:"]
        lines += [f"    results += [numlens.recorded_scale(name, scale){each}]  # analyse_scale makes it again"]
    if live or not recorded:
        device = f", device={hardware()['device']!r}" if "device" in hardware() else ""
        lines += [f"for name in {live or options.names!r}:", f"    embedder = numlens.load_embedder(name{device})"]
        lines += [f"    results += [numlens.analyse_scale(embedder, scale){each}]"]
    together = {"ranking": "numlens.Ranking(results)", "all scales": "numlens.ScaleOverview(results)"}
    return [*lines, f"result = {together.get(options.view, 'results[0]')}", "view = result.view()"]


PRESENTER = Presenter(ScalesOptions, compute, view, script)
