"""Embedding models on this machine, through sentence-transformers."""

import json
import re
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from numlens.engine import hub
from numlens.errors import ModelError
from numlens.progress import Progress, silent
from numlens.scales.embedding import Source
from numlens.store import cache, turns

#: The cards of the E5 family ask for "query: " on every text of a symmetric task; their settings do not say so.
_E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)

_loading = threading.Lock()  # transformers changes torch's global defaults while it loads


def _settings(folder: Path) -> dict[str, Any]:
    file = folder / "config_sentence_transformers.json"
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{file} is damaged. Download or save the model again.") from error


def _card_prefix(name: str, settings: dict[str, Any]) -> str:
    """The model's own prompt for similarity, or its default one, or the one that its family is known to need."""
    prompts = settings.get("prompts") or {}
    own = prompts.get("STS") or prompts.get(settings.get("default_prompt_name"))
    return str(own or ("query: " if _E5.search(Path(name).name) else ""))


class LocalEmbedder:
    """Knows what it is at once, and reads its weights when a sentence is not in the cache."""

    batch = 128

    def __init__(
        self, checkpoint: hub.Checkpoint, device: str | None = None, dtype: str | None = None, prefix: str | None = None
    ) -> None:
        self.checkpoint, self.device = checkpoint, device
        name, folder = checkpoint.name, checkpoint.folder
        settings = _settings(folder)
        if (kind := settings.get("model_type", "SentenceTransformer")) != "SentenceTransformer":
            raise ModelError(f"{name} is a {kind}, not a sentence embedder. Choose another model.")
        if any(not file.with_name("model.safetensors").exists() for file in folder.glob("*/pytorch_model.bin")):
            raise ModelError(f"Part of {name} is not in safetensors, the only kind that NumLens loads. Choose another.")
        if device or dtype:
            from numlens.engine import hardware

            self.device = hardware.choose_device(device)
            dtype = dtype and hardware.choose_dtype(self.device, dtype)
        pooling = [file.read_bytes().hex() for file in sorted(folder.glob("[0-9]_*/config.json"))]
        self.source = Source(
            name,
            checkpoint.revision,
            cache.digest(checkpoint.fingerprint, pooling)[:16],
            dtype or "float32",  # on any hardware: neighbouring levels differ by less than bfloat16 resolves
            _card_prefix(name, settings) if prefix is None else prefix,
        )

    @cached_property
    def network(self) -> Any:
        import torch
        import transformers
        from sentence_transformers import SentenceTransformer

        from numlens.engine import hardware, onednn

        name, device = self.source.name, hardware.choose_device(self.device)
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
            raise ModelError(f"{name} cannot be loaded: {str(error).strip().partition(chr(10))[0]}") from error
        onednn.accelerate(network.eval().requires_grad_(False))
        return network

    def encode(self, sentences: Sequence[str], progress: Progress = silent) -> np.ndarray:
        if "network" not in vars(self):
            progress(f"Loading {self.source.name}", 0, 1)
        with _loading:
            network = self.network
        turns.give_way()
        vectors = network.encode(list(sentences), prompt=self.source.prefix, batch_size=64, show_progress_bar=False)
        return vectors[:, None]
