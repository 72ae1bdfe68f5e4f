"""The question put to the model: its template, worked examples and ending, as plain text or as a chat."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, get_args

from numlens.core import home
from numlens.engine.identity import IN_MEMORY, Identity, Shipped, shipped, shipped_weights
from numlens.errors import InputError, ModelError
from numlens.quantities import Pair, read_pair
from numlens.quantities.directions import plain_direction_of
from numlens.quantities.pairs import MAX_CHARACTERS, distinct
from numlens.quantities.stated import read_example
from numlens.task.wording import SLOT, Solved, Wording, chat_wording, filled, plain_wording

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: What a prompt asks for. Under "none", no answer is right or wrong.
Polarity = Literal["larger", "smaller", "none"]

#: Left to NumLens. A terminator is then any ending for SmolLM3-3B, and otherwise a line break; an opener is `OPENER`.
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

#: The usual budget of reasoning, in tokens.
THINK_TOKENS = 100
MAX_THINK_TOKENS = 2000
SYSTEM = "Be brief, and write plain text."
#: Left to itself, a model that was tuned to reason spends its first hundred tokens on restating the question.
#: This word gets it to the point, and hints at no method.
OPENER = "Well,"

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

UNDIRECTED = "The template does not plainly ask for the larger or for the smaller"
STATE_POLARITY = "Say which: --polarity larger or smaller, polarity= in Python, or under the template on a page."
#: Templates that offer answers other than the quantities: two words, or a label before each slot.
_OFFERS = (
    re.compile(r"""\b(yes|true)["'”]?(?: or |\s?/\s?)["'“]?(no|false)\b""", re.IGNORECASE),
    re.compile(r"(?<!\w)([Aa1])[.):\]] *\{q1\}.*(?<!\w)([Bb2])[.):\]] *\{q2\}", re.DOTALL),
)
_YES_OR_NO_QUESTION = re.compile(r"\bis \{q([12])\},? [\w ]*\bthan \{q[12]\} ?\?", re.IGNORECASE)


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
    return shipped_weights(checkpoint.sample) if checkpoint else None


@lru_cache(maxsize=4096)
def _as_read(first: str, second: str) -> frozenset[object]:
    """What is the same for one pair in either order, and whether it says 3kg, 3.0 kg or 3 kilograms."""
    try:
        pair = read_pair(first, second)
    except InputError:
        return frozenset((first.casefold(), second.casefold()))
    return frozenset((quantity.numeral, quantity.unit) for quantity in (pair.first, pair.second))


def _checked_answers(given: Sequence[str]) -> tuple[str, ...]:
    texts = list(given) if isinstance(given, list | tuple) else [given]
    answers = tuple(SLOT.sub(r"{q\1}", str(text).strip()) for text in texts)
    if not any(answers):
        return ()
    if len(answers) != 2 or not all(answers) or answers[0] == answers[1]:
        raise InputError(
            "A prompt names two different answers, such as yes and no: one that picks {q1}, and one that picks {q2}."
        )
    if max(map(len, answers)) > MAX_CHARACTERS:
        raise InputError(f"An answer has at most {MAX_CHARACTERS} characters. Shorten it.")
    return answers


