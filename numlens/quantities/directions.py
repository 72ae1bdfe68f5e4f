"""Whether a question's words ask for the larger or for the smaller."""

import re
from typing import Literal

Direction = Literal["larger", "smaller"]

_WORDS: dict[Direction, re.Pattern[str]] = {
    "larger": re.compile(
        r"\b(?:(?:larg|bigg|great|long|tall|high|heavi|wid|deep|thick|fast|hott|warm|old|farth|furth)(?:er|est)"
        r"|more|most|max(?:imum|imal)?)\b",
        re.IGNORECASE,
    ),
    "smaller": re.compile(
        r"\b(?:(?:small|short|low|light|narrow|shallow|thinn|slow|cold|cool|young|cheap|few|tini)(?:er|est)"
        r"|less(?:er)?|least|min(?:imum|imal))\b",
        re.IGNORECASE,
    ),
}


def direction_of(text: str) -> Direction | None:
    """None where the text has words for neither, or for both."""
    directions = [direction for direction, words in _WORDS.items() if words.search(text)]
    return directions[0] if len(directions) == 1 else None
