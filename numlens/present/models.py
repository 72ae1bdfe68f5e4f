"""The Models page: what is downloaded and prepared, and all saved work."""

from typing import Any, Literal

import pandas as pd

from numlens import analyses
from numlens.comparison.mending import MENDINGS
from numlens.comparison.spelling_study import SPELLINGS
from numlens.comparison.study import STUDIES
from numlens.errors import InputError
from numlens.experiments.inventory import Inventory, gigabytes, list_models
from numlens.experiments.vectors import VECTORS
from numlens.multiplication.strategies.adapters import ADAPTERS
from numlens.multiplication.strategies.preferences import PROBES
from numlens.multiplication.strategies.results import ADAPTER_STUDIES
from numlens.multiplication.studies import PRODUCT_STUDIES
from numlens.neurons.atlas import ATLASES
from numlens.neurons.catalogue import CATALOGUES
from numlens.neurons.dissociation import DISSOCIATIONS
from numlens.neurons.families import NEURON_FAMILIES
from numlens.present.options import ModelOptions
from numlens.present.presenter import Models, Presenter, call
from numlens.prose import counted
from numlens.store.shelf import Saved, Shelf
from numlens.store.shown import Shown
from numlens.subspaces.library import FINDINGS, PREPARED_SUBSPACES, SUBSPACES
from numlens.views.talks import TALKS
from numlens.views.view import Finding, Table, View

SHELVES: tuple[Shelf[Any], ...] = (
    *(STUDIES, SPELLINGS, MENDINGS),
    *map(analyses.resolve, analyses.STORES),
    *(SUBSPACES, PREPARED_SUBSPACES, *FINDINGS.values()),
    *(ATLASES, CATALOGUES, NEURON_FAMILIES, DISSOCIATIONS),
    *(PRODUCT_STUDIES, PROBES, ADAPTER_STUDIES, ADAPTERS),
    *(VECTORS, TALKS),
)


class SavedWork(list[Saved[Any]], Shown):
    shown_by = "models:saved_view"


def list_saved(recorded: bool = False) -> SavedWork:
    """The user's saved work of every kind, newest first; with `recorded`, also what ships with NumLens."""
    found = (saved for shelf in SHELVES for saved in shelf.list() if recorded or not saved.recorded)
    return SavedWork(sorted(found, key=lambda saved: (not saved.recorded, saved.card.created), reverse=True))


def shelf_of(name: str, kind: str | None = None) -> Shelf[Any]:
    """The shelf that has work of this name or title, even if its file is damaged."""
    found = [shelf for shelf in SHELVES if kind in (None, shelf.kind) and shelf.has(name)]
    if not found:
        raise InputError(f"There is no saved {kind or 'work'} {name[:80]!a}. `numlens saved` lists all of it.")
    if len(found) > 1:
        raise InputError(f"{name!r} is of several kinds. Say which: {', '.join(shelf.kind for shelf in found)}.")
    return found[0]


def rename_saved(name: str, title: str, kind: str | None = None) -> None:
    """Give saved work a title, by which it is listed and found. Its name, and so its links, keep working."""
    shelf_of(name, kind).rename(name, title)


def delete_saved(name: str, kind: str | None = None) -> None:
    shelf_of(name, kind).delete(name)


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
