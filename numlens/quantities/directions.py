"""Whether a question's words ask for the larger or for the smaller."""

import re
from typing import Literal

Direction = Literal["larger", "smaller"]

_WORDS: dict[Direction, re.Pattern[str]] = {
    "larger": re.compile(
        r"\b(?:(?:larg|bigg|great|long|tall|high|heavi|wid|deep|thick|fast|hott|warm|old|farth|furth)(?:er|est)"
        r"|more|most|max(?:imum|imal)?|größer)\b|\} ?> ?\{",
        re.IGNORECASE,
    ),
    "smaller": re.compile(
        r"\b(?:(?:small|short|low|light|narrow|shallow|thinn|slow|cold|cool|young|cheap|few|tini)(?:er|est)"
        r"|less(?:er)?|least|min(?:imum|imal)|kleiner)\b|\bmin\(|\} ?< ?\{",
        re.IGNORECASE,
    ),
}
_ANY_WORD = "|".join(words.pattern for words in _WORDS.values())
_UNCLEAR = re.compile(
    rf"(?:\bnot?|n['’]t)\b[^.?!,:;\n]*(?:{_ANY_WORD})"  # "not the larger"
    r"|\b(?:fast|slow|old|young)(?:er|est)\b"  # speeds or times, ages or years
    r"|\b(?:more|most|less|least) (?!than [^\d]|of\b|between\b|is\b)\w"  # "more compact", "less than 5 words"
    r"|\bat (?:most|least)\b"
    r"|\b(?:drop|remove|discard|exclude|ignore)\b[^.?!,:;\n]*\bthe \w+(?:er|est)\b"  # what is left is asked for
    r"|\w(?:er|est) (?:unit|numeral)\b",  # of a part of the quantity
    re.IGNORECASE,
)


def direction_of(text: str) -> Direction | None:
    """None where the text has words for neither, or for both."""
    directions = [direction for direction, words in _WORDS.items() if words.search(text)]
    return directions[0] if len(directions) == 1 else None


def plain_direction_of(text: str) -> Direction | None:
    """As `direction_of`, but None also where the words beside one, or what is measured, could turn it round."""
    return None if _UNCLEAR.search(text) else direction_of(text)
