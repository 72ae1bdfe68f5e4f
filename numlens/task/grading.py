"""Grade a reply by what it concludes: the first quantity, the second, a tie, or no answer.

The quantities that a reply mentions are replaced by marks, and its sentences are searched for claims about those. The
last claim counts. Nothing here knows which answer is true.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Literal

from numlens.errors import InputError
from numlens.quantities import Pair, Quantity, read_pair
from numlens.quantities.spelling import tidy

Choice = Literal["first", "second", "tie"]

# Marks, from Unicode's private use area. A side is mentioned as it was asked, or converted; any other number is stray.
_FIRST, _SECOND, _FIRST_CONVERTED, _SECOND_CONVERTED, _STRAY = "\ue010\ue011\ue012\ue013\ue014"
_SIDES = {_FIRST: 1, _FIRST_CONVERTED: 1, _SECOND: -1, _SECOND_CONVERTED: -1, _STRAY: 0}
_MARK = f"[{''.join(_SIDES)}]"
_CHOICES: dict[int, Choice] = {1: "first", -1: "second", 0: "tie"}

_NUMBER = re.compile(r"(?<![\w.])[-−]?[$€£]?(?:\d+(?:[.,]\d+| \d{3}\b)*|\.\d+)")
_UNIT_WORD = re.compile(r" ?(?:[^\W\d]|[%°])[\w°/^²³]*| ?[%°]")
_ROUNDING = 0.005  # a conversion that is rounded by this share still names its side

_MORE = "larger|greater|bigger|longer|heavier|higher|more|taller|faster|farther|largest|greatest|biggest|longest"
_LESS = "smaller|less|lesser|shorter|lighter|lower|fewer|slower|smallest|shortest"
_DEGREE = rf"(?:(?P<more>{_MORE})|{_LESS})\b"
_VERB = r"(?:is|are|was|were|would be|will be|must be|weighs|represents|lasts|holds)"
#: Words between a verb and what it says, as in "is indeed much larger" and "is not the larger".
_HEDGES = rf"(?P<hedges>(?:(?:not|no|indeed|much|far|also|still|way|a|an|the|bit|lot|times|about|\w+ly|{_STRAY}) )*)"
_ASIDE = r"(?:, (?:which|or|at|being|when|converted|equivalent|equal)\b[^,]*,|, which)?"
_SUBJECT = rf"(?P<subject>{_MARK})(?: of \w+)?{_ASIDE}"
_EQUAL = r"(?:equal|equivalent|identical|the same)"

_COMPARISONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_SUBJECT} {_VERB} {_HEDGES}{_DEGREE}(?:(?: \w+){{0,2}}? than (?:the )?(?P<object>{_MARK}|\w+))?",
        rf"(?P<subject>{_MARK}) ?(?:(?P<more>>)|<) ?(?P<object>{_MARK})",
        rf"{_SUBJECT} {_VERB} (?P<hedges>not )(?:as|so) (?P<more>large|great|big|long|heavy|high|much) as "
        rf"(?P<object>{_MARK})",
        rf"(?P<subject>{_MARK}) (?P<more>exceeds) (?P<object>{_MARK})",
        rf"\b(?:the )?{_DEGREE}(?: \w+){{0,4}}?(?: between {_MARK} and {_MARK})?(?: {_VERB}|:):? {_HEDGES}"
        rf"(?P<subject>{_MARK})(?! {_VERB})",
    )
]
_ANSWER = re.compile(
    rf"(?:\banswer(?: {_VERB})?:? |^(?:(?:so|therefore|thus),? )?(?:it is |it's )?)"
    rf"(?P<subject>{_MARK})(?:\.?$|,? because\b|, (?:as|since)\b)",
    re.IGNORECASE,
)
_TIES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:\b(?:they|both|two)(?: \w+)?(?: {_MARK} and {_MARK})?|(?P<left>{_MARK}) and (?P<right>{_MARK}))"
        rf"(?: are|'re| have| represent| weigh) (?:(?:both|indeed|\w+ly) )*{_EQUAL}(?! (?:unit|whole|number of|digit))",
        rf"(?P<left>{_MARK})(?: (?:is|are) (?:\w+ly |indeed )*{_EQUAL}(?: \w+)? (?:to|as) | equals | ?= ?)"
        rf"(?P<right>{_MARK})(?! ?[*×/÷])",
        rf"\bneither(?: \w+)? is (?:{_MORE}|{_LESS})\b",
    )
]
#: What follows these words is wondered about or rejected, and not claimed.
_SUPPOSING = re.compile(
    r"\b(?:whether|if|might|maybe|perhaps|(?:may|could) (?:seem|appear|think)"
    r"|(?:not true|false|wrong|incorrect|mistake|misconception)(?: is)? (?:to|that))\b",
    re.IGNORECASE,
)
_FORMER_OR_LATTER = re.compile(rf"({_MARK}) (?:and|or) ({_MARK}),? (?:[Tt]he) (former|latter)\b")


def _plain(text: str) -> str:
    """Without reasoning tags, Markdown and LaTeX."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    text = re.sub(r"\\boxed", " answer: ", text.replace("{,}", ","))
    text = re.sub(r"\\(?:text|mathrm|textbf|mathbf)\b|\\[,;:! ()\[\]]|[{}]|\*\*|`|\$(?!\d)", " ", text)
    text = re.sub(r"n['’]t\b", " not", text)
    return text.replace("\\gt", ">").replace("\\lt", "<").replace("\\times", "×")


