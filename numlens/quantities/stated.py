"""Pairs whose truth the user states, so that their texts need not be quantities that can be read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from numlens.errors import InputError
from numlens.quantities.pairs import check_length, distinct, read_pair
from numlens.quantities.records import Pair, Quantity, Truth
from numlens.quantities.spelling import tidy

OVERRULED = "The truth is as you state it, and NumLens's own reading differs, so there are no cues."
UNREAD = "The truth is as you state it. NumLens cannot compare these texts itself, so there are no cues."

_WORDS: dict[Truth, tuple[str, ...]] = {
    "first": ("first", "1", "a", "q1", "left", ">"),
    "second": ("second", "2", "b", "q2", "right", "<"),
    "tie": ("tie", "equal", "same", "="),
    "none": ("none",),
}
_RELATION = re.compile(r"([<>])|\s(?:vs\.?|versus)\s", re.IGNORECASE)


def named_side(first: str, second: str, answer: str) -> Truth:
    """The larger's own text, which may be "2" or "B", comes before all but the truths' own names."""
    by_text: dict[str, Truth] = {first: "first", second: "second"}
    by_text |= {truth: truth for truth in _WORDS}
    folded = {text.casefold(): truth for text, truth in by_text.items()}
    side = by_text.get(answer) or folded.get(answer.casefold())
    if side:
        return side
    for truth, words in _WORDS.items():
        if answer.casefold().removesuffix(".0") in words:
            return truth
    what = f"“{answer[:40]}” does not say" if answer else "The truth is empty, and so does not say"
    raise InputError(f"{what} which is larger. Write first, second, tie, or the larger's own text.")


def stated_pair(first: str, second: str, truth: str, decimal: str = ".") -> Pair:
    """`truth` names the larger. The pair has cues only where NumLens reads the texts and agrees with it."""
    first = check_length("first", tidy(first))
    second = check_length("second", tidy(second))
    left, right = (Quantity(text, Fraction(0), "", "text", Fraction(0), text) for text in (first, second))
    unread = distinct(Pair(left, right, "none", None, (UNREAD,), stated=True))
    stated = named_side(first, second, tidy(truth))
    with suppress(InputError):
        pair = read_pair(first, second, decimal=decimal)
        if pair.truth == stated:
            return replace(pair, stated=True)
        if pair.truth != "none":
            return replace(pair, truth=stated, cues=None, notes=(OVERRULED,), stated=True)
    return replace(unread, truth=stated)


def read_example(given: str | Sequence[str]) -> tuple[str, str, str]:
    """A worked example as its two texts and the larger, "first" or "second"."""
    parts = list(map(str, given)) if isinstance(given, list | tuple) else []
    split = _RELATION.split(given) if isinstance(given, str) else []
    if len(split) == 3:
        first, relation, second = split
        parts = [first, second, relation] if relation else [first, second]
    try:
        if len(parts) not in (2, 3):
            raise InputError("It is no pair.")
        pair = stated_pair(*parts) if len(parts) == 3 else read_pair(*parts)
        if pair.truth not in ("first", "second"):
            raise InputError("It has no larger side.")
    except InputError as error:
        raise InputError(
            f"The worked example “{str(given).strip()[:60]}” cannot be used. {error} An example looks like 3 kg > 40 g."
        ) from None
    return pair.first.text, pair.second.text, pair.truth


def example_line(example: Sequence[str]) -> str:
    """As `read_example` reads it back."""
    first, second, larger = example
    return f"{first} {'>' if larger == 'first' else '<'} {second}"
