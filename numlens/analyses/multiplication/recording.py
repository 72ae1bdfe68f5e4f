"""Make the multiplication results that ship in numlens/recorded."""

from pathlib import Path

from numlens.analyses.multiplication import defaults, products, studies
from numlens.analyses.multiplication.asking import Cascade, Solver, multiply, pairings, study_products
from numlens.analyses.multiplication.problems import ProductSet
from numlens.analyses.multiplication.products import MODALITIES, medium
from numlens.analyses.multiplication.stimuli import load_voice
from numlens.core import files
from numlens.engine.model import Model
from numlens.engine.multimodal import load_multimodal
from numlens.engine.transcription import load_transcriber
from numlens.progress import Progress, silent

EXAMPLES = ((47, 36), (7, 8), (300, 20), (764, 583))
RECIPE = ProductSet()


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The examples and the study, with the default image model and the cascade into `model`."""
    device = model.identity.device
    dtype = model.identity.dtype
    solvers: dict[str, Solver] = {
        "text": model,
        "image": load_multimodal(defaults.IMAGE_MODEL, "image", device=device, dtype=dtype, progress=progress),
        "audio": Cascade(load_transcriber(defaults.TRANSCRIBER, device=device, dtype=dtype, progress=progress), model),
    }
    voice = load_voice(progress)
    examples = []
    for a, b in EXAMPLES:
        examples += [multiply(solvers[medium(modality)], a, b, modality, voice) for modality in MODALITIES]
    files.write(out / products.FILE, files.to_json("products", {"products": examples}))
    study = study_products(pairings(solvers, MODALITIES), RECIPE, progress)
    return [out / products.FILE, study.save(out / studies.FILE)]
