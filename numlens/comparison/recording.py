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
#: Pairs and seed. Seed 0 of this model was seen while the verdict's rule was being settled, so it is not used.
_TESTED = {"smollm3": (1500, 1)}


def record(model: "Model", out: Path, progress: Progress, settings: tuple[str, ...] = SETTINGS) -> list[Path]:
    written, tested = [], _TESTED.get(model.called, (MODEL_PAIRS, 0))
    for setting in settings:
        for kind, run, n, seed in (("conversion", conversion, *tested), ("spelling", spelling_study, PAIRS, 0)):
            found = run(model, setting, n, seed, progress=progress)
            assert found.made_for
            written.append(out / f"{saved_name(kind, found.made_for, setting, n, found.seed)}.json")
            files.write(written[-1], files.to_json(kind, found))
    return written
