"""A scale, and the sentences that its levels are put into."""

import re
from dataclasses import dataclass, replace
from typing import Literal

LEVEL, TOPIC = "{x}", "{topic}"

#: A rating's levels are meant as equal steps. Scores and quantities are amounts, some of them equal.
Kind = Literal["rating", "scores", "quantities"]


@dataclass(frozen=True)
class Frames:
    """Every phrasing for every topic. Without topics, each phrasing counts as a topic of its own."""

    phrasings: tuple[str, ...]
    topics: tuple[str, ...] = ()
    one_each: bool = False  # each topic takes one phrasing, in rotation

    @property
    def by_topic(self) -> list[list[tuple[str, str]]]:
        """For each topic, as many (phrasing, topic) as for any other."""
        if not self.topics:
            return [[(phrasing, "")] for phrasing in self.phrasings]
        if self.one_each:
            return [[(self.phrasings[i % len(self.phrasings)], topic)] for i, topic in enumerate(self.topics)]
        return [[(phrasing, topic) for phrasing in self.phrasings] for topic in self.topics]

    def __str__(self) -> str:
        topics, phrasings = len(self.by_topic), len(self.by_topic[0])
        if not self.topics:
            return f"{topics} frame{'s' * (topics != 1)}"
        return f"{topics} topic{'s' * (topics != 1)} × {phrasings} phrasing{'s' * (phrasings != 1)}"


@dataclass(frozen=True)
class Scale:
    name: str
    levels: tuple[str, ...]  # lowest first
    frames: Frames
    form: str = LEVEL  # how a level is written in a sentence
    kind: Kind = "rating"

    @property
    def sentences(self) -> list[list[str]]:
        """One list of levels a frame, topic by topic."""
        written = [self.form.replace(LEVEL, level) for level in self.levels]
        return [
            [_filled(phrasing, topic, level) for level in written]
            for frames in self.frames.by_topic
            for phrasing, topic in frames
        ]

    def thinned(self) -> "Scale":
        """With one phrasing a topic: a language model is far slower than an embedder."""
        return replace(self, frames=replace(self.frames, one_each=True))


def _filled(phrasing: str, topic: str, level: str) -> str:
    """In one pass, so that braces in a topic or a level stay text."""
    return re.sub(r"\{x\}|\{topic\}", lambda slot: level if slot[0] == LEVEL else topic, phrasing)
