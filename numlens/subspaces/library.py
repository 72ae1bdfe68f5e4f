"""The subspaces that were trained or opened on this machine, and those that ship with NumLens."""

import re
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.errors import StoredFileError
from numlens.store import home
from numlens.subspaces.stored import Subspaces

if TYPE_CHECKING:
    from numlens.engine.model import Model

FOLDER, PREPARED = "subspaces", "prepared"


@dataclass(frozen=True)
class Saved:
    name: str
    path: Path
    subspaces: Subspaces
    recorded: bool  # ships with NumLens


def name_of(subspaces: Subspaces) -> str:
    about = subspaces.about
    title = re.sub("[^a-z0-9]+", "-", about.hypothesis.lower())[:30].strip("-") or "own"
    return f"{title}-layer{about.layer}-rank{subspaces.rank * len(subspaces.bases)}-{subspaces.digest[-6:]}"


def keep(subspaces: Subspaces) -> str:
    """Add to the saved subspaces, and return the name that finds them again."""
    subspaces.save(home.folder(FOLDER) / f"{(name := name_of(subspaces))}.safetensors")
    return name


def from_bytes(data: bytes, name: str) -> Subspaces:
    """An uploaded file. `name` is for messages."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / (re.sub(r"[^\w. -]", "_", name)[-100:].lstrip(".") or "file")).write_bytes(data)
        return Subspaces.load(path)


@lru_cache(maxsize=64)
def opened(path: Path, modified: int) -> Subspaces:
    return Subspaces.load(path)


def _paths() -> list[Path]:
    return [
        path for root in (home.RECORDED / FOLDER, home.folder(FOLDER)) for path in sorted(root.glob("*.safetensors"))
    ]


def locate(where: str | Path) -> Path:
    """A file, or the name of saved subspaces."""
    given = Path(where).expanduser()
    found = given if given.exists() else next((path for path in _paths()[::-1] if path.stem == str(where)), None)
    if found is None:
        raise StoredFileError(
            f"{where} is neither a file nor the name of saved subspaces. `numlens subspaces saved` lists those."
        )
    return found


def list_subspaces() -> list[Saved]:
    """The recorded ones, then the user's. A file that cannot be read is left in place, unlisted."""
    found = {}
    for path in _paths():
        try:
            subspaces = opened(path, path.stat().st_mtime_ns)
        except StoredFileError:
            continue
        found[path.stem] = Saved(path.stem, path, subspaces, home.RECORDED in path.parents)
    return list(found.values())


def prepared(made_for: Provenance) -> Saved | None:
    """Those that `numlens prepare` fitted for a model and prompt, or that ship for them."""
    if (path := made_for.find("subspaces")) is None:
        return None
    return Saved(PREPARED, path, opened(path, path.stat().st_mtime_ns), home.RECORDED in path.parents)


def find_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces | None:
    """The given ones (a file or a saved name), checked against the model and prompt; else the prepared ones."""
    if isinstance(given, Subspaces):
        given.about.made_for.require(wanted, "This subspaces file")
        return given
    path = wanted.find("subspaces") if given is None or str(given) == PREPARED else locate(given)
    if path is None:
        return None
    found = opened(path, path.stat().st_mtime_ns)
    found.about.made_for.require(wanted, path.name)
    return found


def require_subspaces(wanted: Provenance, given: Subspaces | str | Path | None = None) -> Subspaces:
    if (found := find_subspaces(wanted, given)) is None:
        raise StoredFileError(
            f"{wanted.model.name} has no subspaces for this prompt ({wanted.prompt.label}). "
            "Run `numlens prepare` with the same model and prompt to fit them."
        )
    return found


def usual_layer(model: "Model", prompt: Prompt) -> int:
    """That of the prepared subspaces or, without any, the middle one."""
    found = find_subspaces(Provenance(model.identity, prompt))
    return found.about.layer if found else max(1, model.layers // 2)
