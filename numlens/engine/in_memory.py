"""A network or TransformerLens bridge that the user holds. NumLens taps a second tree over its weights."""

import hashlib
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from numlens.engine import hardware, merging, onednn, torch_internals, transformers_internals
from numlens.engine.hub import Checkpoint
from numlens.engine.identity import IN_MEMORY
from numlens.engine.loading import Loaded, explained, require_causal, tapped
from numlens.engine.module_copies import second_tree
from numlens.errors import ModelError


class UserNetwork:
    """What the user gave to `load`, checked, with the device and dtype that it will run in."""

    def __init__(self, given: Any, tokenizer: Any, device: str | None, dtype: str | None, compact: bool | None) -> None:
        self._bridge = given if isinstance(given, nn.Module) and hasattr(given, "run_with_hooks") else None
        held = given if self._bridge is None else getattr(given, "original_model", given)
        plain = held.get_base_model() if hasattr(held, "active_peft_config") else held
        if not isinstance(plain, PreTrainedModel):
            raise ModelError(
                "Give a model's name or folder, a transformers model with its tokenizer, or a TransformerBridge of "
                f"one, not {type(given).__name__}."
            )
        self.name = name = f"{plain.name_or_path or type(plain).__name__}{IN_MEMORY}"
        require_causal(name, plain.config)
        for config in getattr(held, "peft_config", {}).values():
            merging.require_plain_adapter(name, config)
        self._network: Any = plain
        self._adapted = [layer for _, layer in merging.adapted_layers(plain)]
        if plain.get_output_embeddings() is None:
            raise ModelError(f"{name} has no language-model head. Load it with AutoModelForCausalLM.")
        weights = list(plain.parameters())
        if getattr(plain, "is_quantized", False) or {weight.device for weight in weights} != {weights[0].device}:
            raise ModelError(f"{name} is quantised, or on several devices. Give numlens.load its name or folder.")
        if tokenizer is None and self._bridge is not None:
            tokenizer = _as_published(self._bridge.tokenizer)
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise ModelError(f"{name} needs its transformers tokenizer: numlens.load(network, tokenizer=tokenizer).")

        # Norms in float32 beside narrower matrices are a compact model's.
        computes_in = next((weight for weight in weights if weight.ndim == 1), weights[0]).dtype
        self.device = hardware.choose_device(device or str(weights[0].device).replace("mps:0", "mps"))
        self.dtype = hardware.choose_dtype(self.device, dtype or str(computes_in).removeprefix("torch."))
        narrow = any(weight.itemsize == 2 for weight in weights)
        may_stay_narrow = compact is not False and not self._adapted  # some adapters read their layer's weight
        self._compact = narrow and (self.device, self.dtype) == ("cpu", "float32") and may_stay_narrow

        folder = Path(tempfile.mkdtemp(prefix="numlens-"))  # all of a checkpoint but its weights
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with explained(name, self.device):
            (folder / "config.json").write_text(plain.config.to_json_string())
            tokenizer.save_pretrained(folder)
            fingerprint = _fingerprint(weights)
        count = sum(weight.numel() for weight in weights)
        self.checkpoint = Checkpoint(name, folder, fingerprint[:12], fingerprint, count)

    def switches(self) -> list[object]:
        """Which of its adapters are on, and how. What `read` gave holds for as long as these do."""
        return [merging.switches(layer) for layer in self._adapted]

    def read(self) -> tuple[Loaded, bool]:
        """The tapped copy, and whether the user's code runs in it. A network's hooks come along, but no bridge's."""
        with explained(self.name, self.device), torch.inference_mode(False):
            network = second_tree(self._network, _frozen, unwrap=self._bridge is not None)
            network = network.to(self.device).eval().requires_grad_(False)
            if not self._compact:
                _cast(network, getattr(torch, self.dtype))
            onednn.accelerate(network)
            transformers_internals.force_attention_kind(network, _tappable(network))
            tables = [table for module in network.modules() for table in torch_internals.hook_tables(module)]
            hooks = [dict(table) for table in tables]
            for table in tables:
                table.clear()
            tokenizer = AutoTokenizer.from_pretrained(self.checkpoint.folder, trust_remote_code=False)
            loaded = tapped(self.name, network, tokenizer, self.dtype, self._compact)
            if self._bridge is not None:
                self._require_same_output(loaded)
                return loaded, False
        for table, saved in zip(tables, hooks, strict=True):
            table.update(saved)
        all_hooks = [hook for saved in hooks for hook in saved.values()]
        return loaded, not all(map(transformers_internals.only_records, all_hooks))

    @torch.no_grad()
    def _require_same_output(self, loaded: Loaded) -> None:
        bridge: Any = self._bridge
        ids = torch.tensor([loaded.tokenizer.encode("Is 12 cm more than 3 m?")[0]])
        training = bridge.training
        try:
            theirs = bridge.eval()(ids.to(bridge.cfg.device))
        finally:
            bridge.train(training)
        ours = loaded.network(ids.to(self.device)).logits
        exact = theirs.dtype == ours.dtype == torch.float32
        theirs, ours = (logits.float().log_softmax(-1).cpu() for logits in (theirs, ours))
        if (theirs - ours).abs().max() > (1e-3 if exact else 0.05) * theirs.abs().max():
            raise ModelError(
                "This bridge's output is not that of its transformers weights: it has hooks, or compatibility mode "
                "has processed them. Call reset_hooks(), or boot it again without that mode."
            )


def _frozen(weight: nn.Parameter) -> nn.Parameter:
    """No gradient can pass a tensor that was made under `inference_mode`, so such a one is copied."""
    values = weight.detach().as_subclass(Tensor)
    return nn.Parameter(values.clone() if values.is_inference() else values, requires_grad=False)


def _cast(network: Any, dtype: torch.dtype) -> None:
    """An adapter's own weights are never narrowed."""
    adapters = set()
    for _, layer in merging.adapted_layers(network):
        if hasattr(layer, "base_layer"):
            base = list(layer.base_layer.parameters())
            adapters |= {*layer.parameters()} - {*base}
            if layer.merged and layer.disable_adapters:  # its next call takes the update out of the weights
                for weight in base:
                    weight.data = weight.data.clone()
    for weight in network.parameters():
        weight.data = weight.data.to(torch.promote_types(dtype, weight.dtype) if weight in adapters else dtype)


def _tappable(network: Any) -> str:
    kind = transformers_internals.attention_kind(network).removeprefix("numlens_")
    return kind if kind in ("sdpa", "eager") else "sdpa"


def _as_published(tokenizer: Any) -> Any:
    """TransformerLens has made it add a BOS, which the model may never have been given."""
    with suppress(OSError, ValueError, AttributeError):
        published = AutoTokenizer.from_pretrained(tokenizer.name_or_path, local_files_only=True)
        if len(published) == len(tokenizer):
            return published
    return tokenizer


def _fingerprint(weights: list[nn.Parameter]) -> str:
    """Of every byte: a network in memory often differs from its checkpoint in a few weights alone."""
    digest = hashlib.sha256()
    for weight in weights:
        digest.update(_frozen(weight).cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
