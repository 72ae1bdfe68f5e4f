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

MIN_LEVELS = 3
MAX_LEVELS = 101
MAX_FRAMES = 300
MAX_TOPICS = 300
MAX_SENTENCES = 20_000
MAX_LEVEL_CHARACTERS = 80
MAX_FRAME_CHARACTERS = 300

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
_SPACED_NUMBERS = re.compile(r"[-−]?[\d.]+%?( [-−]?[\d.]+%?)+")
_FORM = re.compile(r"x(?:/| out of | on a scale from 1 to )(\d{1,6})")
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_SCORE = re.compile(rf"{_NUMBER} ?(?:%|(?:/|out of) ?{_NUMBER})", re.IGNORECASE)
_BULLET = re.compile(r"^[-*•] (?=\S)")
_LEVEL_SLOT = re.compile(r"\{\{? ?(?:x|level|score|rating|) ?\}\}?", re.IGNORECASE)
_TOPIC_SLOT = re.compile(r"\{\{? ?topic ?\}\}?", re.IGNORECASE)


def make_scale(
    name: str | None = None, *, levels: Items | None = None, frames: Items | None = None, topics: Items | None = None
) -> Scale:
    """A built-in scale by name, or a scale of your own `levels`, lowest first. Either takes your frames and topics.

    With the name `scores` or `quantities`, the levels are your own amounts.
    """
    if levels is None:
        scale = _named_scale("x/10" if name is None else name)
    elif name is None:
        scale = Scale("your scale", _read_levels(levels), RATED)
    else:
        scale = _named_scale(name)
        if scale.kind == "rating":
            raise InputError(f"{scale.name} has its own levels. Give either a scale or your levels, not both.")
        scale = replace(scale, levels=_read_levels(levels))
    scale = replace(scale, frames=_read_frames(scale.frames, frames, topics))
    if scale.sentence_count > MAX_SENTENCES:
        raise InputError(
            f"That makes {scale.sentence_count:,} sentences, and the limit is {MAX_SENTENCES:,}. Use fewer frames."
        )
    if scale.kind != "rating":
        triplets(read_amounts(scale))  # unusable amounts are refused now, and not after the embedding
    return scale


def _named_scale(typed: str) -> Scale:
    name = re.sub("[–—]", "-", tidy(typed).lower())
    name = re.sub(" ?([-/]) ?", r"\1", name)
    name = _ALIASES.get(name.replace(" to ", "-"), name)
    if name in SCALES:
        return SCALES[name]
    form = _FORM.fullmatch(name)
    if form is None:
        raise InputError(
            f"Unknown scale “{tidy(typed)[:60]}”. Choose from: {', '.join(RATINGS)}, scores, quantities, a form such "
            "as x/7, or give your own levels."
        )
    top = int(form[1])
    if not MIN_LEVELS <= top <= MAX_LEVELS:
        raise InputError(
            f"A form such as x/7 needs a top from {MIN_LEVELS} to {MAX_LEVELS}. For others, give your own levels."
        )
    return Scale(name, numerals(1, top), RATED, LEVEL + name.removeprefix("x"))


def _separator(line: str) -> str:
    """What parts the items of a single line."""
    for mark in ("\t", ";", "|", " < "):
        if mark in line:
            return mark
    if ", " in line and re.search(r"\d,\d", line):
        return ", "  # so that 1,5 and 1,000 stay whole
    return ","


def _split(given: Items, several_a_line: bool) -> list[str]:
    """The items of a list, or of a text with one on each line. A single line may hold several levels or topics."""
    if isinstance(given, str):
        lines = given.strip().splitlines()
        if len(lines) == 1 and several_a_line:
            parts = lines[0].split(_separator(lines[0]))
        else:
            parts = [_BULLET.sub("", line.strip()) for line in lines]
    else:
        parts = [str(item) for item in given]
    if any(re.search("[\ud800-\udfff]", part) for part in parts):
        raise InputError(f"{' '.join(parts)[:60]!a} is not UTF-8. Type it again, or save its file as UTF-8.")
    items = [unicodedata.normalize("NFC", tidy(part)) for part in parts]
    if several_a_line:
        items = [item.strip(",; ") for item in items]
    return [item for item in items if item]


def _checked(items: list[str], what: str, most: int, longest: int) -> tuple[str, ...]:
    if len(items) > most:
        raise InputError(f"There are {len(items):,} {what}s, and the limit is {most}. Leave some out.")
    for item in items:
        if len(item) > longest:
            raise InputError(
                f"The {what} “{item[:30]}…” has {len(item):,} characters. Shorten it to {longest} at most."
            )
    counts = Counter(item.casefold() for item in items)
    for item in items:
        if counts[item.casefold()] > 1:
            raise InputError(f"The {what} “{item}” is repeated. Give each {what} once.")
    return tuple(items)


def _expanded(text: str) -> list[str]:
    """The levels that a single item stands for: a range such as 0-7, or bare numbers with spaces between them."""
    ends = _RANGE.fullmatch(text)
    if ends is None:
        return text.split() if _SPACED_NUMBERS.fullmatch(text) else [text]
    low = int(ends[1].replace("−", "-"))
    high = int(ends[2])
    if low > high:
        raise InputError(f"Levels go from the lowest to the highest. Write the range as {high}-{low}.")
    return list(numerals(low, high))


