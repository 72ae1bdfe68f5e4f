"""Views of respelled questions, for Compare, the Tour and Surrogates."""

from numlens.analyses.spelling import figures
from numlens.analyses.spelling.grid import CAVEAT, Respelled
from numlens.analyses.spelling.study import SpellingStudy
from numlens.analyses.sweep.choosing import estimate_reading, linked_table
from numlens.prose import counted
from numlens.views.view import Chart, Finding, Note, Origin, Readings, View

_SPELLING_LABELS = {
    "value_share": "Variance from the values",
    "spelling_share": "Variance from the spelling",
    "right_same_unit": "Right with the same unit",
    "right_two_units": "Right with two units",
}


def grid_view(respelled: Respelled) -> View:
    chart = Chart("spelling", figures.spelling_grid(respelled))
    table = linked_table("spelling", respelled.rows, respelled.made_for)
    return View("Spelling", [Finding(respelled.sentence), chart, Note(CAVEAT), table])


def spelling_view(study: SpellingStudy) -> View:
    pairs = f"{counted(len(study.pairs), 'pair')}: {study.setting}, seed {study.seed}."
    estimates = study.estimates
    readings = []
    for name, label in _SPELLING_LABELS.items():
        estimate = estimates[name]
        if estimate:
            readings.append(estimate_reading(label, estimate))
    return View(
        "Spelling",
        [
            Origin(f"{study.made_for}. {pairs}", study.recorded),
            Finding(study.sentence),
            Readings("shares", readings),
            Chart("spellings", figures.spelling_spread(study)),
            Note(f"{CAVEAT} Margins are at the decision token, averaged over both orders; intervals are 95%."),
            linked_table("spellings", study.rows, study.made_for),
        ],
    )
