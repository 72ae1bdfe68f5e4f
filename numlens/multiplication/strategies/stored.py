"""Saved adapters. Each is a folder that PEFT loads, whose weights file is also a versioned NumLens file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numlens.engine.identity import Identity
from numlens.errors import StoredFileError
from numlens.multiplication.strategies.plan import Training
from numlens.store import cache, files, home
from numlens.store.files import Arrays

WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"
#: The update is SCALE · B·A: LoRA's alpha is twice the rank.
SCALE = 2


@dataclass(frozen=True)
class AdapterHeader:
    model: Identity
    training: Training
    losses: tuple[float, ...]  # of each step, before it: nats a token


@dataclass(frozen=True)
class Adapter:
    about: AdapterHeader
    weights: Arrays  # under PEFT's names

    @property
    def name(self) -> str:
        return name_of(self.about.model, self.about.training)

    def config(self) -> dict[str, Any]:
        """The fields of PEFT's `LoraConfig`."""
        rank = self.about.training.rank
        return {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": self.about.model.name,
            "r": rank,
            "lora_alpha": SCALE * rank,
            "target_modules": sorted({re.sub(r".*\.(\w+)\.lora_.*", r"\1", key) for key in self.weights}),
        }

    def save(self, folder: str | Path) -> None:
        files.write(Path(folder) / CONFIG, json.dumps(self.config(), indent=2).encode())
        files.save_arrays(Path(folder) / WEIGHTS, "adapter", self.about, self.weights)

    @staticmethod
    def load(where: str | Path) -> "Adapter":
        """From a folder, its weights file, or the name of a saved adapter."""
        given = Path(where).expanduser()
        for path in (given / WEIGHTS, given, folder_of(str(where)) / WEIGHTS):
            if path.is_file():
                return Adapter(*files.load_arrays(path, "adapter", AdapterHeader))
        raise StoredFileError(
            f"{where} is neither an adapter's folder nor the name of a saved one. "
            "`numlens strategies saved` lists those."
        )


def name_of(model: Identity, training: Training) -> str:
    return f"{training.kind}-seed{training.seed}-{cache.digest(model.fingerprint, model.dtype, training)[:8]}"


def folder_of(name: str) -> Path:
    return home.folder("adapters") / name


def saved_adapters() -> dict[str, AdapterHeader]:
    """By name. A file that cannot be read is left in place, unlisted."""
    found = {}
    for path in sorted(home.folder("adapters").glob(f"*/{WEIGHTS}")):
        try:
            found[path.parent.name] = Adapter.load(path).about
        except StoredFileError:
            continue
    return found
