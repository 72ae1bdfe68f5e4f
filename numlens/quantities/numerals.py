"""Numbers written in digits: separators, fractions and powers. Text is matched, never evaluated."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from numlens.errors import InputError
from numlens.quantities.decimals import decimal_text

MAX_DECADES = 300
_LARGEST = 10**MAX_DECADES
_OUT_OF_RANGE = f"is past the limit of 10^±{MAX_DECADES}. Use a less extreme number."
# A power is kept exactly, and Python writes no integer of more than 4,300 digits.
_MAX_DIGITS_OF_A_POWER = 3000

_FRACTION = re.compile(r"(?:(\d+)(?: | ?- ?|\+))?(\d+) ?/ ?(\d+)(?:(?:th|rd)s?\b)?")
_RAISED = r" ?(?:\^|\*\*) ?(?:[({]([+-]?\d+)[)}]|([+-]?\d+))"
_POWER = re.compile(_RAISED)
_EXPONENT = re.compile(rf" ?e([+-]?\d+)| ?[x×*·] ?10{_RAISED}", re.IGNORECASE)
# Copying "4.2×10⁻³" out of a page often flattens it. Without a sign, "4.2×103" could be a product.
_FLAT_EXPONENT = re.compile(r" ?[x×*·] ?10 ?([+-]\d+)", re.IGNORECASE)
_SPACED = re.compile(r"([1-9]\d{0,2}(?:([ '_])\d{3})(?:\2\d{3})*)(?:[.,](\d+))?(?!\d)")
_SPACED_DECIMALS = re.compile(r"(\d+)\.((?:\d{3} )+\d{1,3})(?!\d)")
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*(?:\.(?![.,]))?|[.,]\d+")
# Western groups of three, or Indian groups of two before the last three.
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}")
#: A numeral such as 1,250 or 1.250, whose value depends on which mark is the decimal one.
TWO_VALUED = re.compile(r"(?<![\d.,])(?<!\d[ '_])([1-9]\d{0,2})([.,])(\d{3})(?![.,]?\d)")


@dataclass(frozen=True)
class Numeral:
    value: Fraction
    rest: str
    """The text after the number, with any space before it."""
    notes: tuple[str, ...] = ()


def check_range(value: Fraction) -> None:
    size = abs(value.numerator)
    per = value.denominator
    if size and (size > _LARGEST * per or per > _LARGEST * size):
        raise InputError(_OUT_OF_RANGE)


def read_digits(text: str) -> Numeral | None:
    """The unsigned number that `text` starts with, if it starts with one."""
    match = _FRACTION.match(text)
    if match:
        return Numeral(_fraction(*match.groups()), text[match.end() :])
    numeral = _decimal(text)
    if numeral is None:
        return None
    value = numeral.value
    rest = numeral.rest
    notes = numeral.notes
    match = _POWER.match(rest)
    if match:
        return Numeral(_power(value, int(match[1] or match[2])), rest[match.end() :], notes)
    match = _EXPONENT.match(rest)
    if match:
        return Numeral(value * _power(Fraction(10), int(match[1] or match[2] or match[3])), rest[match.end() :], notes)
    match = _FLAT_EXPONENT.match(rest)
    if match:
        note = f"“10{match[1]}” is read as 10 to the power {int(match[1])}."
        return Numeral(value * _power(Fraction(10), int(match[1])), rest[match.end() :], (*notes, note))
    return numeral


def decimal_mark(text: str) -> str:
    """The decimal mark that a text's first numeral shows: a comma for 1,5 and 1.250.000. Empty if it shows none."""
    match = _DIGITS.search(text)
    digits = match[0].removesuffix(".") if match else ""
    marks = re.findall("[.,]", digits)
    if not marks or TWO_VALUED.fullmatch(digits):
        return ""
    if marks.count(marks[-1]) == 1:
        return marks[-1]
    if _GROUPED.fullmatch(digits):
        return "," if marks[-1] == "." else "."
    return ""


def settle_decimal_comma(text: str) -> tuple[str, list[str]]:
    """A text of a table with decimal commas, rewritten so that its numerals have one value; and a note on each."""
    notes = []

    def rewrite(match: re.Match[str]) -> str:
        whole, mark, tail = match.groups()
        value = f"{whole}.{tail}" if mark == "," else whole + tail
        notes.append(f"“{match[0]}” is read as {value}, since its table's decimal mark is a comma.")
        # With a fourth decimal, it cannot pass for thousands.
        return value + "0" if mark == "," else value

    return TWO_VALUED.sub(rewrite, text), notes


def _fraction(whole: str | None, numerator: str, denominator: str) -> Fraction:
    if int(denominator) == 0:
        raise InputError("divides by zero. Use another denominator.")
    part = Fraction(int(numerator), int(denominator))
    if whole and part >= 1:
        raise InputError("is not a mixed number. Write one like 2 1/2.")
    return int(whole or 0) + part


def _power(base: Fraction, exponent: int) -> Fraction:
    if base == 0:
        raise InputError("raises zero to a power. Write the number itself.")
    above = math.log10(base.numerator)
    below = math.log10(base.denominator)
    # Checked before the power is taken. The slack leaves 0.001e302 to the exact check of the whole value.
    if abs(exponent * (above - below)) > 2 * MAX_DECADES:
        raise InputError(_OUT_OF_RANGE)
    if abs(exponent) * max(above, below, 0.1) > _MAX_DIGITS_OF_A_POWER:
        raise InputError("is a power with too many digits to keep exactly. Write the number itself.")
    return base**exponent


def _decimal(text: str) -> Numeral | None:
    match = _SPACED.match(text)
    if match:
        return Numeral(_join(match[1], match[3] or ""), text[match.end() :])
    match = _SPACED_DECIMALS.match(text)
    if match:
        return Numeral(_join(match[1], match[2].replace(" ", "")), text[match.end() :])
    match = _DIGITS.match(text)
    if match:
        value, notes = _separated(match[0].removesuffix("."))
        return Numeral(value, text[match.end() :], notes)
    return None


def _separated(digits: str) -> tuple[Fraction, tuple[str, ...]]:
    """Decide which of the points and commas in `digits` marks the decimals."""
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0:
        return Fraction(int(digits)), ()
    whole = digits[:last]
    mark = digits[last]
    tail = digits[last + 1 :]
    if not whole or whole.isdigit():
        decimal = _join(whole, tail)
        if not _GROUPED.fullmatch(digits):
            return decimal, ()
        grouped = _join(digits, "")
        if mark == ",":
            return grouped, (_either(digits, grouped, "with a decimal comma", decimal),)
        return decimal, (_either(digits, decimal, "with a point between thousands", grouped),)
    if mark not in whole and _GROUPED.fullmatch(whole):
        return _join(whole, tail), ()
    if ("." in digits) != ("," in digits) and _GROUPED.fullmatch(digits):
        return _join(digits, ""), ()
    raise InputError("has separators that fit no way of writing one number. Write it like 1234.5.")


def _join(whole: str, decimals: str) -> Fraction:
    return Fraction(int(re.sub(r"\D", "", whole) + decimals), 10 ** len(decimals))


def _either(digits: str, chosen: Fraction, how: str, other: Fraction) -> str:
    return f"“{digits}” is read as {decimal_text(chosen)[0]}; {how} it would be {decimal_text(other)[0]}."
