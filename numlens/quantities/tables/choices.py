"""What the user says about a table, and the question that is put to them where it can be read in two ways."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from numlens.errors import InputError
from numlens.quantities.spelling import tidy
from numlens.quantities.tables.questions import Template

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
DECIMALS = {"point": ".", "comma": ","}
DIRECTIONS = ("larger", "smaller")
#: As `labels`: a column of truths repeats the pair's own texts.
TEXTS = "texts"

#: Several names, as a list or as one text with commas between them.
Names = str | Sequence[str | int]


class AmbiguousTable(InputError):
    """Two readings of a table give different pairs or truths. Read it again with `option` set to an answer."""

    def __init__(self, question: str, option: str, answers: Iterable[str]) -> None:
        self.question = question
        self.option = option
        self.answers = tuple(answers)
        super().__init__(f"{question} Give {' or '.join(f'{option}={answer!r}' for answer in self.answers)}.")


class TableOptions(TypedDict, total=False):
    """The keywords of `read_pairs_text` and `read_pairs_file`. What is left out, or None, is as the table shows it."""

    template: str | None
    """For a table of whole questions, their wording: "Which is larger, {q1} or {q2}?"."""
    truth: str | int | None
    """The column that gives the true answer. The two texts then need not be quantities."""
    truth_names: str | None
    """Which of the two that column names: "larger" or "smaller"."""
    labels: Names | None
    """Its label for the first and for the second, as in "0,1"; or "texts"."""
    columns: Names | None
    """The pair's two columns, by heading or by number from 1. With a template, the questions' column."""
    header: int | None
    """The header's row number, or 0 for none."""
    groups: Names | None
    """Which sheets, lists or blocks of columns to read."""
    delimiter: str | None
    decimal: str | None
    encoding: str | None


@dataclass(frozen=True)
class Choices:
    """`TableOptions`, checked. What the user left open is empty."""

    template: Template | None
    truth: str
    truth_names: str
    labels: tuple[str, ...]
    columns: tuple[str, ...]
    header: int | None
    groups: tuple[str, ...]
    delimiter: str
    decimal: str
    encoding: str

    @classmethod
    def of(cls, options: TableOptions) -> "Choices":
        unknown = sorted(options.keys() - TableOptions.__optional_keys__)
        if unknown:
            raise InputError(
                f"A table has no option “{unknown[0]}”. It has: {', '.join(TableOptions.__annotations__)}."
            )
        template = (options.get("template") or "").strip()
        delimiter = (options.get("delimiter") or "").replace("\\t", "\t")
        decimal = options.get("decimal") or ""
        choices = cls(
            template=Template(template) if template else None,
            truth=tidy(str(options.get("truth") or "")),
            truth_names=(options.get("truth_names") or "").strip().lower(),
            labels=tuple(label.casefold() for label in _names(options.get("labels"))),
            columns=_names(options.get("columns")),
            header=options.get("header"),
            groups=_names(options.get("groups")),
            delimiter=DELIMITERS.get(delimiter.lower(), delimiter),
            decimal=DECIMALS.get(decimal.lower(), decimal),
            encoding=(options.get("encoding") or "").strip(),
        )
        choices._check()
        return choices

    def _check(self) -> None:
        if (self.truth_names or self.labels) and not self.truth:
            raise InputError("Labels, and what they name, belong to a column of truths. Name that column too.")
        if self.truth_names not in ("", *DIRECTIONS):
            raise InputError("A column of truths names the larger or the smaller. Choose one of the two.")
        if self.labels not in ((), (TEXTS,)) and not len(self.labels) == len(set(self.labels)) == 2:
            raise InputError(f"Give two labels, the first's and the second's, as in 0,1; or {TEXTS}.")
        if self.columns and len(self.columns) != (1 if self.template else 2):
            raise InputError("Choose two columns, as in A,B or 2,3. With a question template, choose one.")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError("Give the header as its row number, or 0 for none.")
        if len(self.delimiter) > 1 or self.delimiter in ('"', "\n", "\r"):
            raise InputError(f"The delimiter is one character, or one of: {', '.join(DELIMITERS)}.")
        if self.decimal not in ("", *DECIMALS.values()):
            raise InputError("The decimal mark is a point or a comma. Choose one of the two.")

    def wants(self, group: str) -> bool:
        """Whether the user named this group, or one that holds it."""
        return any(f"{group}/".casefold().startswith(f"{name}/".casefold()) for name in self.groups)


def _names(given: Names | None) -> tuple[str, ...]:
    if isinstance(given, str):
        given = next(csv.reader([tidy(given[:10_000])], skipinitialspace=True), [])
    return tuple(tidy(str(name)) for name in given or ())
