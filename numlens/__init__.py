"""NumLens: a microscope for how language models handle numbers.

    model = numlens.load()
    result = numlens.compare(model, "110 cm", "1.2 m", shift={"unit": 2})
    result.margin, result.lens, result.neurons, result.edited

The public names are listed in `__init__.pyi`. Each is imported on first use, so `import numlens` loads no torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
