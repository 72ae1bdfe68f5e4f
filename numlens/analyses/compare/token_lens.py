"""The logit lens at any token of the prompt: what each layer would have the model write after it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from numlens.core.result import Result
from numlens.errors import InputError
from numlens.task.named_tokens import read_token
from numlens.task.provenance import Provenance
from numlens.task.results import IMPROBABLE, visible

#: The most tokens that stand for the question, and the most of them before its first numeral.
_QUESTION_TOKENS = 28
_OPENING_TOKENS = 10


@dataclass(frozen=True)
class PromptTokens:
    """The typed order's prompt, followed by what both answers begin with."""

    texts: list[str]
    named: dict[str, int]  # the position of each named token

    @property
    def question(self) -> range:
        """The positions from the start of the question's own line, so without any worked examples."""
        numeral = self.named["first-numeral"]
        start = numeral
        while start > max(0, numeral - _OPENING_TOKENS) and "\n" not in self.texts[start - 1]:
            start -= 1
        return range(start, min(len(self.texts), start + _QUESTION_TOKENS))

    def positions(self, token: str | int) -> list[int]:
        """Of one token, by its name or index, or of "all" the tokens of the question. -1 is the prompt's last."""
        text = str(token).strip().lower()
        if text == "all":
            return list(self.question)
        if not (text.removeprefix("-").isdecimal() and len(text) < 10):
            return [self.named[read_token(text)]]
        position = int(text)
        if position < 0:
            position += self.named["prompt-end"] + 1
        if not 0 <= position < len(self.texts):
            raise InputError(f"There is no token {text}: the lens reads {len(self.texts):,}, counted from 0.")
        return [position]


@dataclass(frozen=True)
class TokenReading:
    position: int
    token: str
    top: list[list[tuple[str, float]]]  # by layer, the likeliest next tokens with their probabilities
    agreement: list[float]  # by layer, the probability of the token that the last layer predicts

    @property
    def prediction(self) -> str:
        return self.top[-1][0][0]

    def reads(self, layer: int) -> bool:
        """Whether this layer has the model's prediction in view. Below that, its top tokens are mostly noise."""
        return self.agreement[layer] >= IMPROBABLE

    @property
    def readable_from(self) -> int | None:
        return next(filter(self.reads, range(len(self.top))), None)

    def abridged(self) -> "TokenReading":
        top = [[(token, round(probability, 3)) for token, probability in tokens] for tokens in self.top]
        return replace(self, top=top, agreement=[round(probability, 4) for probability in self.agreement])


@dataclass(frozen=True)
class TokenLens(Result):
    shown_by = "compare.view:token_lens_view"

    made_for: Provenance
    readings: list[TokenReading]

    @property
    def sentence(self) -> str:
        reading = self.readings[-1]
        sentence = f"After “{visible(reading.token)}” the model would write “{visible(reading.prediction)}”"
        if reading.readable_from is None:
            sentence += f", though with under {IMPROBABLE:.0%} of its probability."
        else:
            sentence += f", which the lens first reads at layer {reading.readable_from} of 0 to {len(reading.top) - 1}."
        if len(self.readings) == 1:
            return sentence
        return f"Each column is a token of the question, and each cell what that layer would write next. {sentence}"

    def abridged(self) -> "TokenLens":
        """For a recording: with its probabilities rounded."""
        return replace(self, readings=[reading.abridged() for reading in self.readings])

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for reading in self.readings:
            for layer, tokens in enumerate(reading.top):
                top = "   ".join(f"{visible(token)} ({probability:.2f})" for token, probability in tokens)
                place = {"position": reading.position, "token": visible(reading.token), "layer": layer}
                rows.append(place | {"agreement": reading.agreement[layer], "top tokens": top})
        return rows

    def to_dict(self) -> dict[str, Any]:
        return {"finding": self.sentence, "readings": [asdict(reading) for reading in self.readings]}
