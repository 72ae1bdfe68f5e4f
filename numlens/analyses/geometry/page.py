"""The geometry's view on the Subspaces page, and its panel on Compare."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from numlens.analyses.geometry.grid import grid_of
from numlens.analyses.geometry.study import GEOMETRIES, USUAL_TOKEN, Geometry, geometry, setting_name
from numlens.core.home import public
from numlens.core.store import Saved
from numlens.engine import hub
from numlens.errors import InputError, StoredFileError
from numlens.quantities import read_pair
from numlens.task.named_tokens import TOKENS
from numlens.views.options import PromptOptions
from numlens.views.presenter import MODEL, PROMPT, Models, Presenter, call, load_call, prompt_call
from numlens.views.saved import is_for, opening
from numlens.views.view import Note, View

if TYPE_CHECKING:
    from numlens.engine.model import Model


class GeometryOptions(PromptOptions):
    a: str = ""  # the pair to mark
    b: str = ""
    geometry: str | None = None  # a saved one's name; by default the model's
    geometry_units: str = ""  # a setting or a list of units; by default the pair's
    read_at: Literal[*TOKENS] = USUAL_TOKEN  # type: ignore[valid-type]
    shown_layer: int | None = Field(None, ge=0)

    @property
    def marked(self) -> tuple[str, str] | None:
        return (self.a, self.b) if self.a.strip() and self.b.strip() else None

    @property
    def geometry_setting(self) -> str:
        """Raises `InputError` for units that have no geometry."""
        setting = setting_name(self.geometry_units.strip() or None, self.marked and read_pair(*self.marked))
        grid_of(setting)
        return setting


@dataclass(frozen=True)
class ShownGeometry:
    result: Geometry
    notes: list[Note]
    wanted: bool  # whether it is of the link's model, prompt, units and token


def _alike(options: GeometryOptions) -> list[Saved[Geometry]]:
    """The saved ones of these units and this token, for any model."""
    wanted = (options.geometry_setting, options.read_at, "")
    headers = ((saved, saved.load().about) for saved in GEOMETRIES.list())
    return [saved for saved, about in headers if (about.setting, about.token, about.edit) == wanted]


def _of_the_model(options: GeometryOptions) -> Saved[Geometry] | None:
    saved = opening(_alike(options), options.model, options.asked)
    if saved and is_for(saved, options.model) and saved.entry.provenance.prompt == options.asked:
        return saved
    return None


def _saved(options: GeometryOptions) -> Saved[Geometry]:
    if options.geometry:
        return GEOMETRIES.require(options.geometry)
    saved = opening(_alike(options) or GEOMETRIES.list(), options.model, options.asked)
    if saved is None:
        raise StoredFileError("No geometry is saved on this machine. Measure one.")
    return saved


def _asks_the_model(options: GeometryOptions) -> bool:
    """A typed pair is run at once, and so are its own few units. Any other geometry waits for a click."""
    if options.geometry or not options.marked:
        return False
    return _of_the_model(options) is not None or not (public() or options.geometry_units.strip())


def _is_on_grid(options: GeometryOptions, result: Geometry) -> bool:
    return options.marked is not None and all(text.strip() in result.grid.texts for text in options.marked)


def compute(options: GeometryOptions, models: Models) -> ShownGeometry:
    return shown_with(options, models.language(options.model) if _asks_the_model(options) else None)


def shown_with(options: GeometryOptions, model: "Model | None") -> ShownGeometry:
    if model and _asks_the_model(options):
        choices: dict[str, Any] = {"pair": options.marked, "token": options.read_at, "prompt": options.asked}
        return ShownGeometry(geometry(model, options.geometry_setting, **choices), [], wanted=True)

    result = _saved(options).load()
    wanted = bool(options.geometry or _of_the_model(options))
    notes = []
    if not wanted:
        missing = f"This model and prompt have no geometry of {options.geometry_setting} at {options.read_at} yet"
        notes.append(Note(f"{missing}, so this is another.", warning=True))
    if _is_on_grid(options, result):
        result = result.marking(options.a, options.b)
    elif options.marked:
        notes.append(Note("The pair is not marked: that needs the running model, and its own geometry."))
    return ShownGeometry(result, notes, wanted)


def chosen_layer(options: GeometryOptions, result: Geometry) -> int | None:
    """A link may come from a deeper model."""
    try:
        return result.shown_layer(options.shown_layer)
    except InputError:
        return None


def view(options: GeometryOptions, shown: ShownGeometry) -> View:
    drawn = shown.result.view(layer=chosen_layer(options, shown.result))
    drawn.parts[2:2] = shown.notes  # under the sentence and its origin
    return drawn


def script(options: GeometryOptions) -> list[str]:
    if _asks_the_model(options) and hub.find(options.model):
        choices = {"pair": options.marked, "token": options.read_at, "prompt": PROMPT}
        return [
            f"model = {load_call(options.model)}",
            f"prompt = {prompt_call(options.asked)}",
            f"geometry = {call('numlens.geometry', MODEL, options.geometry_setting, **choices)}",
            f"view = {call('geometry.view', layer=options.shown_layer)}",
        ]
    saved = _saved(options)
    lines = [f"geometry = {call('numlens.Geometry.load', saved.name)}  # numlens.geometry makes a new one"]
    if _is_on_grid(options, saved.load()):
        lines.append(f"geometry = {call('geometry.marking', options.a, options.b)}")
    return [*lines, f"view = {call('geometry.view', layer=chosen_layer(options, saved.load()))}"]


PRESENTER = Presenter(GeometryOptions, compute, view, script)
