"""A prompt as the text that one model reads: plain, pasted with a chat's markers, or in the model's chat template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numlens.engine.tokens import Tokenizer

SLOT = re.compile(r"\{\s*q([12])\s*\}", re.IGNORECASE)
THINK, THOUGHT_OVER = "<think>", "</think>"

#: Two quantities, and the one that answers the question.
Solved = tuple[tuple[str, str, str], ...]

_MARKER = r"<[^<>\s]+>"
_USER = re.compile(rf"{_MARKER}user\b|<[|｜]user[|｜]>|\[INST\]|^(?:#+ )?(?:user|human):", re.IGNORECASE | re.MULTILINE)
_INNER_SYSTEM = re.compile(r"<<SYS>>.*?<</SYS>>\s*", re.DOTALL)
_TURN_END = re.compile(rf"{_MARKER}\n?(?={_MARKER}(?:assistant|model)\b|<\|assistant\|>)")
_QUESTION_END = re.compile(r"[.?!](?=\s|$)|[。？！\n]")
_PLACE = "\ue000"  # holds the question's place in a chat; of private use, so that no template has it


def is_pasted_chat(template: str) -> bool:
    """Whether a template holds a chat's own markers."""
    return _USER.search(SLOT.split(template)[0]) is not None


def _filled(template: str, q1: str, q2: str) -> str:
    return SLOT.sub(lambda slot: q1 if slot[1] == "1" else q2, template)


def _joined(text: str, quantity: str) -> str:
    """The quantity as it follows a text."""
    return quantity if not text or text[-1].isspace() else f" {quantity}"


@dataclass(frozen=True)
class Wording:
    """The text is `head`, `body`, `turn`, any reasoning, `closing` and `lead`, and then the answer."""

    head: str  # the system turn and the worked examples
    body: str  # with the slots
    terminator: str | None
    turn: str = ""  # from the user's turn into the model's
    closing: str = ""  # what ends the reasoning
    lead: str = ""  # the words before the answer

    @property
    def opening(self) -> str:
        """The text before the first slot, which every question shares."""
        return (self.head + SLOT.split(self.body)[0]).rstrip(" ")

    def begun(self, q1: str, q2: str) -> str:
        """Up to where the reasoning starts."""
        return self.head + _filled(self.body, q1, q2) + self.turn

    def question(self, q1: str, q2: str, thought: str = "") -> tuple[str, int]:
        """The whole prompt, and the character after the quantity that comes last in it."""
        text = self.begun(q1, q2)
        closing = self.closing if thought or self.closing.strip() else ""
        return text + thought + closing + self.lead, len(text) - len(SLOT.split(self.body)[-1] + self.turn)

    def answer(self, quantity: str) -> str:
        return _joined(self.lead if self.turn else self.body, quantity) + (self.terminator or "")


@lru_cache(maxsize=16)
def plain_wording(template: str, solved: Solved, terminator: str | None) -> Wording:
    """Each example repeats the template. Of a pasted chat it repeats the last exchange, and ends the model's turn."""
    users = list(_USER.finditer(SLOT.split(template)[0]))
    again = _INNER_SYSTEM.sub("", template[users[-1].start() :]) if users else template
    turn_end = match[0] if users and (match := _TURN_END.search(SLOT.split(template)[-1])) else ""
    head, body = "", template
    for q1, q2, answer in solved:
        head += _filled(body, q1, q2) + _joined(body, answer) + (terminator or "")
        head += "" if head.rstrip().endswith(turn_end.rstrip()) else turn_end
        head, body = head + "\n" * (not head.endswith("\n")), again
    return Wording(head, body, terminator)


def _exchange(template: str) -> tuple[str, str]:
    """What the user says, and the unfinished sentence after it, with which the model's reply begins."""
    ends = list(_QUESTION_END.finditer(template, len(template) - len(SLOT.split(template)[-1])))
    end = ends[-1].end() if ends else len(template)
    return template[:end].strip(), template[end:].strip()


def _messages(said: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]


@lru_cache(maxsize=16)
def chat_wording(
    tokenizer: "Tokenizer", template: str, solved: Solved, terminator: str | None, system: str, thinking: bool
) -> Wording:
    """The chat template, applied once. A model that was tuned to reason does so between its own tags."""
    body, lead = _exchange(template)
    examples = [text for q1, q2, answer in solved for text in (_filled(body, q1, q2), lead + _joined(lead, answer))]

    def around(thinks: bool) -> list[str]:
        return tokenizer.chat(_messages([*examples, _PLACE]), system, thinks).rsplit(_PLACE, 1)

    head, turn = around(False)
    over = "\n" + THOUGHT_OVER + (turn.rpartition(THOUGHT_OVER)[2] if THOUGHT_OVER in turn else "\n\n")
    if not thinking:  # some templates open the reasoning whatever they are told
        return Wording(head, body, terminator, turn, over if turn.rstrip().endswith(THINK) else "", lead)
    if THOUGHT_OVER not in tokenizer.chat_template:
        return Wording(head, body, terminator, turn, "\n\n", lead)
    head, turn = around(True)
    return Wording(head, body, terminator, f"{turn.partition(THINK)[0]}{THINK}\n", over, lead)
