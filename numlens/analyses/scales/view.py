"""The views of a scale in one model, in several models, and after each block of a language model."""

from collections.abc import Sequence

import pandas as pd

from numlens.analyses.scales import figures
from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Distortion, Evenness
from numlens.analyses.scales.layout import MIN_TOPICS, Point, columns
from numlens.analyses.scales.measuring import Measurement
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview
from numlens.core.intervals import Estimate
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

TITLE = "Scales"
LINEARITY = (
    "Linearity is the correlation between how unlike two levels' embeddings are (1 − cosine) and how many steps "
    "apart the levels are: near 1 for an even scale, and 0 on average for shuffled levels."
)
_ALIGNED_MAPS = (
    "Each model's map is turned and scaled onto the first (Procrustes). In the table, disparity is the share that "
    "still differs, and stress is how much a flat map bends the distances."
)


def _origins(measurements: Sequence[Measurement]) -> list[Origin]:
    """One origin for the recorded results, and one for those of this machine."""
    origins = []
    for recorded in (True, False):
        group = [measurement for measurement in measurements if measurement.recorded == recorded]
        if len(group) == 1:
            origins.append(Origin(group[0].provenance, recorded))
        elif group:
            sources = "; ".join(dict.fromkeys(str(measurement.source) for measurement in group))
            origins.append(Origin(f"{sources}. Each scale in {group[0].scale.frames}.", recorded))
    return origins


def _opening(sentence: str, measurements: Sequence[Measurement], warnings: Sequence[str] = ()) -> list[Part]:
    return [Finding(sentence), *_origins(measurements), *(Note(warning, warning=True) for warning in warnings)]


def _reading(label: str, estimate: Estimate, hint: str, interval: str = "95% interval") -> Reading:
    detail = "" if isinstance(estimate, Point) else f"{interval} {estimate.low:z.2f} to {estimate.high:z.2f}"
    return Reading(label, f"{estimate.value:z.2f}", detail, hint)


def _readings(result: Evenness | Equivalence) -> Readings:
    if isinstance(result, Evenness):
        readings = [
            _reading("Linearity", result.linearity, LINEARITY),
            _reading("With shuffled levels", result.baseline, f"The control. p = {result.p_value:.3f}.", "95% within"),
            Reading("Shape", result.shape, hint="Linear, unless another ideal fits clearly better."),
        ]
    else:
        hint = "How often an amount's equal in another unit is the nearer of two. Chance is 0.5."
        readings = [_reading("Beats the same numeral", result.value_wins, hint)]
        if result.control:
            hint = "The control: other amounts of that unit."
            readings.append(_reading("Beats an unrelated one", result.control, hint))
    readings.append(Reading("Map stress", f"{result.map.stress:.2f}", hint="At 0 the map keeps every distance."))
    return Readings("scale-readings", readings)


def _distortion_table(name: str, distortions: Sequence[Distortion]) -> Table:
    rows = [
        {"claim": distortion.claim, "holds": distortion.holds, **columns("average_steps", distortion.gap)}
        for distortion in distortions
    ]
    return Table(name, pd.DataFrame(rows))


def _distortion_parts(result: Evenness) -> list[Part]:
    if result.topics < MIN_TOPICS:
        return []
    held_out = result.topics // 2
    halves = f"found on {result.topics - held_out} topics and measured on the other {held_out}"
    sentences = " ".join(distortion.sentence for distortion in result.distortions) or "None held."
    parts: list[Part] = [Note(f"Distortions, {halves}, with intervals that hold together at 95%: {sentences}")]
    if result.distortions:
        parts.append(_distortion_table("scale-distortions", result.distortions))
    if result.published:
        parts.append(_distortion_table("published-distortions", result.published))
    return parts


def layout_view(result: Evenness | Equivalence) -> View:
    parts = _opening(result.sentence, [result.measurement], result.notes)
    parts += [
        _readings(result),
        Chart("scale-map", figures.scale_map(result)),
        Chart("scale-matrix", figures.scale_matrix(result)),
    ]
    fits = Chart("scale-fits", figures.scale_fits(result), result.fit_sentence)
    if isinstance(result, Evenness):
        steps = Chart("scale-steps", figures.scale_steps(result), result.step_sentence)
        parts += [steps, fits, *_distortion_parts(result), Table("scale-steps", result.steps)]
    else:
        triplets = Chart("scale-triplets", figures.scale_triplets(result))
        parts += [triplets, fits, Table("scale-triplets", result.table)]
    parts += [
        Table("scale-fits", result.fit_table),
        Table("scale-dissimilarities", result.pair_table),
        Table("scale-map", result.map_table),
        Table("scale-sentences", pd.DataFrame(result.measurement.scale.sentences, columns=list(result.levels))),
    ]
    return View(TITLE, parts)


def ranking_view(ranking: Ranking) -> View:
    parts = _opening(ranking.sentence, [result.measurement for result in ranking.results], ranking.notes)
    parts += [Chart("scale-ranking", figures.scale_ranking(ranking)), Note(_ALIGNED_MAPS)]
    for place, (name, result) in enumerate(zip(ranking.names, ranking.results, strict=True)):
        aligned_map, _ = ranking.maps[place]
        figure = figures.scale_map(result, aligned_map, height=360, name=name)
        parts.append(Chart(f"aligned-map-{place}", figure, result.sentence, f"Map of {name}"))
    parts.append(Table("scale-ranking", ranking.table))
    return View(TITLE, parts)


def overview_view(overview: ScaleOverview) -> View:
    parts = _opening(overview.sentence, [result.measurement for result in overview.results], overview.notes)
    parts += [Chart("scale-overview", figures.scale_overview(overview)), Table("scale-overview", overview.table)]
    return View(TITLE, parts)


def layers_view(result: ByLayer, layer: int | None = None) -> View:
    """Every layer, and then one layer in full under its own finding. By default that is the peak."""
    if layer is None:
        layer = result.peak
    one_layer = result.at(layer)
    parts = _opening(result.sentence, [result.measurement])
    parts += [Chart("scale-by-layer", figures.scale_by_layer(result, layer)), Table("scale-layers", result.table)]
    return View(TITLE, parts) + one_layer.view()
