"""All the commands. Each imports what it needs when it is run, so `--help` and `truth` load no torch."""

import typer

from numlens import analyses
from numlens.ui import serve

app = typer.Typer(
    help="A microscope for how language models handle numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve.app)
for entry in analyses.COMMANDS:
    command = analyses.resolve(entry)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=entry.rpartition(":")[2])
    else:
        app.command()(command)
