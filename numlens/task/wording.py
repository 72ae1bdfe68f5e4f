"""A prompt as the text that one model reads: plain, pasted with a chat's markers, or in the model's chat template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from numlens.engine.tokens import QUESTION, REASONING, REPLY, Tokenizer

SLOT = re.compile(r"\{\s*q([12])\s*\}", re.IGNORECASE)
THINK = "<think>"
THOUGHT_OVER = "</think>"

#: Two quantities, and the answer to the question.
Solved = tuple[tuple[str, str, str], ...]

_MARKER = r"<[^<>\s]+>"
_USER = re.compile(rf"{_MARKER}user\b|<[|｜]user[|｜]>|\[INST\]|^(?:#+ )?(?:user|human):", re.IGNORECASE | re.MULTILINE)
_INNER_SYSTEM = re.compile(r"<<SYS>>.*?<</SYS>>\s*", re.DOTALL)
_TURN_END = re.compile(rf"{_MARKER}\n?(?={_MARKER}(?:assistant|model)\b|<\|assistant\|>)")
_QUESTION_END = re.compile(r"[.?!](?=\s|$)|[。？！\n]")


def is_pasted_chat(template: str) -> bool:
    """Whether a template holds a chat's own markers."""
    return _USER.search(SLOT.split(template)[0]) is not None


def filled(template: str, q1: str, q2: str) -> str:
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
        return self.head + filled(self.body, q1, q2) + self.turn

    def question(self, q1: str, q2: str, thought: str = "") -> tuple[str, int]:
        """The whole prompt, and the character after the quantity that comes last in it."""
        text = self.begun(q1, q2)
        closing = self.closing if thought or self.closing.strip() else ""
        return text + thought + closing + self.lead, len(text) - len(SLOT.split(self.body)[-1] + self.turn)

    @property
    def thought_end(self) -> str:
        """What the model writes to end its reasoning: the first marker of `closing`."""
        marker = re.search(_MARKER, self.closing)
        return marker[0] if marker else THOUGHT_OVER

    def answer(self, text: str) -> str:
        return _joined(self.lead if self.turn else self.body, text) + (self.terminator or "")


@lru_cache(maxsize=16)
def plain_wording(template: str, solved: Solved, terminator: str | None) -> Wording:
    """Each example repeats the template. Of a pasted chat it repeats the last exchange, and ends the model's turn."""
    users = list(_USER.finditer(SLOT.split(template)[0]))
    again = _INNER_SYSTEM.sub("", template[users[-1].start() :]) if users else template
    ending = _TURN_END.search(SLOT.split(template)[-1])
    turn_end = ending[0] if users and ending else ""
    head = ""
    body = template
    for q1, q2, answer in solved:
        head += filled(body, q1, q2) + _joined(body, answer) + (terminator or "")
        if not head.rstrip().endswith(turn_end.rstrip()):
            head += turn_end
        if not head.endswith("\n"):
            head += "\n"
        body = again
    return Wording(head, body, terminator)


def _exchange(template: str, answers: Sequence[str]) -> tuple[str, str]:
    """What the user says, and the unfinished sentence after it, with which the model's reply begins.

    One that offers both named answers, such as "Answer yes or no:", is the user's.
    """
    ends = list(_QUESTION_END.finditer(template, len(template) - len(SLOT.split(template)[-1])))
    end = ends[-1].end() if ends else len(template)
    if answers and all(re.search(rf"\b{re.escape(answer)}\b", template[end:], re.IGNORECASE) for answer in answers):
        end = len(template)
    return template[:end].strip(), template[end:].strip()


def _messages(turns: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]


@lru_cache(maxsize=16)
def chat_wording(
    tokenizer: Tokenizer,
    template: str,
    solved: Solved,
    terminator: str | None,
    system: str,
    thinking: bool,
    answers: tuple[str, ...] = (),
) -> Wording:
    """The chat template, applied once. A model that was tuned to reason does so between its own tags."""
    body, lead = _exchange(template, answers)
    examples = [text for q1, q2, answer in solved for text in (filled(body, q1, q2), lead + _joined(lead, answer))]
    messages = _messages([*examples, QUESTION])

    def around(thinks: bool) -> list[str]:
        return tokenizer.chat(messages, system, thinks).rsplit(QUESTION, 1)

    def before_reply(**more: str) -> str:
        """What stands between the question and the reply of a finished chat, as the model saw it in training."""
        finished = tokenizer.chat([*messages, {"role": "assistant", "content": REPLY, **more}], system)
        between, has_reply, _ = finished.rpartition(QUESTION)[2].partition(REPLY)
        return between if has_reply else ""

    head, turn = around(False)
    trained = before_reply()
    if trained.startswith(turn):  # the model itself writes the rest: a space, or a channel's name
        turn = trained
    over = "\n" + THOUGHT_OVER + (turn.rpartition(THOUGHT_OVER)[2] if THOUGHT_OVER in turn else "\n\n")
    if not thinking:  # some templates open the reasoning whatever they are told
        return Wording(head, body, terminator, turn, over if turn.rstrip().endswith(THINK) else "", lead)
    if THOUGHT_OVER in tokenizer.chat_template:
        head, turn = around(True)
        return Wording(head, body, terminator, f"{turn.partition(THINK)[0]}{THINK}\n", over, lead)
    opening, has_channel, closing = before_reply(thinking=REASONING).partition(REASONING)
    if has_channel:
        return Wording(head, body, terminator, opening, closing, lead)
    return Wording(head, body, terminator, turn, "\n\n", lead)
