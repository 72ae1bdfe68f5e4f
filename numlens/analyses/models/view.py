"""Views of the models on this machine, and of saved work."""

from typing import Any

import pandas as pd

from numlens.analyses.models.inventory import Inventory, gigabytes
from numlens.analyses.models.saved import SavedWork
from numlens.core.result import Result
from numlens.core.store import Saved
from numlens.prose import counted
from numlens.views.saved import open_link
from numlens.views.view import Finding, Note, Table, View


def inventory_view(models: Inventory) -> View:
    sizes = [model.disk for model in models if model.disk]
    if sizes:
        sentence = f"{len(sizes)} of {len(models)} models are on this machine ({gigabytes(sum(sizes))})."
    else:
        sentence = "No model is on this machine yet."
    return View("Models", [Finding(sentence), Table("models", pd.DataFrame(model.row() for model in models))])


def saved_view(work: SavedWork) -> View:
    if not work:
        return View("Models", [Finding("Nothing is saved yet.")])
    sentence = f"This machine holds {counted(len(work), 'piece')} of saved work."
    rows = pd.DataFrame(saved.row() | {"link": f".{open_link(saved)}"} for saved in work)
    return View("Models", [Finding(sentence), Table("saved", rows)])


def work_view(saved: Saved[Any]) -> View:
    """A result's own view. Other work, such as a file that edits use, has only its facts to show."""
    work = saved.load()
    if isinstance(work, Result):
        return work.view()
    note = Note(f"It has no figure of its own. Its file is {saved.path.relative_to(saved.path.parents[1])}.")
    return View("Models", [Finding(saved.label), note, Table("saved", pd.DataFrame([saved.row()]))])
