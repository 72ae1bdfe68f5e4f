"""Results as Plotly figures, listed in `__init__.pyi`. Nothing here runs a model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
