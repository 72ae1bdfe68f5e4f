"""An exported page is made to be passed on, and a folder's path tells of its owner's name, projects and machine."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import PureWindowsPath
from urllib.parse import quote_plus

from plotly.io.json import to_json_plotly

#: A path from the root, the home folder or a drive, up to its second separator.
_START = r"(?:~\w*[\\/]|(?:[A-Za-z]:)?[\\/]+[^\s\\/][^\\/;]*[\\/])"
#: As a result names its model. Only here is it clear where a path with spaces ends.
_BEFORE_REVISION = re.compile(rf"(?<!\S)({_START}.*?) \(revision ")
_WORD = re.compile(r"[^\s'\"(]+")


def paths_among(values: Iterable[object]) -> set[str]:
    """Those of a link's values or a table's cells that are full paths."""
    return {value for value in values if isinstance(value, str) and re.match(_START, value)}


def paths_in(sentences: Iterable[str]) -> set[str]:
    paths = set()
    for sentence in sentences:
        paths.update(_BEFORE_REVISION.findall(sentence))
        paths.update(paths_among(_WORD.findall(_BEFORE_REVISION.sub("", sentence))))
    return paths


def _spellings(text: str) -> list[str]:
    """In a paragraph, a table, a link and a figure."""
    return [escape(text), escape(text, quote=False), quote_plus(text), to_json_plotly(text)[1:-1]]


def without_paths(html: str, paths: Iterable[str]) -> str:
    """With each of these paths cut to its last part, as in …/checkpoint-500."""
    for path in sorted(paths, key=len, reverse=True):
        short = f"…/{PureWindowsPath(path).name}"  # this class knows both separators
        for spelled, spelled_short in zip(_spellings(path), _spellings(short), strict=True):
            html = html.replace(spelled, spelled_short)
    return html
