"""Views of thinking aloud: one pair's reasoning, and the study of whether it mends wrong answers."""

import pandas as pd

from numlens.analyses.sweep.choosing import estimate_reading, linked_table
from numlens.analyses.thinking import figures
from numlens.analyses.thinking.study import WAYS, ThinkingStudy
from numlens.task.thoughts import Thinking
from numlens.views.view import Chart, Finding, Note, Origin, Part, Readings, Table, View


def thinking_view(thinking: Thinking) -> View:
    rows = []
    for order, thought in zip(("typed", "other"), thinking.orders, strict=True):
        for sentence, step in enumerate(thought.steps):
            rows.append({"order": order, "sentence": sentence, "margin": step.margin, "text": step.text.strip()})
    note = "Each margin is that of an answer after that sentence. An edit leaves the text as it is."
    opener = thinking.made_for.prompt.opener
    if opener:
        note = f"The model was given the words “{opener}”, and wrote the rest. {note}"
    parts: list[Part] = [
        Finding(thinking.sentence),
        Origin(f"{thinking.made_for}."),
        Chart("thinking", figures.margin_by_sentence(thinking), thinking.sentence),
        Note(note),
        Table("reasoning", pd.DataFrame(rows)),
    ]
    return View("Thinking", parts)


def study_view(study: ThinkingStudy) -> View:
    note = (
        "Pairs that are picked for being wrong do better under any other prompt, by chance alone. So the control is "
        "the same chat without thinking, and the larger is named first and second in turn."
    )
    readings = [estimate_reading(WAYS[way].capitalize(), share) for way, share in study.accuracies.items()]
    parts: list[Part] = [
        Finding(study.sentence),
        Origin(f"{study.made_for}.", study.recorded),
        Chart("mended", figures.mended(study)),
        Readings("mended-shares", readings),
        Note(note),
        linked_table("thoughts", study.rows, study.made_for),
    ]
    return View("Thinking", parts)
