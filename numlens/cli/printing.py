"""A view in a terminal: the sentences and tables of its page, in their order."""

from typing import TYPE_CHECKING

from numlens.cli.output import print_table

if TYPE_CHECKING:
    from numlens.views.view import View


def print_view(view: "View", *left_out: str) -> None:
    """`left_out` names tables that are too long to print."""
    from numlens.store.export import records  # pandas takes a second to import
    from numlens.views.view import Chart, Table

    def shown(cell: object) -> object:
        return "" if cell is None else f"{cell:z.3g}" if isinstance(cell, float) else cell

    for part in view.parts:
        if not isinstance(part, Chart | Table):
            print(part)
        elif isinstance(part, Table) and part.name not in left_out:
            print_table({column: shown(cell) for column, cell in row.items()} for row in records(part.rows))
            print()
