"""The Behaviour page: where a model is right and wrong over many pairs, new sweeps, and pairs that stump it."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Final, Literal

from numlens.analyses.behaviour.study import Behaviour
from numlens.analyses.behaviour.view import PICKS
from numlens.analyses.confounds.study import Confounds, find_confounds
from numlens.analyses.stump.study import STUMPS, Stumped
from numlens.analyses.sweep.choosing import StudyOptions
from numlens.analyses.sweep.own_table import ReadingOptions
from numlens.analyses.sweep.presets import PRESETS, Seed
from numlens.analyses.thinking.study import THINKING_STUDIES, ThinkingStudy
from numlens.analyses.tipping_map.study import TIPPING_MAPS, TippingMap
from numlens.core.store import Saved
from numlens.interventions.options import EditOptions
from numlens.prose import counted
from numlens.quantities.generate import Names, Numerals, Recipe, Sampling
from numlens.views.links import OPENING_VIEWS, Link
from numlens.views.presenter import MODEL, PROMPT, Code, Models, Presenter, call, load_call, prompt_call
from numlens.views.saved import for_model, stand_in
from numlens.views.view import Finding, View

MAP: Final = "tipping points"
#: The views that start a sweep, and have no result of their own.
FORMS = ("new sweep", "your own pairs")
_NO_UNIT_PICKED = "*"  # an empty text is the unit of a bare number

behaviour_of = lru_cache(maxsize=8)(Behaviour)


class BehaviourOptions(StudyOptions, EditOptions, ReadingOptions):
    page = "Behaviour"
    view: Literal["tipping points", "results", "new sweep", "your own pairs", "stump", "thinking"] = "results"
    margin_bin: float | None = None  # this and the next four name a clicked bin or cell
    number_bin: float | None = None
    unit_bin: float | None = None
    first_unit: str = _NO_UNIT_PICKED
    second_unit: str = _NO_UNIT_PICKED
    setting: str = "metric-length"  # this and the next five are for a new sweep
    preset: Literal[*PRESETS] = "quick"  # type: ignore[valid-type]
    seed: Seed = 0
    sampling: Sampling = "bins"
    numerals: Numerals = "natural"
    names: Names = "short"
    replies: bool = False  # of a new sweep
    stump: str | None = None  # the name of a saved search for stumpers; by default the model's
    searched: bool = False  # show the model's search of this setting and seed, once it has been made
    thinking: str | None = None  # the name of a saved study of thinking; by default the model's
    map: str | None = None  # the name of a saved map of tipping points; by default the model's
    new: bool = False  # the form for another map is open
    separators: bool = False  # commas in a new map's numerals

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """The page opens on the map. A link that has choices, and names no view, is about a study."""
        implied = super()._implied(link)
        return implied if link.query else implied | OPENING_VIEWS[cls.page]

    @property
    def saved_map(self) -> Saved[TippingMap]:
        if self.map:
            return TIPPING_MAPS.require(self.map)
        return self.opens_on(offered_maps(), "There is no map of tipping points yet. Run a new one.")

    @property
    def saved_stump(self) -> Saved[Stumped]:
        if self.stump:
            return STUMPS.require(self.stump)
        offered = STUMPS.list()
        if self.searched:
            wanted = self.recipe.setting, self.seed
            searches = for_model(offered, self.model)
            offered = [saved for saved in searches if (saved.load().setting, saved.load().seed) == wanted] or offered
        return self.opens_on(offered, "There is no search for stumpers yet. Run one.")

    @property
    def saved_thinking(self) -> Saved[ThinkingStudy]:
        if self.thinking:
            return THINKING_STUDIES.require(self.thinking)
        return self.opens_on(
            THINKING_STUDIES.list(), "There is no study of thinking yet. `numlens thinking` makes one."
        )

    @property
    def picked(self) -> dict[str, Any]:
        """The bins and cells that were clicked, by their columns."""
        values = {column: getattr(self, column) for columns in PICKS.values() for column in columns}
        return {column: value for column, value in values.items() if value not in (None, _NO_UNIT_PICKED)}

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.setting or "metric-length", self.seed, self.sampling, self.numerals, self.names)


@dataclass(frozen=True)
class Mapped:
    map: TippingMap
    confounds: Confounds | None  # of the same model and prompt


Shown = Mapped | Behaviour | Stumped | ThinkingStudy | None


def offered_maps() -> list[Saved[TippingMap]]:
    """The user's own first, and plain numerals before those with commas."""
    return sorted(TIPPING_MAPS.list(), key=lambda saved: (saved.recorded, saved.load().separators))


