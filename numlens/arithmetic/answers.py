"""An answer as tokens. Each token that holds digits is a decision, whether it has one digit or the whole number."""

from bisect import bisect_left
from dataclasses import dataclass

from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.errors import ModelError


@dataclass(frozen=True)
class Spelling:
    ids: list[int]  # of the prompt and the answer
    length: int  # of the prompt
    #: For each decision, the position that predicts its token, and how many digits follow that token.
    positions: list[int]
    places: list[int]

    @property
    def tokens(self) -> list[int]:
        return [self.ids[position + 1] for position in self.positions]


def spell(model: Model, prompt: str, answer: str) -> Spelling:
    """Prompt and answer are tokenized together, since a token may span the boundary, as `=-` often does."""
    text = prompt + answer
    ids, starts = model.tokenizer.encode(text)
    length = min(common_length(ids, model.tokenizer.encode(prompt)[0]), bisect_left(starts, len(prompt)))
    ends = [*starts[1:], len(text)]
    decided = [at for at in range(length, len(ids)) if ends[at] > starts[at] and text[ends[at] - 1].isdigit()]
    if len(ids) > model.context or (answer and not decided):
        raise ModelError(f"{model.name} cannot take this problem and its answer as tokens. Choose another model.")
    return Spelling(ids, length, [at - 1 for at in decided], [len(text) - ends[at] for at in decided])


def number_tokens(model: Model) -> list[int]:
    """The tokens in which the model writes 0 to 999: ten digits, or up to a thousand whole numbers. By value."""

    def find() -> list[int]:
        tokens = {token for number in range(1000) for token in spell(model, "1+1=", str(number)).tokens}
        texts = {token: model.tokenizer.decode([token]) for token in tokens}
        return sorted(tokens, key=lambda token: (len(texts[token]), texts[token]))

    return model.keep("number tokens", find)
