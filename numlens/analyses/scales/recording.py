"""Make the measurements that ship in numlens/recorded/scales."""

from pathlib import Path
from typing import TYPE_CHECKING

from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import SCALES
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS, ResidualEmbedder, load_embedder
from numlens.analyses.scales.measuring import measure
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: What two cores run through the default language model in about three minutes.
BY_LAYER = ("x/10", "words", "quantities")


def record_embedder(name: str, out: Path, progress: Progress = silent) -> Path:
    embedder = load_embedder(name, progress=progress)
    return stored.save([measure(embedder, scale, progress) for scale in SCALES.values()], out)


def record_layers(model: "Model", out: Path, progress: Progress = silent) -> Path:
    embedder = ResidualEmbedder(model)
    return stored.save([measure(embedder, SCALES[name].thinned(), progress) for name in BY_LAYER], out)


def record(model: "Model", out: Path, progress: Progress = silent) -> list[Path]:
    """Record every built-in scale in each listed embedder, and some of them in each layer of the language model."""
    paths = [record_embedder(name, out, progress) for name in LISTED_EMBEDDERS]
    paths.append(record_layers(model, out, progress))
    return paths
