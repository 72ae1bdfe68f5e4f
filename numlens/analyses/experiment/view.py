"""What an experiment shows."""

import pandas as pd

from numlens.analyses.experiment import figures, sentences
from numlens.analyses.experiment.outcomes import Outcomes
from numlens.analyses.experiment.paper import results_table
from numlens.analyses.experiment.study import Experiment
from numlens.analyses.sweep.own_table import skipped_parts
from numlens.engine.identity import describe
from numlens.prose import counted
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

TITLE = "Side by side"


def effects_note(outcomes: Outcomes) -> str:
    """How to read the figure of effects."""
    note = (
        f"Each dot is the mean change, pair by pair, from “{outcomes.label(outcomes.baseline)}”, with its 95% "
        "interval. A margin is the log-odds of the two answers: one nat more makes the true answer 2.7 times as likely "
        "against the other."
    )
    if "control_toward_truth" in outcomes.rows:
        note += " A cross is the same for a random edit of the same size."
    return note


def _charts(outcomes: Outcomes) -> list[Part]:
    charts: list[Part] = []
    if len(outcomes.effects):
        charts.append(Chart("effects", figures.condition_effects(outcomes)))
    charts.append(Chart("accuracies", figures.condition_accuracies(outcomes), sentences.baseline_sentence(outcomes)))
    if "reply_accuracy" in outcomes.levels:
        charts.append(Chart("replies", figures.condition_replies(outcomes), sentences.reply_sentence(outcomes)))
    return charts


def _conditions(result: Experiment) -> pd.DataFrame:
    about = result.about
    rows = [("model", name, describe(identity)) for name, identity in about.models.items()]
    for name, prompt in about.prompts.items():
        system = f" After the system turn: {prompt.system}" if prompt.chat and prompt.system else ""
        rows.append(("prompt", name, prompt.template + system))
    rows += [("edit", name, words) for name, words in about.edit_words.items() if words]
    return pd.DataFrame(rows, columns=["kind", "name", "what it is"])


def experiment_view(result: Experiment) -> View:
    about = result.about
    outcomes = result.outcomes
    size = f"{counted(len(outcomes.pairs), 'pair')} under {counted(len(outcomes.by_condition), 'condition')}"
    parts: list[Part] = [Finding(result.sentence)]
    parts += [Origin(f"{describe(model)}. {about.title}: {size}.", result.recorded) for model in about.models.values()]
    if result.match is not None:
        parts.append(Note(result.match.sentence, warning=not result.match.matches))
    parts += _charts(outcomes)
    if len(outcomes.effects):
        parts.append(Note(effects_note(outcomes)))
    parts += [Note(note) for note in result.notes]
    parts += skipped_parts("skipped-rows", about.skipped)
    parts += [
        Table("results", results_table(about, outcomes)),
        Table("conditions", _conditions(result)),
        Table("comparisons", result.comparisons),
        Table("rows", result.rows),
    ]
    return View(TITLE, parts)
