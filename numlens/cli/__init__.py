"""The `numlens` command: its entry, and the options and output that the analyses' commands share."""

import sys

from numlens.core import memory
from numlens.errors import NumLensError, explain


def main() -> None:
    from numlens.cli.application import app

    memory.collect_seldom()
    try:
        app(prog_name="numlens")
    except Exception as error:
        print(explain(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, NumLensError) else 1)
