"""Where things are kept."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from numlens.errors import StoredFileError

#: Results and fitted files that ship with the package.
RECORDED = Path(__file__).parent.parent / "recorded"


def public() -> bool:
    """Whether this process serves visitors. They get listed models and recorded work, and start no download or job."""
    return os.environ.get("NUMLENS_PUBLIC") == "1"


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
