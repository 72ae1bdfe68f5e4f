"""An answer as tokens. Each token that holds digits is a decision, whether it has one digit or the whole number."""

from bisect import bisect_left
from dataclasses import dataclass

from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.errors import ModelError


@dataclass(frozen=True)
class Spelling:
    """A prompt and its answer as tokens, and the decisions that make up the answer."""

    ids: list[int]  # of the prompt and the answer
    length: int  # of the prompt, in tokens
    positions: list[int]  # for each decision, the position that predicts its token
    places: list[int]  # for each decision, how many digits follow its token

    @property
    def tokens(self) -> list[int]:
        """The right token of each decision."""
        return [self.ids[position + 1] for position in self.positions]


def spell(model: Model, prompt: str, answer: str) -> Spelling:
    """Prompt and answer are tokenized together, since a token may span the boundary, as `=-` often does."""
    text = prompt + answer
    ids, starts = model.tokenizer.encode(text)
    ends = [*starts[1:], len(text)]
    prompt_ids, _ = model.tokenizer.encode(prompt)
    prompt_length = min(common_length(ids, prompt_ids), bisect_left(starts, len(prompt)))
    digit_tokens = [i for i in range(prompt_length, len(ids)) if text[starts[i] : ends[i]][-1:].isdigit()]
    if len(ids) > model.context or (answer and not digit_tokens):
        raise ModelError(f"{model.name} cannot take this problem and its answer as tokens. Choose another model.")
    positions = [i - 1 for i in digit_tokens]
    places = [len(text) - ends[i] for i in digit_tokens]
    return Spelling(ids, prompt_length, positions, places)


def _token_after_digit(model: Model, sign: str) -> int:
    """After a digit, a sign is a token of its own."""
    ids, _ = model.tokenizer.encode("1" + sign)
    return ids[-1]


def with_sign(model: Model, prompt: str, answer: str) -> Spelling:
    """As `spell`, with a minus sign as a decision too. It follows the prompt's own `=`, as it must in a reply."""
    spelling = spell(model, prompt, answer)
    if not answer.startswith("-") or "-" in model.tokenizer.decode(spelling.tokens[:1]):
        return spelling
    prompt_ids, _ = model.tokenizer.encode(prompt)
    first_digit = spelling.positions[0] + 1
    shift = len(prompt_ids) + 1 - first_digit
    return Spelling(
        ids=[*prompt_ids, _token_after_digit(model, "-"), *spelling.ids[first_digit:]],
        length=len(prompt_ids),
        positions=[len(prompt_ids) - 1, *(position + shift for position in spelling.positions)],
        places=[len(answer) - 1, *spelling.places],
    )


def with_ending(model: Model, spelling: Spelling, ending: str) -> Spelling:
    """The spelling with one more decision: the line break or the decimal point after the digits."""
    return Spelling(
        ids=[*spelling.ids, _token_after_digit(model, ending)],
        length=spelling.length,
        positions=[*spelling.positions, len(spelling.ids) - 1],
        places=[*spelling.places, 0],
    )


def number_tokens(model: Model) -> list[int]:
    """The tokens in which the model writes 0 to 999: ten digits, or up to a thousand whole numbers. By value."""

    def find() -> list[int]:
        tokens = {token for number in range(1000) for token in spell(model, "1+1=", str(number)).tokens}
        texts = {token: model.tokenizer.decode([token]) for token in tokens}
        return sorted(tokens, key=lambda token: (len(texts[token]), texts[token]))

    return model.keep("number tokens", find)
