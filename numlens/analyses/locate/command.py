"""`numlens locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import numlens
from numlens.analyses.locate.limits import USUAL_HEADS, USUAL_NEURONS, PairCount, TopHeads, TopNeurons
from numlens.analyses.sweep import table_command as tables
from numlens.cli import groups, options
from numlens.cli.edits import AtlasFile, edits
from numlens.cli.output import note, print_json, print_view, progress_bars
from numlens.progress import duration
from numlens.task.prompts import Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model
    from numlens.interventions.edits import Edits
    from numlens.quantities.tables import TableOptions

_PRINTED_PARTS = 10


@groups.built_by(reading=tables.table_options, prompt=groups.prompt, edits=edits, model=groups.model)
def locate(
    reading: "TableOptions",
    prompt: Prompt,
    edits: "Edits",
    model: "Model",
    file: Annotated[Path, Argument(help="A table of pairs. With --saved, a result's name or file.")],
    group: Annotated[str | None, Option(help='Take only this group, such as "number decides".')] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="The group's column. By default the deciding cue.")] = None,
    n: Annotated[PairCount | None, Option(help="Draw only so many of the pairs.")] = None,
    top_neurons: Annotated[TopNeurons, Option(help="The most neurons to knock out.")] = USUAL_NEURONS,
    top_heads: Annotated[TopHeads, Option(help="The most heads to knock out.")] = USUAL_HEADS,
    seed: Annotated[int, Option(help="Chooses the halves.")] = 0,
    saved: Annotated[bool, Option("--saved", help="Reopen a saved or recorded result. Needs no model.")] = False,
    subspaces: options.SubspacesFile = None,
    atlas: AtlasFile = None,
    json: options.Json = False,
) -> None:
    """Find the heads and neurons that carry the answer on half of your pairs, and knock them out on the other half."""
    from numlens.analyses.locate.search import Search
    from numlens.views.view import Table, View

    if saved:
        result = numlens.Located.load(file)
    else:
        table = tables.read_table(file, reading)
        sizes = {"n": n, "top_neurons": top_neurons, "top_heads": top_heads, "seed": seed}
        keywords = {"prompt": prompt, "subspaces": subspaces, "atlas": atlas, **sizes, **edits.keywords()}
        search = Search.of(model, table, by=by, group=group, title=file.stem, **keywords)
        note(table.keeping_columns().preview() + "\n")
        if not search.finished:
            note(f"This takes about {duration(search.expected_seconds())}.")
        with progress_bars() as progress:
            result = search.run(progress)
        note(f"Saved as {search.name}.")
    if json:
        print_json(result.to_dict())
        return
    print(result.view())
    print_view(View("", [Table("", rows.head(_PRINTED_PARTS)) for rows in (result.heads, result.neurons)]))
    if result.edit:
        print(f"To make this edit in compare, tipping or sweep, add: {result.flags}")
        print(f"\nIn an experiment: --edit '{result.edit_line}'")
