"""What reading gives. Every field is plain data, so that results can be cached and serialised."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

Truth = Literal["first", "second", "tie", "none"]

MIRRORED: dict[Truth, Truth] = {"first": "second", "second": "first", "tie": "tie", "none": "none"}


@dataclass(frozen=True)
class Unit:
    symbol: str
    kind: str
    size: Fraction
    """In the kind's base unit."""


@dataclass(frozen=True)
class Quantity:
    text: str
    """The user's own spelling, which is what the model gets."""
    numeral: Fraction
    """The number as written, with any scale word. `6 ft 9 in` has 6.75."""
    unit: str
    """The canonical symbol: empty for a bare number, and the word itself for an unknown unit."""
    kind: str
    value: Fraction
    """Exact, in the kind's base unit."""
    reading: str
    """How the text was understood, such as `110 centimetres = 1.1 m`."""


@dataclass(frozen=True)
class Cues:
    """Base-10 log differences, first minus second, of the numerals and of the units' sizes."""

    number: float
    unit: float

    @property
    def margin(self) -> float:
        """The Quantity Margin: by how many decades the first quantity exceeds the second."""
        return self.number + self.unit

    @property
    def conflict(self) -> bool:
        return self.number < 0 < self.unit or self.unit < 0 < self.number


@dataclass(frozen=True)
class Pair:
    first: Quantity
    second: Quantity
    truth: Truth
    """Names the larger."""
    cues: Cues | None
    notes: tuple[str, ...]
    """Notes quote the text and never name a position, so they hold in both orders."""
    stated: bool = field(default=False, repr=False, metadata={"later": True})
    """Whether the truth is the user's own."""
    decimal: str = field(default=".", repr=False, metadata={"later": True})
    """A comma where the pair's table writes decimal commas, and that decided a numeral such as `12.000`."""

    def texts(self, swapped: bool = False) -> tuple[str, str]:
        """Both quantities as they were typed, in that order or in the other."""
        if swapped:
            return self.second.text, self.first.text
        return self.first.text, self.second.text

    def swapped(self) -> "Pair":
        # Subtracting from zero keeps a zero cue from being shown as -0.0.
        cues = self.cues and Cues(0.0 - self.cues.number, 0.0 - self.cues.unit)
        return Pair(self.second, self.first, MIRRORED[self.truth], cues, self.notes, self.stated, self.decimal)
