"""The benchmark's results, as rows of one table."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any, Literal

Unit = Literal["×", "share", "%", "ms", "s", "GB"]
Target = tuple[Literal["at least", "at most"], float]

_BOUNDS = {"at least": operator.ge, "at most": operator.le}
_UNITS = {"×": "{:.2f}×", "share": "{:.2f}", "%": "{:.0%}", "ms": "{:+,.0f} ms", "s": "{:.2f} s", "GB": "{:.2f} GB"}
_COLUMNS = ("Work", "NumLens", "Against", "Result", "Target", "Met", "Margins differ by", "Size")


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    decimals = 2 if seconds < 10 else 1
    return f"{seconds:,.{decimals}f} s"


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float | None  # NumLens's
    size: str
    against: str = ""
    against_seconds: float | None = None
    value: float | None = None
    unit: Unit = "×"
    target: Target | None = None
    disagreement: float | None = None  # the largest between the peer's margins and NumLens's, in nats
    spread: tuple[float, float] | None = None  # the lowest and the highest value of any round

    @property
    def met(self) -> bool | None:
        if self.target is None or self.value is None:
            return None
        bound, limit = self.target
        return bool(_BOUNDS[bound](self.value, limit))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"met": self.met}

    def line(self) -> str:
        against = ": ".join(part for part in (self.against, _time(self.against_seconds)) if part)
        met = {None: "", True: "yes", False: "**no**"}[self.met]
        disagreement = "" if self.disagreement is None else f"{self.disagreement:.0e}"
        cells = [self.work, _time(self.seconds), against, self._result(), self._target(), met, disagreement, self.size]
        return _line(cells)

    def _result(self) -> str:
        if self.value is None:
            return ""
        shown = _UNITS[self.unit].format
        if self.spread is None:
            return shown(self.value)
        lowest, highest = self.spread
        return f"{shown(self.value)} ({shown(lowest)} to {shown(highest)})"

    def _target(self) -> str:
        if self.target is None:
            return ""
        bound, limit = self.target
        return f"{bound} {_UNITS[self.unit].format(limit).replace('.00×', '×')}"


def ratio_row(
    work: str,
    ours: Sequence[float],
    against: str,
    theirs: Sequence[float],
    size: str,
    unit: Unit = "×",
    target: Target | None = None,
    speedup: bool = False,
) -> Row:
    """From the seconds of rounds in which the two took turns. A ratio within a round is safe from the machine's drift.

    The ratio is NumLens's time over the other's, or the inverse for a `speedup`.
    """
    rounds = zip(ours, theirs, strict=True)
    ratios = [other / numlens if speedup else numlens / other for numlens, other in rounds]
    spread = (min(ratios), max(ratios)) if len(ratios) > 1 else None
    return Row(work, median(ours), size, against, median(theirs), median(ratios), unit, target, spread=spread)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(columns: Iterable[str] = _COLUMNS) -> str:
    names = list(columns)
    return f"{_line(names)}\n|{'---|' * len(names)}"


def split_line(work: str, seconds: float, parts: dict[str, float]) -> str:
    """A row of the profile."""
    return _line([work, _time(seconds), *(f"{part / seconds:.0%}" for part in parts.values())])
