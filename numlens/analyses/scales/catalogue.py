"""Scales and the sentences that their levels are put into: what each is, and the built-in ones."""

import re
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Literal

from numlens.prose import counted

LEVEL = "{x}"
TOPIC = "{topic}"

#: A rating's levels are meant as equal steps. Scores and quantities are amounts, some of them equal.
Kind = Literal["rating", "scores", "quantities"]


@dataclass(frozen=True)
class Frames:
    """The sentences that a level is put into: every phrasing for every topic.

    Without topics, each phrasing counts as a topic of its own.
    """

    phrasings: tuple[str, ...]
    topics: tuple[str, ...] = ()
    one_each: bool = False  # each topic takes one phrasing, in rotation

    @property
    def by_topic(self) -> list[list[tuple[str, str]]]:
        """The (phrasing, topic) pairs of each topic. All topics have the same number of them."""
        if not self.topics:
            return [[(phrasing, "")] for phrasing in self.phrasings]
        if self.one_each:
            return [[frame] for frame in zip(cycle(self.phrasings), self.topics)]
        return [[(phrasing, topic) for phrasing in self.phrasings] for topic in self.topics]

    def __str__(self) -> str:
        topics = len(self.by_topic)
        if not self.topics:
            return counted(topics, "frame")
        phrasings = len(self.by_topic[0])
        return f"{counted(topics, 'topic')} × {counted(phrasings, 'phrasing')}"


@dataclass(frozen=True)
class Scale:
    name: str
    levels: tuple[str, ...]  # lowest first
    frames: Frames
    form: str = LEVEL  # how a level is written in a sentence
    kind: Kind = "rating"

    @property
    def sentences(self) -> list[list[str]]:
        """For each frame, its sentence at every level. The frames come topic by topic."""
        written_levels = [self.form.replace(LEVEL, level) for level in self.levels]
        sentences = []
        for frames in self.frames.by_topic:
            for phrasing, topic in frames:
                sentences.append([_fill(phrasing, topic, level) for level in written_levels])
        return sentences

    @property
    def sentence_count(self) -> int:
        return len(self.levels) * sum(len(frames) for frames in self.frames.by_topic)

    def thinned(self) -> "Scale":
        """The scale with one phrasing for each topic, since a language model is far slower than an embedder."""
        return replace(self, frames=replace(self.frames, one_each=True))


def _fill(phrasing: str, topic: str, level: str) -> str:
    """Fill both slots in one pass, so that braces in a topic or a level stay text."""
    return re.sub(r"\{x\}|\{topic\}", lambda slot: level if slot[0] == LEVEL else topic, phrasing)


def _listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def numerals(first: int, last: int, step: int = 1) -> tuple[str, ...]:
    return tuple(str(number) for number in range(first, last + 1, step))


TOPICS = _listed("""
    hotel, film, essay, meal, phone, concert, lecture, flight, novel, coffee, interview, apartment, game, service,
    painting, proposal, car, holiday, album, course, haircut, speech, website, wine, workout, museum, report,
    delivery, camera, garden
""")

#: Each phrasing ends on its level, so that a causal model has read the rest by then.
PHRASINGS = (
    "The {topic} was {x}.",
    "I rate the {topic} {x}.",
    "Overall, this {topic} is {x}.",
    "Verdict on the {topic}: {x}.",
    "They judged that {topic} {x}.",
)

RATED = Frames(PHRASINGS, TOPICS)

#: These fit any kind of quantity.
MEASURED = Frames(
    tuple(
        f"{opening} {{x}}."
        for opening in _listed("""
            We measured, The label says, It came to, The total was, She wrote down, The gauge shows, They ordered,
            He guessed, The limit is, I counted, The plan calls for, The reading was, We still need, The average is,
            It grew by, The record is, They allowed, The error was, You get about, The chart lists, It shrank to,
            The estimate is, We lost, The minimum is, She added, The difference is, He asked for, The survey found,
            That leaves, The manual says
        """)
    )
)

_WORDS = _listed("""
    dreadful, terrible, inadequate, mediocre, acceptable, decent, good, great, excellent, superb, magnificent, perfect
""")

RATINGS = {
    scale.name: scale
    for scale in (
        Scale("x/10", numerals(1, 10), RATED, "{x}/10"),
        Scale("x out of 10", numerals(1, 10), RATED, "{x} out of 10"),
        Scale("x on a scale from 1 to 10", numerals(1, 10), RATED, "{x} on a scale from 1 to 10"),
        Scale("words", _WORDS, RATED),
        Scale("x/5", numerals(1, 5), RATED, "{x}/5"),
        Scale("x/100", numerals(10, 100, 10), RATED, "{x}/100"),
        Scale("percentages", tuple(f"{number}%" for number in numerals(0, 100, 10)), RATED),
        Scale("stars", _listed("1 star, 2 stars, 3 stars, 4 stars, 5 stars"), RATED),
        Scale("grades", tuple("FDCBA"), RATED, "grade {x}"),
    )
}

#: These are the sentences of three rating scales, so a model that has measured those embeds nothing new.
SCORES = Scale(
    "scores",
    tuple(f"{level}/{top}" for top in (5, 10, 100) for level in RATINGS[f"x/{top}"].levels),
    RATED,
    kind="scores",
)

QUANTITIES = Scale(
    "quantities",
    tuple(f"{numeral} {unit}" for unit in ("mm", "cm", "m", "km") for numeral in (1, 10, 100, 1000)),
    MEASURED,
    kind="quantities",
)

SCALES = {**RATINGS, SCORES.name: SCORES, QUANTITIES.name: QUANTITIES}
