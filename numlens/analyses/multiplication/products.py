"""One product as a model met it: what its replies say that it answered and read, and which of the two went wrong."""

import re
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import groupby
from typing import Any, Literal, get_args

from numlens.analyses.multiplication.problems import Problem
from numlens.core import files
from numlens.core.home import RECORDED
from numlens.core.result import Result
from numlens.engine.identity import Identity
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities.number_words import NUMBER_START, read_number
from numlens.quantities.spelling import simplify, tidy

Modality = Literal["text", "words", "image", "image-words", "audio"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
NAMES: dict[Modality, str] = {
    "text": "numerals",
    "words": "number words",
    "image": "image of numerals",
    "image-words": "image of words",
    "audio": "speech",
}
OUTCOMES = ("right", "miscomputed", "misread", "no answer")
#: The outcome for a user's own stimulus in which no product of two whole numbers was read.
NOT_JUDGED = "not judged"
FILE = "multiplication-examples.json"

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
_LONGEST = 2000


@dataclass(frozen=True)
class _Number:
    value: Fraction
    before: str  # the text since the last number
    after: str  # the text up to the next number


def _numbers(reply: str) -> list[_Number]:
    rest = simplify(tidy(reply[:_LONGEST]))
    for pattern, plain in _REWRITES:
        rest = re.sub(pattern, plain, rest, flags=re.IGNORECASE)
    rest, found = _SIGN.sub(" times ", rest), []
    while start := NUMBER_START.search(rest):
        at = start.start() + (start[0][0] in ".,")
        before, rest = rest[:at], rest[at:]
        try:
            numeral = read_number(rest)
        except InputError:
            numeral = None
        if numeral is None:  # such as 1,69,2: the reply is unreadable from here on
            break
        rest = numeral.rest
        value = -numeral.value if re.search(r"(^|[ =(])-$", before) else numeral.value
        found.append(_Number(value, before, NUMBER_START.split(rest, maxsplit=1)[0]))
    return found


def _whole(number: _Number) -> int | None:
    return int(number.value) if number.value.denominator == 1 else None


def _is_operand(number: _Number, is_first: bool) -> bool:
    """A sign before the first number is its own, and one after the last is where a reply was cut off."""
    follows_operator = not is_first and _OPERATOR.fullmatch(number.before)
    return bool(follows_operator or _OPERATOR.fullmatch(number.after.removesuffix("-") or number.after))


def read_answer(reply: str) -> int | None:
    """The whole number that a reply gives as the result. Repeating the problem gives none.

    That is the last number after an equals sign or "is" that is no part of a calculation, or else the first such.
    """
    numbers = _numbers(reply)
    results = [number for index, number in enumerate(numbers) if not _is_operand(number, is_first=index == 0)]
    stated = [number for number in results if _EQUALS.search(number.before)]
    return _whole(stated[-1] if stated else results[0]) if results else None


def read_operands(reply: str) -> tuple[int, int] | None:
    """The numbers around the first multiplication sign, or else the first two, if they are whole."""
    numbers = _numbers(reply)
    start = next((i for i, number in enumerate(numbers[1:]) if _TIMES.fullmatch(number.before)), 0)
    first, second, *_ = *map(_whole, numbers[start:]), None, None
    return None if first is None or second is None else (first, second)


def _restated(reply: str) -> tuple[int, int] | None:
    """The operands of a reply that opens with its product, as 7 x 8 = 56 does."""
    left = _numbers(_EQUALS.split(reply)[0])
    return read_operands(reply) if len(left) == 2 and _TIMES.fullmatch(left[1].before) else None


def _is_product(text: str) -> bool | None:
    """Whether the problem that a text states is one multiplication of two numbers. None if it states no operation."""
    problem = simplify(tidy(text[:_LONGEST])).partition("=")[0]
    if _OTHER_OPERATION.search(problem):
        return False
    between = [number.before for number in _numbers(problem)[1:]]
    for is_operator, run in groupby(between, key=lambda gap: bool(_OPERATOR.fullmatch(gap))):
        if is_operator:
            signs = list(run)
            return len(signs) == 1 and bool(_TIMES.fullmatch(signs[0]))
    return None


def wrong_digits(answer: int, product: int) -> list[bool]:
    """For each character of the answer, whether it differs from the product's digit in the same place."""
    given = str(answer)
    return [mine != right for mine, right in zip(given, str(product).rjust(len(given))[-len(given) :], strict=True)]


def medium(modality: str) -> str:
    """text, image or audio."""
    if modality not in MODALITIES:
        raise InputError(f"Unknown modality {modality[:40]!r}. Choose from: {', '.join(MODALITIES)}.")
    return "text" if modality == "words" else modality.partition("-")[0]


def short(name: str) -> str:
    return name.rstrip("/").rpartition("/")[2]


@dataclass(frozen=True)
class Respondent:
    """Who was asked, and how."""

    modality: Modality
    model: Identity
    #: In a cascade, the model that wrote down the speech for `model`.
    transcriber: Identity | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(one.name for one in (self.transcriber, self.model) if one)

    @property
    def who(self) -> str:
        return "the cascade " * bool(self.transcriber) + " → ".join(map(short, self.names))

    @property
    def label(self) -> str:
        return f"{NAMES[self.modality]}, {self.who}"


@dataclass(frozen=True)
class Product(Result):
    """One stimulus, with a model's two replies."""

    shown_by = "multiplication.page:product_view"

    source: Respondent
    #: None for a user's own image or sound, whose operands only the model has read.
    problem: Problem | None
    reply: str
    #: The reply when asked for the operands of the same stimulus; in a cascade, the transcript.
    reading: str

    @cached_property
    def answer(self) -> int | None:
        return read_answer(self.reply)

    @cached_property
    def perceived(self) -> tuple[int, int] | None:
        """Of a user's own stimulus they may come from the answer. A study keeps the two questions apart."""
        if self.problem:
            return read_operands(self.reading)
        if self._other_problem:
            return None
        if _is_product(self.reading):
            return read_operands(self.reading)
        return read_operands(self.reading) or _restated(self.reply)

    @property
    def _other_problem(self) -> str:
        """What a user's own stimulus asks in place of a product of two, by its reading or else by the reply."""
        for text in () if self.problem else (self.reading, self.reply.partition("=")[0]):
            if (is_product := _is_product(text)) is not None:
                return "" if is_product else tidy(text)[:60]
        return ""

    @property
    def recorded(self) -> bool:
        return any(self is one for one in recorded_products())

    @property
    def judged(self) -> Problem | None:
        """What the answer is held against: the problem, or else the operands as they were read."""
        try:
            return self.problem or (Problem(*self.perceived) if self.perceived else None)
        except InputError:
            return None

    @property
    def read_right(self) -> bool | None:
        """In either order, which has the same product."""
        if self.problem is None:
            return None
        return sorted(self.perceived or ()) == sorted((self.problem.a, self.problem.b))

    @property
    def outcome(self) -> str:
        if self.answer is None:
            return "no answer"
        if self.judged is None:
            return NOT_JUDGED
        if self.answer == self.judged.product:
            return "right"
        return "misread" if self.read_right is False else "miscomputed"

    @property
    def wrong_digits(self) -> list[bool]:
        return wrong_digits(self.answer, self.judged.product) if self.judged and self.answer is not None else []

    @property
    def sentence(self) -> str:
        read = "{} and {}".format(*self.perceived) if self.perceived else "no two operands"
        said = "gave no answer" if self.answer is None else f"answered {self.answer}"
        subject = self.source.who.replace("the cascade", "The cascade", 1)
        if self._other_problem:
            return f"{subject} read “{self._other_problem}” and {said}. Only a product of two numbers is judged."
        if self.judged is None:
            return f"{subject} read {read}, and {said}."
        verdict = "which is right" if self.outcome == "right" else f"but {self.judged} is {self.judged.product}"
        return f"{subject} read {read} and {said}, {verdict}."

    def row(self) -> dict[str, Any]:
        judged = self.judged
        return {
            "modality": self.source.modality,
            "cascade": self.source.transcriber is not None,
            "a": self.problem.a if self.problem else None,
            "b": self.problem.b if self.problem else None,
            "load": judged.load if judged else None,
            "product": judged.product if judged else None,
            "answer": self.answer,
            "perceived": list(self.perceived) if self.perceived else None,
            "read_right": self.read_right,
            "outcome": self.outcome,
            "reply": self.reply,
            "reading": self.reading,
        }

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.source) | self.row() | {"wrong_digits": self.wrong_digits, "sentence": self.sentence}


