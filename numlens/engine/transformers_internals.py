"""All that NumLens needs of transformers and that transformers has no public interface for.

Any release can change these, so pyproject.toml admits only the tested one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import modeling_utils

_patching = threading.Lock()


@contextmanager
def direct_reads(mapped: bool = False) -> Iterator[None]:
    """Have transformers read tensors one by one, as it does on Windows, unless they are to stay `mapped`.

    A mapped file stays resident until the last tensor is converted: 3 GB more at the peak, for the default model.
    Weights on several devices get no hooks of Accelerate's, which would leave activations on all of them.
    """
    with _patching:
        safe_open = modeling_utils.safe_open
        dispatch = modeling_utils.accelerate_dispatch
        backend = "mmap" if mapped else "pread"
        modeling_utils.safe_open = lambda *args, **kwargs: safe_open(*args, **kwargs | {"backend": backend})
        modeling_utils.accelerate_dispatch = lambda *_, **__: None
        try:
            yield
        finally:
            modeling_utils.safe_open = safe_open
            modeling_utils.accelerate_dispatch = dispatch


def attention_kind(network: Any) -> str:
    """Such as "sdpa" or "eager"."""
    return str(network.config._attn_implementation)


def force_attention_kind(network: Any, kind: str) -> None:
    """The public `set_attn_implementation` leaves an architecture as it is unless it knows that one to follow."""
    network.config._attn_implementation = kind


def forget_adapters(network: Any) -> None:
    """For a network whose adapters have been merged into its weights."""
    vars(network).pop("peft_config", None)
    network._hf_peft_config_loaded = False


def only_records(hook: object) -> bool:
    """transformers leaves hooks behind when it is asked for hidden states. They change nothing."""
    return getattr(hook, "__module__", None) == "transformers.utils.output_capturing"
