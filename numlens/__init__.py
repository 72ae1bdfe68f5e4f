"""NumLens: a microscope for how language models handle numbers.

    model = numlens.load()
    result = numlens.compare(model, "110 cm", "1.2 m", shift={"unit": 2})
    result.margin, result.lens, result.neurons, result.edited

The public names are listed in `__init__.pyi`. Each is imported on first use, so `import numlens` loads no torch.
"""

import os
from types import FunctionType

import lazy_loader

from numlens.core import modes

# Kernels from the hub are code that nobody here has checked. transformers reads this once, as it is imported.
os.environ.setdefault("USE_HUB_KERNELS", "NO")

_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = _import_name(name)
    return modes.shielded(value) if isinstance(value, FunctionType) else value
