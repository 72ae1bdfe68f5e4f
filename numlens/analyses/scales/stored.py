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
    """Write one model's measurements. A language model has many layers, so its are kept in float16."""
    source = measurements[0].source
    dtype = "float16" if source.layered else "float32"
    header = ScalesHeader(source, tuple(measurement.scale for measurement in measurements))
    arrays = {measurement.scale.name: measurement.layers.astype(dtype) for measurement in measurements}
    path = out / FOLDER / f"{measurements[0].label}.safetensors"
    files.save_arrays(path, "scales", header, arrays)
    return path


def load(path: Path) -> list[Measurement]:
    header, arrays = files.load_arrays(path, "scales", ScalesHeader)
    return [Measurement(header.source, scale, arrays[scale.name], recorded=True) for scale in header.scales]


@cache
def shipped() -> tuple[Measurement, ...]:
    paths = sorted((home.RECORDED / FOLDER).glob("*.safetensors"))
    return tuple(measurement for path in paths for measurement in load(path))


def recorded(name: str, scale: Scale, layered: bool = False) -> Measurement | None:
    """The shipped measurement of exactly these sentences by the model of this name, with or without its owner."""
    for measurement in shipped():
        has_the_name = hub_name(name) in (measurement.source.name, measurement.label)
        if has_the_name and measurement.source.layered == layered and measurement.scale == scale:
            return measurement
    return None


def require(name: str, scale: Scale, layered: bool = False) -> Measurement:
    measurement = recorded(name, scale, layered)
    if measurement is None:
        raise InputError(f"No result of {name[:80]} on these sentences is recorded. Run the model to measure them.")
    return measurement


def require_each(names: Sequence[str], scales: Sequence[Scale]) -> tuple[list[Measurement], dict[str, str]]:
    """The shipped measurements of these embedders and, by name, why any of them is left out."""
    measurements = []
    failures = {}
    for name in names:
        try:
            measurements += [require(name, scale) for scale in scales]
        except InputError as error:
            failures[name] = str(error)
    return measurements, failures
