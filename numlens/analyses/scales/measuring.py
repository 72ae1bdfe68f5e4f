"""From a scale's sentences to the dissimilarities that every analysis starts from. No sentence is embedded twice."""

import io
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Protocol

import filelock
import numpy as np

from numlens.analyses.scales.catalogue import Scale
from numlens.core import cache, home
from numlens.errors import InputError, ModelError, StoredFileError
from numlens.progress import Progress, silent


@dataclass(frozen=True)
class EmbeddingSource:
    """All that an embedding depends on, beside its sentence."""

    name: str
    revision: str  # "hosted" for a provider's model
    fingerprint: str
    dtype: str = ""
    prefix: str = ""
    layered: bool = False  # a language model, read after each of its blocks

    def __post_init__(self) -> None:
        for what, text in {"model's name": self.name, "prefix": self.prefix}.items():
            if re.search("[\ud800-\udfff]", text):
                raise InputError(f"The {what} {text[:60]!a} is not UTF-8. Rename it, or type it again.")

    def __str__(self) -> str:
        if self.revision == "hosted":
            text = f"{self.name} (hosted)"
        else:
            text = f"{self.name} (revision {self.revision[:12]}), {self.dtype}"
        if self.prefix:
            text += f", with the prefix “{self.prefix}”"
        return text


class Embedder(Protocol):
    batch: int  # the most sentences that `encode` takes

    @property
    def source(self) -> EmbeddingSource: ...

    def encode(self, sentences: Sequence[str], progress: Progress) -> np.ndarray:
        """(sentences, layers, width). An embedding model has one layer."""
        ...


def _cached(key: str) -> np.ndarray | None:
    return cache.decoded(key, lambda data: np.load(io.BytesIO(data)))


def _keep(key: str, array: np.ndarray) -> None:
    stream = io.BytesIO()
    np.save(stream, array)
    cache.put(key, stream.getvalue())


def _encode(embedder: Embedder, sentences: Sequence[str], progress: Progress) -> np.ndarray:
    vectors = np.asarray(embedder.encode(sentences, progress), dtype=np.float32)
    if not (np.isfinite(vectors).all() and vectors.any(axis=-1).all()):
        raise ModelError(
            f"{embedder.source.name} gave an embedding that is all zeros or not a number, which has no "
            "cosine. Use float32, or choose another model."
        )
    return vectors


def embed(embedder: Embedder, sentences: Sequence[str], progress: Progress) -> np.ndarray:
    """Encode any number of sentences. Each batch is cached as it arrives, so a stopped run resumes."""
    source_key = cache.key("embedding", embedder.source)
    keys = {sentence: cache.key(source_key, sentence) for sentence in sentences}
    # Another page or process may want the same sentences. It waits here, and then finds them in the cache.
    with ExitStack() as held:
        with suppress(OSError, StoredFileError):  # a home that cannot be written has no cache to share either
            held.enter_context(filelock.FileLock(home.folder("jobs") / f"embedding-{source_key[:16]}.lock"))
        cached = {sentence: _cached(key) for sentence, key in keys.items()}
        vectors = {sentence: vector for sentence, vector in cached.items() if vector is not None}
        missing = [sentence for sentence in keys if sentence not in vectors]
        for start in range(0, len(missing), embedder.batch):
            batch = missing[start : start + embedder.batch]
            for sentence, vector in zip(batch, _encode(embedder, batch, progress), strict=True):
                _keep(keys[sentence], vector)
                vectors[sentence] = vector
    return np.stack([vectors[sentence] for sentence in sentences])


@dataclass(frozen=True, eq=False)
class Measurement:
    source: EmbeddingSource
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
        """The model's name without its owner, for a sentence or a figure."""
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


def _key(source: EmbeddingSource, scale: Scale) -> str:
    return cache.key("scales", source, scale.sentences, len(scale.frames.by_topic))


def cached_measurement(source: EmbeddingSource, scale: Scale) -> Measurement | None:
    """A finished measurement from the cache. It runs no model."""
    layers = _cached(_key(source, scale))
    return None if layers is None else Measurement(source, scale, layers)


def _dissimilarities(vectors: np.ndarray, levels: int) -> np.ndarray:
    """1 − cosine within each frame: from (frames × levels, layers, width) to (layers, frames, pairs)."""
    unit = vectors / np.linalg.norm(vectors.astype(float), axis=-1, keepdims=True)
    unit = unit.reshape(-1, levels, *unit.shape[1:]).transpose(2, 0, 1, 3)  # (layers, frames, levels, width)
    cosines = unit @ unit.swapaxes(-1, -2)
    first, second = np.triu_indices(levels, 1)
    return (1 - cosines[..., first, second]).clip(0)


def measure(embedder: Embedder, scale: Scale, progress: Progress = silent) -> Measurement:
    """Embed the scale's sentences and compare its levels, unless the cache holds the result."""
    finished = cached_measurement(embedder.source, scale)
    if finished:
        return finished
    frames = scale.sentences
    levels = len(scale.levels)
    frames_per_batch = max(1, embedder.batch // levels)
    stage = f"Embedding {scale.name} with {embedder.source.name}"
    parts = []
    for start in range(0, len(frames), frames_per_batch):
        progress(stage, start * levels, scale.sentence_count)
        sentences = [sentence for frame in frames[start : start + frames_per_batch] for sentence in frame]
        parts.append(_dissimilarities(embed(embedder, sentences, progress), levels))
    progress(stage, scale.sentence_count, scale.sentence_count)
    by_frame = np.concatenate(parts, axis=1)
    layers, _, pairs = by_frame.shape
    by_topic = by_frame.reshape(layers, len(scale.frames.by_topic), -1, pairs).mean(axis=2)
    _keep(_key(embedder.source, scale), by_topic)
    return Measurement(embedder.source, scale, by_topic)