def _mark_of(quantity: Quantity, pair: Pair) -> str:
    sides = ((pair.first, _FIRST, _FIRST_CONVERTED), (pair.second, _SECOND, _SECOND_CONVERTED))
    for side, mark, _ in sides:
        if (quantity.numeral, quantity.value, quantity.kind) == (side.numeral, side.value, side.kind):
            return mark
    errors = {
        mark: abs(quantity.value - side.value)
        for side, _, mark in sides
        if quantity.kind == side.kind and abs(quantity.value - side.value) <= _ROUNDING * abs(side.value)
    }
    equally_near_both = len(errors) == 2 and len(set(errors.values())) == 1
    if not errors or equally_near_both:
        return _STRAY
    return min(errors, key=errors.__getitem__)


def _quantity(text: str, pair: Pair) -> Quantity | None:
    """The text as it is read beside either side, if it can be compared with that."""
    for side in (pair.first, pair.second):
        with suppress(InputError):
            read = read_pair(text, side.text)
            if read.truth != "none":
                return read.first
    return None


def _mention(sentence: str, number: re.Match[str], pair: Pair) -> tuple[str, int]:
    """The mark for a number with its unit, and where they end. A unit has up to three words."""
    ends = [number.end()]
    for _ in range(3):
        word = _UNIT_WORD.match(sentence, ends[-1])
        if word is None:
            break
        ends.append(word.end())
    readings = {}
    for end in ends:
        quantity = _quantity(sentence[number.start() : end], pair)
        if quantity:
            readings[end] = quantity
    if not readings:
        return _STRAY, number.end()
    # Words that leave the value as it is, as in "7 pounds is larger", belong to the sentence.
    whole = readings[max(readings)]
    end = min(end for end, quantity in readings.items() if (quantity.value, quantity.kind) == (whole.value, whole.kind))
    return _mark_of(whole, pair), end


def _marked(sentence: str, pair: Pair) -> str:
    """Texts are matched as they were asked first, since they need not be quantities."""
    sides = sorted([(pair.first.text, _FIRST), (pair.second.text, _SECOND)], key=lambda side: -len(side[0]))
    for text, mark in sides:
        flags = re.NOFLAG if any(map(str.isdigit, text)) else re.IGNORECASE
        sentence = re.sub(rf"(?<![\w.])(?<!\d[, ]){re.escape(text)}(?![\w/]|[.,]\d)", mark, sentence, flags=flags)
    while number := _NUMBER.search(sentence):
        mark, end = _mention(sentence, number, pair)
        sentence = sentence[: number.start()] + mark + sentence[end:]
    sentence = _FORMER_OR_LATTER.sub(lambda match: match[1 if match[3] == "former" else 2], sentence)
    return re.sub(
        r"\bthe (first|second)(?: one| quantity| value| option)?(?= is\b|\.?$)", _ordinal, sentence, flags=re.I
    )


