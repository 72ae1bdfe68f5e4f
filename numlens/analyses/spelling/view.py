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


def grid_view(found: Respelled) -> View:
    chart, table = Chart("spelling", figures.spelling_grid(found)), linked_table("spelling", found.rows, found.made_for)
    return View("Spelling", [Finding(found.sentence), chart, Note(CAVEAT), table])


def spelling_view(found: SpellingStudy) -> View:
    pairs = f"{counted(len(found.pairs), 'pair')}: {found.setting}, seed {found.seed}."
    estimates = found.estimates
    readings = [estimate_reading(label, at) for name, label in _SPELLING_LABELS.items() if (at := estimates[name])]
    return View(
        "Spelling",
        [
            Origin(f"{found.made_for}. {pairs}", found.recorded),
            Finding(found.sentence),
            Readings("shares", readings),
            Chart("spellings", figures.spelling_spread(found)),
            Note(f"{CAVEAT} Margins are at the decision token, averaged over both orders; intervals are 95%."),
            linked_table("spellings", found.rows, found.made_for),
        ],
    )
