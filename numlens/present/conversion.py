"""Views of respelled questions and of the conversion test, for Compare, the Tour and Surrogates."""

import pandas as pd

from numlens import figures
from numlens.comparison.conversion import CHANCE, Conversion
from numlens.comparison.provenance import Provenance
from numlens.comparison.spelling import CAVEAT, Respelled
from numlens.comparison.spelling_study import SpellingStudy
from numlens.present.studies import estimate_reading, linked_table
from numlens.prose import counted
from numlens.views.view import Chart, Finding, Note, Origin, Readings, Table, View

_SPELLING_LABELS = {
    "value_share": "Variance from the values",
    "spelling_share": "Variance from the spelling",
    "right_same_unit": "Right with the same unit",
    "right_two_units": "Right with two units",
}


def grid_view(found: Respelled) -> View:
    chart, table = Chart("spelling", figures.spelling_grid(found)), linked_table("spelling", found.rows, found.made_for)
    return View("Spelling", [Finding(found.sentence), chart, Note(CAVEAT), table])


def _origin(found: SpellingStudy | Conversion, n: int) -> Origin:
    pairs = f"{counted(n, 'pair')}: {found.setting}, seed {found.seed}."
    return Origin(f"{found.made_for or 'a scoring function'}. {pairs}", found.recorded)


def spelling_view(found: SpellingStudy) -> View:
    estimates = found.estimates
    readings = [estimate_reading(label, at) for name, label in _SPELLING_LABELS.items() if (at := estimates[name])]
    return View(
        "Spelling",
        [
            _origin(found, len(found.pairs)),
            Finding(found.sentence),
            Readings("shares", readings),
            Chart("spellings", figures.spelling_spread(found)),
            Note(f"{CAVEAT} Margins are at the decision token, averaged over both orders; intervals are 95%."),
            linked_table("spellings", found.rows, found.made_for),
        ],
    )


def _table(name: str, rows: pd.DataFrame, made_for: Provenance | None) -> Table:
    return linked_table(name, rows, made_for) if made_for else Table(name, rows)


def conversion_view(found: Conversion) -> View:
    n, where = len(found.triangles), " under both prompts" * bool(found.made_for)
    circles = (
        f"{found.circles} of {n} aimed triangles of new numerals go in a circle{where}. On one scale, noise gives at "
        f"most {n * CHANCE:g} on average (p ≤ {max(found.circle_p, 0.001):.3f})."
    )
    circles += " The strongest is shown." if found.circles else " The nearest to one is shown."
    gains = (
        f"The two cues gain an R² of {found.gain('two cues', 'own scale')} over the own scale, and "
        f"{found.gain('two cues', 'exact')} over exact conversion. The own scale gains "
        f"{found.gain('own scale', 'exact')} over that."
    )
    return View(
        "Conversion",
        [
            _origin(found, len(found.matches)),
            Finding(found.sentence),
            Chart("rivals", figures.rival_fits(found)),
            Note(gains),
            Chart("triangle", figures.triangle(found), about=circles),
            Note(circles),
            _table("triangles", found.triangle_rows, found.made_for),
            _table("tournaments", found.rows, found.made_for),
        ],
    )