def _read_levels(given: Items) -> tuple[str, ...]:
    levels = _split(given, several_a_line=True)
    if len(levels) == 1:
        levels = _expanded(levels[0])
    if len(levels) < MIN_LEVELS:
        raise InputError(
            f"A scale needs at least three levels, and this has {len(levels)}. List them from the lowest, parted by "
            "commas or one a line."
        )
    return _checked(levels, "level", MAX_LEVELS, MAX_LEVEL_CHARACTERS)


def _check_slots(phrasing: str) -> None:
    if LEVEL not in phrasing:
        raise InputError(f"The frame “{phrasing}” has no slot. Write {LEVEL} where the level goes.")
    for slot in re.findall(r"\{\w+\}", phrasing):
        if slot not in (LEVEL, TOPIC):
            raise InputError(f"The frame “{phrasing}” has an unknown slot, {slot}. Use {LEVEL} and {TOPIC}.")


def _read_frames(default: Frames, frames: Items | None, topics: Items | None) -> Frames:
    typed_frames = _split(frames or (), several_a_line=False)
    with_usual_slots = [_TOPIC_SLOT.sub(TOPIC, _LEVEL_SLOT.sub(LEVEL, frame)) for frame in typed_frames]
    phrasings = _checked(with_usual_slots, "frame", MAX_FRAMES, MAX_FRAME_CHARACTERS) or default.phrasings
    typed_topics = _checked(_split(topics or (), several_a_line=True), "topic", MAX_TOPICS, MAX_LEVEL_CHARACTERS)
    for phrasing in phrasings:
        _check_slots(phrasing)
    topicless = [phrasing for phrasing in phrasings if TOPIC not in phrasing]
    if not topicless:
        return Frames(phrasings, typed_topics or TOPICS)
    if typed_topics:
        raise InputError(f"The frame “{topicless[0]}” has no {TOPIC} for your topics. Add it, or leave out the topics.")
    if len(topicless) < len(phrasings):
        raise InputError(f"The frame “{topicless[0]}” has no {TOPIC}, and others have. Write it in all or in none.")
    return Frames(phrasings)


@dataclass(frozen=True)
class Amount:
    numeral: Fraction
    unit: str  # of a score, what it is out of
    value: Fraction


@dataclass(frozen=True)
class Triplet:
    """Three levels, by index. For the anchor 100 cm, the equal one is 1 m and the lookalike is 100 m."""

    anchor: int
    equal: int
    lookalike: int
    unrelated: tuple[int, ...]  # the control: the rest of that unit


def _read_score(text: str) -> Amount:
    score = _SCORE.fullmatch(text)
    if score is None:
        raise InputError(f"“{text}” is no score. Write scores such as 7/10, 4 out of 5 or 70%.")
    numeral = Fraction(score[1].replace(",", "."))
    if score[2] is None:
        return Amount(numeral, "%", numeral / 100)
    top = Fraction(score[2].replace(",", "."))
    if top == 0:
        raise InputError(f"“{text}” is out of zero. Write scores such as 7/10.")
    return Amount(numeral, f"/{float(top):g}", numeral / top)


def _read_quantity(text: str, first: str) -> Amount:
    """A quantity is read beside the scale's first one, which settles an ambiguous unit."""
    pair = read_pair(first, text)
    if pair.truth == "none":
        raise InputError(f"“{first}” and “{text}” cannot be compared. Give quantities of one kind.")
    if min(pair.second.numeral, pair.second.value) <= 0:
        raise InputError(f"“{text}” is not above zero, so it has no logarithm. Give positive quantities.")
    return Amount(pair.second.numeral, pair.second.unit, pair.second.value)


def read_amounts(scale: Scale) -> list[Amount]:
    if scale.kind == "scores":
        return [_read_score(text) for text in scale.levels]
    return [_read_quantity(text, scale.levels[0]) for text in scale.levels]


def triplets(amounts: Sequence[Amount]) -> list[Triplet]:
    """Every amount that has both its value and its numeral in one other unit. Raises `InputError` if none has."""
    by_unit: dict[str, list[int]] = {}
    for i, amount in enumerate(amounts):
        by_unit.setdefault(amount.unit, []).append(i)
    result = []
    for anchor, amount in enumerate(amounts):
        for members in by_unit.values():
            equal = next((i for i in members if amounts[i].value == amount.value), None)
            lookalike = next((i for i in members if amounts[i].numeral == amount.numeral), None)
            if equal is not None and lookalike is not None and equal != lookalike:
                unrelated = tuple(i for i in members if i not in (equal, lookalike))
                result.append(Triplet(anchor, equal, lookalike, unrelated))
    if not result:
        raise InputError(
            "No level has both its value and its numeral in another unit. Include three such as 100 cm, 1 m and "
            "100 m, or 10/100, 1/10 and 10/10."
        )
    return result
