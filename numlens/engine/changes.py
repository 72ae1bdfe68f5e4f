"""Notice that the user has hooked a network or edited its weights, and that they have undone it.

A look reads no weight: torch counts the writes to each tensor. Only one that was written to is compared with the
checkpoint's. Writes that torch does not count, through NumPy or a raw pointer, go unseen.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from numlens.engine.hub import Checkpoint

HOOKS = ("forward_pre_hooks", "forward_hooks", "backward_pre_hooks", "backward_hooks")


@dataclass(frozen=True)
class Change:
    mark: str  # the same until the network changes again
    hooked: bool  # the user's code runs in its passes


class _Weight(nn.Parameter):
    """A parameter whose writes are counted through `.data` too."""

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        Tensor.data.__set__(self, value)  # type: ignore[attr-defined]
        torch.autograd.graph.increment_version(self)


class Watch:
    """Takes the network as it is now for the plain one."""

    def __init__(self, network: Any, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._stem = checkpoint, f"{network.base_model_prefix}."
        named = dict(network.named_modules())
        self._modules = list(named.values())
        self._hooks = [getattr(module, f"_{kind}") for module in self._modules for kind in HOOKS]
        self._hooks += [getattr(nn.modules.module, f"_global_{kind}") for kind in HOOKS]
        self._held = [
            (name, held) for name, module in named.items() for held in (module._parameters, module._buffers) if held
        ]
        self._code, self._parts, tensors = self._look()
        # Some position encodings set their buffers again in each pass. Buffers are small, and often in no file.
        self._buffers = {name: buffer.clone() for name, buffer in network.named_buffers(remove_duplicate=False)}
        self._plain = dict(zip(self._names(), _writes(tensors), strict=True))
        self._first = tensors  # so that no later tensor takes an id of theirs
        self._last: tuple[object, object, Change | None] = (None, None, None)
        self.change()

    def change(self) -> Change | None:
        code, parts, tensors = self._look()
        state, (before, _, found) = (code, parts, _writes(tensors)), self._last
        if state != before:
            hooked = code != self._code
            plain = not hooked and parts == self._parts and self._same_values(tensors)
            found = None if plain else Change(uuid4().hex, hooked)
            for tensor in tensors:
                if type(tensor) is nn.Parameter:
                    tensor.__class__ = _Weight
            self._last = state, tensors, found
        return found

    def _look(self) -> tuple[list[Any], list[Any], list[Tensor]]:
        """The functions that a pass calls, the modules, and the tensors."""
        hooks = [hook for hooks in self._hooks if hooks for hook in list(hooks.values()) if not _records(hook)]
        return (
            [module.forward for module in self._modules] + hooks,
            [(module.training, *module._modules.values()) for module in self._modules],
            [tensor for _, held in self._held for tensor in held.values() if tensor is not None],
        )

    def _names(self) -> list[str]:
        named = ((owner, name) for owner, held in self._held for name, tensor in held.items() if tensor is not None)
        return [f"{owner}.{name}".lstrip(".") for owner, name in named]

    def _same_values(self, tensors: list[Tensor]) -> bool:
        if (names := self._names()) != list(self._plain):
            return False
        for name, tensor, writes in zip(names, tensors, _writes(tensors), strict=True):
            if writes != self._plain[name]:
                tied = [other for other, its in self._plain.items() if its[0] == self._plain[name][0]]
                original = self._buffers[name] if name in self._buffers else self._stored(tied)
                if original is None or not torch.equal(tensor, original.to(tensor)):
                    return False
        return True

    def _stored(self, names: list[str]) -> Tensor | None:
        """None where transformers renames or converts the tensor: it then counts as changed until it is read again."""
        for file in self._checkpoint.files:
            with suppress(OSError, SafetensorError), safe_open(file, "pt") as stored:
                for key in {*names, *(name.removeprefix(self._stem) for name in names)} & set(stored.keys()):
                    return stored.get_tensor(key)
        return None


def _writes(tensors: list[Tensor]) -> list[tuple[int, int]]:
    return [(id(tensor), tensor._version) for tensor in tensors]


def _records(hook: object) -> bool:
    """transformers leaves hooks behind when it is asked for hidden states. They change nothing."""
    return getattr(hook, "__module__", None) == "transformers.utils.output_capturing"
