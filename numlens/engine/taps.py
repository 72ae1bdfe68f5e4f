"""Fixed points in a transformers model where a pass can read and change what flows through.

The taps are put in once, at loading, and do nothing by themselves. A pass supplies a `Listener` through a
context variable, so it is seen by its own thread alone and ends with its `with` block, exception or not.
Without a listener the network is the plain transformers model.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from numlens.core import scheduler
from numlens.engine import attention, torch_internals, transformers_internals
from numlens.errors import ModelError

#: The projection out of an MLP. Its input is the layer's neurons: TransformerLens's `mlp.hook_post`.
MLP_OUTPUTS = (
    *("mlp.down_proj", "mlp.c_proj", "mlp.dense_4h_to_h", "mlp.fc_out", "mlp.fc2", "fc2"),
    *("feed_forward.w2", "feed_forward.down_proj"),
)
#: The projection out of an attention layer. Its input is the heads' outputs, side by side: `attn.hook_z`.
ATTENTION_OUTPUTS = (
    *("self_attn.o_proj", "self_attn.out_proj", "self_attn.dense", "self_attention.dense"),
    *("attn.c_proj", "attn.out_proj", "attention.dense"),
)


@dataclass(frozen=True)
class Layout:
    """What the taps reach. Layers may differ: a hybrid has attention in some, and a mixture dense MLPs in some."""

    neurons: tuple[int, ...]  # by layer
    heads: tuple[int, ...]  # by layer
    width: int  # of the residual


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

    def mask(self, build: Callable[..., Any], **arguments: Any) -> Any:
        """Called for each kind of attention mask that transformers asks for."""
        return build(**arguments)

    def attend(self, key: Tensor, value: Tensor, mask: Any) -> tuple[Tensor, Tensor, Any]:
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
        with scheduler.turn():
            yield
    finally:
        _listener.reset(token)


def _pause_backward_at(residual: Tensor) -> None:
    """Have a job's backward pass give way between blocks too.

    From here on this thread runs its own backward passes. Autograd has one thread for each GPU, and a job that
    waited there would hold up the gradients of the visitors that it waits for.
    """
    torch.autograd.set_multithreading_enabled(False)
    residual.register_hook(lambda _: scheduler.give_way())


class BlockTap:
    """Around a block and any hooks that the user gives it, so that those are skipped with it and recorded with it."""

    def __init__(self, layer: int, forward: Callable[..., Any], absent_neurons: int, streams: int) -> None:
        self.layer = layer
        self.forward = forward
        self.absent_neurons = absent_neurons  # so many stand in where this block has no dense MLP and others have
        self.streams = streams
        # Older architectures return a tuple, and a skipped block must too. Loading runs every block once.
        self.extras: int | None = None

    def __call__(self, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        listener = _listener.get()
        if not listener.runs(self.layer):
            residual = self._shown_to(listener.leave, hidden_states)
            return residual if self.extras is None else (residual, *[None] * self.extras)
        scheduler.give_way()
        entering = self._shown_to(listener.enter, hidden_states)
        if entering.requires_grad and scheduler.in_background():
            _pause_backward_at(entering)
        if self.absent_neurons and listener is not _NOBODY:
            silent = entering.new_zeros(*entering.shape[:-1], self.absent_neurons)
            # They do nothing, and yet a gradient can be taken to them.
            entering = entering + 0 * listener.neurons(self.layer, silent).sum(-1, keepdim=True)
        output = self.forward(entering, *args, **kwargs)
        if isinstance(output, Tensor):
            return self._shown_to(listener.leave, output)
        self.extras = len(output) - 1
        return (self._shown_to(listener.leave, output[0]), *output[1:])

    def _shown_to(self, tap: Callable[[int, Tensor], Tensor], residual: Tensor) -> Tensor:
        """Gemma 3n's residual is (streams, batch, tokens, width). A listener gets a token's streams side by side."""
        if self.streams == 1:
            return tap(self.layer, residual)
        joined = tap(self.layer, residual.movedim(0, 2).flatten(2))
        return joined.unflatten(2, (self.streams, -1)).movedim(2, 0)


def _attention(kind: str, module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **kwargs: Any) -> Any:
    listener = _listener.get()
    key, value, mask = listener.attend(key, value, mask)
    listener.look(query, key, mask, kwargs.get("scaling"), kwargs.get("softcap") if kind == "eager" else None)
    if kind == "eager":
        eager = sys.modules[type(module).__module__].eager_attention_forward
        return eager(module, query, key, value, mask, **kwargs)
    is_usual = kwargs.get("position_bias") is None and kwargs.get("softcap") is None
    if listener is not _NOBODY and is_usual and attention.products_are_faster(query, key, mask):
        return attention.by_products(query, key, value, mask, kwargs.get("scaling")), None
    return ALL_ATTENTION_FUNCTIONS[kind](module, query, key, value, mask, **kwargs)


def _mask(kind: str, **arguments: Any) -> Any:
    return _listener.get().mask(ALL_MASK_ATTENTION_FUNCTIONS[kind], **arguments)


for _kind in ("sdpa", "eager"):
    AttentionInterface.register(f"numlens_{_kind}", partial(_attention, _kind))
    AttentionMaskInterface.register(f"numlens_{_kind}", partial(_mask, _kind))


def _neuron_tap(layer: int, padding: int, project: Callable[[Tensor], Tensor], activations: Tensor) -> Tensor:
    """A listener sees as many neurons in each layer as the widest has. Those past a layer's own are always 0."""
    if not padding:
        return project(_listener.get().neurons(layer, activations))
    padded = _listener.get().neurons(layer, nn.functional.pad(activations, (0, padding)))
    return project(padded[..., :-padding])


