"""Load a model that takes images or sounds, with its processor. Such a model is run whole, without taps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoProcessor

from numlens.core import scheduler
from numlens.engine import downloads, fingerprints, hardware, hub
from numlens.engine.identity import Identity
from numlens.engine.loading import explained, read_network
from numlens.errors import ModelError
from numlens.progress import Progress


@dataclass(frozen=True)
class Pretrained:
    checkpoint: hub.Checkpoint
    identity: Identity
    network: Any
    processor: Any


def _give_way(*_: object) -> None:
    scheduler.give_way()


def load_pretrained(
    name: str, choose_loader: Callable[[Any], Any], device: str | None, dtype: str | None, progress: Progress
) -> Pretrained:
    """`choose_loader` takes the configuration, and gives the class that loads the model or raises a `ModelError`."""
    hardware.choose_dtype(hardware.choose_device(device), dtype)  # a bad choice is refused before the download
    transformers.logging.set_verbosity_error()
    try:
        loader = choose_loader(AutoConfig.from_pretrained(downloads.fetch_config(name), trust_remote_code=False))
    except (OSError, ValueError) as error:
        raise ModelError(f"{name} has no configuration that transformers knows. Choose another model.") from error
    checkpoint = downloads.fetch(name, progress, chat=True)
    device = hardware.choose_device_for(name, checkpoint.parameters, device, dtype)
    dtype = hardware.choose_dtype(device, dtype)
    hardware.require_memory(name, checkpoint.parameters, device, dtype)
    progress(f"Loading {name}", 0, 1)
    identity = fingerprints.identity(checkpoint, dtype, device)
    with explained(name, device):
        processor = AutoProcessor.from_pretrained(checkpoint.folder, trust_remote_code=False)
        network, whole = read_network(loader, checkpoint, device, dtype)
    if not whole:
        raise ModelError(f"{name} lacks some of its weights. Download or save it again.")
    stacks = [module for module in network.modules() if isinstance(module, torch.nn.ModuleList)]
    for stack in stacks:
        for block in stack:
            block.register_forward_pre_hook(_give_way)
    return Pretrained(checkpoint, identity, network, processor)
