"""The question put to the model: its template, worked examples and ending, as plain text or as a chat."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal

from numlens.comparison.wording import SLOT, Solved, Wording, chat_wording, plain_wording
from numlens.engine.identity import IN_MEMORY, Identity, Shipped, shipped, shipped_weights
from numlens.errors import InputError, ModelError
from numlens.quantities import Pair, read_pair
from numlens.quantities.pairs import distinct
from numlens.quantities.stated import read_example
from numlens.store import home

if TYPE_CHECKING:
    from numlens.engine.model import Model

Polarity = Literal["larger", "smaller"]

#: A terminator that is left to the model: any ending for SmolLM3-3B, and otherwise a line break.
AUTO = "auto"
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

#: The usual budget of reasoning, in tokens, and the largest.
THINK_TOKENS, MAX_THINK_TOKENS = 100, 2000
SYSTEM = "Be brief, and write plain text."
#: Left to itself, a model that was tuned to reason spends its first hundred tokens on restating the question.
OPENER = "I need both in the same unit. I know that"

#: The first template, as a chat.
_CHATS: dict[str, dict[str, Any]] = {"chat": {"chat": True}, "think": {"chat": True, "think": THINK_TOKENS}}
NAMES = (*TEMPLATES, *_CHATS)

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

#: Such a field enters no name of saved work while it is at its default.
_LATER = {"later": True}
_ANY_OTHER = Shipped("", examples=True, terminator="\n")


def _shipped_as(model: Identity | str) -> Shipped | None:
    """The shipped model that this is, by any name: its own, that of a copy on this machine, or in memory."""
    if isinstance(model, Identity) and not model.name.endswith(IN_MEMORY):
        return shipped(model.name) or shipped_weights(model.fingerprint)
    name = model if isinstance(model, str) else model.name.removesuffix(IN_MEMORY)
    if shipped(name) or home.public():  # a visitor's link must not make the server look into a folder
        return shipped(name)
    from numlens.engine import hub  # the hub's client is slow to import

    checkpoint = None
    with suppress(ModelError):  # loading it says why
        checkpoint = hub.find(name)
    return shipped_weights(checkpoint.fingerprint) if checkpoint else None


@dataclass(frozen=True)
class Prompt:
    """`template` holds the slots {q1} and {q2}; every other brace in it is plain text.

    `examples` and `terminator` are by default left to the model. A result's prompt has them as they were used.
    """

    template: str = TEMPLATES["larger"][0]
    polarity: Polarity = "larger"
    examples: bool | None = None  # put worked examples, in the same template, before the question
    terminator: str | None = AUTO  # what ends an answer; None for any token that ends the quantity
    #: In place of the usual ones: "Maus < Elefant", (first, second, "second"), or two quantities that can be read.
    own_examples: Sequence[str | Sequence[str]] = field(default=(), metadata=_LATER)
    #: Apply the model's chat template. What follows the template's last whole sentence begins the model's reply.
    chat: bool = field(default=False, metadata=_LATER)
    system: str = field(default=SYSTEM, metadata=_LATER)  # a chat's system turn; empty for the chat template's own
    think: int = field(default=0, metadata=_LATER)  # the most tokens of reasoning before the answer, in a chat
    opener: str = field(default=OPENER, metadata=_LATER)  # the words that the reasoning is made to begin with

    def __post_init__(self) -> None:
        if len(self.template) + len(self.system) + len(self.opener) > _MAX_CHARACTERS:
            raise InputError(f"The template is too long: a prompt has at most {MAX_TOKENS:,} tokens. Shorten it.")
        template = SLOT.sub(r"{q\1}", self.template.replace("\r\n", "\n")).rstrip(" ")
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
        if isinstance(self.think, bool) or self.think not in range(MAX_THINK_TOKENS + 1):
            raise InputError(f"A budget for thinking is from 0 to {MAX_THINK_TOKENS:,} tokens, not {self.think!r}.")
        given = self.own_examples.splitlines() if isinstance(self.own_examples, str) else self.own_examples
        own = tuple(read_example(one) for one in given if not isinstance(one, str) or one.strip())
        chat = bool(self.chat or self.think)
        vars(self).update(  # so that prompts which read alike are equal
            own_examples=own,
            examples=True if own else self.examples,
            chat=chat,
            # A turn ends on no line break.
            terminator=None if chat and self.terminator in ("\n", AUTO) else self.terminator,
            system=self.system.strip() if chat else SYSTEM,
            think=int(self.think),
            opener=self.opener.strip() if self.think else OPENER,
        )

    @classmethod
    def named(
        cls, name: str = "larger", examples: bool | None = None, terminator: str | None = AUTO, **more: Any
    ) -> "Prompt":
        """`more` sets other fields, as in `Prompt.named("think", think=400)`."""
        if (known := name.lower()) not in NAMES:
            raise InputError(
                f"Unknown prompt {name[:80]!r}. Choose from: {', '.join(NAMES)}, or give a template with the slots "
                "{q1} and {q2}."
            )
        return cls(*TEMPLATES.get(known, TEMPLATES["larger"]), examples, terminator, **_CHATS.get(known, {}) | more)

    @classmethod
    def read(cls, text: str, polarity: Polarity | None = None, **more: Any) -> "Prompt":
        """From a published prompt's name, or from a template. `more` sets the other fields."""
        name = text.strip()
        if " " in name or "{" in name:
            return cls(text, polarity or "larger", **more)
        named = cls.named(name, **more)
        if polarity not in (None, named.polarity):
            raise InputError(f"The prompt {name!r} asks for the {named.polarity}. Leave out the polarity.")
        return named

    @classmethod
    def suiting(cls, model: str, name: str = "larger") -> "Prompt":
        """A published prompt or a template, as the model of this name is asked it."""
        return cls.read(name).settled(model)

    def settled(self, model: Identity | str) -> "Prompt":
        """With what was left open filled in. A model that does not ship gets worked examples and a line break."""
        if self.examples is not None and self.terminator != AUTO:
            return self
        usual = _shipped_as(model) or _ANY_OTHER
        return replace(
            self,
            examples=usual.examples if self.examples is None else self.examples,
            terminator=usual.terminator if self.terminator == AUTO else self.terminator,
        )

    @property
    def name(self) -> str | None:
        """None for a user's own."""
        published = (name for name, own in TEMPLATES.items() if own == (self.template, self.polarity))
        name = next(published, None) if self.terminator in ("\n", None, AUTO) else None
        return self.kind if self.chat and name == "larger" else name

    @property
    def kind(self) -> Literal["plain", "chat", "think"]:
        return "think" if self.think else "chat" if self.chat else "plain"

    @property
    def additions(self) -> dict[str, Any]:
        """The fields after `terminator` that are not at their defaults."""
        later = (one for one in fields(self) if one.metadata)
        return {one.name: getattr(self, one.name) for one in later if getattr(self, one.name) != one.default}

    @property
    def beyond_its_name(self) -> dict[str, Any]:
        """The `additions` that its name does not imply."""
        implied = _CHATS.get(self.name or "", {})
        return {name: value for name, value in self.additions.items() if implied.get(name) != value}

    @property
    def label(self) -> str:
        name = self.name or "own template"
        parts = {
            f"{name} as a chat" if self.chat and name != self.kind else name: True,
            f"up to {self.think:,} tokens of reasoning": self.think,
            "own examples": self.own_examples,
            "with examples": self.examples and not self.own_examples,
            "no examples": self.examples is False,
            "own system turn": self.system != SYSTEM,
            "own opener": self.opener != OPENER,
            "any ending": self.terminator is None and not self.chat,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    @property
    def sign(self) -> int:
        """A right margin has the sign of the Quantity Margin times this."""
        return 1 if self.polarity == "larger" else -1

    @property
    def opening(self) -> str:
        """The text before the first slot. Like `question` and `answer`, it is without any chat template."""
        return self._plain.opening

    def question(self, q1: str, q2: str) -> tuple[str, int]:
        """The whole prompt, and the character after the quantity that comes last in it."""
        return self._plain.question(q1, q2)

    def answer(self, quantity: str) -> str:
        return self._plain.answer(quantity)

    def wording(self, model: "Model") -> Wording:
        """The text that this model reads."""
        prompt = self.settled(model.plain_identity)
        if not prompt.chat:
            return prompt._plain
        if not (tokenizer := model.tokenizer).chat_template:
            raise ModelError(
                f"{model.name} has no chat template, which this prompt needs. Choose a model that was tuned to chat, "
                "or a plain prompt such as larger."
            )
        return chat_wording(tokenizer, self.template, prompt._solved, prompt.terminator, self.system, bool(self.think))

    @property
    def _plain(self) -> Wording:
        """What is left open is as for a model that does not ship."""
        return plain_wording(self.template, self._solved, "\n" if self.terminator == AUTO else self.terminator)

    @property
    def _solved(self) -> Solved:
        about_weight = re.search("heavier|lighter", self.template) is not None
        usual = [one for one in _EXAMPLES if self.examples is not False and (one[0].endswith("g") or not about_weight)]
        examples = [(one[0], one[1], one[2] == "first") for one in self.own_examples] or usual
        return tuple((q1, q2, q1 if first_is_larger == (self.sign > 0) else q2) for q1, q2, first_is_larger in examples)


def as_prompt(prompt: Prompt | str | None, model: "Model") -> Prompt:
    """A prompt, a published one's name, a template, or None for the usual question: as this model is asked it."""
    if not isinstance(prompt, Prompt):
        prompt = Prompt.read("larger" if prompt is None else str(prompt))
    return prompt.settled(model.plain_identity)


def distinct_pair(first: str, second: str) -> Pair:
    """Read a pair that a model can be asked about."""
    return distinct(read_pair(first, second))
