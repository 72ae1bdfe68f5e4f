"""Shield NumLens's work from the modes that its caller has put torch in."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


@contextmanager
def plain_torch() -> Iterator[None]:
    """Under `inference_mode` no gradient can be taken, and autocast would change the dtype that a result names."""
    torch = sys.modules.get("torch")
    with ExitStack() as modes:
        # Another thread may be halfway through importing torch. This one has then set no mode.
        if torch and not getattr(torch.__spec__, "_initializing", False):
            if torch.is_inference_mode_enabled():
                modes.enter_context(torch.inference_mode(False))
            for device in ("cpu", "cuda", "mps"):
                if torch.is_autocast_enabled(device):
                    modes.enter_context(torch.autocast(device, enabled=False))
        yield


@cache
def shielded(function: Callable[..., Any]) -> Callable[..., Any]:
    """A public function, run under `plain_torch`. What a result computes later is shielded by its request or job."""
    return plain_torch()(function)
