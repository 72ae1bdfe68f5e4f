"""Rows whose label says that they sum up others, and so are no pairs: totals, and the averages in a table's foot."""

import re
from collections import Counter

from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.tables.layouts import Layout
from numlens.quantities.tables.rows import Row

_TOTAL = "totals?|totale|totaal|sum|summe|somme|suma|gesamt|gesamtsumme|zwischensumme|итого|всего|合计|合計|[Σ∑]"
_TOTAL_LABEL = re.compile(rf"(?:(?:grand|sub|running|overall|sous)[ -]?)?(?:{_TOTAL})(?: ?\(.*\))?", re.IGNORECASE)
_STATISTIC = re.compile(r"average|avg|mean|median|(?:min|max)(?:imum)?|count|std ?(?:dev)?|sd|all|overall", re.I)


def summary_rows(body: list[Row], layout: Layout) -> set[int]:
    """Their numbers. What most rows say is a category, and "average" is a summary only at the left of the foot."""
    units = [side.unit_column for side in layout.sides]
    labels = {}
    for row in body:
        label = _label(row, units)
        if label:
            labels[row.number] = label
    categories = {label for label, count in Counter(labels.values()).items() if 2 * count > len(body)}
    foot = max((row.number for row in body if row.number not in labels and len(row.cells) > 1), default=0)
    return {
        number
        for number, (column, kind) in labels.items()
        if (kind == "total" and (column, kind) not in categories)
        or (kind == "statistic" and 0 < foot < number and column < layout.first.column)
    }


def _label(row: Row, unit_columns: list[int | None]) -> tuple[int, str] | None:
    """The first cell that names a summary, and its kind."""
    for column, cell in enumerate(row.cells):
        text = cell[:MAX_CHARACTERS].strip("*_:.=# ")
        for kind, pattern in (("total", _TOTAL_LABEL), ("statistic", _STATISTIC)):
            if column not in unit_columns and pattern.fullmatch(text):
                return column, kind
    return None
