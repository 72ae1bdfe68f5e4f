"""A scale analysed in one embedder, after each block of a language model, or in several models side by side."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import Scale
from numlens.analyses.scales.embedding import ResidualEmbedder
from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Evenness
from numlens.analyses.scales.layout import HELD_OUT, MIN_TOPICS, SEARCH, Layout, Map, aligned, columns, over_topics
from numlens.analyses.scales.measuring import Embedder, Measurement, measure
from numlens.analyses.scales.reading import make_scale
from numlens.core.export import records
from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted

if TYPE_CHECKING:
    from numlens.engine.model import Model


def analyse(measurement: Measurement) -> Evenness | Equivalence:
    return Evenness(measurement) if measurement.scale.kind == "rating" else Equivalence(measurement)


def analyse_each(measurements: Iterable[Measurement]) -> tuple[list[Evenness | Equivalence], dict[str, str]]:
    """The results and, by a model's name, why it has none. A model that cannot read a scale does not stop the rest."""
    results = []
    failures = {}
    for measurement in measurements:
        try:
            results.append(analyse(measurement))
        except InputError as error:
            failures[measurement.source.name] = str(error)
    return results, failures


def _as_scale(scale: Scale | str, layered: bool = False) -> Scale:
    if not isinstance(scale, str):
        return scale
    return make_scale(scale).thinned() if layered else make_scale(scale)


def analyse_scale(
    embedder: Embedder, scale: Scale | str = "x/10", progress: Progress = silent
) -> Evenness | Equivalence:
    """How an embedder lays out a rating scale, or the `scores` or `quantities`."""
    return analyse(measure(embedder, _as_scale(scale), progress))


class ByLayer(Result):
    """One scale after each block of a language model."""

    shown_by = "scales.view:layers_view"

    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement
        self.layers = range(1, len(measurement.layers) + 1)
        self.metric = Evenness.metric if measurement.scale.kind == "rating" else Equivalence.metric

    def at(self, layer: int) -> Evenness | Equivalence:
        return analyse(self.measurement.at(layer))

    def _score(self, layer: int, half: slice) -> Estimate:
        """A layer's score on half of the topics, or on all where there are too few to split."""
        if self.measurement.topics < MIN_TOPICS:
            return self.at(layer).score
        on_half = replace(self.measurement, layers=self.measurement.layers[:, half])
        return analyse(on_half.at(layer)).score

    @cached_property
    def peak(self) -> int:
        """The layer with the highest score on the search half of the topics."""
        return max(self.layers, key=lambda layer: self._score(layer, SEARCH).value)

    @property
    def peak_score(self) -> Estimate:
        """The peak's score on the held-out half, so that choosing among layers does not flatter it."""
        return self._score(self.peak, HELD_OUT)

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = []
        for layer in self.layers:
            result = self.at(layer)
            row = {"layer": layer, **columns(self.metric, result.score), **columns("chance", result.baseline)}
            if isinstance(result, Equivalence):
                row |= columns("control", result.control)
            for ideal, fit in result.fits.items():
                row[f"fit_{ideal.split()[0]}"] = fit.value
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def sentence(self) -> str:
        scale = self.measurement.scale
        score = self.peak_score
        chance = self.at(self.peak).baseline
        peak = f"layer {self.peak} of {len(self.layers)}"
        held_out = " on held-out topics" if self.measurement.topics >= MIN_TOPICS else ""
        if scale.kind == "rating":
            finding = f"the linearity of {scale.name} peaks at {peak}: {score}{held_out}"
            if not above_shuffled(score.value, chance.high):
                finding += f", which is within the range of shuffled levels (up to {chance.high:z.2f})"
        else:
            finding = (
                f"value counts most at {peak}, where an equal value beats the same numeral in {score.value:.0%} of "
                f"cases{held_out}"
            )
            if score.value <= chance.value:
                finding += f", and chance is {chance.value:.0%}"
        sentence = f"Inside {self.measurement.label}, {finding}."
        curve = self.table.set_index("layer")[self.metric]
        if curve.max() > curve[self.peak]:
            sentence += f" The peak was chosen on half of the topics; over all, layer {curve.idxmax()} is highest."
        return sentence

    def to_dict(self, layer: int | None = None) -> dict[str, Any]:
        """One layer in full, by default the peak, and a row for each."""
        return self.at(self.peak if layer is None else layer).to_dict() | {
            "layers_finding": self.sentence,
            "peak": self.peak,
            **columns("peak_score", self.peak_score),
            "layers": records(self.table),
        }


