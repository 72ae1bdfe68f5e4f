"""From what a user types to a scale: its levels, frames and topics, and scores or quantities as amounts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from numlens.analyses.scales.catalogue import LEVEL, RATED, RATINGS, SCALES, TOPIC, TOPICS, Frames, Scale, numerals
from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.quantities.spelling import tidy

MAX_LEVELS, MAX_FRAMES, MAX_TOPICS, MAX_SENTENCES = 101, 300, 300, 20_000
MAX_LEVEL_CHARACTERS, MAX_FRAME_CHARACTERS = 80, 300

#: One text with several items in it, or the items.
Items = str | Iterable[object]

_ALIASES = {
    "1-10": "x/10",
    "1-5": "x/5",
    "1-100": "x/100",
    "percent": "percentages",
    "percentage": "percentages",
    "%": "percentages",
    "x%": "percentages",
    "letters": "grades",
    "letter grades": "grades",
    "judgement words": "words",
}
_RANGE = re.compile(r"([-−]?\d{1,6}) ?(?:[-–—…]|\.\.\.?|to) ?(\d{1,6})")
_FORM = re.compile(r"x(?:/| out of | on a scale from 1 to )(\d{1,6})")
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_SCORE = re.compile(rf"{_NUMBER} ?(?:%|(?:/|out of) ?{_NUMBER})", re.IGNORECASE)
_BULLET = re.compile(r"^[-*•] (?=\S)")
_LEVEL_SLOT = re.compile(r"\{\{? ?(?:x|level|score|rating|) ?\}\}?", re.IGNORECASE)
_TOPIC_SLOT = re.compile(r"\{\{? ?topic ?\}\}?", re.IGNORECASE)


def make_scale(
    name: str | None = None, *, levels: Items | None = None, frames: Items | None = None, topics: Items | None = None
) -> Scale:
    """A built-in scale by name, or your own `levels`, lowest first; either in your own frames and topics.

    With the name `scores` or `quantities`, the levels are your own amounts.
    """
    if levels is None:
        scale = _named("x/10" if name is None else name)
    elif name is None:
        scale = Scale("your scale", _levels(levels), RATED)
    elif (named := _named(name)).kind != "rating":
        scale = replace(named, levels=_levels(levels))
    else:
        raise InputError(f"{named.name} has its own levels. Give either a scale or your levels, not both.")
    scale = replace(scale, frames=_frames(scale.frames, frames, topics))
    if (count := len(scale.levels) * sum(map(len, scale.frames.by_topic))) > MAX_SENTENCES:
        raise InputError(f"That makes {count:,} sentences, and the limit is {MAX_SENTENCES:,}. Use fewer frames.")
    if scale.kind != "rating":
        triplets(read_amounts(scale))  # refuse now, not after the embedding
    return scale


def _named(typed: str) -> Scale:
    name = re.sub(" ?([-/]) ?", r"\1", re.sub("[–—]", "-", tidy(typed).lower()))
    name = _ALIASES.get(name.replace(" to ", "-"), name)
    if name in SCALES:
        return SCALES[name]
    if form := _FORM.fullmatch(name):
        if not 3 <= int(form[1]) <= MAX_LEVELS:
            raise InputError(
                f"A form such as x/7 needs a top from 3 to {MAX_LEVELS}. For others, give your own levels."
            )
        return Scale(name, _levels(f"1-{form[1]}"), RATED, LEVEL + name[1:])
    raise InputError(
        f"Unknown scale “{tidy(typed)[:60]}”. Choose from: {', '.join(RATINGS)}, scores, quantities, a form such as "
        "x/7, or give your own levels."
    )


def _items(given: Items, in_a_line: bool) -> list[str]:
    """One a line; or on a single line, parted by the first kind of separator that it has."""
    if not isinstance(given, str):
        parts = [str(item) for item in given]
    elif len(lines := given.strip().splitlines()) == 1 and in_a_line:
        # A comma with a space after it comes first, so that 1,5 and 1,000 stay whole.
        separator = next((mark for mark in ("\t", ";", "|", " < ", ", ") if mark in lines[0]), ",")
        if separator == ", " and not re.search(r"\d,\d", lines[0]):
            separator = ","
        parts = lines[0].split(separator)
    else:
        parts = [_BULLET.sub("", line.strip()) for line in lines]
    if any(re.search("[\ud800-\udfff]", part) for part in parts):
        raise InputError(f"{' '.join(parts)[:60]!a} is not UTF-8. Type it again, or save its file as UTF-8.")
    items = (unicodedata.normalize("NFC", tidy(part)) for part in parts)
    return [item for item in (item.strip(",; ") if in_a_line else item for item in items) if item]


def _checked(items: list[str], what: str, most: int, longest: int) -> tuple[str, ...]:
    if len(items) > most:
        raise InputError(f"There are {len(items):,} {what}s, and the limit is {most}. Leave some out.")
    if long := next((item for item in items if len(item) > longest), None):
        raise InputError(f"The {what} “{long[:30]}…” has {len(long):,} characters. Shorten it to {longest} at most.")
    counts = Counter(item.casefold() for item in items)
    if repeated := next((item for item in items if counts[item.casefold()] > 1), None):
        raise InputError(f"The {what} “{repeated}” is repeated. Give each {what} once.")
    return tuple(items)


def _levels(given: Items) -> tuple[str, ...]:
    levels = _items(given, in_a_line=True)
    if len(levels) == 1 and (ends := _RANGE.fullmatch(levels[0])):
        low, high = int(ends[1].replace("−", "-")), int(ends[2])
        if low > high:
            raise InputError(f"Levels go from the lowest to the highest. Write the range as {high}-{low}.")
        levels = list(numerals(low, high))
    elif len(levels) == 1 and re.fullmatch(r"[-−]?[\d.]+%?( [-−]?[\d.]+%?)+", levels[0]):
        levels = levels[0].split()  # bare numbers, which a space can only part
    if len(levels) < 3:
        raise InputError(
            f"A scale needs at least three levels, and this has {len(levels)}. List them from the lowest, parted by "
            "commas or one a line."
        )
    return _checked(levels, "level", MAX_LEVELS, MAX_LEVEL_CHARACTERS)


def _frames(usual: Frames, frames: Items | None, topics: Items | None) -> Frames:
    typed = _items(frames or (), in_a_line=False)
    spelled = [_TOPIC_SLOT.sub(TOPIC, _LEVEL_SLOT.sub(LEVEL, frame)) for frame in typed]
    phrasings = _checked(spelled, "frame", MAX_FRAMES, MAX_FRAME_CHARACTERS) or usual.phrasings
    own_topics = _checked(_items(topics or (), in_a_line=True), "topic", MAX_TOPICS, MAX_LEVEL_CHARACTERS)
    for phrasing in phrasings:
        if LEVEL not in phrasing:
            raise InputError(f"The frame “{phrasing}” has no slot. Write {LEVEL} where the level goes.")
        if unknown := next((slot for slot in re.findall(r"\{\w+\}", phrasing) if slot not in (LEVEL, TOPIC)), None):
            raise InputError(f"The frame “{phrasing}” has an unknown slot, {unknown}. Use {LEVEL} and {TOPIC}.")
    without = [phrasing for phrasing in phrasings if TOPIC not in phrasing]
    if not without:
        return Frames(phrasings, own_topics or TOPICS)
    if own_topics:
        raise InputError(f"The frame “{without[0]}” has no {TOPIC} for your topics. Add it, or leave out the topics.")
    if len(without) < len(phrasings):
        raise InputError(f"The frame “{without[0]}” has no {TOPIC}, and others have. Write it in all or in none.")
    return Frames(phrasings)


@dataclass(frozen=True)
class Amount:
    numeral: Fraction
    unit: str  # of a score, what it is out of
    value: Fraction


@dataclass(frozen=True)
class Triplet:
    """Indices of levels. All but the anchor are in one other unit: for 100 cm, 1 m and 100 m."""

    anchor: int
    equal: int
    lookalike: int
    unrelated: tuple[int, ...]  # the control: the rest of that unit


def _score(text: str) -> Amount:
    if not (parts := _SCORE.fullmatch(text)):
        raise InputError(f"“{text}” is no score. Write scores such as 7/10, 4 out of 5 or 70%.")
    numeral, top = (Fraction(number.replace(",", ".")) for number in (parts[1], parts[2] or "100"))
    if not top:
        raise InputError(f"“{text}” is out of zero. Write scores such as 7/10.")
    return Amount(numeral, f"/{float(top):g}" if parts[2] else "%", numeral / top)


def _quantity(text: str, first: str) -> Amount:
    pair = read_pair(first, text)
    if pair.truth == "none":
        raise InputError(f"“{first}” and “{text}” cannot be compared. Give quantities of one kind.")
    if min(pair.second.numeral, pair.second.value) <= 0:
        raise InputError(f"“{text}” is not above zero, so it has no logarithm. Give positive quantities.")
    return Amount(pair.second.numeral, pair.second.unit, pair.second.value)


def read_amounts(scale: Scale) -> list[Amount]:
    return [_score(text) if scale.kind == "scores" else _quantity(text, scale.levels[0]) for text in scale.levels]


def triplets(amounts: Sequence[Amount]) -> list[Triplet]:
    units: dict[str, list[int]] = {}
    for i, amount in enumerate(amounts):
        units.setdefault(amount.unit, []).append(i)
    found = []
    for anchor, amount in enumerate(amounts):
        for members in units.values():
            equal = next((i for i in members if amounts[i].value == amount.value), None)
            lookalike = next((i for i in members if amounts[i].numeral == amount.numeral), None)
            if equal is not None and lookalike is not None and equal != lookalike:
                rest = tuple(i for i in members if i not in (equal, lookalike))
                found.append(Triplet(anchor, equal, lookalike, rest))
    if not found:
        raise InputError(
            "No level has both its value and its numeral in another unit. Include three such as 100 cm, 1 m and "
            "100 m, or 10/100, 1/10 and 10/10."
        )
    return found
