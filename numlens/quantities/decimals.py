"""Exact fractions as short decimal text."""

from decimal import Context, Decimal
from fractions import Fraction

_EXACT = Context(prec=20)
_ROUNDED = Context(prec=6)


def decimal_text(value: Fraction) -> tuple[str, bool]:
    """The text, and whether it is exact. Thousands are set off by spaces, which no locale misreads."""
    numerator = Decimal(value.numerator)
    denominator = Decimal(value.denominator)
    decimal = _EXACT.divide(numerator, denominator)
    exact = decimal.as_integer_ratio() == value.as_integer_ratio()
    if not exact:
        decimal = _ROUNDED.divide(numerator, denominator)
    decimal = _EXACT.normalize(decimal)
    if not -7 < decimal.adjusted() < 15:
        return f"{decimal:e}".replace("e+", "e"), exact
    return (f"{decimal:,f}".replace(",", " ") if decimal.adjusted() > 3 else f"{decimal:f}"), exact
