"""What a model wrote when it was left to answer, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from numlens.core import cache
from numlens.core.result import Result
from numlens.quantities import Pair
from numlens.task.grading import Choice
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance

REPLY_TOKENS = 300

#: What a reply was written under.
Run = Literal["unedited", "edited", "control"]


@dataclass(frozen=True)
class Reply:
    text: str
    choice: Choice | None  # what it gives as its answer; None if that is unclear, or the reply was cut short
    cut_short: bool = False  # by the limit on its tokens


_BY_RUN = cache.adapter(dict[Run, list[Reply]])


def pack_replies(by_run: dict[Run, list[Reply]]) -> np.ndarray:
    """As a job keeps them."""
    return np.frombuffer(_BY_RUN.dump_json(by_run), np.uint8)


def reply_columns(packed: np.ndarray) -> dict[str, list[Any]]:
    """A study's columns, in which a reply that is no answer has the choice "none"."""
    columns: dict[str, list[Any]] = {}
    for run, replies in _BY_RUN.validate_json(packed.tobytes()).items():
        name = "reply" if run == "unedited" else f"{run}_reply"
        columns[name] = [reply.text for reply in replies]
        columns[f"{name}_choice"] = [reply.choice or "none" for reply in replies]
        columns[f"{name}_cut_short"] = [reply.cut_short for reply in replies]
    return columns


def right_choice(truth: str, prompt: Prompt) -> str | None:
    """What a right reply chooses. None where none is right or wrong, as when two named answers leave out a tie."""
    if truth == "none" or not prompt.directed or (truth == "tie" and prompt.answers):
        return None
    if truth == "tie" or prompt.sign > 0:
        return truth
    return "second" if truth == "first" else "first"


@dataclass(frozen=True)
class Replies(Result):
    """The replies to one pair, in the typed order."""

    shown_by = "replies.view:replies_view"

    made_for: Provenance  # with the prompt that left the model free
    pair: Pair
    unedited: Reply
    edit: str = ""  # in words
    edited: Reply | None = None
    control: Reply | None = None  # under random edits of the same size

    def __str__(self) -> str:
        return "\n\n".join(f"{self.conclusion(opening, reply)}\n{reply.text}" for opening, reply in self.each_run)

    @property
    def reply(self) -> Reply:
        """The one under any edits."""
        return self.edited or self.unedited

    @property
    def each_run(self) -> list[tuple[str, Reply]]:
        """Each reply, after the words that say what it was written under."""
        runs = {
            "Left to answer in its own words": self.unedited,
            f"With {self.edit}": self.edited,
            "With random edits of the same size": self.control,
        }
        return [(opening, reply) for opening, reply in runs.items() if reply]

    def conclusion(self, opening: str, reply: Reply) -> str:
        if reply.cut_short:
            return f"{opening}, the model is cut short by the limit on a reply, so that is no answer."
        if reply.choice is None:
            return f"{opening}, the model gives no clear answer."
        choices = {
            "first": f"picks {self.pair.first.text}",
            "second": f"picks {self.pair.second.text}",
            "tie": "calls the two equal",
        }
        sentence = f"{opening}, the model {choices[reply.choice]}"
        right = right_choice(self.pair.truth, self.made_for.prompt)
        if right is None:
            return f"{sentence}."
        return f"{sentence}, and it is {'right' if reply.choice == right else 'wrong'}."

    @property
    def sentence(self) -> str:
        return " ".join(self.conclusion(*run) for run in self.each_run)

    def to_dict(self) -> dict[str, Any]:
        """The keys that a reply adds to a command's JSON. As in Python, `reply` is the one under any edits."""
        if self.edited is None or self.control is None:
            return {"reply": asdict(self.unedited)}
        return {
            "reply": asdict(self.edited),
            "unedited_reply": asdict(self.unedited),
            "control_reply": asdict(self.control),
        }
