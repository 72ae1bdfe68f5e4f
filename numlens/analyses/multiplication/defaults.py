"""The models that see, hear, speak and are adapted unless others are named, and their downloads. Imports no torch."""

import json

from numlens.errors import ModelError
from numlens.progress import Progress, silent

IMAGE_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TRANSCRIBER = "openai/whisper-base"
VOICE = "rhasspy/piper-voices"
#: Small enough to train strategy adapters on with a CPU.
ADAPTER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_VOICE_NETWORK = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
VOICE_FILES = (_VOICE_NETWORK, f"{_VOICE_NETWORK}.json")

DOWNLOADS: dict[str, str] = {
    IMAGE_MODEL: "reads pictures of products",
    TRANSCRIBER: "transcribes spoken products",
    VOICE: "speaks products",
}


def is_here(name: str) -> bool:
    """Whether a model or the voice is on this machine. It never uses the network."""
    from numlens.engine import hub  # takes a quarter of a second, which `--help` can do without

    if name == VOICE:
        return bool(hub.find_files(VOICE, VOICE_FILES))
    return bool(hub.find(name, chat=True))


def fetch(name: str, progress: Progress = silent) -> None:
    """Download a model or the voice, unless it is here."""
    from numlens.engine import downloads

    if name == VOICE:
        downloads.fetch_files(VOICE, VOICE_FILES, progress)
    else:
        downloads.fetch(name, progress, chat=True)


def transcribes(name: str) -> bool:
    """Whether this is a Whisper model, which needs a language model after it. It may download the configuration."""
    from numlens.engine import downloads

    try:
        config = json.loads((downloads.fetch_config(name) / "config.json").read_bytes())
        return bool(config["model_type"] == "whisper")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{name} has no configuration that transformers knows. Choose another model.") from error
