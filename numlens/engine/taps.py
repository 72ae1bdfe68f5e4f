"""Fixed points in a transformers model where a pass can read and change what flows through.

The taps are put in once, at loading, and do nothing by themselves. A pass supplies a `Listener` through a
context variable, so it is seen by its own thread alone and ends with its `with` block, exception or not.
Without a listener the network is the plain transformers model.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from numlens.errors import ModelError
from numlens.store import turns

#: The projection out of an MLP. Its input is the layer's neurons: TransformerLens's `mlp.hook_post`.
MLP_OUTPUTS = ("mlp.down_proj", "mlp.c_proj", "mlp.dense_4h_to_h", "mlp.fc_out", "mlp.fc2", "fc2")
#: The projection out of an attention layer. Its input is the heads' outputs, side by side: `attn.hook_z`.
ATTENTION_OUTPUTS = (
    *("self_attn.o_proj", "self_attn.out_proj", "self_attn.dense", "self_attention.dense"),
    *("attn.c_proj", "attn.out_proj", "attention.dense"),
)


class Listener:
    """One pass's view of the taps. This one changes nothing."""

    def runs(self, layer: int) -> bool:
        """False turns a block into the identity."""
        return True

    def enter(self, layer: int, residual: Tensor) -> Tensor:
        return residual

    def leave(self, layer: int, residual: Tensor) -> Tensor:
        return residual

    def neurons(self, layer: int, activations: Tensor) -> Tensor:
        return activations

    def heads(self, layer: int, outputs: Tensor) -> Tensor:
        return outputs

    def attend(self, key: Tensor, value: Tensor, mask: Any, window: int | None) -> tuple[Tensor, Tensor, Any]:
        return key, value, mask

    def look(self, query: Tensor, key: Tensor, mask: Any, scale: float | None, cap: float | None) -> None:
        """Called with what the attention function is about to be given."""

    def unembed(self, head: Callable[[Tensor], Tensor], normed: Tensor) -> Tensor:
        return head(normed)


_NOBODY = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_NOBODY)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        with turns.turn():
            yield
    finally:
        _listener.reset(token)


def _pause_backward_at(residual: Tensor) -> None:
    """Have a job's backward pass give way between blocks too.

    From here on this thread runs its own backward passes. Autograd has one thread for each GPU, and a job that
    waited there would hold up the gradients of the visitors that it waits for.
    """
    torch.autograd.set_multithreading_enabled(False)
    residual.register_hook(lambda _: turns.give_way())


class BlockTap:
    """Around a block and any hooks that the user gives it, so that those are skipped with it and recorded with it."""

    def __init__(self, layer: int, forward: Callable[..., Any]) -> None:
        self.layer, self.forward = layer, forward
        # Older architectures return a tuple, and a skipped block must too. Loading runs every block once.
        self.extras: int | None = None

    def __call__(self, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        listener = _listener.get()
        if not listener.runs(self.layer):
            residual = listener.leave(self.layer, hidden_states)
            return residual if self.extras is None else (residual, *[None] * self.extras)
        turns.give_way()
        entering = listener.enter(self.layer, hidden_states)
        if entering.requires_grad and turns.in_background():
            _pause_backward_at(entering)
        output = self.forward(entering, *args, **kwargs)
        if isinstance(output, Tensor):
            return listener.leave(self.layer, output)
        self.extras = len(output) - 1
        return (listener.leave(self.layer, output[0]), *output[1:])


def _attention(kind: str, module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **kwargs: Any) -> Any:
    listener = _listener.get()
    key, value, mask = listener.attend(key, value, mask, kwargs.get("sliding_window"))
    listener.look(query, key, mask, kwargs.get("scaling"), kwargs.get("softcap") if kind == "eager" else None)
    if kind == "eager":
        attention = sys.modules[type(module).__module__].eager_attention_forward
    else:
        attention = ALL_ATTENTION_FUNCTIONS[kind]
    return attention(module, query, key, value, mask, **kwargs)


for _kind in ("sdpa", "eager"):
    AttentionInterface.register(f"numlens_{_kind}", partial(_attention, _kind))
    AttentionMaskInterface.register(f"numlens_{_kind}", ALL_MASK_ATTENTION_FUNCTIONS[_kind])


def _neuron_tap(layer: int, project: Callable[[Tensor], Tensor], activations: Tensor) -> Tensor:
    return project(_listener.get().neurons(layer, activations))


def _attention_tap(layer: int, project: Callable[[Tensor], Tensor], outputs: Tensor) -> Tensor:
    return project(_listener.get().heads(layer, outputs))


def _head_tap(head: Callable[[Tensor], Tensor], normed: Tensor) -> Tensor:
    return _listener.get().unembed(head, normed)


def stack(network: Any) -> nn.ModuleList:
    """A network's blocks, tapped or not."""
    depth = network.config.get_text_config().num_hidden_layers
    stacks = [
        module
        for name, module in network.named_modules()
        if isinstance(module, nn.ModuleList) and len(module) == depth and "vision" not in name
    ]
    if not stacks:
        raise ModelError(f"{type(network).__name__} has no single stack of blocks. Choose another model.")
    return stacks[0]


def install(network: Any) -> tuple[int, int, int]:
    """Tap a network. Returns its layers, and the neurons and heads of a layer: 0 unless all layers have them."""
    config = network.config.get_text_config()
    depth, heads = config.num_hidden_layers, getattr(config, "num_attention_heads", 0)
    widths = set()
    for layer, block in enumerate(stack(network)):
        block._call_impl = BlockTap(layer, block._call_impl)  # type: ignore[method-assign]
        parts: dict[str, Any] = dict(block.named_modules())
        if attention := next((parts[name] for name in ATTENTION_OUTPUTS if name in parts), None):
            attention.forward = partial(_attention_tap, layer, attention.forward)
        else:
            heads = 0
        output = next((parts[name] for name in MLP_OUTPUTS if name in parts), None)
        if output is None:
            widths.add(0)
        else:
            widths.add(output.in_features if isinstance(output, nn.Linear) else output.nx)
            output.forward = partial(_neuron_tap, layer, output.forward)
    head = network.get_output_embeddings()
    head.forward = partial(_head_tap, head.forward)
    return depth, widths.pop() if len(widths) == 1 else 0, heads


def blocks(network: nn.Module) -> list[nn.Module]:
    return [module for module in network.modules() if isinstance(module._call_impl, BlockTap)]


def tap_attention(network: Any) -> bool:
    """Route attention through the listener, where the architecture allows it."""
    kind = network.config._attn_implementation
    if kind not in ("sdpa", "eager") or not network.is_backend_compatible():
        return False
    network.set_attn_implementation(f"numlens_{kind}")
    return bool(network.config._attn_implementation == f"numlens_{kind}")
