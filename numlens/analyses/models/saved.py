"""The user's saved work of every kind: list, find, rename and delete it."""

from collections.abc import Iterator
from typing import Any

from numlens import analyses
from numlens.core.result import Result
from numlens.core.store import Saved, Store
from numlens.errors import InputError
from numlens.fitted.atlas import ATLASES
from numlens.fitted.families import NEURON_FAMILIES
from numlens.fitted.subspace_library import PREPARED_SUBSPACES, SUBSPACES
from numlens.interventions.vectors import VECTORS


def _stores() -> Iterator[Store[Any]]:
    """Those of the analyses, then those of what edits use."""
    for name in analyses.STORES:
        listed = analyses.resolve(name)
        yield from listed.values() if isinstance(listed, dict) else [listed]
    yield from (SUBSPACES, PREPARED_SUBSPACES, ATLASES, NEURON_FAMILIES, VECTORS)


ALL_STORES = tuple(_stores())


class SavedWork(list[Saved[Any]], Result):
    shown_by = "models.view:saved_view"


def list_saved(recorded: bool = False) -> SavedWork:
    """The user's saved work of every kind, newest first; with `recorded`, also what ships with NumLens."""
    work = SavedWork()
    for store in ALL_STORES:
        work += [saved for saved in store.list() if recorded or not saved.recorded]
    work.sort(key=lambda saved: (not saved.recorded, saved.entry.created, saved.modified), reverse=True)
    return work


def store_of(name: str, kind: str | None = None) -> Store[Any]:
    """The store that has work of this name or title, even if its file is damaged."""
    stores = [store for store in ALL_STORES if kind in (None, store.kind) and store.has(name)]
    if not stores:
        raise InputError(f"There is no saved {kind or 'work'} {name[:80]!a}. `numlens saved` lists all of it.")
    if len(stores) > 1:
        raise InputError(f"{name!r} is of several kinds. Say which: {', '.join(store.kind for store in stores)}.")
    return stores[0]


def find_saved(name: str, kind: str | None = None) -> Saved[Any]:
    """Saved work of any kind, by its name or title. Its `load()` gives the work itself."""
    return store_of(name, kind).require(name)


def rename_saved(name: str, title: str, kind: str | None = None) -> None:
    """Give saved work a title, by which it is listed and found. Its name, and so its links, keep working."""
    store_of(name, kind).rename(name, title)


def delete_saved(name: str, kind: str | None = None) -> None:
    store_of(name, kind).delete(name)
