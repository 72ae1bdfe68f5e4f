"""Views of thinking aloud: one pair's reasoning, and the study of whether it mends wrong answers."""

import pandas as pd

from numlens.analyses.sweep.choosing import estimate_reading, linked_table
from numlens.analyses.thinking import figures
from numlens.analyses.thinking.study import WAYS, Mending
from numlens.task.thoughts import Thinking
from numlens.views.view import Chart, Finding, Note, Origin, Readings, Table, View


def thinking_view(found: Thinking) -> View:
    rows = pd.DataFrame(
        {"order": name, "sentence": i, "margin": step.margin, "text": step.text.strip()}
        for name, order in zip(("typed", "other"), found.orders, strict=True)
        for i, step in enumerate(order.steps)
    )
    opener = found.made_for.prompt.opener
    note = (f"The model was given the words “{opener}”, and wrote the rest. " if opener else "") + (
        "Each margin is that of an answer after that sentence. An edit leaves the text as it is."
    )
    chart = Chart("thinking", figures.margin_by_sentence(found), found.sentence)
    origin, table = Origin(f"{found.made_for}."), Table("reasoning", rows)
    return View("Thinking", [Finding(found.sentence), origin, chart, Note(note), table])


def mending_view(found: Mending) -> View:
    note = (
        "Pairs that are picked for being wrong do better under any other prompt, by chance alone. So the control is "
        "the same chat without thinking, and the larger is named first and second in turn."
    )
    readings = [estimate_reading(WAYS[way].capitalize(), share) for way, share in found.accuracies.items()]
    return View(
        "Thinking",
        [
            Finding(found.sentence),
            Origin(f"{found.made_for}.", found.recorded),
            Chart("mended", figures.mended(found)),
            Readings("mended-shares", readings),
            Note(note),
            linked_table("thoughts", found.rows, found.made_for),
        ],
    )
