"""Guesses at the next tokens of replies, for speculative decoding. No guess changes what is written.

A reply repeats its question and itself, so an n-gram model of that text guesses well, and costs no pass. The likeliest
guesses form a tree after each reply's last token, and one pass checks them all.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

#: The most tokens that a guess is conditioned on.
_LONGEST_CONTEXT = 5
#: How many sightings the guess from a shorter context is worth. One sighting after one token gives a chance of a third.
_SMOOTHING = 2
#: A guess that is less likely than this is not worth the time that it takes to make.
_LEAST_CHANCE = 0.02

Tokens = tuple[int, ...]


class NGrams:
    """Counts of the tokens that followed each short context."""

    def __init__(self) -> None:
        self._followers: dict[Tokens, Counter[int]] = defaultdict(Counter)

    def read(self, tokens: Sequence[int], start: int = 1) -> None:
        """Count the tokens from `start` on. Those before it only serve as context."""
        for position in range(start, len(tokens)):
            for length in range(1, min(_LONGEST_CONTEXT, position) + 1):
                self._followers[tuple(tokens[position - length : position])][tokens[position]] += 1

    def chances(self, context: Sequence[int]) -> dict[int, float]:
        """The chance of each token that has followed the context's end. Longer matches count for more."""
        chances: dict[int, float] = {}
        for length in range(1, min(_LONGEST_CONTEXT, len(context)) + 1):
            counts = self._followers.get(tuple(context[-length:]))
            if counts is None:
                break
            total = counts.total() + _SMOOTHING
            # Whatever followed a longer context also followed the shortest.
            chances = {
                token: (counts[token] + _SMOOTHING * chances.get(token, 0)) / total for token in chances or counts
            }
        return chances


@dataclass(frozen=True)
class Request:
    """One reply's wish for drafts."""

    ngrams: NGrams
    tokens: Sequence[int]  # the prompt and the reply so far
    room: int  # the longest draft that could be of use


def choose(requests: Sequence[Request], free_rows: int) -> list[list[Tokens]]:
    """For each reply, the drafts that are worth a place in the next pass. Each adds one token to an earlier one.

    A pass of n rows takes about as long as √(free_rows² + n²), since reading the weights hides the first rows'
    arithmetic. Drafts are taken, likeliest first, while they raise the expected tokens for that time.
    """
    drafts: list[list[Tokens]] = [[] for _ in requests]
    candidates: list[tuple[float, int, Tokens]] = []  # a heap, by negated chance

    def offer_after(reply: int, draft: Tokens, chance: float) -> None:
        request = requests[reply]
        if len(draft) < request.room:
            context = [*request.tokens[-_LONGEST_CONTEXT:], *draft]
            for token, share in request.ngrams.chances(context).items():
                heapq.heappush(candidates, (-chance * share, reply, (*draft, token)))

    for reply in range(len(requests)):
        offer_after(reply, (), 1)
    rows = len(requests)
    expected_tokens = float(rows)
    while candidates:
        negated, reply, draft = heapq.heappop(candidates)
        chance = -negated
        added_time = rows / (free_rows**2 + rows**2)  # as a share of the pass's
        if chance < max(_LEAST_CHANCE, expected_tokens * added_time):
            break
        drafts[reply].append(draft)
        rows += 1
        expected_tokens += chance
        offer_after(reply, draft, chance)
    return drafts
