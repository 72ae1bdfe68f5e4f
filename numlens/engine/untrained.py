"""A model's architecture with random weights: the control for whatever is said to be learned."""

from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from numlens.core import cache
from numlens.engine.model import Model

if TYPE_CHECKING:
    from numlens.engine.loading import Loaded

_ALIGNMENT = 8


def _randomised(loaded: "Loaded", seed: int) -> "Loaded":
    """Every weight matrix is a window, at a random offset, on one pool of normal numbers.

    So the copy takes little more memory than the largest matrix. Biases and the norms' gains stay as they are.
    """
    matrices = [weight for weight in loaded.network.parameters() if weight.ndim > 1]
    spread = getattr(loaded.network.config.get_text_config(), "initializer_range", 0.02)
    generator = torch.Generator().manual_seed(seed)
    size = max(map(torch.numel, matrices)) * 5 // 4
    pool = torch.randn(size, generator=generator).mul_(spread)
    pools = {kind: pool.to(*kind) for kind in {(weight.device, weight.dtype) for weight in matrices}}
    # What `deepcopy` is to put in place of some objects. The tokenizers are shared.
    replacements: dict[int, Any] = {id(shared): shared for shared in (loaded.tokenizer, loaded.source_tokenizer)}
    for weight in matrices:
        start = _ALIGNMENT * int(torch.randint((size - weight.numel()) // _ALIGNMENT + 1, (), generator=generator))
        window = pools[weight.device, weight.dtype][start : start + weight.numel()].view(weight.shape)
        replacements[id(weight)] = torch.nn.Parameter(window, requires_grad=False)
    return deepcopy(loaded, replacements)


class _Untrained(Model):
    def __init__(self, trained: Model, seed: int) -> None:
        name = f"{trained.name} with random weights"
        sample = cache.digest(trained.identity.fingerprint, seed)[:16]
        checkpoint = replace(trained.checkpoint, name=name, sample=sample, files=(), adapter=None, base=None)
        super().__init__(checkpoint, trained.identity.device, trained.identity.dtype)
        self._trained = trained
        self._seed = seed

    @property
    def volatile(self) -> bool:
        """It takes its norms, biases and hooks from the trained one."""
        return self.changed or self._trained.volatile

    def read_weights(self) -> "Loaded":
        with self._loading:
            if self._memory.loaded is None:
                self._memory.loaded = _randomised(self._trained.read_weights(), self._seed)
            return self._memory.loaded


def with_random_weights(model: Model, seed: int = 0) -> Model:
    """The same architecture and tokenizer, with every weight matrix drawn as it is before training."""
    return _Untrained(model, seed)