@dataclass(frozen=True)
class ProductAnswers(Result):
    """The answers to a × b in several modalities."""

    shown_by = "multiplication.page:answers_view"

    a: int
    b: int
    products: list[Product]

    @property
    def sentence(self) -> str:
        problem, products = Problem(self.a, self.b), self.products
        opening = f"{problem} = {problem.product}, of load {problem.load}"
        if not products:
            return f"{opening}."
        right = sum(product.outcome == "right" for product in products)
        failures = "; ".join(
            f"{'unanswered' if outcome == 'no answer' else outcome} as {listed(names)}"
            for outcome in OUTCOMES[1:]
            if (names := [NAMES[product.source.modality] for product in products if product.outcome == outcome])
        )
        return (
            f"{opening}, came out right in {right} of {counted(len(products), 'modality', 'modalities')}"
            f"{': ' * bool(failures)}{failures}."
        ) + " The models differ by modality." * (len({product.source.model for product in products}) > 1)


@cache
def recorded_products() -> list[Product]:
    return files.load_json(RECORDED / FILE, "products", dict[str, list[Product]])["products"]


def recorded_product(a: int, b: int, modality: Modality = "text") -> Product:
    """What `multiply` gave for one of the page's examples, on the model that it names. It needs no model."""
    for product in recorded_products():
        if (product.problem, product.source.modality) == (Problem(a, b), modality):
            return product
    raise InputError(f"No answer to {a} × {b} as {modality} is recorded. Ask a model, with `multiply`.")
