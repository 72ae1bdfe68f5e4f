"""A parameter's limits, stated once for its function, its command, its link and its widget.

    Tries = Annotated[int, Limit(1, 5_000, "A search has from {low} to {high} tries")]

A function calls `within(Tries, tries)`, and a widget reads `limit_of(Tries).low` and `.high`. Typer and a page's
options check the type themselves, as in `tries: Annotated[Tries, Option(help="How many.")]` and `tries: Tries`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

from annotated_types import Ge, GroupedMetadata, Le
from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

from numlens.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Limit(GroupedMetadata):
    low: Any
    high: Any
    rule: str  # a sentence without its full stop, in which {low} and {high} are filled in

    def __iter__(self) -> Iterator[object]:
        """What pydantic reads. The validator comes first, so that a refusal is in the rule's words."""
        yield AfterValidator(self._validated)
        yield Ge(self.low)
        yield Le(self.high)

    def refusal(self, value: object) -> str:
        rule = self.rule.format(low=f"{self.low:,}", high=f"{self.high:,}")
        return f"{rule}, not {value:,}." if isinstance(value, Real) else f"{rule}, not {value!r}."

    def _validated(self, value: T) -> T:
        if not self.low <= value <= self.high:
            raise PydanticCustomError("limit", "{refusal}", {"refusal": self.refusal(value)})
        return value


def limit_of(limited_type: Any) -> Limit:
    return next(note for note in get_args(limited_type) if isinstance(note, Limit))


def within(limited_type: Any, value: T) -> T:
    """The value, or `InputError` if it breaks the type's limit. None stands for a default, and passes."""
    if value is None:
        return value
    limit = limit_of(limited_type)
    kind = Integral if get_args(limited_type)[0] is int else Real
    if not (isinstance(value, kind) and limit.low <= value <= limit.high):
        raise InputError(limit.refusal(value))
    return value
