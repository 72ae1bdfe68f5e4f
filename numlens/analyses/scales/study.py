"""A scale analysed in one embedder, after each block of a language model, or in several models side by side."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import Scale
from numlens.analyses.scales.embedding import ResidualEmbedder
from numlens.analyses.scales.equivalence import Equivalence
from numlens.analyses.scales.evenness import Evenness
from numlens.analyses.scales.layout import FINDING, HELD_OUT, MIN_TOPICS, Layout, Map, aligned, columns, over_topics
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


def analyse_scale(
    embedder: Embedder, scale: Scale | str = "x/10", progress: Progress = silent
) -> Evenness | Equivalence:
    """How an embedder lays out a rating scale, or the `scores` or `quantities`."""
    return analyse(measure(embedder, make_scale(scale) if isinstance(scale, str) else scale, progress))


class ByLayer(Result):
    """One scale after each block of a language model."""

    shown_by = "scales.page:layers_view"

    def __init__(self, measurement: Measurement) -> None:
        self.measurement, self.layers = measurement, range(1, len(measurement.layers) + 1)

    def at(self, layer: int) -> Evenness | Equivalence:
        return analyse(self.measurement.at(layer))

    def _score(self, layer: int, topics: slice) -> Estimate:
        if self.measurement.topics < MIN_TOPICS:
            return self.at(layer).score
        return analyse(replace(self.measurement, layers=self.measurement.layers[:, topics]).at(layer)).score

    @cached_property
    def peak(self) -> int:
        """The layer with the highest score on half of the topics."""
        return self.layers[int(np.argmax([self._score(layer, FINDING).value for layer in self.layers]))]

    @property
    def peak_score(self) -> Estimate:
        """On the other half, so that choosing among layers does not flatter it."""
        return self._score(self.peak, HELD_OUT)

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "layer": layer,
                **columns(found.metric, found.score),
                **columns("chance", found.baseline),
                **(columns("control", found.control) if isinstance(found, Equivalence) else {}),
                **{f"fit_{name.split()[0]}": fit.value for name, fit in found.fits.items()},
            }
            for layer, found in ((layer, self.at(layer)) for layer in self.layers)
        )

    @property
    def sentence(self) -> str:
        scale, peak = self.measurement.scale, f"layer {self.peak} of {len(self.layers)}"
        held_out = " on held-out topics" * (self.measurement.topics >= MIN_TOPICS)
        if scale.kind == "rating":
            found = f"the linearity of {scale.name} peaks at {peak}: {self.peak_score}"
        else:
            share = f"{self.peak_score.value:.0%} of cases"
            found = f"value counts most at {peak}, where an equal value beats the same numeral in {share}"
        return f"Inside {self.measurement.label}, {found}{held_out}."

    def to_dict(self, layer: int | None = None) -> dict[str, Any]:
        """One layer in full, by default the peak, and a row for each."""
        return self.at(self.peak if layer is None else layer).to_dict() | {
            "layers_finding": self.sentence,
            "peak": self.peak,
            **columns("peak_score", self.peak_score),
            "layers": records(self.table),
        }


def analyse_layers(model: "Model", scale: Scale | str = "x/10", progress: Progress = silent) -> ByLayer:
    """A scale by name takes one phrasing a topic. A `Scale` is used as it is: see `Scale.thinned`."""
    chosen = make_scale(scale).thinned() if isinstance(scale, str) else scale
    return ByLayer(measure(ResidualEmbedder(model), chosen, progress))


def recorded_scale(name: str, scale: Scale | str = "x/10") -> Evenness | Equivalence:
    """What `analyse_scale` gave for a listed embedder and a built-in scale. It needs no model."""
    return analyse(stored.require(name, make_scale(scale) if isinstance(scale, str) else scale))


def recorded_layers(name: str, scale: Scale | str = "x/10") -> ByLayer:
    """What `analyse_layers` gave for a language model, where that ships. It needs no model."""
    return ByLayer(stored.require(name, make_scale(scale).thinned() if isinstance(scale, str) else scale, layered=True))


def _best_first(results: Iterable[Layout]) -> list[Layout]:
    if not (ordered := sorted(results, key=lambda result: -result.score.value)):
        raise InputError("There is nothing to rank. Choose at least one model.")
    return ordered


def _names(results: list[Layout]) -> list[str]:
    """Short names, unless two models share one."""
    models = {result.measurement.source for result in results}
    distinct = len({result.measurement.label for result in results}) >= len(models)
    return [result.measurement.label if distinct else result.measurement.source.name for result in results]


class Ranking(Result):
    """Results on the same sentences, best first."""

    shown_by = "scales.page:ranking_view"

    def __init__(self, results: Iterable[Layout]) -> None:
        self.results = _best_first(results)
        self.best, self.names = self.results[0], _names(self.results)
        if any(result.measurement.scale != self.best.measurement.scale for result in self.results):
            raise InputError("Models are ranked on one scale in the same frames, and these results differ in theirs.")

    def behind(self, result: Layout) -> Estimate:
        """How far behind the best, resampling the same topics for both."""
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
        scale, second = self.best.measurement.scale, self.results[1]
        if scale.kind == "rating":
            lead = f"spaces {scale.name} most evenly (linearity {self.best.score.value:z.2f})"
        else:
            lead = f"comes nearest to reading {scale.name} by their value ({self.best.score.value:.0%} of cases)"
        margin = "ahead of" if self.behind(second).low > 0 else "though not clearly ahead of"
        figure = f"{second.score.value:z.2f}" if scale.kind == "rating" else f"{second.score.value:.0%}"
        return f"Of {len(self.results)} models, {self.names[0]} {lead}, {margin} {self.names[1]} ({figure})."

    def to_dict(self) -> dict[str, Any]:
        """The best model's result in full, and a row for each."""
        rows = [
            row | {"aligned_map": drawn.points.tolist(), "dissimilarity": result.dissimilarity.tolist()}
            for row, result, (drawn, _) in zip(records(self.table), self.results, self.maps, strict=True)
        ]
        return self.best.to_dict() | {"ranking_finding": self.sentence, "ranking": rows}


class ScaleOverview(Result):
    """Linearity for many models and rating scales, best first."""

    shown_by = "scales.page:overview_view"

    def __init__(self, results: Iterable[Layout]) -> None:
        self.results = _best_first(results)
        self.table = pd.DataFrame(
            {
                "model": name,
                "scale": result.measurement.scale.name,
                "levels": len(result.levels),
                **columns("linearity", result.score),
                "shuffled_high": result.baseline.high,
                "recorded": result.measurement.recorded,
            }
            for name, result in zip(_names(self.results), self.results, strict=True)
        )

    @property
    def sentence(self) -> str:
        best, means = self.table.iloc[0], self.table.groupby("model")["linearity"].mean()
        sentence = f"The most even choice is {best['scale']} in {best['model']} (linearity {best['linearity']:z.2f})"
        if len(means) == 1:
            return f"{sentence}."
        scales = counted(self.table["scale"].nunique(), "scale")
        return f"{sentence}; over all {scales}, {means.idxmax()} does best ({means.max():z.2f} on average)."

    def to_dict(self) -> dict[str, Any]:
        return self.results[0].to_dict() | {"overview_finding": self.sentence, "overview": records(self.table)}
