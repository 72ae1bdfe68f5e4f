"""`numlens models` lists the models, and `numlens saved` lists, renames and deletes saved work of every kind."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from numlens.cli import options
from numlens.cli.output import note, print_json, print_table
from numlens.engine.startup_model import opening_model


def models(
    also: Annotated[list[str] | None, Option("--model", help="A language model of your own to list too.")] = None,
    opening: Annotated[bool, Option("--opening", help="Print only the short name that the app opens on here.")] = False,
    json: options.Json = False,
) -> None:
    """List the models that NumLens uses: which are downloaded, their sizes, and what they are prepared for."""
    if opening:
        name, why = opening_model()
        if why:
            note(why)
        if json:
            print_json({"opening": name, "why": why})
        else:
            print(name)
        return
    from numlens.analyses.models.inventory import list_models

    stock = list_models(also or ())
    if json:
        print_json({"models": [asdict(model) for model in stock]})
    else:
        print_table(model.row() for model in stock)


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
    from numlens.analyses.models.saved import list_saved
    from numlens.views.saved import open_link

    work = list_saved(recorded)
    if json:
        print_json(
            {"saved": [piece.row() | {"path": str(piece.path), "link": str(open_link(piece))} for piece in work]}
        )
    else:
        print(work.view().sentence)
        print_table(piece.row() for piece in work)


@saved.command()
def rename(name: Name, title: str, kind: Kind = None) -> None:
    """Give saved work a title. Its name, and so its links, keep working."""
    from numlens.analyses.models.saved import rename_saved

    rename_saved(name, title, kind)


@saved.command()
def delete(name: Name, kind: Kind = None) -> None:
    """Delete saved work for good."""
    from numlens.analyses.models.saved import delete_saved

    delete_saved(name, kind)
