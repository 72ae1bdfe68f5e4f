"""The options of commands that write a figure for a paper."""

from typing import Annotated

from typer import Option

from numlens.errors import InputError

Width = Annotated[str, Option(help="A figure's width: column (3.25 inches), page (6.75), or a number of inches.")]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="OLD=NEW", help="Your own text for a figure's label. Repeat it for more."),
]


def read_labels(given: list[str] | None) -> dict[str, str]:
    labels = {}
    for text in given or ():
        old, equals, new = text.partition("=")
        if not equals:
            raise InputError(f"Write a label as its text, an equals sign and your own text, not as {text[:60]!r}.")
        labels[old.strip()] = new.strip()
    return labels
