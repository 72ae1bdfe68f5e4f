"""What the analyses of ratings and of amounts share: the matrix, its map, and one figure to rank by."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from numlens.errors import InputError
from numlens.intervals import Estimate, resamples
from numlens.scales.estimates import MIN_TOPICS, columns, over_topics
from numlens.scales.maps import Map, draw_map
from numlens.scales.measuring import Measurement
from numlens.store.shown import Shown

_SAME = 1e-9  # the dissimilarity of one vector to itself, computed twice in float32


class Layout(Shown, ABC):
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
