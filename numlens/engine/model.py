"""A language model, ready for NumLens."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import safetensors.torch
import torch
from torch import Tensor

from numlens.core import cache, scheduler
from numlens.engine import downloads, fingerprints, hardware, hub, multi_gpu, onednn, torch_internals
from numlens.engine.identity import DEFAULT_MODEL, IN_MEMORY, LISTED_MODELS, Identity, hub_name, short_name
from numlens.engine.tokens import Tokenizer
from numlens.engine.traces import Prefix
from numlens.errors import ModelError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.in_memory import UserNetwork
    from numlens.engine.loading import Loaded
    from numlens.engine.passes import PlainPass

T = TypeVar("T")

#: Tokens in a row. Attention is quadratic in its length, so it is no longer than the device needs for full speed.
CPU_ROW = 192
GPU_ROW = 2048
SHORTEST_ROW = 24
_SECONDS_A_TOKEN = 2e-4  # tokenizing and packing, whatever the model's size
_LIVE_TOKENS = 50  # of a usual pair, in both orders
_reordering = threading.Lock()
_HANDED_OUT = (
    "Its network has been handed out and may have hooks or edited weights, so these results are not cached, nor taken "
    "for the plain model's. Load it again for that."
)


def _recent(kept: dict[Hashable, T], size: int, key: Hashable, compute: Callable[[], T]) -> T:
    """A least-recently-used memo. Threads that race compute the same value twice, which is harmless."""
    value = kept.get(key)
    value = compute() if value is None else value
    with _reordering:
        kept.pop(key, None)
        kept[key] = value
        for old in list(kept)[:-size]:
            del kept[old]
    return value


@dataclass
class _Memory:
    """What a model holds once it has run."""

    loaded: "Loaded | None" = None
    #: Tells the work on this copy of the weights from that on any other, once the user can change it.
    mark: str = field(default_factory=lambda: uuid4().hex[:12])
    weights_shared: bool = False  # with the user, through the network or a bridge
    modules_shared: bool = False  # and so are the modules, with their hooks and settings
    prefixes: dict[Hashable, Prefix] = field(default_factory=dict)
    kept: dict[Hashable, Any] = field(default_factory=dict)


class Model:
    """Knows what it is at once, and reads its weights when first run: a cached result needs none."""

    def __init__(
        self,
        checkpoint: hub.Checkpoint,
        device: str,
        dtype: str,
        progress: Progress = silent,
        compact: bool | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.compact_asked = compact
        #: That of the model as it is on disk, whatever has been done to its network.
        self.plain_identity = fingerprints.identity(checkpoint, dtype, device)
        self._progress = progress
        self._memory = _Memory()
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        return f"Model({self.called!r}, device={self.plain_identity.device!r}, dtype={self.plain_identity.dtype!r})"

    def read_weights(self) -> "Loaded":
        with self._loading:
            if self._memory.loaded is None:
                self._progress(f"Loading {self.name}", 0, 1)
                from numlens.engine.loading import load_checkpoint  # transformers takes seconds to import

                plain = self.plain_identity
                self._memory.loaded = load_checkpoint(self.checkpoint, plain.device, plain.dtype, self.compact_asked)
            return self._memory.loaded

    @property
    def identity(self) -> Identity:
        """What results are cached and saved under. A network that the user can change is another model.

        Its revision is then new each time, so that no result is ever found again under it.
        """
        plain = self.plain_identity
        if not self.volatile:
            return plain
        name = f"{plain.name} (changed)" if self.changed and not plain.name.endswith(IN_MEMORY) else plain.name
        fingerprint = self._memory.mark + cache.VOLATILE + plain.fingerprint
        return replace(plain, name=name, revision=cache.VOLATILE + uuid4().hex, fingerprint=fingerprint)

    @identity.setter
    def identity(self, identity: Identity) -> None:
        self.plain_identity = identity

    @property
    def _hooked(self) -> bool:
        """Whether the user's code may run in its passes. torch's global hooks reach every network."""
        return self._memory.modules_shared or torch_internals.has_global_hooks()

    @property
    def changed(self) -> bool:
        """Whether it may have hooks or edited weights, as it may once `network` or a bridge has been handed out."""
        return self._memory.weights_shared or self._hooked

    @property
    def volatile(self) -> bool:
        """Whether the next pass may differ from the last, so that nothing may be kept."""
        return self.changed

    @property
    def notes(self) -> list[str]:
        """What a reader of its results should know."""
        return [_HANDED_OUT] if self.changed else []

    def require_unchanged(self, work: str) -> None:
        if self.changed:
            raise ModelError(
                f"{work} reads {self.name} from disk, without your hooks or edited weights, and its network has been "
                "handed out. Load the model again, or save the edited network with save_pretrained and load that."
            )

    def drop_weights(self) -> None:
        """Let go of the weights and kept passes, whoever still refers to this model. Its next use reads them again."""
        with self._loading:
            vars(self._memory).update(vars(_Memory()))

    @contextmanager
    def request(self, patient: bool = False) -> Iterator[None]:
        """One place in the line for all the passes inside. Nobody in the line waits for the weights to be read."""
        self.read_weights()
        with scheduler.request(patient):
            yield

    @property
    def name(self) -> str:
        return self.plain_identity.name

    @property
    def called(self) -> str:
        """The name that links and scripts give it: its short name, if it has one."""
        return short_name(self.name) or self.name

    @property
    def tapped(self) -> Any:
        """The transformers model, for NumLens's own code, which never changes it. Users take `network`."""
        return self.read_weights().network

    @property
    def network(self) -> Any:
        """The transformers model. Called directly, it behaves as if NumLens had never touched it.

        Change it in any way, and NumLens computes with that. No look could tell every change, so from now on this model
        is `changed`: it runs whole sequences, and uses neither the cache nor saved results. Load it again for those.
        """
        loaded = self._share_weights()
        self._memory.modules_shared = True
        return loaded.network

    def bridge(self) -> Any:
        """A new `TransformerBridge` on the same weights. Its hooks are its own.

        Edits of its weights are shared, so from now on this model is `changed`.
        """
        from numlens.engine.bridge import build

        bridge = build(self.name, self.read_weights())
        self._share_weights()
        return bridge

    def _share_weights(self) -> "Loaded":
        loaded = self.read_weights()
        memory = self._memory
        if not memory.weights_shared:
            memory.weights_shared = True
            memory.prefixes.clear()
            memory.kept.clear()
            onednn.unpack(loaded.network)
        return loaded

    @property
    def tokenizer(self) -> Tokenizer:
        return self.read_weights().tokenizer

    @property
    def passes(self) -> "PlainPass":
        """Hooks get whole sequences, in which positions are what their author takes them for."""
        loaded = self.read_weights()
        return loaded.plain_passes if self._hooked else loaded.passes

    @property
    def layers(self) -> int:
        return self.read_weights().layers

    @property
    def neurons(self) -> int:
        """MLP neurons in each layer; 0 for a model without dense MLPs."""
        return self.read_weights().neurons

    @property
    def heads(self) -> int:
        """Attention heads in each layer; 0 where they cannot be tapped."""
        return self.read_weights().heads

    @property
    def context(self) -> int:
        """The most tokens that the model takes."""
        return self.read_weights().context

    @property
    def compact(self) -> bool:
        """Whether it computes in float32 on weights that are held in 16 bits."""
        return self.read_weights().compact

    @property
    def packed(self) -> bool:
        """False if it runs whole sequences: it may be hooked, or its architecture cannot be packed."""
        from numlens.engine.passes import PackedPass

        return isinstance(self.passes, PackedPass)

    @cached_property
    def row_tokens(self) -> int:
        """About how many tokens a pass takes. It is shorter for a while after the device runs out of memory."""
        return self.fitting_row()

    def fitting_row(self) -> int:
        """On a GPU, the row that takes half the free memory when its gradient is needed too."""
        device = self.plain_identity.device
        if not device.startswith("cuda"):
            return CPU_ROW
        table = self.tapped.get_input_embeddings().weight
        vocabulary, width = table.shape
        neurons = self.neurons or 4 * width
        activation_bytes = self.layers * (12 * width + 3 * neurons) * table.element_size()
        logit_bytes = 3 * vocabulary * torch.float32.itemsize  # the logits, a copy and their gradient
        tokens = hardware.free_memory(device) / 2 / (activation_bytes + logit_bytes)
        return int(min(GPU_ROW, max(SHORTEST_ROW, tokens)))

    @cached_property
    def _passes_kept(self) -> int:
        """One for each visitor in a full line, or as many as a tenth of the free memory holds."""
        table = self.tapped.get_input_embeddings().weight
        vectors = _LIVE_TOKENS * self.layers * 3  # residuals, keys and values
        pass_bytes = vectors * table.shape[1] * table.element_size()
        fitting = hardware.free_memory(self.plain_identity.device) / 10 / pass_bytes
        return int(min(scheduler.QUEUE, max(6, fitting)))

    def seconds_for(self, tokens: float) -> float:
        """Roughly how long so many tokens take, in long rows."""
        rate = hardware.multiply_rate(self.plain_identity.device, self.plain_identity.dtype)
        return tokens * (2 * self.checkpoint.parameters / rate + _SECONDS_A_TOKEN)

    def tensor(self, values: Any) -> Tensor:
        """Numbers as a float32 tensor on the model's device."""
        return torch.as_tensor(values, dtype=torch.float32, device=self.plain_identity.device)

    def embeddings(self, ids: Any) -> Tensor:
        """The input embeddings of tokens, in float32. No block is run."""
        return self.tapped.get_input_embeddings()(torch.as_tensor(ids, device=self.plain_identity.device)).float()

    def prefix(self, ids: Sequence[int]) -> Prefix:
        """A prefix with its keys and values, kept in memory for the last few prompts and on disk for all."""
        if self.volatile:
            return self.passes.prefix(ids)
        return _recent(self._memory.prefixes, 3, tuple(ids), lambda: self._stored_prefix(tuple(ids)))

    def keep(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep the last few live passes in memory, for as long as the model lives."""
        return compute() if self.volatile else _recent(self._memory.kept, self._passes_kept, key, compute)

    def _stored_prefix(self, ids: tuple[int, ...]) -> Prefix:
        if not (self.packed and ids):
            return Prefix(ids)
        key = cache.key("prefix", self.identity, ids)
        stored = cache.decoded(key, safetensors.torch.load)
        if stored is None:
            prefix = self.passes.prefix(ids)
            parts = {}
            for layer, (keys, values) in prefix.memory.items():
                parts[f"{layer}.0"] = keys.to("cpu", copy=True).contiguous()
                parts[f"{layer}.1"] = values.to("cpu", copy=True).contiguous()
            cache.put(key, safetensors.torch.save(parts))
            return prefix
        parts = {name: part.to(self.plain_identity.device) for name, part in stored.items()}
        return Prefix(ids, {layer: (parts[f"{layer}.0"], parts[f"{layer}.1"]) for layer in range(self.layers)})


class _InMemory(Model):
    """Its weights are the user's, who can write to them unseen. So none of its results is cached."""

    def __init__(self, source: "UserNetwork") -> None:
        super().__init__(source.checkpoint, source.device, source.dtype)
        self._source = source
        self._switches: list[object] = []

    def read_weights(self) -> "Loaded":
        with self._loading:
            switches = self._source.switches()
            if self._memory.loaded is None or switches != self._switches:
                self._memory.loaded, hooked = self._source.read()
                self._memory.modules_shared = hooked
                self._switches = switches
            return self._memory.loaded

    @property
    def volatile(self) -> bool:
        return True

    def require_unchanged(self, work: str) -> None:
        raise ModelError(f"{work} reads a model from disk. Save {self.name} with save_pretrained, and load that.")


def _require_causal(name: str, folder: Path) -> None:
    from transformers import AutoConfig

    from numlens.engine import loading

    with loading.explained(name, "cpu"):
        loading.require_causal(name, AutoConfig.from_pretrained(folder, trust_remote_code=False))


def load(
    name: str | PathLike[str] | torch.nn.Module = DEFAULT_MODEL,
    *,
    revision: str | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    lazy: bool = False,
    compact: bool | None = None,
    progress: Progress = silent,
) -> Model:
    """Load a causal language model by short name, by hub name or from a folder, downloading it if need be.

    The default is SmolLM3-3B, whose short name is "smollm3"; "smollm2" needs less memory. A `revision`, or
    "NAME@REVISION", is a branch, tag or commit. A PEFT adapter is put on its base model. A `TransformerBridge`, or
    a transformers model with its `tokenizer`, lends its weights where they are, and is otherwise left alone.

    The device is CUDA where the model fits it, and the dtype bfloat16 where the hardware has it. With `lazy`, weights
    are read only when a result is not in the cache. With `compact`, float32 on a CPU leaves weights that were published
    in 16 bits as they are: the same results in half the memory. That is the default for the shipped models, and where
    memory is short.
    """
    if not isinstance(name, str | PathLike):
        from numlens.engine.in_memory import UserNetwork

        if revision is not None:
            raise ModelError("A model in memory has no revisions. Give its hub name, or leave out the revision.")
        in_memory = _InMemory(UserNetwork(name, tokenizer, device, dtype, compact))
        in_memory.read_weights()
        return in_memory
    if tokenizer is not None:
        raise ModelError("A model that is loaded by name brings its own tokenizer. Leave that out, or give a network.")
    if revision is not None and "@" in str(name):
        raise ModelError(f"{name} names its revision already. Give it once.")
    called = str(name) if revision is None else f"{str(name).strip()}@{revision}"
    name = hub_name(called)
    if compact is None and short_name(called):
        compact = True

    def device_and_dtype(parameters: float, narrow: bool) -> tuple[str, str]:
        chosen = hardware.choose_device_for(name, parameters, device, dtype, narrow, multi_gpu.room)
        return chosen, hardware.choose_dtype(chosen, dtype)

    checkpoint = hub.find(name)
    if checkpoint is None:
        # Refuse before the download, not after it. All the listed ones were published in 16 bits.
        parameters = 1e9 * LISTED_MODELS.get(name.partition("@")[0], 0)
        narrow = compact is not False
        planned_device, planned_dtype = device_and_dtype(parameters, narrow)
        if parameters:
            least = "bfloat16" if planned_device == "cpu" and narrow else planned_dtype
            multi_gpu.spare_gpus(name, parameters, planned_device, least)
        checkpoint = downloads.fetch(name, progress, check=_require_causal)
    device, dtype = device_and_dtype(checkpoint.parameters, bool(checkpoint.stored_in) and compact is not False)
    model = Model(checkpoint, device, dtype, progress, compact)
    if not lazy:
        model.read_weights()
    return model
