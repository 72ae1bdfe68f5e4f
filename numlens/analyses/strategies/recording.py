"""Make the probes and the adapter study that ship in numlens/recorded."""

from pathlib import Path

from numlens.analyses.multiplication.defaults import ADAPTER_MODEL, IMAGE_MODEL
from numlens.analyses.strategies.preferences import MODALITIES, PROBES, RECORDED_PROBES
from numlens.analyses.strategies.probe import probe_strategies
from numlens.analyses.strategies.results import RECORDED_STUDY
from numlens.analyses.strategies.training import study_adapters
from numlens.core import files
from numlens.engine.model import Model, load
from numlens.engine.multimodal import load_multimodal
from numlens.progress import Progress, silent

PRODUCTS, PRESET = 100, "standard"


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The probe on this model and on the default image-text model, and the adapter study."""
    device, dtype = model.identity.device, model.identity.dtype
    seeing = load_multimodal(IMAGE_MODEL, "image", device=device, dtype=dtype, progress=progress)
    probes = [probe_strategies(model, n=PRODUCTS, progress=progress)]
    probes += [probe_strategies(seeing, modality, PRODUCTS, progress=progress) for modality in MODALITIES]
    adapted = load(ADAPTER_MODEL, device=device, dtype=dtype, lazy=True, progress=progress)
    study = study_adapters(adapted, PRESET, progress)
    paths = [out / PROBES.folder / f"{name}.json" for name in (*RECORDED_PROBES, RECORDED_STUDY)]
    for path, result in zip(paths, [*probes, study], strict=True):
        files.write(path, files.to_json("adapters" if result is study else "probe", result))
    return paths
