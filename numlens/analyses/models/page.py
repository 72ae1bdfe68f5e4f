"""The Models page: what is downloaded and prepared, all saved work, and any one piece of it."""

from typing import Any, Literal

from numlens.analyses.models.inventory import Inventory, list_models
from numlens.analyses.models.saved import SavedWork, find_saved, list_saved
from numlens.analyses.models.view import work_view
from numlens.core.result import Result
from numlens.core.store import Saved
from numlens.views.options import ModelOptions
from numlens.views.presenter import Models, Presenter, call
from numlens.views.view import View


class ModelsOptions(ModelOptions):
    page = "Models"
    view: Literal["models", "saved work"] = "models"
    open: str | None = None  # the name of the one piece of saved work to show
    kind: str | None = None  # of that piece


def compute(options: ModelsOptions, models: Models) -> Inventory | SavedWork | Saved[Any]:
    if options.view == "models":
        return list_models([options.model])
    if options.open:
        return find_saved(options.open, options.kind)
    return list_saved()


def view(options: ModelsOptions, result: Inventory | SavedWork | Saved[Any]) -> View:
    return work_view(result) if isinstance(result, Saved) else result.view()


def script(options: ModelsOptions) -> list[str]:
    if options.view == "models":
        listing = call("numlens.list_models", [options.model])
    elif options.open and isinstance(find_saved(options.open, options.kind).load(), Result):
        return [f"result = {call('numlens.find_saved', options.open, options.kind)}.load()", "view = result.view()"]
    else:
        listing = "numlens.list_saved()"
    return [f"result = {listing}", "view = result.view()", 'print(*view.tables.values(), sep="\\n")']


PRESENTER = Presenter(ModelsOptions, compute, view, script)
