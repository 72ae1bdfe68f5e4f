"""NumLens: a microscope for how language models handle numbers.

    model = numlens.load()
    result = numlens.compare(model, "110 cm", "1.2 m", shift={"unit": 2})
    result.margin, result.lens, result.neurons, result.edited

Names are imported on first use, so `import numlens` loads no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from numlens.errors import Cancelled, InputError, ModelError, NumLensError, StoredFileError

if TYPE_CHECKING:
    from numlens.comparison.behaviour import Behaviour
    from numlens.comparison.compare import Comparison, compare
    from numlens.comparison.parts import margin_parts
    from numlens.comparison.prompts import Prompt
    from numlens.comparison.response import response_curve
    from numlens.comparison.study import Study, list_studies
    from numlens.comparison.stumping import stump
    from numlens.comparison.surrogates import surrogates
    from numlens.comparison.sweeps import sweep
    from numlens.engine.identity import DEFAULT_MODEL
    from numlens.engine.model import Model, load
    from numlens.neurons.atlas import Atlas
    from numlens.preparation import prepare
    from numlens.quantities import read_pair
    from numlens.quantities.generate import Recipe
    from numlens.quantities.tables import read_pairs_file, read_pairs_text
    from numlens.subspaces.dials import measure_dials
    from numlens.subspaces.evaluation import evaluate_subspaces
    from numlens.subspaces.stored import Subspaces

_HOMES = {
    "Atlas": "neurons.atlas",
    "Behaviour": "comparison.behaviour",
    "Comparison": "comparison.compare",
    "DEFAULT_MODEL": "engine.identity",
    "Model": "engine.model",
    "Prompt": "comparison.prompts",
    "Recipe": "quantities.generate",
    "Study": "comparison.study",
    "Subspaces": "subspaces.stored",
    "compare": "comparison.compare",
    "evaluate_subspaces": "subspaces.evaluation",
    "list_studies": "comparison.study",
    "load": "engine.model",
    "margin_parts": "comparison.parts",
    "measure_dials": "subspaces.dials",
    "prepare": "preparation",
    "read_pair": "quantities",
    "read_pairs_file": "quantities.tables",
    "read_pairs_text": "quantities.tables",
    "response_curve": "comparison.response",
    "stump": "comparison.stumping",
    "surrogates": "comparison.surrogates",
    "sweep": "comparison.sweeps",
}

__all__ = [
    "DEFAULT_MODEL",
    "Atlas",
    "Behaviour",
    "Cancelled",
    "Comparison",
    "InputError",
    "Model",
    "ModelError",
    "NumLensError",
    "Prompt",
    "Recipe",
    "StoredFileError",
    "Study",
    "Subspaces",
    "compare",
    "evaluate_subspaces",
    "list_studies",
    "load",
    "margin_parts",
    "measure_dials",
    "prepare",
    "read_pair",
    "read_pairs_file",
    "read_pairs_text",
    "response_curve",
    "stump",
    "surrogates",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("numlens.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'numlens' has no attribute {name!r}")
    return getattr(import_module(f"numlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
