"""The study of decimals that ships for a model."""

from pathlib import Path

from numlens.analyses.sweep.running import sweep
from numlens.analyses.sweep.study import FILE
from numlens.core import files
from numlens.engine.model import Model
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import DECIMALS

#: The start of the study's name, and its pairs. A tokenizer that splits digits makes a pair dearer.
_USUAL = ("", 54)
_SHIPMENTS = {"smollm3": ("smollm3-", 78)}


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    prefix, n = _SHIPMENTS.get(model.called, _USUAL)
    study = sweep(model, Recipe(DECIMALS, 1, "balanced"), n, progress=progress)
    path = out / "studies" / f"{prefix}{DECIMALS}" / FILE
    files.write(path, study.to_bytes())
    return [path]
