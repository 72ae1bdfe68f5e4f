"""Words that are no known unit but can be counted: "5 apples" against "1 apple"."""

import re

from numlens.quantities.lexicon import look_up
from numlens.quantities.number_words import NUMBER_WORD

_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}")
# After a number these change its meaning, so counting them as things would give a wrong truth.
_QUALIFIER = re.compile(
    "and|or|to|vs|versus|than|not|plus|minus|negative|times|over|under|above|below|more|less|fewer|ish|ago"
    "|approx|max|point|squared|cubed|factorial|square|cubic|per|of|an?|nd|rd|th|am|bce?|o ?clock",
    re.IGNORECASE,
)
_IRREGULAR = {
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "tooth": "teeth",
    "ox": "oxen",
    "die": "dice",
}
_ENDINGS = (("", "s"), ("", "es"), ("y", "ies"), ("f", "ves"), ("fe", "ves"), ("man", "men"), ("us", "i"))


def is_plain(phrase: str) -> bool:
    """A few words, none of which is a number or qualifies one."""
    return bool(_WORDS.fullmatch(phrase)) and not any(
        _QUALIFIER.fullmatch(word) or NUMBER_WORD.fullmatch(word) for word in phrase.split()
    )


def is_noun(phrase: str) -> bool:
    return is_plain(phrase) and not any(look_up(word) for word in phrase.split())


def is_plural(noun: str) -> bool:
    return noun.casefold().endswith(("s", "men", *_IRREGULAR.values()))


def same_noun(one: str, other: str) -> bool:
    # A capital inside a word marks a symbol, whose case matters: mSv is not MSv.
    if any(not word[1:].islower() and not word.isupper() for word in (one, other) if word.isalpha()):
        return one == other
    one, other = one.casefold(), other.casefold()
    return one == other or _is_plural_of(one, other) or _is_plural_of(other, one)


def _is_plural_of(plural: str, singular: str) -> bool:
    endings = (*_ENDINGS, *_IRREGULAR.items())
    return any(singular.endswith(old) and plural == singular.removesuffix(old) + new for old, new in endings)
