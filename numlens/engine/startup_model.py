"""The model that the app opens on. torch is imported only where a GPU's memory decides that."""

import os
import shutil
import sys

from numlens.core import memory
from numlens.engine.identity import DEFAULT_MODEL, LISTED_MODELS, SHORT_NAMES, memory_needed
from numlens.errors import ModelError

#: The most bytes that the app takes on the default model, with every panel open.
OPENING_MEMORY = 8.5e9


def opening_model() -> tuple[str, str]:
    """The short name of the best model that some device holds, and the reason if that is not the best of all."""
    best, smaller = SHORT_NAMES
    device = os.environ.get("NUMLENS_DEVICE", "auto").lower()
    shortfalls = []
    if not device.startswith("cuda"):
        free = memory.available()
        if free >= OPENING_MEMORY:
            return best, ""
        shortfalls.append(f"{OPENING_MEMORY / 1e9:g} GB, and {free / 1e9:.1f} GB are free")
    gpu = _gpu_memory(device) if device.startswith(("cuda", "auto")) else None
    if gpu:
        needed, room = gpu
        if needed <= room:
            return best, ""
        shortfalls.append(f"{needed / 1e9:.1f} GB on the GPU, which has {room / 1e9:.1f} GB free")
    if not shortfalls:  # loading it says what is wrong with the device
        return best, ""
    return smaller, f"Opened on {smaller}: {best} needs {'; or '.join(shortfalls)}."


def _gpu_memory(requested: str) -> tuple[float, float] | None:
    """What the default model needs there, and what is free. None without a GPU that torch can use."""
    if requested == "auto" and "torch" not in sys.modules and not shutil.which("nvidia-smi"):
        return None
    from numlens.engine import hardware, multi_gpu

    try:
        device, _ = hardware.device_and_why(requested)
        dtype = hardware.choose_dtype(device, os.environ.get("NUMLENS_DTYPE"))
    except ModelError:
        return None
    if not device.startswith("cuda"):
        return None
    return memory_needed(LISTED_MODELS[DEFAULT_MODEL] * 1e9, dtype), multi_gpu.room(device)
