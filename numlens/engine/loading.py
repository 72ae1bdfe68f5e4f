"""Read a checkpoint into a frozen, tapped network, and check that the fast pass is right for it."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, modeling_utils
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING

from numlens.engine import hardware, onednn, readout, spreading, taps, tiles
from numlens.engine.hub import Checkpoint
from numlens.engine.passes import PackedPass, PlainPass
from numlens.engine.tokens import Tokenizer
from numlens.engine.traces import Edit, NotFinite, Variant, require_finite
from numlens.engine.tree import Tree
from numlens.errors import ModelError
from numlens.store import memory

_patching = threading.Lock()


@dataclass(frozen=True)
class Loaded:
    network: Any
    tokenizer: Tokenizer
    passes: PlainPass  # the fastest that is right
    plain_passes: PlainPass
    layers: int
    neurons: int  # a layer; 0 where the blocks have no dense MLP
    heads: int  # a layer; 0 where some block has no attention that can be tapped
    context: int  # the most tokens that the model takes
    compact: bool  # it computes in float32 on 16-bit weights
    source_tokenizer: Any  # as transformers gives it


@contextmanager
def _direct_reads() -> Iterator[None]:
    """Have transformers read tensors one by one, as it does on Windows, and not map the file.

    A mapped file stays resident until the last tensor is converted: 3 GB more at the peak, for the default model.
    Weights on several devices get no hooks of Accelerate's, which would leave activations on all of them.
    """
    with _patching:
        mapping, dispatch = modeling_utils.safe_open, modeling_utils.accelerate_dispatch
        modeling_utils.accelerate_dispatch = lambda *_, **__: None
        modeling_utils.safe_open = lambda *args, **kwargs: mapping(*args, **kwargs | {"backend": "pread"})
        try:
            yield
        finally:
            modeling_utils.safe_open, modeling_utils.accelerate_dispatch = mapping, dispatch


@contextmanager
def explained(name: str, device: str) -> Iterator[None]:
    """Read a model's files quietly, and turn any failure into one message."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # transformers and safetensors raise many types for a bad checkpoint
        if memory.exhausted(error):
            raise ModelError(f"Too little memory to load {name} on {device}. Choose a smaller model.") from error
        raise ModelError(f"{name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error


def read_network(
    loader: Any, checkpoint: Checkpoint, device: str, dtype: str, elsewhere: dict[str, str] | None = None
) -> tuple[Any, bool]:
    """The frozen network, and whether the checkpoint had all its weights.

    Each tensor goes from its file to the device, or to the one that `elsewhere` gives its module.
    """
    checkpoint.require_same_weights()
    places = {module: torch.device(place) for module, place in ({"": device} | (elsewhere or {})).items()}
    with _direct_reads():
        network, report = loader.from_pretrained(
            str(checkpoint.folder),
            dtype=getattr(torch, dtype),
            device_map=None if device == "cpu" and not elsewhere else places,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if checkpoint.adapter:
        from numlens.engine.merging import with_adapter

        network = with_adapter(checkpoint.name, network, checkpoint.adapter)
    onednn.accelerate(network.eval().requires_grad_(False))
    spreading.connect(network)
    return network, not report["missing_keys"]


def _weights_dtype(checkpoint: Checkpoint, device: str, dtype: str, compact: bool | None) -> str:
    """float32 on a CPU can leave 16-bit weights as they are. Unless told, it does where they would not fit widened."""
    if (device, dtype) != ("cpu", "float32") or checkpoint.stored_in is None:
        return dtype
    if compact is None:
        compact = not hardware.fits(checkpoint.parameters, device, dtype)
    return checkpoint.stored_in if compact else dtype


def load_checkpoint(checkpoint: Checkpoint, device: str, dtype: str, compact: bool | None = None) -> Loaded:
    name, folder = checkpoint.name, str(checkpoint.folder)
    held_in = _weights_dtype(checkpoint, device, dtype, compact)
    compact = held_in != dtype
    prepack = onednn.prepacks(device, dtype) and not compact
    spare = spreading.spare_gpus(name, checkpoint.parameters, device, held_in)
    # A folder may be saved into while its model is open. A download's files never change.
    in_file = checkpoint.stored_in == dtype and not (checkpoint.adapter or checkpoint.local)
    if prepack and not in_file:
        hardware.require_memory(f"with NUMLENS_PREPACK=on, {name}", 2 * checkpoint.parameters, device, dtype)
    with explained(name, device):
        require_causal(name, config := AutoConfig.from_pretrained(folder, trust_remote_code=False))
        own_words = checkpoint.adapter and (checkpoint.adapter / "tokenizer.json").exists()
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.adapter if own_words else folder, trust_remote_code=False)
        elsewhere = spreading.placement(name, _skeleton(config), device, held_in, spare) if spare else None
        network, whole = read_network(AutoModelForCausalLM, checkpoint, device, held_in, elsewhere)
    if not whole:
        raise ModelError(f"{name} lacks weights that a causal language model needs. Choose another model.")
    if prepack:
        if in_file:
            _leave_in_files(network, checkpoint.files)
        onednn.accelerate(network, prepack=True)
    return tapped(name, network, tokenizer, dtype, compact)


def _leave_in_files(network: Any, files: Sequence[Path]) -> None:
    """Swap linear weights for private maps of their files, which the system can drop and read again.

    Beside packed weights, only gradients read them. An edit copies the pages that it writes to.
    """
    linear = {module.weight for module in network.modules() if type(module) is torch.nn.Linear}
    weights = {name: weight for name, weight in network.named_parameters(remove_duplicate=False) if weight in linear}
    for file in files:
        with safe_open(file, "pt") as stored:
            for name in weights.keys() & stored.keys():
                if torch.equal(mapped := stored.get_tensor(name), weights[name]):  # transformers may have converted it
                    weights[name].data = mapped


def _skeleton(config: Any) -> Any:
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config, trust_remote_code=False)


