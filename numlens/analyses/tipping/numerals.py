"""Write other numerals in the way that a quantity was typed."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from numlens.errors import InputError
from numlens.quantities import Pair, read_pair

_TYPED = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d+(?:(?:[.,]|[ '’_](?=\d{3}))\d+)*)(?P<after>.*)")
_EXPONENT = re.compile(r"[eE][+-]?\d+")


def rounded(value: float, digits: int = 2) -> Decimal:
    """A value as people write it, with so many significant digits."""
    return Decimal(f"{value:.{digits}g}")


@dataclass(frozen=True)
class Spelling:
    before: str = ""  # such as a currency's sign
    after: str = ""  # the unit, with any scale word
    thousands: str = ""
    point: str = "."
    decimals: int = 0  # the fewest, as in 5.000
    scale: int = 1  # of a word such as "million"
    exponent: bool = False

    def write(self, numeral: Decimal) -> str:
        number = (numeral / self.scale).normalize()
        if self.exponent:
            digits = f"{number:e}".replace("+", "")
        else:
            whole, _, fraction = f"{number:,f}".partition(".")
            digits = whole.replace(",", self.thousands)
            if fraction or self.decimals:
                digits += self.point + fraction.ljust(self.decimals, "0")
        return self.before + digits + self.after


def _typed_spelling(text: str, numeral: Fraction) -> Spelling | None:
    """None unless the text has one run of digits that is its numeral, apart from a scale word or an exponent."""
    typed = _TYPED.fullmatch(text)
    if typed is None:
        return None
    before, digits, after = typed.groups()
    exponent = _EXPONENT.match(after)
    if exponent:
        return Spelling(before, after[exponent.end() :], exponent=True)
    # Whether the last mark is a decimal point or sets off thousands follows from the value that was read.
    splits = [(digits, "", "")]
    marked = re.fullmatch(r"(.*)([.,])(\d+)", digits)
    if marked:
        splits.append((marked[1], marked[2], marked[3]))
    for scale in (1, 10**3, 10**6, 10**9, 10**12):
        for whole, point, fraction in splits:
            written = Fraction(int(re.sub(r"\D", "", whole + fraction)), 10 ** len(fraction))
            if written * scale != numeral:
                continue
            thousands = re.sub(r"\d", "", whole)[:1]
            point = point or ("," if thousands == "." else ".")
            decimals = len(fraction) if fraction.endswith("0") else 0
            return Spelling(before, after, thousands, point, decimals, scale)
    return None


def with_numeral(pair: Pair, numeral: Decimal, separators: bool = False) -> Pair:
    """The pair with another numeral in its first quantity. `separators` adds commas between thousands.

    The spelling is the typed one wherever that reads back as the right value, and otherwise digits and the unit's
    symbol: 6 ft 9 in goes on as 20 ft.
    """
    first = pair.first
    spellings = [Spelling(after=f" {first.unit}".rstrip())]
    typed = _typed_spelling(first.text, first.numeral)
    if typed:
        spellings = [typed, replace(typed, thousands=""), *spellings]
    if separators:
        spellings.insert(0, replace(spellings[0], thousands=","))
    value = Fraction(numeral) * first.value / first.numeral
    for spelling in spellings:
        with suppress(InputError):
            other = read_pair(spelling.write(numeral), pair.second.text)
            if other.cues and (other.first.value, other.second.value) == (value, pair.second.value):
                return other
    raise InputError(f"“{first.text}” cannot be written with other numerals. Write it as a number and one unit.")
