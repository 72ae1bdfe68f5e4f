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


def with_sign(model: Model, prompt: str, answer: str) -> Spelling:
    """As `spell`, with a minus sign as a decision too. It follows the prompt's own `=`, as it must in a reply."""
    spelling = spell(model, prompt, answer)
    if not answer.startswith("-") or "-" in model.tokenizer.decode(spelling.tokens[:1]):
        return spelling
    asked = model.tokenizer.encode(prompt)[0]
    # After a digit, the sign is a token of its own.
    minus = model.tokenizer.encode("1-")[0][-1]
    first = spelling.positions[0] + 1
    shift = len(asked) + 1 - first
    positions = [len(asked) - 1, *(position + shift for position in spelling.positions)]
    return Spelling([*asked, minus, *spelling.ids[first:]], len(asked), positions, [len(answer) - 1, *spelling.places])


def with_ending(model: Model, spelling: Spelling, ending: str) -> Spelling:
    """With one more decision: the line break or the decimal point after the digits."""
    token = model.tokenizer.encode("1" + ending)[0][-1]
    positions = [*spelling.positions, len(spelling.ids) - 1]
    return Spelling([*spelling.ids, token], spelling.length, positions, [*spelling.places, 0])


def number_tokens(model: Model) -> list[int]:
    """The tokens in which the model writes 0 to 999: ten digits, or up to a thousand whole numbers. By value."""

    def find() -> list[int]:
        tokens = {token for number in range(1000) for token in spell(model, "1+1=", str(number)).tokens}
        texts = {token: model.tokenizer.decode([token]) for token in tokens}
        return sorted(tokens, key=lambda token: (len(texts[token]), texts[token]))

    return model.keep("number tokens", find)