def _attention_tap(layer: int, project: Callable[[Tensor], Tensor], outputs: Tensor) -> Tensor:
    return project(_listener.get().heads(layer, outputs))


def _head_tap(head: Callable[[Tensor], Tensor], normed: Tensor) -> Tensor:
    return _listener.get().unembed(head, normed)


def _norm_tap(norm: Any, original: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    if _listener.get() is _NOBODY or values.dtype != norm.weight.dtype:
        return original(values)
    return nn.functional.rms_norm(values, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _is_plain_rms_norm(module: Any) -> bool:
    """By what it computes, since each architecture has a class of its own and some add 1 to the gain, or a gate."""
    weight = getattr(module, "weight", None)
    if not (type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon") and weight is not None):
        return False
    if weight.ndim != 1 or len(inspect.signature(module.forward).parameters) != 1:
        return False
    sample = torch.linspace(-1, 3, len(weight)).to(weight)[None, None]
    fused = nn.functional.rms_norm(sample, weight.shape, weight, module.variance_epsilon)
    return torch.allclose(module.forward(sample), fused, rtol=4 * torch.finfo(weight.dtype).eps, atol=1e-6)


def fuse_norms(network: nn.Module) -> None:
    """In NumLens's passes, make each RMS norm one operation in place of eight, which a GPU launches one by one."""
    for module in network.modules():
        if _is_plain_rms_norm(module):
            module.forward = partial(_norm_tap, module, module.forward)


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


def projection(block: nn.Module, names: tuple[str, ...]) -> Any:
    """A block's module under the first of these names that it has, or None."""
    parts = dict(block.named_modules())
    return next((parts[name] for name in names if name in parts), None)


def inputs_of(linear: Any) -> int:
    """Of a linear layer, or of GPT-2's transposed one, also inside an adapter."""
    linear = getattr(linear, "base_layer", linear)
    return int(linear.in_features if hasattr(linear, "in_features") else linear.nx)


def install(network: Any) -> Layout:
    """Tap a network, in place."""
    config = network.config.get_text_config()
    streams = getattr(config, "altup_num_inputs", 1)
    mlps = [projection(block, MLP_OUTPUTS) for block in stack(network)]
    neurons = [0 if mlp is None else inputs_of(mlp) for mlp in mlps]
    heads = []
    for layer, (block, mlp) in enumerate(zip(stack(network), mlps, strict=True)):
        absent = max(neurons) - neurons[layer]
        tap = BlockTap(layer, torch_internals.call_of(block), absent if mlp is None else 0, streams)
        torch_internals.replace_call(block, tap)
        if mlp is not None:
            mlp.forward = partial(_neuron_tap, layer, absent, mlp.forward)
        output = projection(block, ATTENTION_OUTPUTS)
        count = getattr(config, "num_attention_heads", 0)
        if output is not None and isinstance(count, int) and count and inputs_of(output) % count == 0:
            output.forward = partial(_attention_tap, layer, output.forward)
            heads.append(count)
        else:
            heads.append(0)
    if network.device.type != "cpu":
        fuse_norms(network)
    head = network.get_output_embeddings()
    head.forward = partial(_head_tap, head.forward)
    return Layout(tuple(neurons), tuple(heads), streams * config.hidden_size)


def blocks(network: nn.Module) -> list[nn.Module]:
    return [module for module in network.modules() if isinstance(torch_internals.call_of(module), BlockTap)]


def tap_attention(network: Any) -> bool:
    """Route attention through the listener, where the architecture allows it."""
    kind = transformers_internals.attention_kind(network)
    # A hybrid is not declared fit for other back ends, yet those of its layers that attend are usual ones.
    hybrid = "linear_attention" in (getattr(network.config.get_text_config(), "layer_types", None) or ())
    if kind not in ("sdpa", "eager") or not (network.is_backend_compatible() or hybrid):
        return False
    network.set_attn_implementation(f"numlens_{kind}")
    return transformers_internals.attention_kind(network) == f"numlens_{kind}"
