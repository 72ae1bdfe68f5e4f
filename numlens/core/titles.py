"""The titles that users have given their saved work, in one file for all kinds."""

import json
import re
from contextlib import suppress
from pathlib import Path

from numlens.core import files, home
from numlens.errors import StoredFileError

#: One title in the file: "FOLDER/NAME":"TITLE".
_ENTRY = re.compile(rb'(?=("[^"/]+/(?:[^"\\]|\\.)+"\s*:\s*"(?:[^"\\]|\\.)*"))')


def _path() -> Path:
    return home.root() / "titles.json"


def _whole() -> dict[str, str] | None:
    with suppress(StoredFileError):
        return files.load_json(_path(), "titles", dict[str, str])
    return None


def _salvaged() -> dict[str, str]:
    titles: dict[str, str] = {}
    with suppress(StoredFileError):
        for entry in _ENTRY.findall(files.read(_path())):
            with suppress(ValueError):
                titles |= json.loads(b"{" + entry + b"}")
    return titles


def read() -> dict[str, str]:
    """By FOLDER/NAME. Of a damaged file, each title that is still legible."""
    return _whole() or _salvaged()


def write(titles: dict[str, str]) -> None:
    """A damaged file is kept beside the new one, since it may hold more than can be read here."""
    writer = files.write_keeping if _whole() is None else files.write
    writer(_path(), files.to_json("titles", titles))
