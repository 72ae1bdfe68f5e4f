"""The layers that PEFT has wrapped in an adapter, and plain layers that compute the same. It does not import PEFT."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from numlens.engine import transformers_internals
from numlens.engine.module_copies import second_tree
from numlens.errors import ModelError

#: These choose among their weights by the input.
_ROUTED = ("XLORA", "POLY")


def require_plain_adapter(name: str, config: Any) -> None:
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise ModelError(f"{name} adds learned tokens to a prompt. NumLens takes adapters of weights, such as LoRA.")
    switched = getattr(config, "alora_invocation_tokens", None) or getattr(config, "arrow_config", None)
    if switched or config.peft_type in _ROUTED:
        raise ModelError(f"{name} is an adapter that its input switches. NumLens takes fixed ones, such as LoRA.")


def is_adapted(module: nn.Module) -> bool:
    return hasattr(type(module), "adapter_layer_names")


def adapted_layers(network: nn.Module, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """With their paths. One that lies inside another is left out."""
    for name, child in network.named_children():
        if is_adapted(child):
            yield prefix + name, child
        else:
            yield from adapted_layers(child, f"{prefix}{name}.")


def switches(layer: Any) -> object:
    """What PEFT's calls change in an adapted layer, other than its weights."""
    scaling = getattr(layer, "scaling", None)
    scales = tuple(scaling.items()) if isinstance(scaling, dict) else ()
    return layer.disable_adapters, tuple(layer.active_adapters), tuple(getattr(layer, "merged_adapters", ())), scales


def float32_copy(weight: Tensor) -> nn.Parameter:
    return nn.Parameter(weight.detach().as_subclass(Tensor).float().clone(), requires_grad=False)


def merged(layer: Any) -> Any:
    """A plain layer as it is, and for an adapted one a float32 copy. So a weight that it shared is left alone."""
    if not is_adapted(layer):
        return layer
    copy = second_tree(layer, float32_copy)
    applies = not copy.disable_adapters
    if hasattr(type(copy), "unload_and_optionally_merge_module"):
        return copy.unload_and_optionally_merge_module(merge=applies, safe_merge=True, adapter_names=None)
    if applies and not copy.merged:
        copy.merge(safe_merge=True)
    elif copy.merged and not applies:
        copy.unmerge()
    return copy.get_base_layer()


def merge_all(network: Any) -> Any:
    """In place, on a tree of modules that is the caller's own."""
    for path, layer in list(adapted_layers(network)):
        network.set_submodule(path, merged(layer))
    transformers_internals.forget_adapters(network)
    if network.get_input_embeddings().weight is not network.get_output_embeddings().weight:
        network.config.tie_word_embeddings = False
        network.config.get_text_config().tie_word_embeddings = False
    return network
