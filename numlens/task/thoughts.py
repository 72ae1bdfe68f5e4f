"""What a model wrote before it answered, as plain data. Margins are in nats, and positive favours the first typed."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from numlens.core.cache import adapter
from numlens.core.result import Result
from numlens.prose import counted
from numlens.quantities import Truth
from numlens.task.provenance import Provenance

#: After a stop that is no decimal point and no list's number, and at the end of a line.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\n\d\.)(?=\s)|(?<=\D[.!?])\Z|(?<=[。！？])|(?<=\S)(?=[ \t]*\n)")


def sentence_ends(text: str) -> list[int]:
    """The character after each whole sentence."""
    return [match.start() for match in _SENTENCE_END.finditer(text)]


@dataclass(frozen=True)
class Step:
    text: str  # with the white space before it
    margin: float  # if the reasoning ends here


@dataclass(frozen=True)
class Thought:
    """One order's reasoning. Its first step is the opener's whole sentences, and so none of the model's own words."""

    steps: list[Step]
    tokens: int  # that the model wrote
    cut_short: bool  # by the budget; an unfinished last sentence is then left out

    @property
    def text(self) -> str:
        return "".join(step.text for step in self.steps)

    @property
    def margins(self) -> list[float]:
        return [step.margin for step in self.steps]

    @property
    def margin(self) -> float:
        return self.steps[-1].margin

    @property
    def settled(self) -> int:
        """The step from which the margin keeps its last sign."""
        opposed = [step for step, margin in enumerate(self.margins) if (margin > 0) != (self.margin > 0)]
        return opposed[-1] + 1 if opposed else 0

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "margin": self.margin, **asdict(self)}


def pack(thoughts: Iterable[Thought]) -> np.ndarray:
    """As lines of JSON, in an array that a job can store and join to others."""
    return np.frombuffer(b"".join(adapter(Thought).dump_json(thought) + b"\n" for thought in thoughts), np.uint8)


def unpack(packed: np.ndarray) -> list[Thought]:
    return [adapter(Thought).validate_json(line) for line in packed.tobytes().splitlines()]


@dataclass(frozen=True)
class Thinking(Result):
    """The reasoning about one pair, in the typed order and then in the other."""

    shown_by = "thinking.view:thinking_view"
    made_for: Provenance
    texts: tuple[str, str]
    truth: Truth
    orders: tuple[Thought, Thought]

    @property
    def text(self) -> str:
        return self.orders[0].text

    @property
    def margins(self) -> list[float]:
        """Before the model has written anything, and then after each sentence."""
        return self.orders[0].margins

    @property
    def cut_short(self) -> bool:
        return self.orders[0].cut_short

    @property
    def sentence(self) -> str:
        typed = self.orders[0]
        side = self.texts[0] if typed.margin > 0 else self.texts[1]
        written = counted(len(typed.steps) - 1, "sentence")
        turn = f"It turns to {side} in sentence {typed.settled}" if typed.settled else f"It favours {side} throughout"
        end = "The budget cut the reasoning short at" if typed.cut_short else "The reasoning ends by itself after"
        return (
            f"In {written}, the margin goes from {typed.margins[0]:+z.2f} to {typed.margin:+z.2f} nats. {turn}. "
            f"{end} {counted(typed.tokens, 'token')}."
        )

    def to_dict(self) -> dict[str, Any]:
        """The typed order's reasoning, with the other's as `swapped`."""
        typed, swapped = (thought.to_dict() for thought in self.orders)
        return {"finding": self.sentence, "budget": self.made_for.prompt.think, **typed, "swapped": swapped}