def analyse_layers(model: "Model", scale: Scale | str = "x/10", progress: Progress = silent) -> ByLayer:
    """How a language model lays out a scale after each block.

    A scale that is given by name takes one phrasing for each topic. A `Scale` is used as it is: see `Scale.thinned`.
    """
    return ByLayer(measure(ResidualEmbedder(model), _as_scale(scale, layered=True), progress))


def recorded_scale(name: str, scale: Scale | str = "x/10") -> Evenness | Equivalence:
    """What `analyse_scale` gave for a listed embedder and a built-in scale. It needs no model."""
    return analyse(stored.require(name, _as_scale(scale)))


def recorded_layers(name: str, scale: Scale | str = "x/10") -> ByLayer:
    """What `analyse_layers` gave for a language model, where that ships. It needs no model."""
    return ByLayer(stored.require(name, _as_scale(scale, layered=True), layered=True))


def _best_first(results: Iterable[Layout]) -> list[Layout]:
    ordered = sorted(results, key=lambda result: -result.score.value)
    if not ordered:
        raise InputError("There is nothing to rank. Choose at least one model.")
    return ordered


def _model_names(results: list[Layout]) -> list[str]:
    """The models' short names or, if two models share one, their full names."""
    measurements = [result.measurement for result in results]
    short_names = [measurement.label for measurement in measurements]
    if len(set(short_names)) >= len({measurement.source for measurement in measurements}):
        return short_names
    return [measurement.source.name for measurement in measurements]


def _all_notes(results: list[Layout]) -> list[str]:
    """Every result's warnings, each once."""
    return list(dict.fromkeys(note for result in results for note in result.notes))


def above_shuffled(linearity: Any, shuffled_high: Any) -> Any:
    """Whether a linearity, or each of a column, lies above the range of shuffled levels that the figures show.

    The true order is among the shuffles, so it may be the end of that range itself, up to rounding.
    """
    return linearity > shuffled_high + 1e-9


def _beats_shuffled(result: Layout) -> bool:
    return bool(above_shuffled(result.score.value, result.baseline.high))


