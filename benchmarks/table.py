"""The benchmark's results, as rows of one table."""

import operator
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

_BOUNDS = {"at least": operator.ge, "at most": operator.le}
_UNITS = {"×": "{:.2f}×", "share": "{:.2f}", "%": "{:.0%}", "ms": "{:+,.0f} ms", "s": "{:.2f} s", "GB": "{:.2f} GB"}
_COLUMNS = ("Work", "NumLens", "Against", "Result", "Target", "Met", "Margins differ by", "Size")


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{2 if seconds < 10 else 1}f} s"


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float | None  # NumLens's
    size: str
    against: str = ""
    against_seconds: float | None = None
    value: float | None = None
    unit: Literal["×", "share", "%", "ms", "s", "GB"] = "×"
    target: tuple[Literal["at least", "at most"], float] | None = None
    disagreement: float | None = None  # the largest between the peer's margins and NumLens's, in nats

    @property
    def met(self) -> bool | None:
        if self.target is None or self.value is None:
            return None
        return bool(_BOUNDS[self.target[0]](self.value, self.target[1]))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"met": self.met}

    def line(self) -> str:
        shown = _UNITS[self.unit].format
        return _line(
            [
                self.work,
                _time(self.seconds),
                ": ".join(filter(None, (self.against, _time(self.against_seconds)))),
                "" if self.value is None else shown(self.value),
                f"{self.target[0]} {shown(self.target[1]).replace('.00×', '×')}" if self.target else "",
                {None: "", True: "yes", False: "**no**"}[self.met],
                "" if self.disagreement is None else f"{self.disagreement:.0e}",
                self.size,
            ]
        )


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(columns: Iterable[str] = _COLUMNS) -> str:
    names = list(columns)
    return f"{_line(names)}\n|{'---|' * len(names)}"


def split_line(work: str, seconds: float, parts: dict[str, float]) -> str:
    """A row of the profile."""
    return _line([work, _time(seconds), *(f"{part / seconds:.0%}" for part in parts.values())])
