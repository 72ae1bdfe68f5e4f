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
#: What makes the number before it part of another.
_GOES_ON = re.compile(r"\w|[.,]\d| ?[%^!]| ?[-+*/x] ?[\d(…]| (?:hundred|thousand|[mb]illion)")


def _cleaned(text: str) -> str:
    """Any script's digits become ASCII. Superscripts do not: 2² is not 22."""
    shown = (c for c in text.translate(_PLAIN) if unicodedata.category(c) != "Cf" and c != "\ufe0f")
    return " ".join("".join(str(unicodedata.decimal(c, c)) for c in shown).lower().split()).strip("`\"'“” ")


def _numeral(text: str) -> str:
    plain = re.sub(r"[ ,()+]", "", text)
    if sum(map(str.isdigit, plain)) > MAX_DIGITS:
        raise InputError(f"An operand has at most {MAX_DIGITS} digits. Type a shorter one.")
    return f"{Decimal(plain).normalize():zf}"


def _cause(text: str, rest: str | None) -> str:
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
    """`226-68=`, `226 − 68`, `12 x 7` or `What is 84 divided by 4?`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A problem has at most {MAX_CHARACTERS} characters. {_HINT}")
    if not (cleaned := _cleaned(text)):
        raise InputError(f"The problem is empty. {_HINT}")
    found = _PROBLEM.fullmatch(cleaned)
    if not found or found["rest"].strip("?._ "):
        raise InputError(f"{text.strip()[:40]!r} {_cause(cleaned, found['rest'] if found else None)}. {_HINT}")
    return Problem(_numeral(found["first"]), _WORDS.get(found["sign"], found["sign"]), _numeral(found["second"]))


def read_answer(text: str, divisor: Fraction | None = None) -> tuple[Fraction, int | None] | None:
    """The number that an answer begins with or, after an equals sign, comes to. None if that is no single number.

    With it come its decimals, or None for a form that cannot have been cut off: `1/2`, `1½`, `1e3`, `3 r 1`.
    """
    spaced = re.sub("[¼-¾⅐-⅞]", lambda found: " " + unicodedata.normalize("NFKC", found[0]), text)
    found = _ANSWER.fullmatch(re.sub(rf"^(?:(?:{_OPERAND}) ?[-+*/x] ?(?:{_OPERAND}) ?= ?)+", "", _cleaned(spaced)))
    if not found or _GOES_ON.match(found["rest"]):
        return None
    sign = -1 if found["sign"] == "-" else 1
    if found["numeral"]:
        decimals = None if found["exponent"] else len(found["numeral"].partition(".")[2])
        return sign * Fraction(f"{found['numeral'].replace(',', '')}e{found['exponent'] or 0}"), decimals
    whole, over, under = found.group("whole", "over", "under")
    if found["remainder"]:
        whole, over, under = found["quotient"], found["remainder"], divisor and abs(divisor)
    return (sign * (int(whole or 0) + int(over) / Fraction(under)), None) if under and Fraction(under) else None
