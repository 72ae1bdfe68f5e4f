"""A column of truths to each row's truth. The column as a whole tells what its labels mean, or else the user does."""

from contextlib import suppress

from numlens.errors import InputError
from numlens.quantities.directions import direction_of
from numlens.quantities.records import MIRRORED, Truth
from numlens.quantities.stated import named_side
from numlens.quantities.tables.choices import DIRECTIONS, TEXTS, AmbiguousTable, Choices
from numlens.quantities.tables.entries import Entry

_SIDES: tuple[Truth, Truth] = ("first", "second")
_BY_TEXT = (TEXTS,)
_BY_PLACE = ("1", "2")


def read_truths(entries: list[Entry], heading: str, choices: Choices) -> tuple[list[Truth | None], str]:
    """Each entry's larger side, or None where its label says nothing; and a sentence on how the column was read."""
    directions = [choices.truth_names or _direction(entry, heading) for entry in entries]
    readings = {
        labels: [_larger(entry, labels, direction) for entry, direction in zip(entries, directions, strict=True)]
        for labels in ([choices.labels] if choices.labels else _possible_labels(entries))
    }
    column = f"“{heading[:40]}”" if heading else f"column {choices.truth}"
    labels = _settled_labels(entries, readings, column)
    agreed, inverted = _agreement(entries, readings[labels])
    if not choices.truth_names and inverted > max(agreed, 1):
        raise AmbiguousTable(
            f"In {inverted:,} of {agreed + inverted:,} rows, {column} goes against NumLens's own reading of the "
            "quantities. Does it name the larger or the smaller?",
            "truth_names",
            DIRECTIONS,
        )
    named = f"the {directions[0]}" if len(set(directions)) == 1 else "the larger or the smaller, as each question asks"
    meaning = "" if labels == _BY_TEXT else f", with {labels[0]} for the first and {labels[1]} for the second"
    return readings[labels], f"The truths come from {column}, which names {named}{meaning}."


def _direction(entry: Entry, heading: str) -> str:
    """By the column's heading, or else by the row's question. An answer to no question names the larger."""
    question = entry.question
    for text in entry.texts:
        question = question.replace(text, " ")
    # An instruction after the question, such as "Say no more.", counts only where the question itself is silent.
    for text in (heading.replace("_", " "), question.partition("?")[0], question):
        direction = direction_of(text)
        if direction:
            return direction
    return "larger"


def _label(entry: Entry) -> str:
    """Both "(B)" and "B." give "b", and "1.0" gives "1"."""
    return entry.label.casefold().removesuffix(".0").strip("().")


def _is_own_text(entry: Entry) -> bool:
    return entry.label.casefold() in (text.casefold() for text in entry.texts)


def _possible_labels(entries: list[Entry]) -> list[tuple[str, ...]]:
    """A 1 or a 2 can be a pair's own text or its place. Beside a 0 or a -1, a 1 can be either place."""
    places = {_label(entry) for entry in entries if not _is_own_text(entry)}
    possible: list[tuple[str, ...]] = []
    for other in sorted(places & {"0", "-1"}):
        possible += [(other, "1"), ("1", other)]
    if possible:
        return [*possible, _BY_PLACE] if "2" in places else possible
    has_places = not places.isdisjoint(_BY_PLACE)
    has_texts = any(_is_own_text(entry) and _label(entry) not in _BY_PLACE for entry in entries)
    if has_places == has_texts:
        return [_BY_TEXT, _BY_PLACE]
    return [_BY_PLACE] if has_places and not entries[0].reordered else [_BY_TEXT]


def _settled_labels(
    entries: list[Entry], readings: dict[tuple[str, ...], list[Truth | None]], column: str
) -> tuple[str, ...]:
    """Where labels can be read in several ways, quantities that agree with one of them throughout settle it."""
    agreeing = {}
    for labels, truths in readings.items():
        compared = [(entry.pair.truth, truth) for entry, truth in zip(entries, truths, strict=True) if entry.pair]
        matches = [read == stated for read, stated in compared if stated and read != "none"]
        if matches and all(matches):
            agreeing[labels] = truths
    for candidates in (readings, agreeing):
        if len(set(map(tuple, candidates.values()))) == 1:
            return next(iter(candidates))
    raise AmbiguousTable(
        f"The labels in {column} can be read in several ways, with different truths. Which label stands for the "
        "first of a pair, and which for the second?",
        "labels",
        map(",".join, readings),
    )


def _agreement(entries: list[Entry], truths: list[Truth | None]) -> tuple[int, int]:
    """How many stated truths name the side that NumLens reads as larger, and how many the other."""
    matches = [
        entry.pair.truth == truth
        for entry, truth in zip(entries, truths, strict=True)
        if entry.pair and entry.pair.truth in _SIDES and truth in _SIDES
    ]
    return matches.count(True), matches.count(False)


def _larger(entry: Entry, labels: tuple[str, ...], direction: str) -> Truth | None:
    side = _side(entry, labels)
    # A > or a < says which is larger, whatever was asked.
    return MIRRORED[side] if side and direction == "smaller" and entry.label not in ("<", ">") else side


def _side(entry: Entry, labels: tuple[str, ...]) -> Truth | None:
    label = _label(entry)
    if labels != _BY_TEXT:
        for side, meaning in zip(_SIDES, labels, strict=True):
            if meaning in (label, entry.label.casefold()):
                return side
        if label in ("0", "-1", *_BY_PLACE):
            return None
    if _is_own_text(entry):
        return named_side(*entry.texts, entry.label)
    for side, heading in zip(_SIDES, entry.headings, strict=True):
        if label and label == heading.casefold():
            return side
    with suppress(InputError):
        side = named_side(*entry.texts, label)
        # Among other columns than the header's first two, "A" and "1" are not the pair's first.
        return None if entry.reordered and side in _SIDES else side
    return None
