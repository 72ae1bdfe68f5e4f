"""The options that say how a table of pairs is meant, and the command that shows how one is read."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from numlens.cli import groups, options
from numlens.cli.output import print_json
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.quantities.tables import PairTable, TableOptions


def table_options(
    question_template: Annotated[
        str | None, Option(help="How the table's whole questions are worded, with the slots {q1} and {q2}.")
    ] = None,
    truth: Annotated[
        str | None, Option(metavar="COLUMN", help="The table's column of true answers, in place of NumLens's reading.")
    ] = None,
    truth_names: Annotated[
        Literal["larger", "smaller"] | None, Option(help="Which of the two the column of truths names.")
    ] = None,
    labels: Annotated[
        str | None, Option(help="That column's labels for the first and the second, as in 0,1; or texts.")
    ] = None,
    columns: Annotated[
        str | None, Option(help="The pair's two columns, by heading or by number, as in C,D or 2,3.")
    ] = None,
    header: Annotated[int | None, Option(metavar="ROW", help="The header's row number, or 0 for none.")] = None,
    groups: Annotated[
        str | None, Option(help="The sheets, JSON lists or blocks of columns to read, with commas between them.")
    ] = None,
    delimiter: Annotated[str | None, Option(help="tab, semicolon, bar, comma, space, or any one character.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The table's decimal mark.")] = None,
    encoding: Annotated[str | None, Option(help="The file's encoding, such as utf-8 or windows-1252.")] = None,
) -> "TableOptions":
    return {
        "template": question_template,
        "truth": truth,
        "truth_names": truth_names,
        "labels": labels,
        "columns": columns,
        "header": header,
        "groups": groups,
        "delimiter": delimiter,
        "decimal": decimal,
        "encoding": encoding,
    }


with_table_options = groups.built_by(reading=table_options)


def flag(option: str) -> str:
    return "--question-template" if option == "template" else "--" + option.replace("_", "-")


def check_unused(reading: "TableOptions") -> None:
    """For a command that was given no table."""
    for option, value in reading.items():
        if value is None:
            continue
        advice = "The model's own template is --prompt." if option == "template" else "Add your table, or leave it out."
        raise InputError(f"{flag(option)} says how to read the table in --pairs. {advice}")


def read_table(path: Path, reading: "TableOptions") -> "PairTable":
    """A question about the table is put in terms of flags."""
    from numlens.quantities.tables import MAX_BYTES, AmbiguousTable, read_pairs_file

    try:
        with sys.stdin.buffer if str(path) == "-" else path.expanduser().open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    try:
        return read_pairs_file(data, path.name, **reading)
    except AmbiguousTable as ambiguity:
        answers = " or ".join(f"{flag(ambiguity.option)} {shlex.quote(answer)}" for answer in ambiguity.answers)
        raise InputError(f"{ambiguity.question} Give {answers}.") from ambiguity


@with_table_options
def pairs(
    reading: "TableOptions",
    file: Annotated[Path, Argument(help="A table of pairs; - for standard input.")],
    show_all: Annotated[bool, Option("--all", help="List every pair, and every row that is left out.")] = False,
    json: options.Json = False,
) -> None:
    """Show how a table is read: its columns, pairs and truths, and all that is left out. Needs no model."""
    table = read_table(file, reading)
    if json:
        print_json(table.to_dict())
    elif show_all:
        print(table.preview(None))
    else:
        print(table.preview())
