"""The limits that `locate`, its command and its page share."""

from typing import Annotated

from numlens.core.limits import Limit

PairCount = Annotated[int, Limit(4, 1000, "Parts are located on {low} to {high} pairs")]
TopNeurons = Annotated[int, Limit(0, 200, "From {low} to {high} neurons can be knocked out")]
TopHeads = Annotated[int, Limit(0, 50, "From {low} to {high} heads can be knocked out")]
USUAL_NEURONS = 50
USUAL_HEADS = 3
