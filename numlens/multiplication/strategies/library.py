"""Where probes and adapter studies are kept: the user's own, and those that ship with NumLens."""

from pathlib import Path
from typing import TypeVar

from numlens.engine.identity import Identity
from numlens.errors import StoredFileError
from numlens.multiplication.strategies.plan import Plan
from numlens.multiplication.strategies.preferences import Probe
from numlens.multiplication.strategies.results import AdapterStudy
from numlens.store import cache, files, home

Result = TypeVar("Result", Probe, AdapterStudy)

FOLDER = "strategies"
RECORDED_PROBES = ("probe-language-model.json", "probe-text.json", "probe-image.json")
RECORDED_STUDY = "adapters.json"

_KINDS = {Probe: "probe", AdapterStudy: "adapters"}


def probe_file(model: Identity, modality: str, n: int, seed: int) -> str:
    return f"probe-{modality}-{cache.digest(model.fingerprint, model.dtype, n, seed)[:12]}.json"


def study_file(model: Identity, plan: Plan) -> str:
    return f"adapters-{cache.digest(model.fingerprint, model.dtype, plan)[:12]}.json"


def write(result: Probe | AdapterStudy, path: Path) -> Path:
    files.write(path, files.to_json(_KINDS[type(result)], result))
    return path


def keep(result: Probe | AdapterStudy, name: str) -> None:
    write(result, home.folder(FOLDER) / name)


def own(shape: type[Result], name: str) -> Result | None:
    """The user's saved result of this file name. A damaged one counts as none, and so is made again."""
    try:
        return files.load_json(home.folder(FOLDER) / name, _KINDS[shape], shape)
    except StoredFileError:
        return None


def own_studies() -> dict[str, AdapterStudy]:
    """By file name."""
    names = sorted(path.name for path in home.folder(FOLDER).glob("adapters-*.json"))
    return {name: found for name in names if (found := own(AdapterStudy, name))}


def recorded_probes() -> list[Probe]:
    """The default language model on text, then the default image-text model on text and on images."""
    return [files.load_json(home.RECORDED / FOLDER / name, "probe", Probe) for name in RECORDED_PROBES]


def recorded_adapter_study() -> AdapterStudy:
    return files.load_json(home.RECORDED / FOLDER / RECORDED_STUDY, "adapters", AdapterStudy)
