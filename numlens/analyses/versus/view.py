"""What models or prompts show side by side."""

from numlens.analyses.experiment import sentences
from numlens.analyses.experiment.figures import condition_effects
from numlens.analyses.experiment.outcomes import Outcomes
from numlens.analyses.experiment.view import TITLE, effects_note
from numlens.analyses.versus import figures
from numlens.analyses.versus.series import Series
from numlens.analyses.versus.study import PairVersus, StudyVersus
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View


def _headline(result: PairVersus | StudyVersus) -> list[Part]:
    sides = zip(result.made_for, result.recorded, strict=True)
    return [Finding(result.sentence), *(Origin(f"{made_for}.", recorded) for made_for, recorded in sides)]


def _effect_parts(outcomes: Outcomes) -> list[Part]:
    """The paired changes of the margin for each deciding cue, where there are pairs enough."""
    if outcomes.effects.empty:
        return []
    *_, last = outcomes.by_condition
    return [
        Chart("effects", condition_effects(outcomes), sentences.effect_sentence(outcomes, last, outcomes.label(last))),
        Note(f"{effects_note(outcomes)} {sentences.comparisons_sentence(outcomes)}"),
        Table(
            "effects-by-decider", outcomes.effects.drop(columns=["prompt", "edit"]).rename(columns={"model": "side"})
        ),
    ]


def pair_view(result: PairVersus) -> View:
    note = "The logit lens: each layer's residual, read as if it were the last, where the two answers first differ."
    lenses = Chart("both-lenses", figures.versus_lens(result))
    return View(TITLE, [*_headline(result), lenses, Note(note), Table("side-by-side", result.rows)])


def study_view(result: StudyVersus) -> View:
    note = (
        "Cues agree where the larger numeral has the larger unit, and whiskers are 95% intervals. A margin is a pair's "
        "lead for the first quantity as the larger, so the sides disagree where the signs differ."
    )
    parts: list[Part] = [
        Chart("both-accuracies", figures.versus_accuracy(result)),
        Chart("both-margins", figures.versus_margins(result)),
        Note(f"{note} {result.left_out}".strip()),
        Table("accuracies", result.rows),
        Table("pairs", result.pairs),
    ]
    return View(TITLE, [*_headline(result), *parts, *_effect_parts(result.outcomes)])


def series_view(result: Series) -> View:
    note = (
        "Whiskers are 95% intervals. A weight is the slope of the margin, averaged over both orders, on that cue in a "
        "fit to both. Exact conversion weighs them alike."
    )
    parts: list[Part] = [Finding(result.sentence)]
    parts += [Origin(f"{study.about.made_for}.", study.recorded) for study in result.studies]
    parts.append(Chart("series-accuracy", figures.series_accuracy(result)))
    if any(result.weights):
        parts.append(Chart("series-weights", figures.series_weights(result)))
    return View(TITLE, [*parts, Note(note), Table("series", result.rows), *_effect_parts(result.outcomes)])