def require_causal(name: str, config: Any) -> None:
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise ModelError(f"{name} is a {config.model_type} model, not a causal language model. Choose another.")


def tapped(name: str, network: Any, tokenizer: Any, dtype: str, compact: bool) -> Loaded:
    """Make a frozen network NumLens's own, in place."""
    if not tokenizer.is_fast or len(tokenizer("12 cm", add_special_tokens=False)["input_ids"]) < 2:
        raise ModelError(f"{name} has no usable tokenizer. Save its tokenizer.json beside the weights.")
    if compact:
        tiles.widen(network)
    layers, neurons, heads = taps.install(network)
    words = Tokenizer(tokenizer)
    passes = _checked_passes(name, network, dtype, layers, words.encode("Is 12 cm more than 3 m?")[0][:6])
    context = getattr(network.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
    plain = PlainPass(network, layers)
    return Loaded(network, words, passes, plain, layers, neurons, heads, context, compact, tokenizer)


def _checked_passes(name: str, network: Any, dtype: str, layers: int, ids: list[int]) -> PlainPass:
    """The packed pass if it reproduces the model's own output on a small tree, also when resumed, else the plain one.

    A pass cannot resume where a block takes something from an earlier one, such as its keys and values.
    """
    fork = [*ids[:-1], ids[1]]
    expected, forked = network(input_ids=torch.tensor([ids, fork], device=network.device)).logits.float()
    require_finite(expected.amax(1), getattr(torch, dtype))
    tolerance = (1e-3 if dtype == "float32" else 0.05) * expected.abs().max()
    if (expected[:-1] - forked[:-1]).abs().max() > tolerance:
        raise ModelError(f"{name} reads ahead in its input, so it is not a causal language model. Choose another.")

    def reproduces(passes: PlainPass) -> bool:
        tree = Tree()
        tree.add([ids[2], *ids[:3]])  # a branch that the checked one must not see
        path = tree.add(ids[2:])
        trace = passes.run(passes.prefix(ids[:2]), tree)
        (resumed,) = passes.rerun([Variant(trace, [Edit(layers - 1, path[0], torch.clone)], path)])
        rows = torch.cat([trace.final[path], resumed[layers]])
        found = readout.logits(network, rows, [[0]] * len(rows))
        return bool((found - expected[2:].repeat(2, 1)).abs().max() <= tolerance)

    for kind in [PackedPass] * taps.tap_attention(network) + [PlainPass]:
        try:
            if reproduces(passes := kind(network, layers)):
                return passes
        except (RuntimeError, TypeError, ValueError, LookupError, AttributeError, NotFinite):
            continue
    raise ModelError(f"The logit lens does not reproduce the output of {name}. Choose another architecture.")
