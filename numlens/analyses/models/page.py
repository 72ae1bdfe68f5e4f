"""The Models page: what is downloaded and prepared, and all saved work."""

from collections.abc import Iterator
from typing import Any, Literal

import pandas as pd

from numlens import analyses
from numlens.analyses.models.inventory import Inventory, gigabytes, list_models
from numlens.core.result import Result
from numlens.core.store import Saved, Store
from numlens.errors import InputError
from numlens.fitted.atlas import ATLASES
from numlens.fitted.families import NEURON_FAMILIES
from numlens.fitted.subspace_library import PREPARED_SUBSPACES, SUBSPACES
from numlens.interventions.vectors import VECTORS
from numlens.prose import counted
from numlens.views.options import ModelOptions
from numlens.views.presenter import Models, Presenter, call
from numlens.views.view import Finding, Table, View


def _stores() -> Iterator[Store[Any]]:
    """Those of the analyses, then those of what edits use."""
    for name in analyses.STORES:
        listed = analyses.resolve(name)
        yield from listed.values() if isinstance(listed, dict) else [listed]
    yield from (SUBSPACES, PREPARED_SUBSPACES, ATLASES, NEURON_FAMILIES, VECTORS)


ALL_STORES = tuple(_stores())


class SavedWork(list[Saved[Any]], Result):
    shown_by = "models.page:saved_view"


def list_saved(recorded: bool = False) -> SavedWork:
    """The user's saved work of every kind, newest first; with `recorded`, also what ships with NumLens."""
    found = (saved for store in ALL_STORES for saved in store.list() if recorded or not saved.recorded)
    return SavedWork(sorted(found, key=lambda saved: (not saved.recorded, saved.entry.created), reverse=True))


def store_of(name: str, kind: str | None = None) -> Store[Any]:
    """The store that has work of this name or title, even if its file is damaged."""
    found = [store for store in ALL_STORES if kind in (None, store.kind) and store.has(name)]
    if not found:
        raise InputError(f"There is no saved {kind or 'work'} {name[:80]!a}. `numlens saved` lists all of it.")
    if len(found) > 1:
        raise InputError(f"{name!r} is of several kinds. Say which: {', '.join(store.kind for store in found)}.")
    return found[0]


def rename_saved(name: str, title: str, kind: str | None = None) -> None:
    """Give saved work a title, by which it is listed and found. Its name, and so its links, keep working."""
    store_of(name, kind).rename(name, title)


def delete_saved(name: str, kind: str | None = None) -> None:
    store_of(name, kind).delete(name)


class ModelsOptions(ModelOptions):
    page = "Models"
    view: Literal["models", "saved work"] = "models"


def inventory_view(found: Inventory) -> View:
    sizes = [model.disk for model in found if model.disk]
    here = f"{len(sizes)} of {len(found)} models are on this machine ({gigabytes(sum(sizes))})."
    rows = pd.DataFrame(model.row() for model in found)
    return View("Models", [Finding(here if sizes else "No model is on this machine yet."), Table("models", rows)])


def saved_view(found: SavedWork) -> View:
    if not found:
        return View("Models", [Finding("Nothing is saved yet.")])
    rows = pd.DataFrame(saved.row() for saved in found)
    return View(
        "Models", [Finding(f"This machine holds {counted(len(found), 'piece')} of saved work."), Table("saved", rows)]
    )


def compute(options: ModelsOptions, models: Models) -> Inventory | SavedWork:
    return list_models([options.model]) if options.view == "models" else list_saved()


def script(options: ModelsOptions) -> list[str]:
    listing = call("numlens.list_models", [options.model]) if options.view == "models" else "numlens.list_saved()"
    return [f"result = {listing}", "view = result.view()", 'print(*view.tables.values(), sep="\\n")']


PRESENTER = Presenter(ModelsOptions, compute, lambda _, found: found.view(), script)
