"""The Behaviour page: where a model is right and wrong over many pairs, new sweeps, and pairs that stump it."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Final, Literal

import pandas as pd
from pydantic import Field

from numlens.analyses.behaviour import figures
from numlens.analyses.behaviour.study import Behaviour, Stumped, bin_label, recorded_stump
from numlens.analyses.confounds.study import Confounds, find_confounds
from numlens.analyses.replies.study import reply_agreement
from numlens.analyses.sweep.choosing import StudyOptions, estimate_reading, pair_table, study_origin
from numlens.analyses.sweep.own_table import ReadingOptions, skipped_parts
from numlens.analyses.sweep.presets import PRESETS
from numlens.analyses.sweep.study import Study
from numlens.analyses.thinking.study import Mending, find_mending
from numlens.analyses.tipping_map.study import TIPPING_MAPS, TippingMap
from numlens.core.store import Saved
from numlens.errors import InputError
from numlens.interventions.options import EditOptions
from numlens.prose import counted
from numlens.quantities.generate import Names, Numerals, Recipe, Sampling
from numlens.task.provenance import Provenance
from numlens.views.links import OPENING_VIEWS, Link
from numlens.views.presenter import MODEL, PROMPT, Code, Models, Presenter, call, load_call, prompt_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Readings, Table, View

#: For each clickable figure, the columns that its points carry. A link holds their values under the same names.
PICKS = {
    "margin-bins": ("margin_bin",),
    "cue-grid": ("number_bin", "unit_bin"),
    "unit-grid": ("second_unit", "first_unit"),
}
MAP: Final = "tipping points"
_NO_UNIT_PICKED = "*"  # an empty text is the unit of a bare number

behaviour_of = lru_cache(maxsize=8)(Behaviour)


class BehaviourOptions(StudyOptions, EditOptions, ReadingOptions):
    page = "Behaviour"
    view: Literal["tipping points", "results", "new sweep", "your own pairs", "stump", "thinking"] = "results"
    margin_bin: float | None = None
    number_bin: float | None = None
    unit_bin: float | None = None
    first_unit: str = _NO_UNIT_PICKED
    second_unit: str = _NO_UNIT_PICKED
    setting: str = "metric-length"
    preset: Literal[*PRESETS] = "quick"  # type: ignore[valid-type]
    seed: int = Field(0, ge=0, le=10**9)
    sampling: Sampling = "bins"
    numerals: Numerals = "natural"
    names: Names = "short"
    searched: bool = False  # show the model's own search for stumpers, once it has been made
    replies: bool = False  # of a new sweep
    map: str | None = None  # the name of a saved map of tipping points; by default the model's
    new: bool = False  # the form for another map is open
    separators: bool = False

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """The page opens on the map. A link that has choices, and names no view, is about a study."""
        return super()._implied(link) | ({} if link.query else OPENING_VIEWS[cls.page])

    @property
    def saved_map(self) -> Saved[TippingMap]:
        if self.map:
            return TIPPING_MAPS.require(self.map)
        if not (offered := offered_maps()):
            raise InputError("There is no map of tipping points yet. Run a new one.")
        return self.nearest(offered)

    @property
    def picked(self) -> dict[str, Any]:
        values = {column: getattr(self, column) for columns in PICKS.values() for column in columns}
        return {column: value for column, value in values.items() if value not in (None, _NO_UNIT_PICKED)}

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.setting or "metric-length", self.seed, self.sampling, self.numerals, self.names)


@dataclass(frozen=True)
class Mapped:
    map: TippingMap
    confounds: Confounds | None  # of the same model and prompt


def offered_maps() -> list[Saved[TippingMap]]:
    """The user's own first, and plain numerals before those with commas."""
    return sorted(TIPPING_MAPS.list(), key=lambda saved: (saved.recorded, saved.load().separators))


def mapped_view(options: BehaviourOptions, result: TippingMap) -> View:
    other = [] if options.map else options.stand_in(options.saved_map.entry.model)
    return View(options.page, other) + result.view()


def picked_parts(found: Behaviour, name: str, picked: dict[str, Any]) -> list[Part]:
    """The pairs of the bin or cell that was clicked in one figure, if this study has it."""
    at = {column: picked.get(column) for column in PICKS[name]}
    if (rows := found.pairs(**at)).empty:
        return []
    if name == "margin-bins":
        where = f"Quantity Margin {bin_label(int(picked['margin_bin']))}"
    elif name == "cue-grid":
        where = f"Number cue {picked['number_bin']:g} to {picked['number_bin'] + 1:g}, unit cue {picked['unit_bin']:g}"
    else:
        where = f"{picked['first_unit'] or 'No unit'} against {picked['second_unit'] or 'no unit'}"
    note = Note(
        f"{where}: {rows['right'].mean():.0%} of {counted(len(rows), 'pair')} right. The larger numeral would get "
        f"{rows['right_number'].mean():.0%}, and the larger unit {rows['right_unit'].mean():.0%}."
    )
    return [note, pair_table(f"pairs-of-{name}", rows, found.study.about.made_for)]


