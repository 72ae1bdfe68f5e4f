"""A scale's layout in one model: the matrix, its map, and estimates over topics. Ratings and amounts share it."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform

from numlens.analyses.scales.measuring import Measurement
from numlens.core.intervals import Estimate, bootstrapped, resamples
from numlens.core.result import Result
from numlens.errors import InputError

#: Fewer leave under three on each side of a split, and a bootstrap that is far too sure of itself.
MIN_TOPICS = 6

#: Whatever is searched for is found on one half of the topics, and measured on the other.
FINDING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)


class Point(Estimate):
    """An estimate from too few topics for an interval."""

    def __str__(self) -> str:
        return f"{self.value:z.2f}"


def over_topics(draws: np.ndarray, topics: int) -> Estimate:
    """From a statistic of each row of `intervals.resamples(topics)`."""
    interval = bootstrapped(draws, topics) if topics >= MIN_TOPICS else None
    return interval or Point(float(draws[0]), math.nan, math.nan, topics)


def columns(name: str, estimate: Estimate | None) -> dict[str, Any]:
    """For a table's row, or JSON."""
    parts = (estimate.value, estimate.low, estimate.high) if estimate else (math.nan,) * 3
    names = (name, f"{name}_low", f"{name}_high")
    return {column: None if math.isnan(part) else part for column, part in zip(names, parts, strict=True)}


def correlation(rows: np.ndarray, ideal: np.ndarray) -> np.ndarray:
    """Pearson's r of each row with the ideal. A row that is the same throughout has 0."""
    rows, ideal = rows - rows.mean(axis=-1, keepdims=True), ideal - ideal.mean()
    return rows @ ideal / np.maximum(np.linalg.norm(rows, axis=-1) * np.linalg.norm(ideal), 1e-300)


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # (levels, 2)
    stress: float  # Kruskal's stress-1: 0 where the map's distances are the dissimilarities


def draw_map(matrix: np.ndarray) -> Map:
    """Metric MDS, started from the classical solution so that it needs no seed. Low levels lie to the left."""
    from sklearn.manifold import smacof  # a second to import

    size = matrix.mean()  # SMACOF guards against zero distances with an absolute constant
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    values, vectors = np.linalg.eigh(-0.5 * centring @ (matrix / size) ** 2 @ centring)
    start = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(1e-6))
    points = smacof(matrix / size, init=start, n_init=1, max_iter=1000, eps=1e-9, normalized_stress=False)[0]
    points = (points - points.mean(axis=0)) * size
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    rank = np.arange(len(points)) - (len(points) - 1) / 2
    points *= np.where([rank @ points[:, 0] >= 0, rank**2 @ points[:, 1] <= 0], 1, -1)
    distances = pdist(points)
    return Map(points, float(np.sqrt(((distances - squareform(matrix)) ** 2).sum() / (distances**2).sum())))


def aligned(drawn: Map, reference: Map) -> tuple[Map, float]:
    """A map turned, mirrored and scaled onto the reference, and the share of its spread that still differs."""
    _, points, disparity = procrustes(reference.points, drawn.points)
    # Procrustes shrinks a map that fits badly. Shapes compare better at one size.
    return Map(points / max(np.linalg.norm(points), 1e-12), drawn.stress), float(disparity)


_SAME = 1e-9  # the dissimilarity of one vector to itself, computed twice in float32


class Layout(Result, ABC):
    """One scale in one model or layer."""

    shown_by = "scales.page:layout_view"
    #: The name of `score`, as a column and in words.
    metric: str
    metric_title: str

    def __init__(self, measurement: Measurement) -> None:
        self.measurement, self.levels, self.topics = measurement, measurement.scale.levels, measurement.topics
        self.pairs = measurement.pairs
        self.dissimilarity: np.ndarray = squareform(self.pairs.mean(axis=0))
        if self.dissimilarity.max() < _SAME:
            raise InputError(
                f"{measurement.label} gives every level the same embedding. Its tokenizer may not know these "
                "characters: write the levels in words or digits, or choose another model."
            )

    @property
    @abstractmethod
    def draws(self) -> np.ndarray:
        """`score` in each row of `intervals.resamples`."""

    @property
    @abstractmethod
    def baseline(self) -> Estimate:
        """What `score` would be by chance."""

    @property
    @abstractmethod
    def sentence(self) -> str: ...

    @property
    @abstractmethod
    def fits(self) -> dict[str, Estimate]:
        """The correlation of the dissimilarities with each ideal's."""

    @property
    def score(self) -> Estimate:
        return over_topics(self.draws, self.topics)

    @cached_property
    def resampled(self) -> np.ndarray:
        """(draws, pairs): the mean over topics, then over each resample of them."""
        return resamples(self.topics) @ self.pairs / self.topics

    @cached_property
    def places(self) -> np.ndarray:
        """[i, j] is the index of that pair of levels in `pairs`."""
        return squareform(np.arange(self.pairs.shape[1]))

    @cached_property
    def map(self) -> Map:
        return draw_map(self.dissimilarity)

    @property
    def notes(self) -> list[str]:
        notes = []
        if len(same := np.argwhere(np.triu(self.dissimilarity < _SAME, 1))):
            first, second = (self.levels[i] for i in same[0])
            notes.append(f"The model cannot tell “{first}” from “{second}”: their embeddings are the same.")
        if self.topics < MIN_TOPICS:
            notes.append(f"Intervals and distortions need {MIN_TOPICS} topics or frames, and this has {self.topics}.")
        return notes

    @property
    def pair_table(self) -> pd.DataFrame:
        first, second = np.triu_indices(len(self.levels), 1)
        levels = np.array(self.levels)
        return pd.DataFrame({"first": levels[first], "second": levels[second], "dissimilarity": self.resampled[0]})

    @property
    def map_table(self) -> pd.DataFrame:
        return pd.DataFrame({"level": self.levels, "x": self.map.points[:, 0], "y": self.map.points[:, 1]})

    @property
    def fit_table(self) -> pd.DataFrame:
        return pd.DataFrame({"ideal": name, **columns("fit", fit)} for name, fit in self.fits.items())

    @property
    def fit_sentence(self) -> str:
        name, fit = max(self.fits.items(), key=lambda item: item[1].value)
        found = self.measurement
        return f"Of the ideals for {found.scale.name} in {found.label}, “{name}” fits best: r = {fit}."

    def to_dict(self) -> dict[str, Any]:
        found = self.measurement
        return {
            "model": asdict(found.source),
            "layer": found.layer,
            "recorded": found.recorded,
            "scale": found.scale.name,
            "levels": list(self.levels),
            "n": self.topics,
            "finding": self.sentence,
            "notes": self.notes,
            **columns(self.metric, self.score),
            "fits": [{"ideal": name, **columns("fit", fit)} for name, fit in self.fits.items()],
            "dissimilarity": self.dissimilarity.tolist(),
            "map": self.map.points.tolist(),
            "stress": self.map.stress,
            "sentences": found.scale.sentences,
        }
