"""Whisper: speech to text, for a language model that cannot hear."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import WhisperForConditionalGeneration

from numlens.core import scheduler
from numlens.engine.pretrained import Pretrained, load_pretrained
from numlens.errors import ModelError
from numlens.progress import Progress, silent

_MOST_TOKENS = 64


class Transcriber:
    def __init__(self, loaded: Pretrained) -> None:
        self.checkpoint = loaded.checkpoint
        self.identity = loaded.identity
        self.network = loaded.network
        self.processor = loaded.processor
        self.name = loaded.identity.name
        self.sampling_rate = int(self.processor.feature_extractor.sampling_rate)

    def transcribe(self, sounds: Sequence[np.ndarray]) -> list[str]:
        """English speech of up to 30 seconds, as mono samples at `sampling_rate`."""
        inputs = self.processor.feature_extractor(list(sounds), sampling_rate=self.sampling_rate, return_tensors="pt")
        multilingual = getattr(self.network.generation_config, "is_multilingual", False)
        task = {"language": "en", "task": "transcribe"} if multilingual else {}
        with scheduler.turn():
            features = inputs["input_features"].to(self.network.device, self.network.dtype)
            ids = self.network.generate(features, max_new_tokens=_MOST_TOKENS, do_sample=False, num_beams=1, **task)
        return [text.strip() for text in self.processor.batch_decode(ids, skip_special_tokens=True)]


def load_transcriber(
    name: str, *, device: str | None = None, dtype: str | None = None, progress: Progress = silent
) -> Transcriber:
    """A Whisper model, by hub name or from a folder, downloaded if need be."""

    def choose_loader(config: Any) -> Any:
        if config.model_type != "whisper":
            raise ModelError(f"{name} is a {config.model_type} model, not a Whisper model. Choose another.")
        return WhisperForConditionalGeneration

    return Transcriber(load_pretrained(str(name), choose_loader, device, dtype, progress))
