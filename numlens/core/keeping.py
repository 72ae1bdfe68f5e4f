"""A result's `save`, to a path of the user's, loses no file that is there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from numlens.core import files, home


@contextmanager
def keeping_earlier(path: str | Path, again: bool = False) -> Iterator[Path]:
    """Gives the path to write to. A different file at `path` is kept as NAME-earlier-N or, with `again`, replaced.

    What ships is replaced too, since git has its past.
    """
    path = files.require_new(Path(path), again=True)
    if again or not path.is_file() or path.resolve().is_relative_to(home.RECORDED.resolve()):
        yield path
        return
    with TemporaryDirectory() as folder:
        draft = Path(folder) / path.name
        yield draft
        files.write_keeping(path, files.read(draft))
