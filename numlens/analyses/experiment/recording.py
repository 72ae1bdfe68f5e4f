"""Record the study of doses, from the bundles that ship beside its results."""

from pathlib import Path
from typing import TYPE_CHECKING

from numlens.analyses.experiment.bundle import SUFFIX
from numlens.analyses.experiment.study import EXPERIMENTS
from numlens.core import home
from numlens.progress import Progress

if TYPE_CHECKING:
    from numlens.engine.model import Model

BUNDLES = home.RECORDED / EXPERIMENTS.folder
DOSES = BUNDLES / "doses.csv"


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    from numlens.analyses.experiment.running import run_bundle  # torch takes seconds to import

    paths = []
    for bundle in sorted(BUNDLES.glob(f"*{SUFFIX}"), key=lambda path: path.stem):
        name = f"{model.called.rpartition('/')[2].lower()}-{bundle.stem}"
        paths.append(EXPERIMENTS.record(name, run_bundle(bundle, model, progress=progress), out))
    return paths
