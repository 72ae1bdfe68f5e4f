"""Models side by side: on one scale with their maps aligned, or on many."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from numlens.errors import InputError
from numlens.intervals import Estimate
from numlens.scales.estimates import columns, over_topics
from numlens.scales.layout import Layout
from numlens.scales.maps import Map, aligned
from numlens.store.export import records
from numlens.store.shown import Shown


def _best_first(results: Iterable[Layout]) -> list[Layout]:
    if not (ordered := sorted(results, key=lambda result: -result.score.value)):
        raise InputError("There is nothing to rank. Choose at least one model.")
    return ordered


def _names(results: list[Layout]) -> list[str]:
    """Short names, unless two models share one."""
    models = {result.measurement.source for result in results}
    distinct = len({result.measurement.label for result in results}) >= len(models)
    return [result.measurement.label if distinct else result.measurement.source.name for result in results]


class Ranking(Shown):
    """Results on the same sentences, best first."""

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


class Overview:
    """Linearity for many models and rating scales, best first."""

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
        scales = self.table["scale"].nunique()
        return f"{sentence}; over all {scales} scales, {means.idxmax()} does best ({means.max():z.2f} on average)."

    def to_dict(self) -> dict[str, Any]:
        return self.results[0].to_dict() | {"overview_finding": self.sentence, "overview": records(self.table)}
