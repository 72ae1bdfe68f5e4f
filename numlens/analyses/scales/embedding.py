"""Embedders by name: sentence-transformers models, hosted ones, and a language model read after each block."""

import json
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from numlens.analyses.scales.catalogue import Scale
from numlens.analyses.scales.hosted import HostedEmbedder, is_hosted
from numlens.analyses.scales.measuring import Embedder, EmbeddingSource, Measurement, measure
from numlens.core import cache, scheduler
from numlens.engine import contents, downloads, hub
from numlens.errors import InputError, ModelError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.model import Model

DEFAULT_EMBEDDER = "sentence-transformers/all-mpnet-base-v2"

LISTED_EMBEDDERS = (
    DEFAULT_EMBEDDER,
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
)

#: The model cards of the E5 family ask for "query: " on every text of a symmetric task; their settings do not say so.
_E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)

_loading = threading.Lock()  # transformers changes torch's global defaults while it loads


def _read_settings(folder: Path) -> dict[str, Any]:
    file = folder / "config_sentence_transformers.json"
    if not file.exists():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ModelError(f"{file} is damaged. Download or save the model again.") from error


def _default_prefix(name: str, settings: dict[str, Any]) -> str:
    """The model's own prompt for similarity, or its default prompt, or the one that its family is known to need."""
    prompts = settings.get("prompts") or {}
    declared = prompts.get("STS") or prompts.get(settings.get("default_prompt_name"))
    if declared:
        return str(declared)
    return "query: " if _E5.search(Path(name).name) else ""


def _require_loadable(checkpoint: hub.Checkpoint, settings: dict[str, Any]) -> None:
    name = checkpoint.name
    kind = settings.get("model_type", "SentenceTransformer")
    if kind != "SentenceTransformer":
        raise ModelError(f"{name} is a {kind}, not a sentence embedder. Choose another model.")
    for pickled in checkpoint.folder.glob("*/pytorch_model.bin"):
        if not pickled.with_name("model.safetensors").exists():
            raise ModelError(f"Part of {name} is not in safetensors, the only kind that NumLens loads. Choose another.")
    if hub.overlooked_index(checkpoint):
        raise ModelError(f"{name} was saved into twice. Delete its model.safetensors, which the shards replace.")


def _fingerprint(checkpoint: hub.Checkpoint) -> str:
    """A digest of the transformer, and of the pooling and dense modules that follow it in numbered folders."""
    configs = sorted(checkpoint.folder.glob("[0-9]_*/config.json"))
    weights = sorted(checkpoint.folder.glob("[0-9]_*/*.safetensors"))
    pooling = [file.read_bytes().hex() for file in configs]
    later_layers = [contents.weights_digest(checkpoint.name, [file]) for file in weights]
    return cache.digest(checkpoint.fingerprint, pooling, later_layers)[:16]


class LocalEmbedder:
    """A sentence-transformers model on this machine. Its weights are read only when a sentence is not in the cache."""

    batch = 128

    def __init__(
        self, checkpoint: hub.Checkpoint, device: str | None = None, dtype: str | None = None, prefix: str | None = None
    ) -> None:
        self.checkpoint = checkpoint
        self.device = device
        settings = _read_settings(checkpoint.folder)
        _require_loadable(checkpoint, settings)
        if device or dtype:
            from numlens.engine import hardware  # imports torch

            chosen_device = hardware.choose_device(device)
            if dtype:
                dtype = hardware.choose_dtype(chosen_device, dtype)
        if prefix is None:
            prefix = _default_prefix(checkpoint.name, settings)
        # The default is float32 on any hardware, since neighbouring levels differ by less than bfloat16 resolves.
        dtype = dtype or "float32"
        self.source = EmbeddingSource(checkpoint.name, checkpoint.revision, _fingerprint(checkpoint), dtype, prefix)

    @cached_property
    def network(self) -> Any:
        import torch
        import transformers
        from sentence_transformers import SentenceTransformer

        from numlens.engine import hardware, onednn

        name = self.source.name
        device = hardware.choose_device_for(name, self.checkpoint.parameters, self.device, self.source.dtype)
        hardware.require_memory(name, self.checkpoint.parameters, device, self.source.dtype)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network = SentenceTransformer(
                str(self.checkpoint.folder),
                device=device,
                trust_remote_code=False,
                local_files_only=True,
                model_kwargs={"use_safetensors": True, "dtype": getattr(torch, self.source.dtype)},
            )
        except Exception as error:  # the libraries raise many types for a bad checkpoint
            first_line = str(error).strip().partition("\n")[0]
            raise ModelError(f"{name} cannot be loaded: {first_line}") from error
        onednn.accelerate(network.eval().requires_grad_(False))
        return network

    def encode(self, sentences: Sequence[str], progress: Progress = silent) -> np.ndarray:
        if "network" not in vars(self):
            progress(f"Loading {self.source.name}", 0, 1)
        with _loading:
            network = self.network
        scheduler.give_way()
        vectors = network.encode(list(sentences), prompt=self.source.prefix, batch_size=64, show_progress_bar=False)
        return vectors[:, None]


