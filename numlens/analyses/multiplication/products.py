"""One product as a model met it: what it answered, what it read, and which of the two went wrong."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any, Literal, get_args

from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.multiplication.reading import is_product, read_answer, read_operands, restated_operands
from numlens.core import files
from numlens.core.home import RECORDED
from numlens.core.result import Result
from numlens.engine.identity import Identity
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities.spelling import tidy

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

_MEDIA = {"text": "text", "words": "text", "image": "image", "image-words": "image", "audio": "audio"}


def wrong_digits(answer: int, product: int) -> list[bool]:
    """For each character of the answer, whether it differs from the product's digit in the same place."""
    given = str(answer)
    expected = str(product).rjust(len(given))[-len(given) :]
    return [digit != right for digit, right in zip(given, expected, strict=True)]


def medium(modality: str) -> str:
    """What a modality is carried by: text, image or audio."""
    if modality not in MODALITIES:
        raise InputError(f"Unknown modality {modality[:40]!r}. Choose from: {', '.join(MODALITIES)}.")
    return _MEDIA[modality]


def short(name: str) -> str:
    """A model's name without its owner or its parent folders."""
    return name.rstrip("/").rpartition("/")[2]


@dataclass(frozen=True)
class Respondent:
    """Who was asked, and how."""

    modality: Modality
    model: Identity
    #: In a cascade, the model that wrote down the speech for `model`.
    transcriber: Identity | None = None

    @property
    def identities(self) -> tuple[Identity, ...]:
        return (self.transcriber, self.model) if self.transcriber else (self.model,)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(identity.name for identity in self.identities)

    @property
    def who(self) -> str:
        if self.transcriber:
            return f"the cascade {short(self.transcriber.name)} → {short(self.model.name)}"
        return short(self.model.name)

    @property
    def label(self) -> str:
        return f"{NAMES[self.modality]}, {self.who}"


@dataclass(frozen=True)
class Product(Result):
    """One stimulus, with a model's two replies."""

    shown_by = "multiplication.view:product_view"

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
        """The operands as the model read them.

        Those of a user's own stimulus may come from the answer. A study keeps the two questions apart.
        """
        if self._other_problem:
            return None
        if self.problem or is_product(self.reading):
            return read_operands(self.reading)
        return read_operands(self.reading) or restated_operands(self.reply)

    @property
    def _other_problem(self) -> str:
        """What a user's own stimulus asks in place of a product of two, by its reading or else by the reply."""
        if self.problem:
            return ""
        for text in (self.reading, self.reply.partition("=")[0]):
            verdict = is_product(text)
            if verdict is not None:
                return "" if verdict else tidy(text)[:60]
        return ""

    @property
    def recorded(self) -> bool:
        return any(self is product for product in recorded_products())

    @property
    def judged(self) -> Problem | None:
        """What the answer is held against: the problem, or else the operands as they were read."""
        if self.problem or self.perceived is None:
            return self.problem
        try:
            return Problem(*self.perceived)
        except InputError:  # they are negative, or too long
            return None

    @property
    def read_right(self) -> bool | None:
        """Whether it read both operands. Either order counts, since the product is the same."""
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
        subject = self.source.who.replace("the cascade", "The cascade", 1)
        operands = "{} and {}".format(*self.perceived) if self.perceived else "no two operands"
        answered = "gave no answer" if self.answer is None else f"answered {self.answer}"
        if self._other_problem:
            return f"{subject} read “{self._other_problem}” and {answered}. Only a product of two numbers is judged."
        if self.judged is None:
            return f"{subject} read {operands}, and {answered}."
        verdict = "which is right" if self.outcome == "right" else f"but {self.judged} is {self.judged.product}"
        return f"{subject} read {operands} and {answered}, {verdict}."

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

    shown_by = "multiplication.view:answers_view"

    a: int
    b: int
    products: list[Product]

    @property
    def sentence(self) -> str:
        problem = Problem(self.a, self.b)
        sentence = f"{problem} = {problem.product}, of load {problem.load}"
        if not self.products:
            return f"{sentence}."
        asked = counted(len(self.products), "modality", "modalities")
        sentence += f", came out right in {len(self._modalities('right'))} of {asked}"
        words = {"miscomputed": "miscomputed", "misread": "misread", "no answer": "unanswered"}
        failures = [
            f"{word} as {listed(self._modalities(outcome))}"
            for outcome, word in words.items()
            if self._modalities(outcome)
        ]
        if failures:
            sentence += f": {'; '.join(failures)}"
        if len({product.source.model for product in self.products}) > 1:
            return f"{sentence}. The models differ by modality."
        return f"{sentence}."

    def _modalities(self, outcome: str) -> list[str]:
        return [NAMES[product.source.modality] for product in self.products if product.outcome == outcome]


@cache
def recorded_products() -> list[Product]:
    return files.load_json(RECORDED / FILE, "products", dict[str, list[Product]])["products"]


def recorded_product(a: int, b: int, modality: Modality = "text") -> Product:
    """What `multiply` gave for one of the page's examples, on the model that it names. It needs no model."""
    for product in recorded_products():
        if (product.problem, product.source.modality) == (Problem(a, b), modality):
            return product
    raise InputError(f"No answer to {a} × {b} as {modality} is recorded. Ask a model, with `multiply`.")
