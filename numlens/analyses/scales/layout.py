"""What ratings and amounts share: the matrix of dissimilarities in one model, its map, and estimates over topics."""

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

#: With fewer topics, a half has under three, and a bootstrap is far too sure of itself.
MIN_TOPICS = 6

#: Whatever is searched for is found on one half of the topics, and measured on the other.
SEARCH = slice(0, None, 2)
HELD_OUT = slice(1, None, 2)


class Point(Estimate):
    """An estimate from too few topics for an interval."""

    def __str__(self) -> str:
        return f"{self.value:z.2f}"


def over_topics(draws: np.ndarray, topics: int) -> Estimate:
    """The estimate of a statistic, from its value in each row of `intervals.resamples(topics)`."""
    interval = bootstrapped(draws, topics) if topics >= MIN_TOPICS else None
    return interval or Point(float(draws[0]), math.nan, math.nan, topics)


def columns(name: str, estimate: Estimate | None) -> dict[str, Any]:
    """An estimate and its interval, as three columns of a table or keys of JSON. What is missing is None."""
    names = (name, f"{name}_low", f"{name}_high")
    if estimate is None:
        return dict.fromkeys(names)
    numbers = (estimate.value, estimate.low, estimate.high)
    return {column: None if math.isnan(number) else number for column, number in zip(names, numbers, strict=True)}


def correlation(rows: np.ndarray, ideal: np.ndarray) -> np.ndarray:
    """Pearson's r of each row with the ideal. A row that is the same throughout has 0."""
    rows = rows - rows.mean(axis=-1, keepdims=True)
    ideal = ideal - ideal.mean()
    return rows @ ideal / np.maximum(np.linalg.norm(rows, axis=-1) * np.linalg.norm(ideal), 1e-300)


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray  # (levels, 2)
    stress: float  # Kruskal's stress-1: 0 where the map's distances are the dissimilarities


def draw_map(matrix: np.ndarray) -> Map:
    """Metric MDS, started from the classical solution so that it needs no seed."""
    from sklearn.manifold import smacof  # takes a second to import

    size = matrix.mean()
    scaled = matrix / size  # SMACOF guards against zero distances with an absolute constant
    start = _classical_mds(scaled)
    points, _ = smacof(scaled, init=start, n_init=1, max_iter=1000, eps=1e-9, normalized_stress=False)
    points = _oriented((points - points.mean(axis=0)) * size)
    distances = pdist(points)
    stress = np.sqrt(((distances - squareform(matrix)) ** 2).sum() / (distances**2).sum())
    return Map(points, float(stress))


def _classical_mds(matrix: np.ndarray) -> np.ndarray:
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    values, vectors = np.linalg.eigh(-0.5 * centring @ matrix**2 @ centring)
    largest_two = [-1, -2]
    return vectors[:, largest_two] * np.sqrt(values[largest_two].clip(1e-6))


def _oriented(points: np.ndarray) -> np.ndarray:
    """Turn the points onto their principal axes, with the low levels to the left and the middle ones on top."""
    _, _, axes = np.linalg.svd(points, full_matrices=False)
    points = points @ axes.T
    centred_rank = np.arange(len(points)) - (len(points) - 1) / 2
    if centred_rank @ points[:, 0] < 0:
        points[:, 0] *= -1
    if centred_rank**2 @ points[:, 1] > 0:
        points[:, 1] *= -1
    return points


def aligned(drawn: Map, reference: Map) -> tuple[Map, float]:
    """A map turned, mirrored and scaled onto the reference, and the share of its spread that still differs."""
    _, points, disparity = procrustes(reference.points, drawn.points)
    # Procrustes shrinks a map that fits badly. Shapes compare better at one size.
    return Map(points / max(np.linalg.norm(points), 1e-12), drawn.stress), float(disparity)


_SAME = 1e-9  # the dissimilarity of one vector to itself, computed twice in float32


class Layout(Result, ABC):
    """One scale in one model or layer."""

    shown_by = "scales.view:layout_view"
    #: The name of `score`, as a column and in words.
    metric: str
    metric_title: str

    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement
        self.levels = measurement.scale.levels
        self.topics = measurement.topics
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
    def pair_index(self) -> np.ndarray:
        """[i, j] is the index of that pair of levels in `pairs`."""
        return squareform(np.arange(self.pairs.shape[1]))

    @cached_property
    def map(self) -> Map:
        return draw_map(self.dissimilarity)

    @property
    def notes(self) -> list[str]:
        """Warnings that belong beside any figure of this result."""
        notes = []
        identical = np.argwhere(np.triu(self.dissimilarity < _SAME, 1))
        if len(identical):
            first, second = (self.levels[i] for i in identical[0])
            model = self.measurement.label
            notes.append(f"{model} cannot tell “{first}” from “{second}”: their embeddings are the same.")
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
    def best_ideal(self) -> str:
        return max(self.fits, key=lambda ideal: self.fits[ideal].value)

    @property
    def fit_sentence(self) -> str:
        subject = f"{self.measurement.scale.name} in {self.measurement.label}"
        return f"Of the ideals for {subject}, “{self.best_ideal}” fits best: r = {self.fits[self.best_ideal]}."

    def to_dict(self) -> dict[str, Any]:
        measurement = self.measurement
        return {
            "model": asdict(measurement.source),
            "layer": measurement.layer,
            "recorded": measurement.recorded,
            "scale": measurement.scale.name,
            "levels": list(self.levels),
            "n": self.topics,
            "finding": self.sentence,
            "notes": self.notes,
            **columns(self.metric, self.score),
            "fits": [{"ideal": name, **columns("fit", fit)} for name, fit in self.fits.items()],
            "dissimilarity": self.dissimilarity.tolist(),
            "map": self.map.points.tolist(),
            "stress": self.map.stress,
            "sentences": measurement.scale.sentences,
        }
