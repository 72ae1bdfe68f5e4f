"""What a study shows on the Behaviour page."""

from typing import Any

from numlens.analyses.behaviour import figures
from numlens.analyses.behaviour.study import Behaviour, bin_label
from numlens.analyses.experiment.figures import condition_effects
from numlens.analyses.replies.study import reply_agreement
from numlens.analyses.sweep.choosing import estimate_reading, pair_table, study_origin
from numlens.analyses.sweep.own_table import skipped_parts
from numlens.analyses.sweep.study import Study
from numlens.prose import counted
from numlens.views.view import Chart, Finding, Note, Part, Readings, Table, View

#: For each clickable figure, the columns that its points carry. A link holds their values under the same names.
PICKS = {
    "margin-bins": ("margin_bin",),
    "cue-grid": ("number_bin", "unit_bin"),
    "unit-grid": ("second_unit", "first_unit"),
}
_CLICKABLE = {"margin-bins": figures.accuracy_by_margin, "cue-grid": figures.cue_grid, "unit-grid": figures.unit_grid}
UNLINKED_EDIT = Note("A link cannot hold this study's edit, so each pair opens in Compare without it.")


def _picked_place(name: str, picked: dict[str, Any]) -> str:
    if name == "margin-bins":
        return f"Quantity Margin {bin_label(int(picked['margin_bin']))}"
    if name == "cue-grid":
        return f"Number cue {picked['number_bin']:g} to {picked['number_bin'] + 1:g}, unit cue {picked['unit_bin']:g}"
    return f"{picked['first_unit'] or 'No unit'} against {picked['second_unit'] or 'no unit'}"


def picked_parts(behaviour: Behaviour, name: str, picked: dict[str, Any]) -> list[Part]:
    """The pairs of the bin or cell that was clicked in one figure, if this study has it."""
    rows = behaviour.pairs(**{column: picked.get(column) for column in PICKS[name]})
    if rows.empty:
        return []
    note = Note(
        f"{_picked_place(name, picked)}: {rows['right'].mean():.0%} of {counted(len(rows), 'pair')} right. The larger "
        f"numeral would get {rows['right_number'].mean():.0%}, and the larger unit {rows['right_unit'].mean():.0%}."
    )
    about = behaviour.study.about
    return [note, pair_table(f"pairs-of-{name}", rows, about.made_for, about.edit_link)]


def edit_parts(behaviour: Behaviour) -> list[Part]:
    """Empty without an edit."""
    if not behaviour.edit_effects:
        return []
    parts: list[Part] = []
    if behaviour.edit_outcomes:
        parts.append(Chart("edit-by-cue", condition_effects(behaviour.edit_outcomes), behaviour.edit_sentence))
    parts.append(Chart("edit-effects", figures.edit_effects(behaviour), behaviour.edit_size_sentence))
    if not behaviour.study.about.edit_link:
        parts.append(UNLINKED_EDIT)
    return parts


def _position_bias(behaviour: Behaviour) -> Chart:
    bias = behaviour.position_bias
    sentence = (
        f"Being named first is worth {bias.value:+z.2f} nats to a quantity (95% interval {bias.low:+z.2f} to "
        f"{bias.high:+z.2f})."
    )
    return Chart("position-bias", figures.position_bias(behaviour), sentence)


def _tables(behaviour: Behaviour) -> list[Part]:
    about = behaviour.study.about
    tables: list[Part] = [pair_table("pairs", behaviour.every_row, about.made_for, about.edit_link)]
    if behaviour.edit_outcomes:
        tables.append(Table("edit-by-decider", behaviour.edit_outcomes.effects))
    return [
        *tables,
        Table("by-decider", behaviour.by_decider),
        Table("by-margin", behaviour.by_margin),
        Table("by-cues", behaviour.by_cues),
        Table("by-units", behaviour.by_units),
        Table("all-columns", behaviour.every_row),
    ]


def results_view(behaviour: Behaviour, **picked: Any) -> View:
    """`picked` lists the pairs of a bin or cell, as in `margin_bin=-1`."""
    study = behaviour.study
    parts: list[Part] = [study_origin(study), Finding(behaviour.sentence)]
    if len(behaviour.by_decider):
        parts.append(Chart("deciding-cue", figures.accuracy_by_decider(behaviour)))
    readings = [estimate_reading(way.capitalize(), accuracy) for way, accuracy in behaviour.accuracies.items()]
    parts.append(Readings("accuracies", readings))
    parts += edit_parts(behaviour)
    if "reply" in study.rows:
        parts += reply_agreement(study).view().only(Chart, Table).parts
    parts += skipped_parts("skipped-rows", study.about.skipped)
    if len(behaviour.by_margin):
        for name, draw in _CLICKABLE.items():
            parts.append(Chart(name, draw(behaviour).update_layout(dragmode=False)))
            parts += picked_parts(behaviour, name, picked)
    parts.append(_position_bias(behaviour))
    return View("Behaviour", parts + _tables(behaviour))


def study_view(study: Study, **picked: Any) -> View:
    return results_view(Behaviour(study), **picked)
