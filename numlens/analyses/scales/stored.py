"""The measurements of scales that ship with NumLens: one file a model, with an array for each scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from numlens.analyses.scales.catalogue import Scale
from numlens.analyses.scales.measuring import EmbeddingSource, Measurement
from numlens.core import files, home
from numlens.engine.identity import hub_name
from numlens.errors import InputError

FOLDER = "scales"


@dataclass(frozen=True)
class ScalesHeader:
    source: EmbeddingSource
    scales: tuple[Scale, ...]


def save(measurements: Sequence[Measurement], out: Path) -> Path:
    """One model's measurements. A language model's, being many layers, are kept in float16."""
    source = measurements[0].source
    path = out / FOLDER / f"{measurements[0].label}.safetensors"
    arrays = {m.scale.name: m.layers.astype("float16" if source.layered else "float32") for m in measurements}
    files.save_arrays(path, "scales", ScalesHeader(source, tuple(m.scale for m in measurements)), arrays)
    return path


def load(path: Path) -> list[Measurement]:
    about, arrays = files.load_arrays(path, "scales", ScalesHeader)
    return [Measurement(about.source, scale, arrays[scale.name], recorded=True) for scale in about.scales]


@cache
def shipped() -> tuple[Measurement, ...]:
    return tuple(found for path in sorted((home.RECORDED / FOLDER).glob("*.safetensors")) for found in load(path))


def recorded(name: str, scale: Scale, layered: bool = False) -> Measurement | None:
    """The shipped measurement of exactly these sentences by the model of this name, with or without its owner."""
    named = (m for m in shipped() if hub_name(name) in (m.source.name, m.label))
    return next((m for m in named if (m.source.layered, m.scale) == (layered, scale)), None)


def require(name: str, scale: Scale, layered: bool = False) -> Measurement:
    if found := recorded(name, scale, layered):
        return found
    raise InputError(f"No result of {name[:80]} on these sentences is recorded. Run the model to measure them.")
