"""From a scale's sentences to the dissimilarities that every analysis starts from."""

import io
from dataclasses import dataclass, replace

import numpy as np

from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.scales.embedding import Embedder, Source, embed
from numlens.scales.sentences import Scale
from numlens.store import cache


@dataclass(frozen=True, eq=False)
class Measurement:
    source: Source
    scale: Scale
    #: (layers, topics, pairs): 1 − cosine within a frame, averaged over a topic's phrasings. Pairs are the upper
    #: triangle, row by row.
    layers: np.ndarray
    recorded: bool = False
    layer: int | None = None  # set where this is one layer of a language model

    @property
    def pairs(self) -> np.ndarray:
        """(topics, pairs), of the last layer."""
        return self.layers[-1].astype(float)

    @property
    def topics(self) -> int:
        return self.layers.shape[1]

    @property
    def label(self) -> str:
        """The model's short name, for a sentence or a figure."""
        name = self.source.name.rstrip("/").rpartition("/")[2]
        return f"{name} at layer {self.layer}" if self.layer else name

    @property
    def provenance(self) -> str:
        layer = f", after block {self.layer}" if self.layer else ""
        return f"{self.source}{layer}. {len(self.scale.levels)} levels in {self.scale.frames}."

    def at(self, layer: int) -> "Measurement":
        if not 1 <= layer <= len(self.layers):
            raise InputError(f"{self.source.name} has layers 1 to {len(self.layers)}, and no layer {layer}.")
        return replace(self, layers=self.layers[layer - 1 : layer], layer=layer)


def _key(source: Source, scale: Scale) -> str:
    return cache.digest("scales", source, scale.sentences, len(scale.frames.by_topic))


def measured(source: Source, scale: Scale) -> Measurement | None:
    """A finished measurement from the cache. It runs no model."""
    stored = cache.get(_key(source, scale))
    return None if stored is None else Measurement(source, scale, np.load(io.BytesIO(stored)))


def measure(embedder: Embedder, scale: Scale, progress: Progress = silent) -> Measurement:
    if found := measured(embedder.source, scale):
        return found
    frames, levels = scale.sentences, len(scale.levels)
    stage, size = f"Embedding {scale.name} with {embedder.source.name}", max(1, embedder.batch // levels)
    first, second = np.triu_indices(levels, 1)
    parts = []
    for start in range(0, len(frames), size):
        progress(stage, start * levels, len(frames) * levels)
        vectors = embed(embedder, [text for frame in frames[start : start + size] for text in frame], progress)
        unit = vectors / np.linalg.norm(vectors.astype(float), axis=-1, keepdims=True)
        unit = unit.reshape(-1, levels, *unit.shape[1:]).transpose(2, 0, 1, 3)  # (layers, frames, levels, width)
        parts.append((1 - unit @ unit.swapaxes(-1, -2))[..., first, second].clip(0))
    progress(stage, len(frames) * levels, len(frames) * levels)
    by_frame = np.concatenate(parts, axis=1)
    layers = by_frame.reshape(len(by_frame), len(scale.frames.by_topic), -1, len(first)).mean(axis=2)
    np.save(stream := io.BytesIO(), layers)
    cache.put(_key(embedder.source, scale), stream.getvalue())
    return Measurement(embedder.source, scale, layers)
