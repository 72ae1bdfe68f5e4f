"""The built-in scales, topics and phrasings. Every phrasing ends on its level, so a causal model has read the rest."""

from numlens.scales.sentences import Frames, Scale


def _listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def counted(first: int, last: int, step: int = 1) -> tuple[str, ...]:
    return tuple(str(number) for number in range(first, last + 1, step))


TOPICS = _listed("""
    hotel, film, essay, meal, phone, concert, lecture, flight, novel, coffee, interview, apartment, game, service,
    painting, proposal, car, holiday, album, course, haircut, speech, website, wine, workout, museum, report,
    delivery, camera, garden
""")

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
        Scale("x/10", counted(1, 10), RATED, "{x}/10"),
        Scale("x out of 10", counted(1, 10), RATED, "{x} out of 10"),
        Scale("x on a scale from 1 to 10", counted(1, 10), RATED, "{x} on a scale from 1 to 10"),
        Scale("words", _WORDS, RATED),
        Scale("x/5", counted(1, 5), RATED, "{x}/5"),
        Scale("x/100", counted(10, 100, 10), RATED, "{x}/100"),
        Scale("percentages", tuple(f"{number}%" for number in counted(0, 100, 10)), RATED),
        Scale("stars", _listed("1 star, 2 stars, 3 stars, 4 stars, 5 stars"), RATED),
        Scale("grades", tuple("FDCBA"), RATED, "grade {x}"),
    )
}

#: The sentences of three ratings, so a model that has seen those embeds nothing new.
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
