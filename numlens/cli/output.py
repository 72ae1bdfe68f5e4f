"""Results go to standard output, and progress to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console
from rich.table import Table

from numlens.progress import Progress

if TYPE_CHECKING:
    from numlens.views.view import View

_SECONDS_A_LINE = 15


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    rows = list(rows)
    if rows:
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row.values()))
        print()
        Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


def print_view(view: "View", *left_out: str) -> None:
    """Its sentences and tables, in their order. `left_out` names tables that are too long to print."""
    from numlens.core.export import records  # pandas takes a second to import
    from numlens.views.view import Chart, Table

    def shown(cell: object) -> object:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:z.3g}"
        return "" if cell is None else cell

    for part in view.parts:
        if not isinstance(part, Chart | Table):
            print(part)
        elif isinstance(part, Table) and part.name not in left_out:
            print_table({column: shown(cell) for column, cell in row.items()} for row in records(part.rows))
            print()


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal; in a log, a line now and then."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    display = bars.Progress(*columns, console=console, redirect_stdout=False, speed_estimate_period=120)
    stages: dict[str, bars.TaskID] = {}
    logged: dict[str, float] = {}

    def report(stage: str, done: int, total: int) -> None:
        if total == 1:  # nothing to count
            if not done:
                note(f"{stage}…")
        elif console.is_terminal:
            if stage not in stages:
                display.start()
                stages[stage] = display.add_task(stage)
            display.update(stages[stage], completed=done, total=total)
        elif stage not in logged or time.monotonic() - logged[stage] >= _SECONDS_A_LINE:
            logged[stage] = time.monotonic()
            note(f"{stage}: {done:,} of {total:,}")

    try:
        yield report
    finally:
        if stages:
            display.stop()
