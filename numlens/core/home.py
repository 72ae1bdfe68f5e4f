"""Where things are kept, and who may use them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from numlens.errors import StoredFileError

#: Results and fitted files that ship with the package.
RECORDED = Path(__file__).parent.parent / "recorded"

_for_owner: ContextVar[bool] = ContextVar("for_owner", default=False)
_is_owners_page: Callable[[], bool] | None = None


def public() -> bool:
    """Whether the caller works for a visitor, who gets listed models and recorded work, and starts no download or job.

    The answer differs between the threads of one server, so never keep it, or share what depends on it. On a public
    server, a thread that is not known to be the owner's is a visitor's.
    """
    if os.environ.get("NUMLENS_PUBLIC") != "1" or _for_owner.get():
        return False
    return _is_owners_page is None or not _is_owners_page()


def open_to_visitors(is_owners_page: Callable[[], bool] | None = None) -> None:
    """Make this process a public server. The function says whether the calling thread draws a page for the owner."""
    global _is_owners_page
    os.environ["NUMLENS_PUBLIC"] = "1"
    if is_owners_page:
        _is_owners_page = is_owners_page


@contextmanager
def acting_as(owner: bool) -> Iterator[None]:
    """Carry the rights of whoever asked for some work to where it runs, outside their page's thread."""
    token = _for_owner.set(owner)
    try:
        yield
    finally:
        _for_owner.reset(token)


def root() -> Path:
    """NUMLENS_HOME, by default the user's data folder. It need not exist."""
    return Path(os.environ.get("NUMLENS_HOME") or platformdirs.user_data_dir("numlens")).expanduser()


def folder(*parts: str) -> Path:
    """A folder under the root, made if it is missing and can be. Reading needs none, and writing will say why."""
    path = root().joinpath(*parts)
    with suppress(StoredFileError):
        made(path)
    return path


def made(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoredFileError(
            f"The folder {path} cannot be made: {error.strerror}. Choose one that you can write to "
            "(NUMLENS_HOME moves the cache and saved work)."
        ) from error
    return path
