"""Put a PEFT adapter from a folder on the network that it adapts."""

import re
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, get_peft_model, set_peft_model_state_dict
from safetensors.torch import load_file
from torch import Tensor

from numlens.engine import merging, readout
from numlens.engine.hub import ADAPTER_WEIGHTS
from numlens.engine.module_copies import second_tree
from numlens.errors import ModelError

#: When it saves whole embeddings, PEFT writes these again under names that it does not read.
_SAVED_TWICE = re.compile(r"\.modules_to_save\.(weight|bias)$|\.token_adapter\.trainable_tokens_")


def with_adapter(name: str, network: Any, folder: Path) -> Any:
    """In float32 the adapter is merged. 16 bits would round a small update away, so there it stays beside."""
    config = PeftConfig.from_pretrained(str(folder))
    merging.require_plain_adapter(name, config)
    config.base_model_name_or_path = None
    saved = load_file(folder / ADAPTER_WEIGHTS)
    resize_vocabulary(name, network, saved)
    try:
        tuned = get_peft_model(network, config)
        report = set_peft_model_state_dict(tuned, saved)
    except (RuntimeError, IndexError) as error:
        if isinstance(error, RuntimeError) and "size mismatch" not in str(error):
            raise
        raise ModelError(
            f"{name} does not fit its base model: their shapes differ. If you added tokens, save the adapter again "
            f"with save_embedding_layers=True. ({str(error).strip().splitlines()[-1].strip()[:300]})"
        ) from error
    # PEFT itself only warns where an adapter's tensors are not those of the network.
    trained = {path for path, _ in tuned.named_parameters() if ".default" in path}
    unexpected = {key for key in report.unexpected_keys if not _SAVED_TWICE.search(key)}
    missing = trained.intersection(report.missing_keys)
    if unexpected or missing:
        raise ModelError(f"{name} does not fit its base model: only one of the two has {min(unexpected | missing)}.")
    network = tuned.get_base_model().eval().requires_grad_(False)
    return _merged_if_right(network) if network.dtype == torch.float32 else network


def resize_vocabulary(name: str, network: Any, saved: dict[str, Tensor]) -> None:
    """Make room for the tokens that an adapter has added, whose embeddings it brings."""
    saved_rows = {}
    for key, tensor in saved.items():
        path = key.removeprefix("base_model.model.").replace(".token_adapter", "").replace(".base_layer", "")
        saved_rows[path.removesuffix(".weight")] = len(tensor)
    embeddings = network.get_input_embeddings()
    head = network.get_output_embeddings()
    paths = {module: path for path, module in network.named_modules()}
    old_size = len(embeddings.weight)
    embeddings_size = saved_rows.get(paths[embeddings], old_size)
    head_size = saved_rows.get(paths[head], len(head.weight))
    if embeddings_size == head_size == old_size:
        return
    if embeddings_size != head_size and embeddings.weight is not head.weight:
        raise ModelError(
            f"{name} has added tokens to only one of its embeddings and its head. Save the adapter again with "
            "save_embedding_layers=True."
        )
    new_size = head_size if embeddings_size == old_size else embeddings_size
    network.resize_token_embeddings(new_size, mean_resizing=False)


def _merged_if_right(network: Any) -> Any:
    """An adapter that merging does not reproduce stays beside the weights."""
    if network.config.is_encoder_decoder:
        return network
    merged = merging.merge_all(second_tree(network, lambda weight: weight))
    last = len(network.get_input_embeddings().weight) - 1
    ids = torch.tensor([[last // 3, last // 2, last]], device=network.device)
    logits = merged(input_ids=ids, use_cache=False).logits
    expected = network(input_ids=ids, use_cache=False).logits
    return merged if readout.agree(logits, expected, "float32") else network
