"""Options of the commands that can study a function, or reopen a saved result, in place of asking a model."""

import os
import runpy
from typing import Annotated, Any

from typer import Option

from numlens.errors import InputError

Saved = Annotated[str | None, Option(help="Reopen this file, or a name that `numlens saved` lists. Needs no model.")]
ScorerName = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="Study this function from two texts to a margin, not a model.")
]


def read_scorer(given: str | None, saved: str | None, flag: str = "--scorer") -> Any:
    """The function that the flag names, or None."""
    if given is None:
        return None
    if saved is not None:
        raise InputError(f"Give either {flag} or --saved, not both.")
    file, _, name = given.rpartition(":")
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises for a name that is too long)
        raise InputError(f"{given[:80]!r} names no function in a file. Write it as in scorers.py:margin.")
    function = runpy.run_path(file).get(name)
    if not callable(function):
        raise InputError(f"{file} has no function {name[:40]!r}.")
    return function