def results_view(found: Behaviour, **picked: Any) -> View:
    """`picked` lists the pairs of a bin or cell, as in `margin_bin=-1`."""
    study, bias = found.study, found.position_bias
    parts: list[Part] = [study_origin(study), Finding(found.sentence)]
    if len(found.by_decider):
        parts.append(Chart("deciding-cue", figures.accuracy_by_decider(found)))
    parts.append(Readings("accuracies", [estimate_reading(n.capitalize(), at) for n, at in found.accuracies.items()]))
    if found.edit_effects:
        parts.append(Chart("edit-effects", figures.edit_effects(found), found.edit_sentence))
    if "reply" in study.rows:
        parts += reply_agreement(study).view().only(Chart, Table).parts
    parts += skipped_parts("skipped-rows", study.about.skipped)
    if len(found.by_margin):
        for name, draw in zip(PICKS, (figures.accuracy_by_margin, figures.cue_grid, figures.unit_grid), strict=True):
            parts += [Chart(name, draw(found).update_layout(dragmode=False)), *picked_parts(found, name, picked)]
    about = (
        f"Being named first is worth {bias.value:+z.2f} nats to a quantity (95% interval {bias.low:+z.2f} to "
        f"{bias.high:+z.2f})."
    )
    parts += [Chart("position-bias", figures.position_bias(found), about)]
    parts += [pair_table("pairs", study.rows, study.about.made_for)]
    parts += [Table(f"by-{name}", getattr(found, f"by_{name}")) for name in ("decider", "margin", "cues", "units")]
    return View("Behaviour", [*parts, Table("all-columns", study.rows)])


def study_view(study: Study, **picked: Any) -> View:
    return results_view(Behaviour(study), **picked)


def stump_view(found: Stumped) -> View:
    origin = f"{found.made_for}. {found.setting}: a share of {found.rate}, against {found.random_rate}."
    table = [pair_table("stumpers", pd.DataFrame(map(asdict, found.found)), found.made_for)] if found.found else []
    return View("Stump", [Finding(found.sentence), Origin(origin, found.recorded), *table])


def compute(options: BehaviourOptions, models: Models) -> Mapped | Behaviour | Stumped | Mending | None:
    """None for the two forms, which have no result until their sweep is started."""
    if options.view == MAP:
        result = options.saved_map.load()
        return Mapped(result, find_confounds(result.made_for) if result.made_for else None)
    if options.view == "thinking":
        return find_mending(options.model)
    if options.view != "stump":
        return behaviour_of(options.saved.load()) if options.view == "results" else None
    if options.searched and (model := models.language(options.model)):
        from numlens.analyses.stump.study import stumped_before  # torch takes seconds to import

        if found := stumped_before(Provenance(model.identity, options.asked), options.recipe.setting, options.seed):
            return found
    return recorded_stump(options.model)


def view(options: BehaviourOptions, found: Mapped | Behaviour | Stumped | Mending | None) -> View:
    if isinstance(found, Mapped):
        shown = mapped_view(options, found.map)
        return shown + found.confounds.view() if found.confounds else shown
    if isinstance(found, Behaviour):
        other = [] if options.study else options.stand_in(found.study.about.made_for.model.name)
        return View(options.page, other) + found.view(**options.picked)
    if found:
        return found.view() + View(options.page, options.stand_in(found.made_for.model.name))
    pairs = "your own pairs"
    if options.view == "new sweep":
        pairs = f"{counted(PRESETS[options.preset], 'pair')} of {options.recipe.setting}"
    return View(options.page, [Finding(f"A sweep asks the model {pairs} in both orders, and saves them as a study.")])


def _sweep_call(options: BehaviourOptions, *source: object) -> str:
    edits = options.written(patch=True)
    return call("numlens.sweep", MODEL, *source, prompt=PROMPT, replies=options.replies or None, **edits)


def _map_script(options: BehaviourOptions) -> list[str]:
    saved = options.saved_map
    loading = call("numlens.TippingMap.load", saved.name)
    lines = [f"result = {loading}  # numlens.tipping_map makes a new one", "view = result.view()"]
    made_for = saved.load().made_for
    if made_for and find_confounds(made_for):
        loading = call("numlens.Confounds.load", made_for.name("confounds"))
        lines.append(f"view += {loading}.view()  # numlens.confounds makes a new one")
    return lines


def script(options: BehaviourOptions) -> list[str]:
    if options.view == MAP:
        return _map_script(options)
    if options.view == "results":
        return [options.loading, "result = numlens.Behaviour(study)", f"view = {call('result.view', **options.picked)}"]
    if options.view == "thinking":
        found = call("numlens.find_mending", options.model)
        return [f"result = {found}  # numlens.mending makes a new one", "view = result.view()"]
    if options.view == "stump" and not options.searched:
        recorded = call("numlens.recorded_stump", options.model)
        return [f"result = {recorded}  # numlens.stump makes a new search", "view = result.view()"]
    if options.view == "stump":
        run = call("numlens.stump", MODEL, options.recipe.setting, seed=options.seed, prompt=PROMPT)
    elif options.view == "new sweep":
        recipe = Code(call("numlens.Recipe", **asdict(options.recipe)))
        run = _sweep_call(options, recipe, PRESETS[options.preset])
    else:
        pairs = call("numlens.read_pairs_text", "110 cm vs 1.2 m\n5 kg vs 8 lb", **options.reading)
        run = _sweep_call(options, Code(pairs))
        run += "  # put your own pairs here"
    opening = [f"model = {load_call(options.model)}", f"prompt = {prompt_call(options.asked)}"]
    return [*opening, f"result = {run}", "view = result.view()"]


PRESENTER = Presenter(BehaviourOptions, compute, view, script)