@dataclass(frozen=True)
class Prompt:
    """`template` holds the slots {q1} and {q2}; every other brace in it is plain text.

    `examples` and `terminator` are by default left to the model. A result's prompt has them as they were used.
    """

    template: str = TEMPLATES["larger"][0]
    polarity: Polarity | None = None  # by default what the template's words plainly ask for, or else "none"
    examples: bool | None = None  # put worked examples, in the same template, before the question
    terminator: str | None = AUTO  # what ends an answer; None for any token that ends the quantity
    #: In place of the usual ones: "Maus < Elefant", (first, second, "second"), or two quantities that can be read.
    own_examples: Sequence[str | Sequence[str]] = field(default=(), metadata=_LATER)
    #: Apply the model's chat template. What follows the template's last whole sentence begins the model's reply.
    chat: bool = field(default=False, metadata=_LATER)
    system: str = field(default=SYSTEM, metadata=_LATER)  # a chat's system turn; empty for the chat template's own
    think: int = field(default=0, metadata=_LATER)  # the most tokens of reasoning before the answer, in a chat
    #: The words that the reasoning is made to begin with. They always enter the name of work that thinks, since
    #: released work whose name lacks them began with other words.
    opener: str = field(default=AUTO, metadata=_LATER)
    #: What is scored in place of the quantities: the answer that picks {q1}, and the one that picks {q2}.
    answers: Sequence[str] = field(default=(), metadata=_LATER)

    def __post_init__(self) -> None:
        if len(self.template) + len(self.system) + len(self.opener) > _MAX_CHARACTERS:
            raise InputError(f"The template is too long: a prompt has at most {MAX_TOKENS:,} tokens. Shorten it.")
        template = SLOT.sub(r"{q\1}", self.template.replace("\r\n", "\n")).rstrip(" ")
        object.__setattr__(self, "template", template)
        missing = [slot for slot in ("{q1}", "{q2}") if slot not in template]
        if missing:
            raise InputError(
                f"The template lacks {' and '.join(missing)}. It needs a slot for each quantity, as in: "
                f"{TEMPLATES['larger'][0]}"
            )
        polarity = self.polarity or plain_direction_of(template) or "none"
        if polarity not in get_args(Polarity):
            raise InputError(f"Unknown polarity {polarity!r}. A prompt asks for the larger or the smaller, or none.")
        if self.terminator == "":
            raise InputError("The terminator is empty. Give the text that ends an answer, such as a line break.")
        if isinstance(self.think, bool) or self.think not in range(MAX_THINK_TOKENS + 1):
            raise InputError(f"A budget for thinking is from 0 to {MAX_THINK_TOKENS:,} tokens, not {self.think!r}.")
        given = self.own_examples.splitlines() if isinstance(self.own_examples, str) else self.own_examples
        own_examples = tuple(
            read_example(example) for example in given if not isinstance(example, str) or example.strip()
        )
        examples = True if own_examples else self.examples
        if polarity == "none" and examples:
            raise InputError(f"{UNDIRECTED}, so worked examples have no answers. {STATE_POLARITY} Or leave them out.")
        chat = bool(self.chat or self.think)
        opener = OPENER if self.opener == AUTO else self.opener.strip()
        vars(self).update(  # so that prompts which read alike are equal
            polarity=polarity,
            own_examples=own_examples,
            examples=False if polarity == "none" else examples,
            answers=_checked_answers(self.answers),
            chat=chat,
            # A turn ends on no line break.
            terminator=None if chat and self.terminator in ("\n", AUTO) else self.terminator,
            system=self.system.strip() if chat else SYSTEM,
            think=int(self.think),
            opener=opener if self.think else AUTO,
        )

    @classmethod
    def named(
        cls, name: str = "larger", examples: bool | None = None, terminator: str | None = AUTO, **more: Any
    ) -> "Prompt":
        """`more` sets other fields, as in `Prompt.named("think", think=400)`."""
        known = name.lower()
        if known not in NAMES:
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
            return cls(text, polarity, **more)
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
        published = (name for name, asked in TEMPLATES.items() if asked == (self.template, self.polarity))
        name = next(published, None) if self.terminator in ("\n", None, AUTO) else None
        return self.kind if self.chat and name == "larger" else name

    @property
    def kind(self) -> Literal["plain", "chat", "think"]:
        if self.think:
            return "think"
        return "chat" if self.chat else "plain"

    @property
    def additions(self) -> dict[str, Any]:
        """The fields after `terminator` that are not at their defaults."""
        later = (attribute for attribute in fields(self) if attribute.metadata)
        return {
            attribute.name: getattr(self, attribute.name)
            for attribute in later
            if getattr(self, attribute.name) != attribute.default
        }

    @property
    def beyond_its_name(self) -> dict[str, Any]:
        """The `additions` that its name does not imply."""
        implied = {"opener": OPENER} | _CHATS.get(self.name or "", {})
        return {name: value for name, value in self.additions.items() if implied.get(name) != value}

    @property
    def label(self) -> str:
        name = self.name or "own template"
        parts = [f"{name} as a chat" if self.chat and name != self.kind else name]
        if not self.directed:
            parts.append("no direction")
        if self.answers:
            parts.append(f"answers {' or '.join(self.answers)}")
        if self.think:
            parts.append(f"up to {self.think:,} tokens of reasoning")
        if self.own_examples:
            parts.append("own examples")
        elif self.examples is not None:
            parts.append("with examples" if self.examples else "no examples")
        if self.system != SYSTEM:
            parts.append("own system turn")
        if self.think and self.opener != OPENER:
            parts.append("own opener")
        if self.terminator is None and not self.chat:
            parts.append("any ending")
        return ", ".join(parts)

    @property
    def directed(self) -> bool:
        """Whether it asks for the larger or for the smaller, so that an answer can be right."""
        return self.polarity != "none"

    def require_direction(self) -> None:
        if not self.directed:
            raise InputError(f"{UNDIRECTED}, and this analysis needs to know. {STATE_POLARITY}")

    @property
    def sign(self) -> int:
        """A right margin has the sign of the Quantity Margin times this. Raises `InputError` without a direction."""
        self.require_direction()
        return 1 if self.polarity == "larger" else -1

    @property
    def opening(self) -> str:
        """The text before the first slot. Like `question` and `answer`, it is without any chat template."""
        return self._plain().opening

    def question(self, q1: str, q2: str) -> tuple[str, int]:
        """The whole prompt, and the character after the quantity that comes last in it."""
        return self._plain((q1, q2)).question(q1, q2)

    def answer(self, quantity: str) -> str:
        return self._plain().answer(quantity)

    def answer_texts(self, first: str, second: str, swapped: bool = False) -> tuple[str, str]:
        """The answer that picks the first typed quantity, and the one that picks the second."""
        if not self.answers:
            return first, second
        if swapped:
            return filled(self.answers[1], second, first), filled(self.answers[0], second, first)
        return filled(self.answers[0], first, second), filled(self.answers[1], first, second)

    def gives_away(self, first: str, second: str) -> bool:
        """Whether this pair is among the worked examples. That one is left out of its question."""
        return self._solved((first, second)) != self._solved()

    def wording(self, model: "Model", asked: Sequence[str] = ()) -> Wording:
        """The text that this model reads. Given the two texts that are `asked`, it is without their own example."""
        prompt = self.settled(model.plain_identity)
        if not prompt.chat:
            return prompt._plain(asked)
        tokenizer = model.tokenizer
        if not tokenizer.chat_template:
            raise ModelError(
                f"{model.name} has no chat template, which this prompt needs. Choose a model that was tuned to chat, "
                "or a plain prompt such as larger."
            )
        solved = prompt._solved(asked)
        thinks = bool(self.think)
        answers = tuple(self.answers)
        return chat_wording(tokenizer, self.template, solved, prompt.terminator, self.system, thinks, answers)

    def _plain(self, asked: Sequence[str] = ()) -> Wording:
        """What is left open is as for a model that does not ship."""
        return plain_wording(self.template, self._solved(asked), "\n" if self.terminator == AUTO else self.terminator)

    def _examples(self) -> Sequence[tuple[str, str, bool]]:
        """Two quantities each, and whether the first is the larger."""
        if self.own_examples:
            return [(example[0], example[1], example[2] == "first") for example in self.own_examples]
        if self.examples is False:
            return []
        if re.search("heavier|lighter", self.template):
            return [example for example in _EXAMPLES if example[0].endswith("g")]
        return _EXAMPLES

    def _solved(self, asked: Sequence[str] = ()) -> Solved:
        solved = []
        for q1, q2, first_is_larger in self._examples():
            if not (asked and _as_read(q1, q2) == _as_read(*asked)):
                picks_q1, picks_q2 = self.answer_texts(q1, q2)
                solved.append((q1, q2, picks_q1 if first_is_larger == (self.sign > 0) else picks_q2))
        return tuple(solved)


