"""What any source of embeddings offers, and the cache that keeps it from embedding a sentence twice."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import filelock
import numpy as np

from numlens.errors import ModelError
from numlens.progress import Progress
from numlens.store import cache, home

DEFAULT_EMBEDDER = "sentence-transformers/all-mpnet-base-v2"

LISTED_EMBEDDERS = (
    DEFAULT_EMBEDDER,
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
)


@dataclass(frozen=True)
class Source:
    """All that an embedding depends on, beside its sentence."""

    name: str
    revision: str  # "hosted" for a provider's model
    fingerprint: str
    dtype: str = ""
    prefix: str = ""
    layered: bool = False  # a language model, read after each of its blocks

    def __str__(self) -> str:
        if self.revision == "hosted":
            origin = f"{self.name} (hosted)"
        else:
            origin = f"{self.name} (revision {self.revision[:12]}), {self.dtype}"
        return origin + f", with the prefix “{self.prefix}”" * bool(self.prefix)


class Embedder(Protocol):
    source: Source
    batch: int  # the most sentences that `encode` takes

    def encode(self, sentences: Sequence[str], progress: Progress) -> np.ndarray:
        """(sentences, layers, width). An embedding model has one layer."""
        ...


def embed(embedder: Embedder, sentences: Sequence[str], progress: Progress) -> np.ndarray:
    """As `encode`, for any number of sentences. Each batch is kept as it arrives, so a stopped run resumes."""
    source = cache.key("embedding", embedder.source)
    keys = {sentence: cache.key(source, sentence) for sentence in sentences}
    # Another page or process may want the same sentences: it waits here, and then finds them.
    with filelock.FileLock(home.folder("jobs") / f"embedding-{source[:16]}.lock"):
        stored = {sentence: cache.get(key) for sentence, key in keys.items()}
        found = {sentence: np.load(io.BytesIO(data)) for sentence, data in stored.items() if data is not None}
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
                np.save(stream := io.BytesIO(), vector)
                cache.put(keys[sentence], stream.getvalue())
                found[sentence] = vector
    return np.stack([found[sentence] for sentence in sentences])
