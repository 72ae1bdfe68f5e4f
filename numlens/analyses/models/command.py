"""`numlens saved`: list, rename and delete saved work of every kind."""

from typing import Annotated

import typer
from typer import Argument, Option

from numlens.cli import options
from numlens.cli.output import print_json, print_table

saved = typer.Typer(help="List, rename and delete saved work of every kind.", rich_markup_mode=None)

Name = Annotated[str, Argument(help="Its name or its title.")]
Kind = Annotated[str | None, Option(help="Its kind, as listed, where several have this name.")]


@saved.callback(invoke_without_command=True)
def listing(
    context: typer.Context,
    recorded: Annotated[bool, Option("--recorded", help="Also list what ships with NumLens.")] = False,
    json: options.Json = False,
) -> None:
    if context.invoked_subcommand:
        return
    from numlens.analyses.models.page import list_saved

    found = list_saved(recorded)
    if json:
        print_json({"saved": [one.row() | {"path": str(one.path)} for one in found]})
    else:
        print(found.view().sentence)
        print_table(one.row() for one in found)


@saved.command()
def rename(name: Name, title: str, kind: Kind = None) -> None:
    """Give saved work a title. Its name, and so its links, keep working."""
    from numlens.analyses.models.page import rename_saved

    rename_saved(name, title, kind)


@saved.command()
def delete(name: Name, kind: Kind = None) -> None:
    """Delete saved work for good."""
    from numlens.analyses.models.page import delete_saved

    delete_saved(name, kind)
