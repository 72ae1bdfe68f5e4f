"""Read a model's reply to a product: the answer that it gives, and the operands that it names."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise

from numlens.errors import InputError
from numlens.quantities.number_words import NUMBER_START, read_number
from numlens.quantities.spelling import simplify, tidy

_TIMES = re.compile(r" ?(?:[×x*·]|\\times|\\cdot|times|(?:multiplied )?by) ?", re.IGNORECASE)
_OPERATOR = re.compile(
    rf"[ ()\[\]]*(?:{_TIMES.pattern}|[-+/÷:]|\\div|plus|minus|divided by|over|to the power of)[ ()\[\]]*", re.IGNORECASE
)
_OTHER_OPERATION = re.compile(
    r"[+÷√%^]|\b(?:sum|add|plus|minus|subtract|difference|divid|quotient|root|squared|cubed|percent)", re.IGNORECASE
)
_EQUALS = re.compile(r"=|\b(?:is|equals)\b", re.IGNORECASE)
# A number may touch a multiplication sign, which must not make it the start of 3x10^2.
_SIGN = re.compile(r"(?<=\d)[×x*·](?=\d)", re.IGNORECASE)
#: What is rewritten in a reply before its numbers are read.
_REWRITES = (
    (r"\*\*", ""),
    (r"\{,\}", ","),
    (r"(?<=\d) ?/ ?(?=\d)", " ÷ "),  # 84/4 is a problem, and not the number 21
    (r"\(([\d,]+)\)", r"\1"),  # (47) × (36)
    (r"(?<=\d) ?\([^()]*[=×][^()]*\)\W*$", ""),  # working, after the answer
    (r"\ba (?=hundred|thousand|million|billion)", "one "),
    (r"\b(this|that|the|which|no) one\b(?! (?:hundred|thousand|million|billion))", r"\1"),
    (r"\bproduct of ([\d,]+) and\b", r"\1 times"),
)
_LONGEST = 2000  # characters of a reply that are read


@dataclass(frozen=True)
class _Number:
    value: Fraction
    before: str  # the text since the last number
    after: str  # the text up to the next number


def _numbers(reply: str) -> list[_Number]:
    """The numbers of a reply, in numerals or words, up to the first that cannot be read."""
    rest = simplify(tidy(reply[:_LONGEST]))
    for pattern, plain in _REWRITES:
        rest = re.sub(pattern, plain, rest, flags=re.IGNORECASE)
    rest = _SIGN.sub(" times ", rest)
    numbers = []
    while match := NUMBER_START.search(rest):
        start = match.start()
        if match[0][0] in ".,":  # punctuation, and no part of a whole number
            start += 1
        before = rest[:start]
        try:
            numeral = read_number(rest[start:])
        except InputError:
            numeral = None
        if numeral is None:  # such as 1,69,2
            break
        rest = numeral.rest
        is_negative = re.search(r"(^|[ =(])-$", before)
        after = NUMBER_START.split(rest, maxsplit=1)[0]
        numbers.append(_Number(-numeral.value if is_negative else numeral.value, before, after))
    return numbers


def _whole(number: _Number) -> int | None:
    return int(number.value) if number.value.denominator == 1 else None


def _is_operand(number: _Number, is_first: bool) -> bool:
    """Whether an operator stands beside the number.

    A sign before the first number is the number's own. One after the last is where the reply was cut off.
    """
    follows_operator = not is_first and _OPERATOR.fullmatch(number.before)
    precedes_operator = _OPERATOR.fullmatch(number.after.removesuffix("-") or number.after)
    return bool(follows_operator or precedes_operator)


def read_answer(reply: str) -> int | None:
    """The whole number that a reply gives as the result. Repeating the problem gives none.

    Of the numbers that are no part of a calculation, it is the last after an equals sign or "is", or else the first.
    """
    numbers = _numbers(reply)
    results = [number for index, number in enumerate(numbers) if not _is_operand(number, is_first=index == 0)]
    if not results:
        return None
    stated = [number for number in results if _EQUALS.search(number.before)]
    return _whole(stated[-1] if stated else results[0])


def read_operands(reply: str) -> tuple[int, int] | None:
    """The numbers around the first multiplication sign, or else the first two, if they are whole."""
    neighbours = list(pairwise(_numbers(reply)))
    if not neighbours:
        return None
    multiplied = [(left, right) for left, right in neighbours if _TIMES.fullmatch(right.before)]
    first, second = map(_whole, (multiplied or neighbours)[0])
    return None if first is None or second is None else (first, second)


def restated_operands(reply: str) -> tuple[int, int] | None:
    """The operands of a reply that opens with its product, as 7 x 8 = 56 does."""
    left_side = _numbers(_EQUALS.split(reply)[0])
    if len(left_side) == 2 and _TIMES.fullmatch(left_side[1].before):
        return read_operands(reply)
    return None


def is_product(text: str) -> bool | None:
    """Whether the problem that a text states is one multiplication of two numbers. None if it states no operation."""
    problem = simplify(tidy(text[:_LONGEST])).partition("=")[0]
    if _OTHER_OPERATION.search(problem):
        return False
    gaps = [number.before for number in _numbers(problem)[1:]]
    for are_operators, run in groupby(gaps, key=lambda gap: bool(_OPERATOR.fullmatch(gap))):
        if are_operators:  # the first calculation in the text decides
            operators = list(run)
            return len(operators) == 1 and bool(_TIMES.fullmatch(operators[0]))
    return None
