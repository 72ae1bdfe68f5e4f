"""Typed text to a problem, and a model's answer to a number. Text is matched against patterns, and never evaluated."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

from numlens.analyses.arithmetic.problems import Problem
from numlens.errors import InputError

MAX_CHARACTERS = 200
MAX_DIGITS = 12

_HINT = "Type two numbers and one of + − × ÷, as in 226-68= or 12 x 7."
_SIGNS = {"+": "＋➕", "-": "−–—‐‑‒﹣－➖", "*": "×✕✖⨯·⋅∙•∗＊", "/": "÷∕⁄／➗:", "=": "＝", ".": "．", "?": "？"}
_PLAIN = str.maketrans({sign: plain for plain, signs in _SIGNS.items() for sign in signs})
_WORDS = {"plus": "+", "minus": "-", "x": "*", "times": "*", "multiplied by": "*", "divided by": "/", "over": "/"}

_NUMERAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_OPERAND = rf"[-+]? ?(?:{_NUMERAL})|\( ?[-+]? ?(?:{_NUMERAL}) ?\)"
_PROBLEM = re.compile(
    rf"(?:what is|what's|what’s|calculate|compute|=)? ?(?P<first>{_OPERAND}) ?(?P<sign>[-+*/]|{'|'.join(_WORDS)}) ?"
    rf"(?P<second>{_OPERAND}) ?(?:=|equals|is)? ?(?P<rest>.*)"
)


_ANSWER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?:(?P<whole>\d+) )?(?P<over>\d+) ?/ ?(?P<under>\d+)"
    rf"|(?P<quotient>\d+) ?(?:r|rem|remainder)\.? ?(?P<remainder>\d+)"
    rf"|(?P<numeral>{_NUMERAL})(?:e(?P<exponent>[-+]?\d{{1,2}}))?)(?P<rest>.*)"
)
#: The problem, or steps of it, written out again before the answer.
_RESTATED = re.compile(rf"^(?:(?:{_OPERAND}) ?[-+*/x] ?(?:{_OPERAND}) ?= ?)+")
#: What makes the number before it part of another.
_GOES_ON = re.compile(r"\w|[.,]\d| ?[%^!]| ?[-+*/x] ?[\d(…]| (?:hundred|thousand|[mb]illion)")


def _cleaned(text: str) -> str:
    """The text in lower case, with plain signs and ASCII digits. Superscripts stay as they are, since 2² is not 22."""
    characters = []
    for character in text.translate(_PLAIN):
        is_invisible = unicodedata.category(character) == "Cf" or character == "\ufe0f"
        if not is_invisible:
            characters.append(str(unicodedata.decimal(character, character)))
    words = "".join(characters).lower().split()
    return " ".join(words).strip("`\"'“” ")


def _numeral(text: str) -> str:
    plain = re.sub(r"[ ,()+]", "", text)
    if sum(map(str.isdigit, plain)) > MAX_DIGITS:
        raise InputError(f"An operand has at most {MAX_DIGITS} digits. Type a shorter one.")
    return f"{Decimal(plain).normalize():zf}"


def _cause(text: str, rest: str | None) -> str:
    """Why a text is no problem. `rest` is what follows two operands and an operator, if it begins with those."""
    if re.search(r"\d,\d", text) and (rest is None or rest.startswith(",")):
        return "has a comma that does not group thousands. Write decimals with a point"
    if re.search(r"\^|\*\*|[²³%√!]", text):
        return "has an operator that NumLens does not study"
    if rest and re.search(r"(=|equals|is) ?-?[\d.,]+$", text):
        return "already has a result. Leave it out, so that the model answers"
    if rest and re.match(rf"[-+*/]|{'|'.join(_WORDS)}", rest):
        return "has more than one operator"
    return "is not an arithmetic problem"


def read_problem(text: str) -> Problem:
    """Read a problem as it is typed: `226-68=`, `226 − 68`, `12 x 7` or `What is 84 divided by 4?`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A problem has at most {MAX_CHARACTERS} characters. {_HINT}")
    cleaned = _cleaned(text)
    if not cleaned:
        raise InputError(f"The problem is empty. {_HINT}")
    match = _PROBLEM.fullmatch(cleaned)
    if not match or match["rest"].strip("?._ "):
        cause = _cause(cleaned, match["rest"] if match else None)
        raise InputError(f"{text.strip()[:40]!r} {cause}. {_HINT}")
    symbol = _WORDS.get(match["sign"], match["sign"])
    return Problem(_numeral(match["first"]), symbol, _numeral(match["second"]))


def read_answer(text: str, divisor: Fraction | None = None) -> tuple[Fraction, int | None] | None:
    """The number that an answer begins with or, after an equals sign, comes to. None if that is no single number.

    With it comes its count of decimals, or None for a form that cannot have been cut off: `1/2`, `1½`, `1e3`, `3 r 1`.
    A remainder needs the `divisor`.
    """
    with_plain_fractions = re.sub("[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)
    match = _ANSWER.fullmatch(_RESTATED.sub("", _cleaned(with_plain_fractions)))
    if not match or _GOES_ON.match(match["rest"]):
        return None
    sign = -1 if match["sign"] == "-" else 1
    if match["numeral"]:
        numeral = match["numeral"].replace(",", "")
        if match["exponent"]:
            return sign * Fraction(f"{numeral}e{match['exponent']}"), None
        return sign * Fraction(numeral), len(numeral.partition(".")[2])
    if match["remainder"]:
        whole, numerator = match.group("quotient", "remainder")
        denominator = abs(divisor or Fraction(0))
    else:
        whole, numerator = match.group("whole", "over")
        denominator = Fraction(match["under"])
    if denominator == 0:
        return None
    return sign * (int(whole or 0) + int(numerator) / denominator), None
