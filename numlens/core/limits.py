"""A parameter's limits, stated once for its function, its command, its link and its widget.

    Tries = Annotated[int, Limit(1, 5_000, "A search has from {low} to {high} tries")]

A function calls `within(Tries, tries)`, a command takes `Annotated[Tries, options.limited(Tries, "Its help.")]`, a
page's options have a field `tries: Tries`, and a widget reads `limit_of(Tries).low` and `.high`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

from annotated_types import Ge, GroupedMetadata, Le

from numlens.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Limit(GroupedMetadata):
    low: Any
    high: Any
    rule: str  # a sentence without its full stop, in which {low} and {high} are filled in

    def __iter__(self) -> Iterator[object]:
        """What pydantic checks."""
        yield Ge(self.low)
        yield Le(self.high)

    def __str__(self) -> str:
        return self.rule.format(low=f"{self.low:,}", high=f"{self.high:,}")


def limit_of(limited_type: Any) -> Limit:
    return next(note for note in get_args(limited_type) if isinstance(note, Limit))


def within(limited_type: Any, value: T) -> T:
    """The value, or `InputError` if it breaks the type's limit. None stands for a default, and passes."""
    if value is None:
        return value
    limit = limit_of(limited_type)
    kind = Integral if get_args(limited_type)[0] is int else Real
    if not isinstance(value, kind):
        raise InputError(f"{limit}, not {value!r}.")
    if not limit.low <= value <= limit.high:
        raise InputError(f"{limit}, not {value:,}.")
    return value
