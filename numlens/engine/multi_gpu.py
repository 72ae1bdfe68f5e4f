"""A model that is too large for one GPU, over several.

Only the blocks' weight matrices leave the first GPU. Each takes its input from there and hands its output back, so
every activation, key and mask is on the model's own device, and no pass needs to know.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import nn

from numlens.engine import hardware, torch_internals
from numlens.engine.identity import BYTES, WORKING_MEMORY, memory_needed, smaller_choice
from numlens.errors import ModelError

#: The share of the first GPU that weights take, if the others hold the rest. Every pass needs its memory there.
_HOME_SHARE = 0.75


def _others(device: str) -> dict[str, float]:
    """The bytes that each other GPU offers. "cuda" may spread, and "cuda:0" is that GPU alone."""
    if device != "cuda" or torch.cuda.device_count() < 2:
        return {}
    others = (f"cuda:{i}" for i in range(torch.cuda.device_count()) if i != torch.cuda.current_device())
    offers = {gpu: hardware.free_memory(gpu) - WORKING_MEMORY for gpu in others}
    return {gpu: spare for gpu, spare in offers.items() if spare > 0}


def room(device: str) -> float:
    """The bytes that a language model may take on a device, with the GPUs that it can spread to."""
    return hardware.free_memory(device) + sum(_others(device).values())


def spare_gpus(name: str, parameters: float, device: str, dtype: str) -> dict[str, float]:
    """What the other GPUs offer; none if the model fits its own. Raises if it does not fit at all."""
    spare = {} if hardware.fits(parameters, device, dtype) else _others(device)
    if not spare:
        hardware.require_memory(name, parameters, device, dtype)
        return {}
    needed = memory_needed(parameters, dtype)
    free = room(device)
    if needed > free:
        raise ModelError(
            f"Too little memory: {name} needs about {needed / 1e9:.1f} GB in {dtype}, and the "
            f"{torch.cuda.device_count()} GPUs have {free / 1e9:.1f} GB to spare. Choose {smaller_choice(name)}."
            f"{hardware.cpu_instead(parameters, device)}"
        )
    return spare


def placement(name: str, skeleton: Any, device: str, dtype: str, spare: dict[str, float]) -> dict[str, str]:
    """The modules that go to other GPUs, from the last block down. `skeleton` is the network without its values."""
    stacks = tuple(f"{path}." for path, module in skeleton.named_modules() if isinstance(module, nn.ModuleList))
    free = hardware.free_memory(device)
    unused = dict(spare)
    placed = {}
    at_home = sum(weight.numel() for weight in skeleton.parameters()) * BYTES[dtype]
    for path, module in reversed(list(skeleton.named_modules())):
        if at_home <= min(_HOME_SHARE * free, free - WORKING_MEMORY):
            break
        if path.startswith(stacks) and _is_matrix(module) and not _read_directly(skeleton, path):
            size = sum(weight.numel() for weight in module.parameters()) * BYTES[dtype]
            gpu = next((gpu for gpu, left in unused.items() if left >= size), None)
            if gpu:
                placed[path] = gpu
                unused[gpu] -= size
                at_home -= size
    if at_home + WORKING_MEMORY > free:
        raise ModelError(
            f"Too little memory: {at_home / 1e9:.1f} GB of {name} must stay on the first GPU, which has "
            f"{free / 1e9:.1f} GB free. Close other programs or choose a smaller model."
        )
    return placed


def _is_matrix(module: nn.Module) -> bool:
    """A linear layer, or a table of experts."""
    direct = list(module.parameters(recurse=False))
    return any(weight.ndim > 1 for weight in direct) and len(direct) == len(list(module.parameters()))


def _read_directly(skeleton: Any, path: str) -> bool:
    """Whether a module's owner takes its weight without calling it, as state-space layers do with `conv1d`."""
    owner, _, name = path.rpartition(".")
    owner_class: Any = type(skeleton.get_submodule(owner))
    return f".{name}.weight" in _source(owner_class)


@cache
def _source(kind: type) -> str:
    return "".join(inspect.getsource(base) for base in kind.__mro__ if base.__module__.startswith("transformers."))


def connect(network: Any) -> None:
    """Let each module on another device be called as if it were on the network's own."""
    for module in network.modules():
        if not _is_matrix(module):
            continue
        there = next(module.parameters()).device
        if there != network.device:
            module.forward = partial(_away, module.forward, there, network.device)


def _away(forward: Callable[..., Any], there: torch.device, home: torch.device, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = torch_internals.map_tensors(lambda given: given.to(there), (args, kwargs))
    return torch_internals.map_tensors(lambda output: output.to(home), forward(*args, **kwargs))
