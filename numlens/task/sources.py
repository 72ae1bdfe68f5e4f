"""The pair that a patch is taken from, and how a patch is written."""

import re
from collections.abc import Sequence
from contextlib import suppress

from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.quantities.generate import natural_numeral
from numlens.task.prompts import distinct_pair

Texts = tuple[str, str]


def numeral_length(quantity: str) -> int:
    digits = re.match(r".*\d", quantity)
    return digits.end() if digits else len(quantity)


def read_source(source: str | Sequence[str], use: str = "patch") -> Texts:
    """Two quantities, or one text such as "7 km vs 52 mm"."""
    texts = (
        re.split(r"\s(?:vs\.?|versus|against)\s", source, flags=re.IGNORECASE) if isinstance(source, str) else source
    )
    if not isinstance(texts, Sequence) or len(texts) != 2:
        raise InputError(f"A {use} needs a source pair of two quantities, such as ('5 km', '3 mm') or '5 km vs 3 mm'.")
    try:
        pair = distinct_pair(*map(str, texts))
    except InputError as error:
        raise InputError(f"In the pair to {use} from: {error}") from None
    return pair.first.text, pair.second.text


def default_source(pair: Pair) -> Texts:
    """The pair with one cue reversed: its units exchanged or, where they are alike, its numerals."""
    first = pair.first
    second = pair.second
    if pair.cues and pair.cues.unit:
        a = numeral_length(first.text)
        b = numeral_length(second.text)
        as_typed = first.text[:a] + second.text[b:], second.text[:b] + first.text[a:]
        plainly = (
            f"{natural_numeral(float(first.numeral), 6)} {second.unit}",
            f"{natural_numeral(float(second.numeral), 6)} {first.unit}",
        )
        for texts in (as_typed, plainly):  # "6 ft 9 in" has no one unit to give away
            with suppress(InputError):
                cues = distinct_pair(*texts).cues
                if cues and abs(cues.number - pair.cues.number) + abs(cues.unit + pair.cues.unit) < 1e-4:
                    return texts
    return second.text, first.text