class Ranking(Result):
    """Results on the same sentences, best first."""

    shown_by = "scales.view:ranking_view"

    def __init__(self, results: Iterable[Layout]) -> None:
        self.results = _best_first(results)
        self.best = self.results[0]
        self.names = _model_names(self.results)
        self.notes = _all_notes(self.results)
        if any(result.measurement.scale != self.best.measurement.scale for result in self.results):
            raise InputError("Models are ranked on one scale in the same frames, and these results differ in theirs.")

    def behind(self, result: Layout) -> Estimate:
        """How far a result is behind the best one. Both are resampled over the same topics."""
        return over_topics(self.best.draws - result.draws, result.topics)

    @cached_property
    def maps(self) -> list[tuple[Map, float]]:
        """Each map aligned to the best model's, with its Procrustes disparity."""
        return [aligned(result.map, self.best.map) for result in self.results]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "model": name,
                **columns(result.metric, result.score),
                **columns("behind_best", self.behind(result)),
                **columns("chance", result.baseline),
                "stress": drawn.stress,
                "map_disparity": disparity,
                "recorded": result.measurement.recorded,
            }
            for name, result, (drawn, disparity) in zip(self.names, self.results, self.maps, strict=True)
        )

    @property
    def sentence(self) -> str:
        if len(self.results) == 1:
            return self.best.sentence
        finding = self._rating_finding() if isinstance(self.best, Evenness) else self._amounts_finding()
        return f"Of {len(self.results)} models, {finding}."

    def _rating_finding(self) -> str:
        scale = self.best.measurement.scale.name
        linearity = f"{self.best.score.value:z.2f}"
        if _beats_shuffled(self.best):
            return f"{self.names[0]} spaces {scale} most evenly (linearity {linearity}), {self._runner_up('z.2f')}"
        shuffled = f"shuffled levels reach {self.best.baseline.high:z.2f}"
        if any(_beats_shuffled(result) for result in self.results):
            return f"{self.names[0]} has the highest linearity on {scale} ({linearity}), but its {shuffled}"
        return (
            f"none orders {scale} more clearly than chance: the highest linearity is {linearity}, in {self.names[0]}, "
            f"whose {shuffled}"
        )

    def _amounts_finding(self) -> str:
        scale = self.best.measurement.scale.name
        share = self.best.score.value
        chance = self.best.baseline.value
        if share > chance:
            runner_up = self._runner_up(".0%")
            return f"{self.names[0]} reads {scale} by their value most often ({share:.0%} of cases), {runner_up}"
        if share == 0:
            return f"none reads {scale} by their value: the same numeral is nearer than the equal value in every case"
        return (
            f"none reads {scale} mainly by their value: {self.names[0]} does so most often, in {share:.0%} of cases, "
            f"and chance is {chance:.0%}"
        )

    def _runner_up(self, number_format: str) -> str:
        second = self.results[1]
        lead = "ahead of" if self.behind(second).low > 0 else "though not clearly ahead of"
        return f"{lead} {self.names[1]} ({second.score.value:{number_format}})"

    def to_dict(self) -> dict[str, Any]:
        """The best model's result in full, and a row for each model."""
        rows = records(self.table)
        for row, result, (aligned_map, _) in zip(rows, self.results, self.maps, strict=True):
            row["aligned_map"] = aligned_map.points.tolist()
            row["dissimilarity"] = result.dissimilarity.tolist()
        return self.best.to_dict() | {"notes": self.notes, "ranking_finding": self.sentence, "ranking": rows}


class ScaleOverview(Result):
    """Linearity for many models and rating scales, best first."""

    shown_by = "scales.view:overview_view"

    def __init__(self, results: Iterable[Layout]) -> None:
        self.results = _best_first(results)
        self.notes = _all_notes(self.results)
        self.table = pd.DataFrame(
            {
                "model": name,
                "scale": result.measurement.scale.name,
                "levels": len(result.levels),
                **columns("linearity", result.score),
                "shuffled_high": result.baseline.high,
                "recorded": result.measurement.recorded,
            }
            for name, result in zip(_model_names(self.results), self.results, strict=True)
        )

    @property
    def sentence(self) -> str:
        table = self.table
        above_chance = table[above_shuffled(table["linearity"], table["shuffled_high"])]
        if above_chance.empty:
            best = table.iloc[0]
            return (
                f"No scale is ordered more clearly than chance: the highest linearity is {best['linearity']:z.2f}, for "
                f"{best['scale']} in {best['model']}, whose shuffled levels reach {best['shuffled_high']:z.2f}."
            )
        best = above_chance.iloc[0]
        is_highest = above_chance.index[0] == table.index[0]
        choice = "The most even choice" if is_highest else "The most even choice that beats shuffled levels"
        sentence = f"{choice} is {best['scale']} in {best['model']} (linearity {best['linearity']:z.2f})"
        # Models are compared only on the scales that all of them have.
        shared = table.pivot_table("linearity", "scale", "model").dropna()
        if len(shared.columns) > 1 and len(shared):
            means = shared.mean()
            scales = counted(len(shared), "scale")
            over = f"all {scales}" if len(shared) == table["scale"].nunique() else f"the {scales} that all models have"
            sentence += f"; over {over}, {means.idxmax()} does best ({means.max():z.2f} on average)"
        return f"{sentence}."

    def to_dict(self) -> dict[str, Any]:
        """The best result in full, and a row for each model and scale."""
        overview = {"notes": self.notes, "overview_finding": self.sentence, "overview": records(self.table)}
        return self.results[0].to_dict() | overview
