"""Whole questions, as benchmarks publish them: finding them in a table, and cutting the pair out with a template."""

import re

from numlens.errors import InputError
from numlens.quantities.pairs import MAX_CHARACTERS
from numlens.quantities.spelling import tidy

_EXAMPLE = "Which is larger, {q1} or {q2}?"
_MAX_FIELDS = 5
_LONGEST_QUESTION = 5000
_FIELD = re.compile(r"\{ ?(\w*) ?\}")
_TWO_NUMBERS = re.compile(
    r"(?<![\w.,$€£-])[$€£-]?\d.{0,60}?(,? (?:or|vs\.?|versus|and|\w+ than) )[$€£-]?\d[^?]{0,60}?(?=\?|\.?$)"
)


class Template:
    """A question with {q1} and {q2} where its quantities stand. Any other {field} stands for text that varies."""

    def __init__(self, text: str) -> None:
        text = tidy(text.replace("\\n", " "))
        parts = _FIELD.split(text)
        wordings = parts[::2]
        fields = [field.lower() for field in parts[1::2]]
        if not {"q1", "q2"} <= set(fields):
            raise InputError(f"The question template needs both {{q1}} and {{q2}}, as in “{_EXAMPLE}”.")
        if not all(wording.strip() for wording in wordings[1:-1]):
            raise InputError(f"The question template needs words between its fields, as in “{_EXAMPLE}”.")
        if len(fields) > _MAX_FIELDS:
            raise InputError(f"The question template has more than {_MAX_FIELDS} fields. Keep the part with the pair.")
        # Text before the question is passed over, so that worked examples above it are not taken for it.
        pattern = r"(?:.*\W)?" if wordings[0] else ""
        pattern += "(?P<start>)" + _flexible(wordings[0])
        for index, (field, wording) in enumerate(zip(fields, wordings[1:], strict=True)):
            pattern += _slot(field, seen=field in fields[:index]) + _flexible(wording)
        # A last full stop could be the one in "5 fl. oz.", so only other endings may have more text after them.
        if wordings[-1].strip(" .,"):
            pattern += ".*"
        self._pattern = re.compile(pattern, re.IGNORECASE)

    def cut(self, text: str) -> tuple[str, str, str] | None:
        """The two quantities of a text that fits, and its question without any worked examples before it."""
        match = self._pattern.fullmatch(text[-_LONGEST_QUESTION:])
        if match is None:
            return None
        return match["q1"].strip(), match["q2"].strip(), match.string[match.start("start") :]


def _flexible(wording: str) -> str:
    """Spaces beside punctuation may come and go, as they do where a comma cut the question into cells."""
    pieces = re.split(r"( ?[^\w ] ?)", wording)
    return "".join(f" ?{re.escape(piece.strip())} ?" if i % 2 else re.escape(piece) for i, piece in enumerate(pieces))


def _slot(field: str, seen: bool) -> str:
    if field not in ("q1", "q2"):
        return f".{{0,{MAX_CHARACTERS}}}?"
    # A quantity never ends inside a number.
    return f"(?P={field})" if seen else rf"(?P<{field}>.{{1,{MAX_CHARACTERS}}}?)(?!(?<=\d)[.,]?\d)"


def asks_about_numbers(cell: str) -> bool:
    return "?" in cell and len(re.findall(r"\d[\d.,]*", cell[:_LONGEST_QUESTION])) > 1


def needs_template(column: str, question: str) -> InputError:
    """The refusal of a table of questions, with a template that fits this one if its pair is plain to see."""
    example = _EXAMPLE
    match = _TWO_NUMBERS.search(question) if len(question) <= MAX_CHARACTERS else None
    if match:
        example = f"{question[: match.start()]}{{q1}}{match[1]}{{q2}}{question[match.end() :]}"
    return InputError(
        f"{column} holds whole questions. Give a question template with {{q1}} and {{q2}} where the quantities"
        f" stand, such as “{example}”, or name two columns first and second."
    )
