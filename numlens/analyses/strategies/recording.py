"""Make the probes and the adapter study that ship in numlens/recorded."""

from pathlib import Path

from numlens.analyses.multiplication.defaults import ADAPTER_MODEL, IMAGE_MODEL
from numlens.analyses.strategies.preferences import PROBES, RECORDED_PROBES
from numlens.analyses.strategies.probe import Reader, probe_strategies
from numlens.analyses.strategies.results import ADAPTER_STUDIES, RECORDED_STUDY
from numlens.analyses.strategies.training import study_adapters
from numlens.engine.model import Model, load
from numlens.engine.multimodal import load_multimodal
from numlens.progress import Progress, silent

PRODUCTS = 100
PRESET = "standard"


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """Record the probe on this model and on the default image-text model, and the adapter study."""
    device = model.identity.device
    dtype = model.identity.dtype
    seeing = load_multimodal(IMAGE_MODEL, "image", device=device, dtype=dtype, progress=progress)
    readers: list[tuple[Reader, str]] = [(model, "text"), (seeing, "text"), (seeing, "image")]
    paths = []
    for name, (reader, modality) in zip(RECORDED_PROBES, readers, strict=True):
        paths.append(PROBES.record(name, probe_strategies(reader, modality, PRODUCTS, progress=progress), out))
    adapted = load(ADAPTER_MODEL, device=device, dtype=dtype, lazy=True, progress=progress)
    paths.append(ADAPTER_STUDIES.record(RECORDED_STUDY, study_adapters(adapted, PRESET, progress), out))
    return paths
