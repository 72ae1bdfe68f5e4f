"""Two views of typed text: the one that the model gets, and the plainer one that the grammar reads."""

import re
import unicodedata

_SUPERSCRIPT = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_PUNCTUATION = str.maketrans(
    dict.fromkeys("−‐‑‒–—﹣", "-")
    | dict.fromkeys("‘’′ʼʹ´`", "'")
    | dict.fromkeys("“”″ʺ", '"')
    | dict.fromkeys("º˚", "°")
    | dict.fromkeys("⋅∙•", "·")
    | dict.fromkeys("✕⨯", "×")
    # Case-blind patterns match the Turkish i's, which case folding then leaves different.
    | {"ı": "i", "İ": "I"}
    | {"∕": "/", "٫": ".", "٬": ",", "٪": "%"}
)
_FRACTION = re.compile(f"[¼-¾⅐-⅞]|[{_SUPERSCRIPT}]+[⁄/][₀-₉]+")
_SUBSCRIPT_IN_A_FORMULA = re.compile("[A-Z][a-z]?[₀-₉]+")
_POWER = re.compile(f"[⁺⁻]?[{_SUPERSCRIPT}]+")


def tidy(text: str) -> str:
    """Drop invisible characters and collapse whitespace. What the user saw stays as it was."""
    if not text.isprintable():
        text = "".join(_visible(character) for character in text)
    return " ".join(text.split())


def _visible(character: str) -> str:
    return {"Cf": "", "Cc": " ", "Cs": "\ufffd"}.get(unicodedata.category(character), character)


def simplify(text: str) -> str:
    """Rewrite typographic signs, fractions, powers and other scripts' digits in ASCII."""
    if not text.isascii():
        # Compatibility normalisation alone would turn 2½ into 21/2 and 10³ into 103.
        text = text.translate(_PUNCTUATION)
        text = _SUBSCRIPT_IN_A_FORMULA.sub(lambda match: _compatible(match[0]), text)
        text = _FRACTION.sub(lambda match: " " + _compatible(match[0]) + " ", text)
        text = _POWER.sub(lambda match: "^" + _compatible(match[0]), text)
        text = _compatible("".join(_plain_digit(character) for character in text))
        text = " ".join(text.replace("⁄", "/").replace("−", "-").split())
    return text.replace("''", '"')


def _compatible(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _plain_digit(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    # Subscripts and circled numbers would otherwise join the digits beside them.
    return "\ufffd" if unicodedata.category(character) == "No" else character