def _whose(options: BehaviourOptions, shown: Saved[Any], picked: str | None) -> View:
    """A note where the page opens, unasked, on another model's result."""
    if picked:
        return View(options.page)
    return View(options.page, [*stand_in(shown, shown.store.list(), options.model)])


def mapped_view(options: BehaviourOptions, result: TippingMap) -> View:
    return _whose(options, options.saved_map, options.map) + result.view()


def compute(options: BehaviourOptions, models: Models) -> Shown:
    """None for the forms, which have no result until their sweep is started."""
    if options.view == MAP:
        result = options.saved_map.load()
        return Mapped(result, find_confounds(result.made_for) if result.made_for else None)
    if options.view == "results":
        return behaviour_of(options.saved.load())
    if options.view == "stump":
        return options.saved_stump.load()
    if options.view == "thinking":
        return options.saved_thinking.load()
    return None


def view(options: BehaviourOptions, result: Shown) -> View:
    if isinstance(result, Mapped):
        shown = mapped_view(options, result.map)
        return shown + result.confounds.view() if result.confounds else shown
    if isinstance(result, Behaviour):
        return _whose(options, options.saved, options.study) + result.view(**options.picked)
    if isinstance(result, Stumped):
        return _whose(options, options.saved_stump, options.stump) + result.view()
    if isinstance(result, ThinkingStudy):
        return _whose(options, options.saved_thinking, options.thinking) + result.view()
    pairs = "your own pairs"
    if options.view == "new sweep":
        pairs = f"{counted(PRESETS[options.preset], 'pair')} of {options.recipe.setting}"
    return View(options.page, [Finding(f"A sweep asks the model {pairs} in both orders, and saves them as a study.")])


def _reopening(result_type: str, saved: Saved[Any], maker: str) -> list[str]:
    loading = call(f"numlens.{result_type}.load", saved.name)
    return [f"result = {loading}  # numlens.{maker} makes a new one", "view = result.view()"]


def _map_script(options: BehaviourOptions) -> list[str]:
    saved = options.saved_map
    lines = _reopening("TippingMap", saved, "tipping_map")
    made_for = saved.load().made_for
    if made_for and find_confounds(made_for):
        loading = call("numlens.Confounds.load", made_for.name("confounds"))
        lines.append(f"view += {loading}.view()  # numlens.confounds makes a new one")
    return lines


def _sweep_script(options: BehaviourOptions) -> list[str]:
    if options.view == "new sweep":
        pairs = call("numlens.Recipe", **asdict(options.recipe))
        size = [PRESETS[options.preset]]
    else:
        pairs = call("numlens.read_pairs_text", "110 cm vs 1.2 m\n5 kg vs 8 lb", **options.reading)
        pairs += "  # put your own pairs here"
        size = []
    edits = options.written(patch=True)
    sweep = call("numlens.sweep", MODEL, Code("pairs"), *size, prompt=PROMPT, replies=options.replies or None, **edits)
    return [
        f"model = {load_call(options.model)}",
        f"prompt = {prompt_call(options.asked)}",
        f"pairs = {pairs}",
        f"result = {sweep}",
        "view = result.view()",
    ]


def script(options: BehaviourOptions) -> list[str]:
    if options.view == MAP:
        return _map_script(options)
    if options.view == "results":
        return [options.loading, "result = numlens.Behaviour(study)", f"view = {call('result.view', **options.picked)}"]
    if options.view == "stump":
        return _reopening("Stumped", options.saved_stump, "stump")
    if options.view == "thinking":
        return _reopening("ThinkingStudy", options.saved_thinking, "mending")
    return _sweep_script(options)


PRESENTER = Presenter(BehaviourOptions, compute, view, script)