class ResidualEmbedder:
    """A language model, read in the residual stream at a sentence's last token after each block."""

    batch = 64

    def __init__(self, model: "Model") -> None:
        self.model = model

    @property
    def source(self) -> EmbeddingSource:
        identity = self.model.identity
        return EmbeddingSource(identity.name, identity.revision, identity.fingerprint, identity.dtype, layered=True)

    def encode(self, sentences: Sequence[str], progress: Progress = silent) -> np.ndarray:
        from numlens.engine.rows import run_in_rows  # imports torch

        model = self.model
        tokens = [model.tokenizer.encode(sentence)[0] for sentence in sentences]
        for sentence, ids in zip(sentences, tokens, strict=True):
            if len(ids) > model.context:
                raise InputError(f"“{sentence}” has more tokens than {model.name} takes. Shorten its frame.")
        vectors: dict[int, np.ndarray] = {}
        passes = run_in_rows(model, model.prefix(()), tokens, lambda tree, i: tree.add(tokens[i])[-1])
        for trace, last_tokens in passes:
            residuals = trace.rows(list(last_tokens.values()))
            # Layer 0 is left out: before the first block, every sentence's full stop is the same vector.
            layers = [residuals[layer].float().cpu().numpy() for layer in range(1, model.layers + 1)]
            vectors.update(zip(last_tokens, np.stack(layers, axis=1), strict=True))
        return np.stack([vectors[i] for i in range(len(sentences))])


def find_embedder(name: str) -> Embedder | None:
    """The embedder, or None if it needs a download. Never uses the network."""
    if is_hosted(name):
        return HostedEmbedder(name)
    checkpoint = hub.find(name, embedder=True)
    return LocalEmbedder(checkpoint) if checkpoint else None


def load_embedder(
    name: str = DEFAULT_EMBEDDER,
    *,
    device: str | None = None,
    dtype: str | None = None,
    prefix: str | None = None,
    progress: Progress = silent,
) -> Embedder:
    """A sentence-transformers model, downloaded if need be, or a hosted one such as openai:text-embedding-3-small.

    `prefix` goes before every sentence, in place of the one that the model asks for.
    """
    name = str(name)  # a folder may come as a Path
    if is_hosted(name):
        return HostedEmbedder(name, prefix or "")
    return LocalEmbedder(downloads.fetch(name, progress, embedder=True), device, dtype, prefix)


def measure_each(
    wanted: Mapping[str, Sequence[Scale]], load: Callable[[str], Embedder], progress: Progress = silent
) -> tuple[list[Measurement], dict[str, str]]:
    """Measure each named model's scales, with one model in memory at a time.

    A model that fails does not stop the others. Returns the measurements and, by name, why any model failed.
    """
    measurements = []
    failures = {}
    for name, scales in wanted.items():
        try:
            embedder = load(name)
            for scale in scales:
                measurements.append(measure(embedder, scale, progress))
        except ModelError as error:
            failures[name] = str(error)
    return measurements, failures
