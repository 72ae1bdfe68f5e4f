"""Record the study of doses, from the bundles that ship beside its results."""

from pathlib import Path

from numlens.analyses.experiment.bundle import SUFFIX
from numlens.analyses.experiment.running import run_bundle
from numlens.analyses.experiment.study import EXPERIMENTS
from numlens.core import home
from numlens.engine.model import Model
from numlens.progress import Progress

BUNDLES = home.RECORDED / EXPERIMENTS.folder


def record(model: Model, out: Path, progress: Progress) -> list[Path]:
    paths = []
    for bundle in sorted(BUNDLES.glob(f"*{SUFFIX}"), key=lambda path: path.stem):
        name = bundle.stem if model.called == "smollm3" else f"{model.called.rpartition('/')[2].lower()}-{bundle.stem}"
        paths.append(EXPERIMENTS.record(name, run_bundle(bundle, model, progress=progress), out))
    return paths
