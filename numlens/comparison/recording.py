"""The spelling studies and conversion tests that ship with NumLens."""

from pathlib import Path
from typing import TYPE_CHECKING

from numlens.comparison.conversion import MODEL_PAIRS, conversion
from numlens.comparison.spelling_study import PAIRS, saved_name, spelling_study
from numlens.progress import Progress
from numlens.store import files

if TYPE_CHECKING:
    from numlens.engine.model import Model

SETTINGS = ("metric-length", "metric-mass")
_TESTED_PAIRS = {"smollm3": 210}


def record(model: "Model", out: Path, progress: Progress, settings: tuple[str, ...] = SETTINGS) -> list[Path]:
    written, tested = [], _TESTED_PAIRS.get(model.called, MODEL_PAIRS)
    for setting in settings:
        for kind, run, n in (("conversion", conversion, tested), ("spelling", spelling_study, PAIRS)):
            found = run(model, setting, n, progress=progress)
            assert found.made_for
            written.append(out / f"{saved_name(kind, found.made_for, setting, n, found.seed)}.json")
            files.write(written[-1], files.to_json(kind, found))
    return written
