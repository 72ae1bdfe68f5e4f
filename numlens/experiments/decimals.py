"""The study of decimals that ships for a model."""

from pathlib import Path

from numlens.comparison.study import FILE
from numlens.engine.model import Model
from numlens.experiments.sweeps import sweep
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import DECIMALS
from numlens.store import files

#: The start of the study's name, and its pairs. A tokenizer that splits digits makes a pair dearer.
_USUAL, _SHIPMENTS = ("", 54), {"smollm3": ("smollm3-", 78)}


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    prefix, n = _SHIPMENTS.get(model.called, _USUAL)
    study = sweep(model, Recipe(DECIMALS, 1, "balanced"), n, progress=progress)
    files.write(path := out / "studies" / f"{prefix}{DECIMALS}" / FILE, study.to_bytes())
    return [path]
