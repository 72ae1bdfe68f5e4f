"""Read a checkpoint into a frozen, tapped network, and check that the fast pass is right for it."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer

from numlens.core import memory
from numlens.core.modes import plain_torch
from numlens.engine import hardware, multi_gpu, onednn, readout, taps, tiles, transformers_internals
from numlens.engine.hub import Checkpoint, overlooked_index
from numlens.engine.passes import PackedPass, PlainPass
from numlens.engine.tokens import Tokenizer
from numlens.engine.traces import NodeEdit, NotFinite, Variant, require_finite
from numlens.engine.tree import Tree
from numlens.errors import ModelError

#: Weights that play no part in the logits of a text: other senses, and heads for values or for tokens further ahead.
_BESIDE_THE_TEXT = re.compile(
    r"vision|visual|audio|multi_?modal|mm_projector|(^|\.)(mtp|v_head|value_head)[._]|inv_freq"
)
_PROBE = "Is 12 cm more than 3 m?"
#: The tokens of the packed pass's first check, and of its second.
_SHORT_PROBE = 6
_LONG_PROBE = 48
#: The tests cover these, so they are spared the second check.
_SHIPPED_ARCHITECTURES = ("llama", "smollm3")
#: A model that must be kept to fewer tokens than this in order to be packed runs whole sequences instead.
_USUAL_CONTEXT = 4096


@dataclass(frozen=True)
class Loaded:
    network: Any
    tokenizer: Tokenizer
    passes: PlainPass  # the fastest that is right
    plain_passes: PlainPass
    layout: taps.Layout
    context: int  # the most tokens that the model takes
    compact: bool  # it computes in float32 on 16-bit weights
    source_tokenizer: Any  # as transformers gives it

    @property
    def layers(self) -> int:
        return len(self.layout.neurons)

    @property
    def neurons(self) -> int:
        return max(self.layout.neurons)

    @property
    def heads(self) -> int:
        return max(self.layout.heads)


@contextmanager
def explained(name: str, device: str) -> Iterator[None]:
    """Read a model's files quietly, and turn any failure into one message."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with plain_torch():
            yield
    except ModelError:
        raise
    except Exception as error:  # transformers and safetensors raise many types for a bad checkpoint
        if memory.exhausted(error):
            raise ModelError(f"Too little memory to load {name} on {device}. Choose a smaller model.") from error
        raise ModelError(f"{name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error


def read_network(
    loader: Any,
    checkpoint: Checkpoint,
    device: str,
    dtype: str,
    elsewhere: dict[str, str] | None = None,
    mapped: bool = False,
) -> tuple[Any, bool]:
    """The frozen network, and whether the checkpoint had all its weights.

    Each tensor goes from its file to the device, or to the one that `elsewhere` gives its module. With `mapped`, the
    tensors are private maps of their files instead.
    """
    checkpoint.require_same_weights()
    places = {module: torch.device(place) for module, place in ({"": device} | (elsewhere or {})).items()}
    with transformers_internals.direct_reads(mapped):
        network, report = loader.from_pretrained(
            str(checkpoint.folder),
            dtype=getattr(torch, dtype),
            device_map=None if device == "cpu" and not elsewhere else places,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,
            output_loading_info=True,
            **choice_of_files(checkpoint),
        )
    _require_all_used(checkpoint.name, network, report["unexpected_keys"])
    if checkpoint.adapter:
        from numlens.engine.adapting import with_adapter

        network = with_adapter(checkpoint.name, network, checkpoint.adapter)
    onednn.accelerate(network.eval().requires_grad_(False))
    multi_gpu.connect(network)
    return network, not report["missing_keys"]


def choice_of_files(checkpoint: Checkpoint) -> dict[str, Any]:
    """What `from_pretrained` needs in order to load the checkpoint's own files."""
    index = overlooked_index(checkpoint)
    if index is None:
        return {}
    config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    config.transformers_weights = index
    return {"config": config}


def _require_all_used(name: str, network: Any, unexpected: Iterable[str]) -> None:
    """transformers drops weights that it has no place for, and the rest then computes something else."""
    unused = sorted(key for key in unexpected if not _BESIDE_THE_TEXT.search(key))
    if not unused:
        return
    if getattr(network.config, "auto_map", None):
        cause = "Its config.json names code of its own (auto_map), which NumLens does not run."
    else:
        cause = "Its config.json does not describe its weights: check the architecture and the number of layers."
    raise ModelError(
        f"{name} has weights that {type(network).__name__} would leave unused, such as {unused[0]} "
        f"({len(unused):,} in all). {cause}"
    )


def _weights_dtype(checkpoint: Checkpoint, device: str, dtype: str, compact: bool | None) -> str:
    """float32 on a CPU can leave 16-bit weights as they are. Unless told, it does where they would not fit widened."""
    if (device, dtype) != ("cpu", "float32") or checkpoint.stored_in is None:
        return dtype
    if compact is None:
        compact = not hardware.fits(checkpoint.parameters, device, dtype)
    return checkpoint.stored_in if compact else dtype


@plain_torch()
def load_checkpoint(checkpoint: Checkpoint, device: str, dtype: str, compact: bool | None = None) -> Loaded:
    name = checkpoint.name
    folder = str(checkpoint.folder)
    held_in = _weights_dtype(checkpoint, device, dtype, compact)
    compact = held_in != dtype
    spare = multi_gpu.spare_gpus(name, checkpoint.parameters, device, held_in)
    prepack = onednn.can_prepack(device, dtype) and _can_stay_in_files(checkpoint, dtype)
    with explained(name, device):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        require_causal(name, config)
        tokenizer = AutoTokenizer.from_pretrained(_tokenizer_folder(checkpoint), trust_remote_code=False)
        elsewhere = multi_gpu.placement(name, _skeleton(config), device, held_in, spare) if spare else None
        network, has_all_weights = read_network(
            AutoModelForCausalLM, checkpoint, device, held_in, elsewhere, mapped=prepack
        )
    if not has_all_weights:
        raise ModelError(f"{name} lacks weights that a causal language model needs. Choose another model.")
    if prepack:
        onednn.prepack(network, checkpoint.files)
    if device == "cpu":
        memory.keep_freed_blocks()
    return tapped(name, network, tokenizer, dtype, compact)


def _tokenizer_folder(checkpoint: Checkpoint) -> str:
    """An adapter may bring a tokenizer of its own."""
    if checkpoint.adapter and (checkpoint.adapter / "tokenizer.json").exists():
        return str(checkpoint.adapter)
    return str(checkpoint.folder)


def _can_stay_in_files(checkpoint: Checkpoint, dtype: str) -> bool:
    """A download's files never change, but a folder may be saved into while its model is open."""
    return checkpoint.stored_in == dtype and not checkpoint.adapter and not checkpoint.local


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
    layout = taps.install(network)
    wrapped_tokenizer = Tokenizer(tokenizer)
    layers = len(layout.neurons)
    config = network.config.get_text_config()
    context = getattr(config, "max_position_embeddings", None) or sys.maxsize
    packable = min(context, _packable_tokens(config))
    can_pack = taps.tap_attention(network) and packable >= min(context, _USUAL_CONTEXT)
    passes = _checked_passes(name, network, dtype, layers, wrapped_tokenizer.encode(_PROBE)[0][:_SHORT_PROBE], can_pack)
    plain = PlainPass(network, layers)
    if isinstance(passes, PackedPass) and config.model_type not in _SHIPPED_ARCHITECTURES:
        ids = wrapped_tokenizer.encode(_PROBE * _LONG_PROBE)[0][: min(_LONG_PROBE, context)]
        expected = network(input_ids=torch.tensor([ids], device=network.device), use_cache=False).logits[0].float()
        if not _reproduces(passes, ids, expected, dtype):
            passes = plain
    if isinstance(passes, PackedPass):
        context = packable
    return Loaded(network, wrapped_tokenizer, passes, plain, layout, context, compact, tokenizer)


def _packable_tokens(config: Any) -> int:
    """Past some length, LongRoPE and Llama 4's temperature go by the length of a row, and not by its positions."""
    if getattr(config, "attn_temperature_tuning", False):
        return int(config.floor_scale) - 1
    rope = getattr(config, "rope_parameters", None) or {}
    return int(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else sys.maxsize


def _checked_passes(name: str, network: Any, dtype: str, layers: int, ids: list[int], can_pack: bool) -> PlainPass:
    """The packed pass if it reproduces the model's own output, and else the plain one."""
    fork = [*ids[:-1], ids[1]]
    both = torch.tensor([ids, fork], device=network.device)
    expected, forked = network(input_ids=both, use_cache=False).logits.float()
    require_finite(expected.amax(1), getattr(torch, dtype))
    if not readout.agree(forked[:-1], expected[:-1], dtype):
        raise ModelError(f"{name} reads ahead in its input, so it is not a causal language model. Choose another.")
    kinds = [PackedPass, PlainPass] if can_pack else [PlainPass]
    for kind in kinds:
        passes = kind(network, layers)
        if _reproduces(passes, ids, expected, dtype):
            return passes
    raise ModelError(f"The logit lens does not reproduce the output of {name}. Choose another architecture.")


def _reproduces(passes: PlainPass, ids: list[int], expected: Tensor, dtype: str) -> bool:
    """Whether the passes give the expected logits on a small tree after a prefix, also when resumed.

    A pass cannot resume where a block takes something from an earlier one, such as its keys and values.
    """
    start = len(ids) // 3
    tree = Tree()
    tree.add([ids[start], *ids[:3]])  # a branch that the checked one must not see
    path = tree.add(ids[start:])
    try:
        trace = passes.run(passes.prefix(ids[:start]), tree)
        (resumed,) = passes.rerun([Variant(trace, [NodeEdit(passes.depth - 1, path[0], torch.clone)], path)])
        rows = torch.cat([trace.final[path], resumed[passes.depth]])
        logits = readout.logits(passes.network, rows, [[0]] * len(rows))
    except (RuntimeError, TypeError, ValueError, LookupError, AttributeError, NotFinite):
        return False
    return readout.agree(logits, expected[start:].repeat(2, 1), dtype)
