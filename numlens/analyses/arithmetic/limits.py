"""The limit that the greater-than task shares with its command, which must import without torch."""

from typing import Annotated

from numlens.core.limits import Limit

YearPrompts = Annotated[int, Limit(2, 100_000, "The greater-than task takes {low} to {high} prompts")]