def _ordinal(match: re.Match[str]) -> str:
    return _FIRST if match[1].lower() == "first" else _SECOND


def _larger(claim: re.Match[str], strays: bool) -> int:
    """1 if a comparison calls the first the larger, −1 if the second, and 0 if it says neither."""
    parts = claim.groupdict()
    other = parts.get("object")
    if other is not None and other not in _SIDES and other.lower() not in ("other", "it"):
        return 0  # it compares with something else, as in "larger than a car"
    if not strays and _STRAY in (parts["subject"], other):
        return 0
    subject = _SIDES[parts["subject"]]
    other_side = _SIDES.get(other or "", 0)
    if subject == other_side:
        return 0
    side = subject or -other_side
    denied = re.search(r"\bnot?\b", parts.get("hedges") or "")
    return side if bool(parts["more"]) != bool(denied) else -side


def _claims(sentence: str, sign: int, strays: bool) -> Iterator[tuple[int, Choice]]:
    """Each claim of a marked sentence as an answer, with where it ends. `strays` admits other numbers as a side."""
    for pattern in _COMPARISONS:
        for claim in pattern.finditer(sentence):
            larger = _larger(claim, strays)
            if sign and larger:
                yield claim.end(), _CHOICES[larger * sign]
    for claim in _ANSWER.finditer(sentence):
        side = _SIDES[claim["subject"]]
        if side:
            yield claim.end(), _CHOICES[side]
    for pattern in _TIES:
        for claim in pattern.finditer(sentence):
            left = claim.groupdict().get("left")
            right = claim.groupdict().get("right")
            if left is None or right is None or _SIDES[left] * _SIDES[right] < 0:
                yield claim.end(), "tie"


def _named_claims(sentence: str, answers: Sequence[str]) -> Iterator[tuple[int, Choice]]:
    """A prompt's named answer counts where it opens a sentence on its own, or is called the answer."""
    for side, answer in zip((1, -1), answers, strict=False):
        spelled = re.escape(answer) if len(answer) == 1 else f"(?i:{re.escape(answer)})"  # "A" is not "a"
        claim = re.search(rf"(?i:^|\banswer(?: {_VERB})?:? )(?i:option )?{spelled}(?=[.,:;!)]|$)", sentence)
        if claim:
            yield claim.end(), _CHOICES[side]


def _sentences(text: str) -> list[str]:
    """Without what stands in brackets. A line that ends on a colon goes on in the next."""
    text = re.sub(r":\s+", ": ", re.sub(r" ?\([^()]*\)", "", _plain(text)))
    sentences = re.split(r"(?<=[.!?])\s+|\n", text)
    return [re.sub(r" (?=[,.:](?!\d))", "", tidy(sentence)) for sentence in sentences if sentence.strip()]


def conclusion(text: str, pair: Pair, sign: int = 1, answers: Sequence[str] = ()) -> Choice | None:
    """The reply's last claim. `answers` are the prompt's named ones, for the first and for the second.

    `sign` is −1 where the question asks for the smaller. It is 0 for one without a direction, which a claim that one
    side is the larger does not answer.
    """
    statements = [sentence for sentence in reversed(_sentences(text)) if not sentence.endswith("?")]
    asserted = [_SUPPOSING.split(sentence)[0].rstrip() for sentence in statements]
    marked = cache(partial(_marked, pair=pair))
    # A comparison with some other number is mostly one with a miscopied side, but it never overrules a plain claim.
    for strays in (False, True):
        for sentence in asserted:
            claims = sorted(_claims(marked(sentence), sign, strays)) or sorted(_named_claims(sentence, answers))
            if claims:
                return claims[-1][1]
    return None


def read_reply(text: str, a: str, b: str, polarity: Literal["larger", "smaller"] = "larger") -> Choice | None:
    """Which of two quantities a text gives as the larger, or as the smaller: "first", "second", "tie" or None."""
    if polarity not in ("larger", "smaller"):
        raise InputError(f"Unknown polarity {polarity!r}. A question asks for the larger or the smaller.")
    return conclusion(str(text), read_pair(str(a), str(b)), 1 if polarity == "larger" else -1)
