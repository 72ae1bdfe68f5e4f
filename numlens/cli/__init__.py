"""The `numlens` command. Commands import what they need when run, so `--help` and `truth` load no torch."""

import sys

import typer

from numlens import analyses
from numlens.cli import (
    arithmetic,
    decimals,
    doctor,
    explaining,
    fitting,
    multiplication,
    neurons,
    pair,
    saved,
    scales,
    serve,
    spelling,
    strategies,
    studies,
    subspace_studies,
    tables,
    thinking,
    versus,
    views,
)
from numlens.errors import NumLensError, explain
from numlens.store import memory

app = typer.Typer(
    help="A microscope for how language models handle numbers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    serve.app,
    pair.truth,
    pair.compare,
    pair.neuron,
    explaining.families,
    versus.versus,
    versus.series,
    tables.pairs,
    studies.sweep,
    studies.studies,
    studies.surrogates,
    decimals.decimals,
    studies.stump,
    thinking.thinking,
    spelling.respell,
    arithmetic.arithmetic,
    arithmetic.greater_than,
    scales.scales,
    multiplication.multiply,
    views.export,
    fitting.models,
    fitting.prepare,
    fitting.record,
    doctor.doctor,
):
    app.command()(command)
for name in analyses.COMMANDS:
    app.command()(analyses.resolve(name))
app.add_typer(subspace_studies.subspaces, name="subspaces")
app.add_typer(neurons.neurons, name="neurons")
app.add_typer(multiplication.multiplication, name="multiplication")
app.add_typer(strategies.strategies, name="strategies")
app.add_typer(saved.saved, name="saved")


def main() -> None:
    memory.collect_seldom()
    try:
        app(prog_name="numlens")
    except Exception as error:
        print(explain(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, NumLensError) else 1)
