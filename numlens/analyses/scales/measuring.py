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
            origin = f"{self.name} (hosted)"
        else:
            origin = f"{self.name} (revision {self.revision[:12]}), {self.dtype}"
        return origin + f", with the prefix “{self.prefix}”" * bool(self.prefix)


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
    np.save(stream := io.BytesIO(), array)
    cache.put(key, stream.getvalue())


def embed(embedder: Embedder, sentences: Sequence[str], progress: Progress) -> np.ndarray:
    """As `encode`, for any number of sentences. Each batch is kept as it arrives, so a stopped run resumes."""
    source = cache.key("embedding", embedder.source)
    keys = {sentence: cache.key(source, sentence) for sentence in sentences}
    # Another page or process may want the same sentences: it waits here, and then finds them.
    with ExitStack() as held:
        with suppress(OSError, StoredFileError):  # a home that cannot be written has no cache to share either
            held.enter_context(filelock.FileLock(home.folder("jobs") / f"embedding-{source[:16]}.lock"))
        found = {sentence: vector for sentence, key in keys.items() if (vector := _cached(key)) is not None}
        missing = [sentence for sentence in keys if sentence not in found]
        for start in range(0, len(missing), embedder.batch):
            batch = missing[start : start + embedder.batch]
            vectors = np.asarray(embedder.encode(batch, progress), dtype=np.float32)
            if not (np.isfinite(vectors).all() and vectors.any(axis=-1).all()):
                raise ModelError(
                    f"{embedder.source.name} gave an embedding that is all zeros or not a number, which has no "
                    "cosine. Use float32, or choose another model."
                )
            for sentence, vector in zip(batch, vectors, strict=True):
                _keep(keys[sentence], vector)
                found[sentence] = vector
    return np.stack([found[sentence] for sentence in sentences])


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


def measured(source: EmbeddingSource, scale: Scale) -> Measurement | None:
    """A finished measurement from the cache. It runs no model."""
    layers = _cached(_key(source, scale))
    return None if layers is None else Measurement(source, scale, layers)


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
    _keep(_key(embedder.source, scale), layers)
    return Measurement(embedder.source, scale, layers)
