"""The steps that edit the model, each beside its controls: silenced neurons, a dial and the repair."""

from dataclasses import replace
from statistics import fmean

import plotly.graph_objects as go

import numlens
from numlens.analyses.compare.recording import DECADES, Repaired, Steered, recorded_edits, tour_pairs
from numlens.analyses.compare.view import signed
from numlens.analyses.tour import figures, insides
from numlens.analyses.tour.step import Step
from numlens.analyses.tour.subject import Shown, Subject, against, favoured
from numlens.errors import InputError
from numlens.fitted.subspace_library import find_subspaces, require_subspaces
from numlens.interventions.edits import Edits
from numlens.prose import counted
from numlens.task import advice
from numlens.task.results import Verdict, factor


def _outcome(verdict: Verdict, margin: float) -> str:
    """What an edited margin means for the answer."""
    if abs(margin) < verdict.model.noise:
        return "which is too close to call"
    chosen = favoured(verdict.pair, margin)
    if verdict.neither:
        return f"which leans to {chosen}"
    side = "first" if margin > 0 else "second"
    when = "still" if side == verdict.preferred else "now"
    outcome = f"so the model {when} picks {chosen}"
    if verdict.pair.truth in ("tie", "none"):
        return outcome
    return f"{outcome}, rightly" if side == verdict.pair.truth else f"{outcome}, wrongly"


def _steered_sentence(edit: str, verdict: Verdict, steered: Steered, controls: str) -> str:
    before = verdict.outcome.margin
    control_change = fmean(abs(margin - before) for margin in steered.controls)
    return (
        f"{edit} takes the margin from {signed(before)} to {signed(steered.margin)}, "
        f"{_outcome(verdict, steered.margin)}. {controls} move it by {control_change:.2f} on average."
    )


def _bars(verdict: Verdict, name: str, steered: Steered) -> go.Figure:
    controls = {f"control {number}": margin for number, margin in enumerate(steered.controls, 1)}
    return figures.edit_and_controls(verdict.outcome.margin, (name, steered.margin), controls, verdict.pair.texts())


def _with_notice(shown: Shown, notice: str) -> Shown:
    return replace(shown, source=replace(shown.source, notice=notice))


def _with_recorded_edits(subject: Subject) -> Shown:
    return subject.recorded(lambda example: example.texts in tour_pairs(subject.recorded_model))


def _with_subspaces(subject: Subject) -> Shown:
    """The comparison that a dial or the repair starts from. It is a live one if the running model has subspaces."""
    if subject.model is None:
        return _with_recorded_edits(subject)
    made_for = subject.shown.result.made_for
    subspaces = find_subspaces(made_for)
    if subspaces:
        return _with_notice(subject.shown, subspaces.warning(subject.pair) or "")
    recorded = _with_recorded_edits(subject)
    notice = (
        f"The running model has no subspaces, so this is the recorded {against(recorded.pair.texts())}. "
        f"{advice.preparing(made_for)} fits them."
    )
    return _with_notice(recorded, notice)


def silenced(subject: Subject, family: str) -> Step:
    (family,) = Edits.checked(silence=family).silence
    shown = subject.shown if subject.model else _with_recorded_edits(subject)
    pulls = shown.result.heuristics
    if not pulls:
        return insides.families(subject)
    steered: Steered | None
    if subject.model:
        steered = Steered.of(numlens.compare(subject.model, *shown.pair.texts(), silence=family))
    else:
        steered = recorded_edits(subject.recorded_model).steered(shown.pair.texts(), family)
    if steered is None:
        raise InputError(f"Silencing the {family} family needs the model.")
    edit = f"Silencing {counted(pulls[family].size, f'{family} neuron')}"
    sentence = _steered_sentence(edit, shown.verdict, steered, "As many random neurons")
    note = "Silenced neurons are held at their means. Each control holds as many random ones there."
    figure = _bars(shown.verdict, "silenced", steered)
    further = shown.on_compare(silence=family)
    return Step("silence", insides.FAMILIES_TITLE, sentence, note, figure, shown.source, further)


def dial(subject: Subject, cue: str, decades: float) -> Step:
    Edits.checked(shift={cue: decades})
    shown = _with_subspaces(subject)
    steered: Steered | None
    if subject.model and not shown.source.origin.recorded:
        steered = Steered.of(numlens.compare(subject.model, *shown.pair.texts(), shift={cue: decades}))
    else:
        steered = recorded_edits(subject.recorded_model).steered(shown.pair.texts(), cue, decades)
    if steered is None:
        raise InputError(f"The recorded dials stand at {', '.join(map(str, DECADES))} decades. Choose one.")
    edit = f"Turning the {cue} dial to {factor(decades)}"
    sentence = _steered_sentence(edit, shown.verdict, steered, "Random edits")
    note = (
        "The dial pushes the activations along the direction that was learned for this cue; the prompt is "
        "unchanged. Each control is a random push of the same size at the same place."
    )
    figure = _bars(shown.verdict, f"{cue} dial", steered)
    further = shown.on_compare(**{f"{cue}_shift": f"{decades:g}"})
    return Step("dial", "A dial", sentence, note, figure, shown.source, further)


def _repair_sentence(verdict: Verdict, repaired: Repaired) -> str:
    probe = repaired.repair
    if probe.declined:
        return probe.declined
    reading = f"A probe reads {signed(probe.reading)} decades"
    if verdict.pair.cues:
        reading += f" (in truth {signed(verdict.pair.cues.margin)})"
    return (
        f"{reading}. Steering by it takes the margin from {signed(verdict.outcome.margin)} to "
        f"{signed(repaired.margin)}, {_outcome(verdict, repaired.margin)}. A probe on the input embeddings alone "
        f"gives {signed(probe.embedding_margin)}."
    )


def repair(subject: Subject) -> Step:
    shown = _with_subspaces(subject)
    verdict = shown.verdict
    texts = shown.pair.texts()
    subspaces = require_subspaces(shown.result.made_for)
    if subject.model and not shown.source.origin.recorded:
        repaired = Repaired.of(numlens.compare(subject.model, *texts, repair=True))
    else:
        repairs = recorded_edits(subject.recorded_model).repairs
        repaired = next(recorded for recorded in repairs if recorded.texts == texts)
        shown = _with_notice(shown, shown.source.notice or subspaces.warning(shown.pair) or "")

    before = verdict.outcome.margin
    note = "The probe was trained on true values."
    if verdict.correct and before * repaired.margin < 0:
        note += " Here it breaks a right answer."
    test = subspaces.repair_test(shown.pair)
    if test and not repaired.repair.declined:
        note += f" {test.sentence}"
    controls = {
        "probe on embeddings": repaired.repair.embedding_margin,
        "random subspaces": repaired.repair.random_margin,
    }
    figure = figures.edit_and_controls(before, ("repaired", repaired.margin), controls, texts)
    sentence = _repair_sentence(verdict, repaired)
    return Step("repair", "What mends it", sentence, note, figure, shown.source, shown.on_compare(repair="true"))
