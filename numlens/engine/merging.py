"""A PEFT adapter, merged into the weights that it adapts: the result is an ordinary network."""

from pathlib import Path
from typing import Any

from peft import PeftConfig, get_peft_model, set_peft_model_state_dict
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors.torch import load_file

from numlens.engine.hub import ADAPTER_WEIGHTS
from numlens.errors import ModelError


def _require_mergeable(name: str, config: Any) -> None:
    if config.is_prompt_learning:
        raise ModelError(f"{name} adds learned tokens to a prompt. NumLens takes adapters of weights, such as LoRA.")


def with_adapter(name: str, network: Any, folder: Path) -> Any:
    """In place. PEFT itself only warns where an adapter's tensors are not those of the network."""
    _require_mergeable(name, config := PeftConfig.from_pretrained(str(folder)))
    config.base_model_name_or_path = None
    tuned = get_peft_model(network, config)
    trained = {path for path, _ in tuned.named_parameters() if ".default" in path}
    report = set_peft_model_state_dict(tuned, load_file(folder / ADAPTER_WEIGHTS))
    if odd := sorted({*report.unexpected_keys} | trained & {*report.missing_keys}):
        raise ModelError(f"{name} does not fit its base model: only one of the two has {odd[0]}.")
    return tuned.merge_and_unload(safe_merge=True)


def merged(name: str, tuned: Any) -> Any:
    """Of a PEFT model whose memory is someone else's. Only the adapted weights are copied."""
    _require_mergeable(name, tuned.active_peft_config)
    for layer in tuned.modules():
        for weight in layer.get_base_layer().parameters() if isinstance(layer, BaseTunerLayer) else ():
            weight.data = weight.data.clone()
    return tuned.merge_and_unload()
