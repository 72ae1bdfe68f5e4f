"""Make the catalogue of comparison neurons that ships in numlens/recorded."""

from pathlib import Path

from numlens.engine.model import Model
from numlens.experiments.atlases import build_atlas
from numlens.neurons.catalogue import COMPARISON, Catalogue
from numlens.progress import Progress, silent


def record_task(model: Model, task: str, out: Path, progress: Progress) -> Catalogue:
    catalogue = build_atlas(model, task, again=True, progress=progress)
    catalogue.save(out / catalogue.about.subject.file_name)
    return catalogue


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    return [out / record_task(model, COMPARISON, out, progress).about.subject.file_name]
