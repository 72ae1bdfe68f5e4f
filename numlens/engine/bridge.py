"""A model's weights as a TransformerLens bridge."""

from copy import deepcopy
from functools import partial
from typing import Any

import torch
from transformer_lens.model_bridge import TransformerBridge

from numlens.engine import hardware, merging, multi_gpu, transformers_internals
from numlens.engine.loading import Loaded
from numlens.engine.module_copies import Alias, WideAlias, second_tree
from numlens.errors import ModelError


def build(name: str, loaded: Loaded) -> Any:
    """TransformerLens replaces the modules and changes the tokenizer that it is given, so it gets its own."""
    with torch.inference_mode(False):
        network = _own_tree(name, loaded)
        multi_gpu.connect(network)
        transformers_internals.force_attention_kind(network, "eager")
        try:
            bridge = TransformerBridge.boot_transformers(
                name, hf_model=network, tokenizer=deepcopy(loaded.source_tokenizer)
            )
        except (ValueError, AttributeError, NotImplementedError) as error:
            raise ModelError(f"TransformerLens cannot wrap {name}: {str(error).strip().splitlines()[0]}") from error
    # By default it puts a BOS before any text, where transformers, and so NumLens, may not.
    bridge.cfg.default_prepend_bos = loaded.tokenizer.encode("a")[0][0] == loaded.source_tokenizer.bos_token_id
    if loaded.compact:
        bridge.process_weights = partial(_process_in_float32, bridge)
    return bridge.requires_grad_(False)


def _own_tree(name: str, loaded: Loaded) -> Any:
    """TransformerLens reads weights directly, so an adapter is merged: in 16 bits, into a float32 copy of them all."""
    source = loaded.network
    adapted = any(merging.adapted_layers(source))
    if adapted and source.dtype != torch.float32 and not loaded.compact:
        hardware.require_memory(f"a bridge of {name}", source.num_parameters(), str(source.device), "float32")
        return merging.merge_all(second_tree(source, merging.float32_copy))
    network = second_tree(
        source, lambda weight: (WideAlias if loaded.compact and weight.itemsize == 2 else Alias).of(weight)
    )
    return merging.merge_all(network) if adapted else network


def _process_in_float32(bridge: Any, *args: Any, **kwargs: Any) -> None:
    """Compatibility mode makes folded weights of its own, which would otherwise be rounded to 16 bits."""
    for alias in bridge.parameters():
        alias.weight = None
        alias.data = alias.float()
    TransformerBridge.process_weights(bridge, *args, **kwargs)
