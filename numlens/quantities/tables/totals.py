"""Rows that sum up others, and so are no pairs: totals, subtotals, and the averages in a table's foot."""

import math
import re
from collections import Counter
from typing import NamedTuple

from numlens.errors import InputError
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.records import Pair
from numlens.quantities.tables.layouts import Layout
from numlens.quantities.tables.rows import Row

_TOTAL = "totals?|totale|totaal|sum|summe|somme|suma|gesamt|gesamtsumme|zwischensumme|итого|всего|合计|合計|[Σ∑]"
_TOTAL_LABEL = re.compile(rf"(?:(?:grand|sub|running|overall|sous)[ -]?)?(?:{_TOTAL})(?: ?\(.*\))?", re.IGNORECASE)
_TOTAL_WORD = re.compile(rf"\b(?:sub)?(?:{_TOTAL}|all|overall)\b", re.IGNORECASE)
_STATISTIC = re.compile(r"average|avg|mean|median|(?:min|max)(?:imum)?|count|std ?(?:dev)?|sd|all|overall", re.I)
_SUMMARY = "This row is a total or summary of others. If it is a pair, change its label."


class _Sum(NamedTuple):
    first: float = 0.0
    second: float = 0.0
    rows: int = 0

    def is_about(self, first: float, second: float) -> bool:
        # A total is often rounded, or is the sum of figures that were rounded afterwards.
        close = math.isclose(self.first, first, rel_tol=0.01) and math.isclose(self.second, second, rel_tol=0.01)
        return close and self.rows > 1


class Totals:
    """Follows a table from its top. "Total" tells a row at once, and "Total assets" only if it is the sum."""

    def __init__(self, body: list[Row], layout: Layout) -> None:
        units = [side.unit_column for side in layout.sides]
        self._labels = {row.number: found for row in body if (found := _label(row, units))}
        # What most rows say is a category, and "average" is a summary only at the left of the table's foot.
        often = {each for each, n in Counter(self._labels.values()).items() if 2 * n > len(body)}
        foot = max((row.number for row in body if row.number not in self._labels and len(row.cells) > 1), default=0)
        self._certain = {
            number
            for number, (column, label) in self._labels.items()
            if (label == "total" and (column, label) not in often)
            or (label == "statistic" and 0 < foot < number and column < layout.first.column)
        }
        self._last = body[-1].number if body else 0
        self._whole = self._part = _Sum()
        self.unlabelled: list[int] = []
        """The last row, if only its sum suggests a total."""

    def start_part(self) -> None:
        self._part = _Sum()

    def check_label(self, row: Row) -> None:
        if row.number in self._certain:
            self.start_part()
            raise InputError(_SUMMARY)

    def check_sum(self, row: Row, pair: Pair) -> None:
        first, second = float(pair.first.value), float(pair.second.value)
        if self._whole.is_about(first, second) or self._part.is_about(first, second):
            if row.number in self._labels:
                self.start_part()
                raise InputError(_SUMMARY)
            self.unlabelled += [row.number] * (row.number == self._last)
        self._whole, self._part = (
            _Sum(each.first + first, each.second + second, each.rows + 1) for each in (self._whole, self._part)
        )


def _label(row: Row, unit_columns: list[int | None]) -> tuple[int, str] | None:
    """The first cell that speaks of a summary, and how surely."""
    for column, cell in enumerate(row.cells):
        text = cell[:MAX_CHARACTERS].strip("*_:.=# ")
        for label, match in (
            ("total", _TOTAL_LABEL.fullmatch),
            ("statistic", _STATISTIC.fullmatch),
            ("hint", _TOTAL_WORD.search),
        ):
            if column not in unit_columns and match(text):
                return column, label
    return None
