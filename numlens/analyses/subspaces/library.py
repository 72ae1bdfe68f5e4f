"""The stores of the subspace studies' findings: the user's own, and those that ship with NumLens."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from numlens.analyses.subspaces.findings import Finding, Maps, RandomWeights, Rivals, Scan, Transfer, Use, kind_of
from numlens.core import files
from numlens.core.store import Entry, Store
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, hub_name
from numlens.errors import InputError, StoredFileError
from numlens.fitted.subspace_library import PREPARED_SUBSPACES, SUBSPACES
from numlens.fitted.subspaces import Subspaces
from numlens.prose import counted
from numlens.task.provenance import Provenance, fitted_store

if TYPE_CHECKING:
    pass

F = TypeVar("F", bound=Finding)


def _finding_entry(found: Finding) -> Entry:
    match found:
        case Maps():
            title, size = f"maps of {found.setting}", counted(next(iter(found.whole.values())).n, "twin")
        case Scan():
            title, size = f"scan of {found.hypothesis}", counted(len(found.runs), "training")
        case Rivals():
            title, size = f"rivals at layer {found.plan.layer}", counted(found.best.balanced.n, "intervention")
        case Transfer():
            title, size = f"transfer of {found.hypothesis}", counted(len(found.iia), "setting")
        case RandomWeights():
            title, size = f"random weights at layer {found.plan.layer}", counted(found.random.n, "intervention")
        case Use():
            title, size = f"use of {found.hypothesis} at layer {found.layer}", counted(found.cues[0].natural.n, "twin")
    return found.made_for.entry(title, size)


def _findings_store(study: str, shape: type[F]) -> Store[F]:
    read = partial(files.load_json, kind="findings", shape=shape)
    return fitted_store(f"{study} finding", kind_of(shape), "json", read, _finding_entry)


STUDIES: dict[str, type[Any]] = {
    "maps": Maps,
    "scan": Scan,
    "rivals": Rivals,
    "transfer": Transfer,
    "random": RandomWeights,
    "use": Use,
}
FINDINGS: dict[type, Store[Any]] = {shape: _findings_store(study, shape) for study, shape in STUDIES.items()}


def _use_name(made_for: Provenance, digest: str) -> str:
    return f"{made_for.name(kind_of(Use))}-{digest[-6:]}"


def finding_name(found: Finding) -> str:
    """A model and prompt have one latest finding of each study, and a `Use` for each set of subspaces."""
    if isinstance(found, Use):
        return _use_name(found.made_for, found.subspaces)
    return found.made_for.name(kind_of(type(found)))


def keep_finding(found: F) -> F:
    """Save it as the latest of its kind. An earlier one is set aside, and stays listed."""
    with FINDINGS[type(found)].saving(finding_name(found)) as path:
        files.write(path, files.to_json("findings", found))
    return found


def find_use(subspaces: Subspaces) -> Use | None:
    """What `measure_use` last found of these subspaces, or what ships for them."""
    saved = FINDINGS[Use].find(_use_name(subspaces.about.made_for, subspaces.digest))
    return saved.load() if saved else None


def findings_of(study: str) -> Store[Any]:
    if study not in STUDIES:
        raise InputError(f"Unknown study {study!r}. Choose from: {', '.join(STUDIES)}.")
    return FINDINGS[STUDIES[study]]


def load_finding(study: str, where: str | Path) -> Any:
    """A saved finding of a study, as `recorded_finding` names them: from a file, or by its name or title."""
    return findings_of(study).load(where)


def recorded_finding(study: str, model: str | None = None) -> Any:
    """The "maps", "scan", "rivals", "transfer", "random" or "use" that ships for a model.

    Without a name, it is the default model's, unless the study was recorded on the smaller one alone.
    """
    recorded = {saved.entry.model: saved for saved in findings_of(study).list() if saved.recorded}
    if model is None:
        model = DEFAULT_MODEL if DEFAULT_MODEL in recorded else SMALLER_MODEL
    if hub_name(model) not in recorded:
        others = f" It is recorded for {', '.join(recorded)}." * bool(recorded)
        raise StoredFileError(f"The study {study} is not recorded for {hub_name(model)}.{others}")
    return recorded[hub_name(model)].load()


def ships(found: Finding | Subspaces) -> bool:
    """Whether it is among the recorded results."""
    if isinstance(found, Subspaces):
        shipped = (one.load() for one in (*PREPARED_SUBSPACES.list(), *SUBSPACES.list()) if one.recorded)
        return any((one.about, one.digest) == (found.about, found.digest) for one in shipped)
    return any(one.recorded and one.load() == found for one in FINDINGS[type(found)].list())