def _offered_answers(template: str) -> tuple[str, str] | None:
    """The one that picks {q1}, and the other."""
    matches = [pattern.search(template) for pattern in _OFFERS]
    offers = [match.groups() for match in matches if match]
    if _YES_OR_NO_QUESTION.search(template):
        offers.append(("Yes", "No"))
    if not offers:
        return None
    first, second = offers[0]
    if template.index("{q2}") < template.index("{q1}"):  # "Is {q2} larger than {q1}?"
        return second, first
    return first, second


def _require_named_answers(prompt: Prompt) -> None:
    """Which of the offered answers picks which quantity, and how each is spelled, is for the user to say."""
    offered = _offered_answers(prompt.template)
    if offered is None:
        return
    first, second = offered
    turned_round = [answer.lower() for answer in prompt.answers] == [second.lower(), first.lower()]
    if not prompt.answers or (turned_round and prompt.polarity == plain_direction_of(prompt.template)):
        raise InputError(
            f"The template offers the answers {first} and {second}. Name the one that picks {{q1}}, and then the "
            f"other: --answers {first} {second}, answers=({first!r}, {second!r}) in Python, or under the template on a "
            "page. To score the quantities themselves, name {q1} and {q2}."
        )


def as_prompt(prompt: Prompt | str | None, model: "Model") -> Prompt:
    """A prompt, a published one's name, a template, or None for the usual question: as this model is asked it."""
    if not isinstance(prompt, Prompt):
        prompt = Prompt.read("larger" if prompt is None else str(prompt))
    _require_named_answers(prompt)
    return prompt.settled(model.plain_identity)


def as_directed(prompt: Prompt | str | None, model: "Model") -> Prompt:
    """As `as_prompt`, for an analysis that must know what is asked for: it refuses before any work is done."""
    prompt = as_prompt(prompt, model)
    prompt.require_direction()
    return prompt


def distinct_pair(first: str, second: str) -> Pair:
    """Read a pair that a model can be asked about."""
    return distinct(read_pair(first, second))
