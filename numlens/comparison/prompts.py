"""The question put to the model: a template, its terminator and its polarity."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from numlens.engine.identity import shipped
from numlens.errors import InputError
from numlens.quantities import Pair, read_pair

if TYPE_CHECKING:
    from numlens.engine.model import Model

Polarity = Literal["larger", "smaller"]

MAX_TOKENS = 2000
_MAX_CHARACTERS = 40_000

TEMPLATES: dict[str, tuple[str, Polarity]] = {
    "larger": ("Which is larger, {q1} or {q2}? The answer is", "larger"),
    "smaller": ("Which is smaller, {q1} or {q2}? The answer is", "smaller"),
    "preposed": ("Between {q1} or {q2}, which is larger? The answer is", "larger"),
    "preposed-smaller": ("Between {q1} or {q2}, which is smaller? The answer is", "smaller"),
    "heavier": ("Which is heavier, {q1} or {q2}? The answer is", "larger"),
    "lighter": ("Which is lighter, {q1} or {q2}? The answer is", "smaller"),
    "instruction": (
        "Answer with one of the two quantities, as it is written. Which is larger, {q1} or {q2}? The answer is",
        "larger",
    ),
}

#: First, second, and whether the first is larger. None is a length; seven are masses.
_EXAMPLES = (
    ("3 kg", "40 g", True),
    ("12 g", "75 g", False),
    ("8 mg", "2 g", False),
    ("900 g", "0.5 kg", True),
    ("250 ml", "1.5 l", False),
    ("2 hours", "45 minutes", True),
    ("0.2 kg", "750 g", False),
    ("3000 ml", "2 l", True),
    ("64 mg", "9.5 mg", True),
    ("1.5 hours", "200 minutes", False),
    ("0.04 g", "600 mg", False),
    ("7.1 l", "820 ml", True),
)

_SLOT = re.compile(r"\{\s*q([12])\s*\}", re.IGNORECASE)


@dataclass(frozen=True)
class Prompt:
    """`template` holds the slots {q1} and {q2}; every other brace in it is plain text."""

    template: str = TEMPLATES["larger"][0]
    polarity: Polarity = "larger"
    examples: bool = True  # put worked examples, in the same template, before the question
    terminator: str | None = "\n"  # what ends an answer; None for any token that ends the quantity

    def __post_init__(self) -> None:
        if len(self.template) > _MAX_CHARACTERS:
            raise InputError(f"The template is too long: a prompt has at most {MAX_TOKENS:,} tokens. Shorten it.")
        template = _SLOT.sub(r"{q\1}", self.template.replace("\r\n", "\n")).rstrip(" ")
        object.__setattr__(self, "template", template)
        if missing := [slot for slot in ("{q1}", "{q2}") if slot not in template]:
            raise InputError(
                f"The template lacks {' and '.join(missing)}. It needs a slot for each quantity, as in: "
                f"{TEMPLATES['larger'][0]}"
            )
        if self.polarity not in ("larger", "smaller"):
            raise InputError(f"Unknown polarity {self.polarity!r}. A prompt asks for the larger or the smaller.")
        if self.terminator == "":
            raise InputError("The terminator is empty. Give the text that ends an answer, such as a line break.")

    @classmethod
    def named(cls, name: str = "larger", examples: bool = True, terminator: str | None = "\n") -> "Prompt":
        if name.lower() not in TEMPLATES:
            raise InputError(f"Unknown prompt {name!r}. Choose from: {', '.join(TEMPLATES)}.")
        return cls(*TEMPLATES[name.lower()], examples, terminator)

    @classmethod
    def suiting(cls, model: str, name: str = "larger") -> "Prompt":
        """A published prompt as a short name asks it. Any other model gets worked examples and a line break."""
        found = shipped(model)
        return cls.named(name, found.examples, found.terminator) if found else cls.named(name)

    @property
    def name(self) -> str | None:
        """None for a user's own."""
        published = (name for name, own in TEMPLATES.items() if own == (self.template, self.polarity))
        return next(published, None) if self.terminator in ("\n", None) else None

    @property
    def label(self) -> str:
        ending = ", any ending" if self.terminator is None else ""
        return f"{self.name or 'own template'}, {'with' if self.examples else 'no'} examples" + ending

    @property
    def sign(self) -> int:
        """A right margin has the sign of the Quantity Margin times this."""
        return 1 if self.polarity == "larger" else -1

    @property
    def opening(self) -> str:
        """The text before the first slot, which every question shares."""
        return (self._worked() + _SLOT.split(self.template)[0]).rstrip(" ")

    def question(self, q1: str, q2: str) -> tuple[str, int]:
        """The whole prompt, and the character after the quantity that comes last in it."""
        text = self._worked() + self._filled(q1, q2)
        return text, len(text) - len(_SLOT.split(self.template)[-1])

    def answer(self, quantity: str) -> str:
        return ("" if self.template[-1].isspace() else " ") + quantity + (self.terminator or "")

    def _filled(self, q1: str, q2: str) -> str:
        return _SLOT.sub(lambda slot: q1 if slot[1] == "1" else q2, self.template)

    def _worked(self) -> str:
        about_weight = re.search("heavier|lighter", self.template) is not None
        lines = [
            self._filled(q1, q2) + self.answer(q1 if first_is_larger == (self.sign > 0) else q2)
            for q1, q2, first_is_larger in (_EXAMPLES if self.examples else ())
            if q1.endswith("g") or not about_weight
        ]
        return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def as_prompt(prompt: Prompt | str | None, model: "Model") -> Prompt:
    """A prompt, a published one's name, or None for the one that suits the model."""
    return (
        prompt if isinstance(prompt, Prompt) else Prompt.suiting(model.called, "larger" if prompt is None else prompt)
    )


def distinct_pair(first: str, second: str) -> Pair:
    """Read a pair that a model can be asked about."""
    pair = read_pair(first, second)
    if pair.first.text == pair.second.text:
        raise InputError(
            f"Both quantities are “{pair.first.text}”, so the model's two answers would be the same text. "
            "Change one of them."
        )
    return pair
