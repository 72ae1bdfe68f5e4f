"""Products of two whole numbers: typed, in words or from the seeded generator, and how hard each is."""

import random
from dataclasses import dataclass
from typing import Annotated

from numlens.core.limits import Limit, within
from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities.number_words import read_number
from numlens.quantities.spelling import simplify, tidy

MAX_DIGITS = 9
MAX_ITEMS = 100_000
#: Of problems with pictures or speech, which take up to 150 kB each.
MAX_RENDERED = 5000
DEFAULT_DIGITS = 4
MAX_CHARACTERS = 200  # of a typed operand

Digits = Annotated[int, Limit(1, MAX_DIGITS, "Operands have {low} to {high} digits")]
#: A browser holds no larger whole number exactly.
Seed = Annotated[int, Limit(0, 2**53 - 1, "A seed is from {low} to {high}")]

#: Where an operand's zeros are: nowhere (DDD), at its end (D00, DD0) or inside it (D0D).
SPARSITIES = ("dense", "round", "gapped")

_ONES = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {
    "quadrillion": 10**15,
    "trillion": 10**12,
    "billion": 10**9,
    "million": 10**6,
    "thousand": 10**3,
    "hundred": 100,
}


def in_words(number: int) -> str:
    """The number in the American way, without "and": 1692 is one thousand six hundred ninety-two."""
    for name, size in _SCALES.items():
        if number >= size:
            count, rest = divmod(number, size)
            words = f"{in_words(count)} {name}"
            return f"{words} {in_words(rest)}" if rest else words
    if number < 20:
        return _ONES[number]
    tens, ones = divmod(number, 10)
    return f"{_TENS[tens - 2]}-{_ONES[ones]}" if ones else _TENS[tens - 2]


def template(operand: int) -> str:
    """The operand with D for each non-zero digit: 305 is D0D."""
    return "".join("0" if digit == "0" else "D" for digit in str(operand))


def _digits_from_right(number: int) -> list[int]:
    return [int(digit) for digit in reversed(str(number))]


def _carries(columns: list[int]) -> int:
    """How many of these column sums, each with the carry that it receives, pass a carry on."""
    carry = 0
    count = 0
    for column in columns:
        carry = (column + carry) // 10
        if carry:
            count += 1
    return count


@dataclass(frozen=True)
class Problem:
    a: int
    b: int

    def __post_init__(self) -> None:
        for operand in (self.a, self.b):
            if type(operand) is not int or not 0 <= operand < 10**MAX_DIGITS:
                raise InputError(f"An operand is a whole number, 0 or more, of at most {MAX_DIGITS} digits.")

    def __str__(self) -> str:
        return f"{self.a} × {self.b}"

    @property
    def product(self) -> int:
        return self.a * self.b

    @property
    def load(self) -> int:
        """The arithmetic load C: the digits of both operands, times the non-zero digits of both."""
        digits = template(self.a) + template(self.b)
        return len(digits) * digits.count("D")

    @property
    def multiplications(self) -> int:
        """Products of two non-zero digits in the long multiplication."""
        return template(self.a).count("D") * template(self.b).count("D")

    @property
    def carries(self) -> int:
        """Carries in the long multiplication: within a's product with each digit of b, then in adding those rows."""
        within_rows = 0
        rows = []
        for place, lower in enumerate(_digits_from_right(self.b)):
            within_rows += _carries([upper * lower for upper in _digits_from_right(self.a)])
            rows.append(self.a * lower * 10**place)
        columns = [sum(row // 10**place % 10 for row in rows) for place in range(len(str(self.product)))]
        return within_rows + _carries(columns)

    @property
    def template(self) -> str:
        return f"{template(self.a)} × {template(self.b)}"

    @property
    def text(self) -> str:
        return f"What is {self}?"

    @property
    def words(self) -> str:
        return f"What is {in_words(self.a)} times {in_words(self.b)}?"


def _draw_operand(rng: random.Random, max_digits: int) -> int:
    lengths = range(1, max_digits + 1)
    [length] = rng.choices(lengths, weights=[1 / length for length in lengths])
    if length == 1:
        return rng.randint(2, 9)
    digits = [str(rng.randint(1, 9)) for _ in range(length)]
    gapped_weight = 1 if length > 2 else 0  # two digits leave no room for a zero inside
    [sparsity] = rng.choices(SPARSITIES, weights=(2, 1, gapped_weight))
    if sparsity == "round":
        start = rng.randrange(1, length)
        digits[start:] = "0" * (length - start)
    elif sparsity == "gapped":
        start = rng.randrange(1, length - 1)
        end = rng.randint(start + 1, length - 1)
        digits[start:end] = "0" * (end - start)
    return int("".join(digits))


def generate(n: int, seed: int = 0, max_digits: int = DEFAULT_DIGITS) -> list[Problem]:
    """Distinct problems, to which a larger `n` only adds more. An operand's length is drawn with weight 1/length."""
    within(Digits, max_digits)
    most = min(MAX_ITEMS, (10**max_digits - 2) ** 2)  # no operand is 0 or 1
    if not 1 <= n <= most:
        raise InputError(f"With operands of up to {counted(max_digits, 'digit')}, ask for 1 to {most:,} problems.")
    rng = random.Random(seed)
    problems: dict[Problem, None] = {}  # a set that keeps its order
    while len(problems) < n:
        problems[Problem(_draw_operand(rng, max_digits), _draw_operand(rng, max_digits))] = None
    return list(problems)


@dataclass(frozen=True)
class ProductSet:
    """The recipe of a study's or a data set's problems."""

    n: int = 200
    seed: int = 0
    max_digits: int = DEFAULT_DIGITS

    def __str__(self) -> str:
        return f"{counted(self.n, 'problem')} of seed {self.seed}, with up to {counted(self.max_digits, 'digit')}"

    def problems(self) -> list[Problem]:
        return generate(self.n, self.seed, self.max_digits)


def read_operand(typed: str | int) -> int:
    """A typed whole number: 47, 1,200, 1 200 or forty-seven."""
    if isinstance(typed, int) and abs(typed) >= 10**MAX_DIGITS:
        raise InputError(f"An operand has at most {MAX_DIGITS} digits. Give a shorter one.")
    typed = str(typed)
    if len(typed) > MAX_CHARACTERS:
        raise InputError(f"An operand has at most {MAX_DIGITS} digits. Type a shorter one.")
    text = simplify(tidy(typed)).strip("\"' ").removeprefix("+").strip()
    if not text:
        raise InputError("An operand is empty. Type a whole number, such as 47.")
    shown = f"“{tidy(typed)[:40]}”"
    try:
        numeral = read_number(text.removeprefix("-").strip())
    except InputError as error:
        raise InputError(f"{shown} {error}") from None
    if numeral is None or numeral.rest.strip(" ."):
        raise InputError(f"{shown} is not one whole number. Type one in each place, such as 47.")
    if numeral.notes and "." in text:
        raise InputError(f"{shown} could have decimals or thousands. Type a whole number without the point.")
    if numeral.value.denominator != 1:
        raise InputError(f"{shown} is not a whole number. The load counts the digits of whole numbers.")
    if text.startswith("-") and numeral.value:
        raise InputError(f"{shown} is negative. Type a whole number, 0 or more.")
    if numeral.value >= 10**MAX_DIGITS:
        raise InputError(f"{shown} has more than {MAX_DIGITS} digits. Type a shorter operand.")
    return int(numeral.value)
