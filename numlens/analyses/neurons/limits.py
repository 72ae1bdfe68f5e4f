"""The limits of a knock-out, which its function, its command, its link and its widgets share."""

from typing import Annotated

from numlens.core.limits import Limit

KnockoutPrompts = Annotated[int, Limit(1, 10_000, "A knock-out takes from {low} to {high} prompts")]
KnockoutSeed = Annotated[int, Limit(0, 10**9, "The seed must be from {low} to {high}")]
