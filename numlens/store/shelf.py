"""The one shelf for saved work: naming, listing, loading, renaming and deleting, for every kind.

Saving never destroys anything: different work under the same name is set aside, and stays listed. A file's name is
what links and repeated jobs find it by, so renaming gives it a title and leaves the file where it is.
"""

import filecmp
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar
from uuid import uuid4

import filelock

from numlens.errors import InputError, StoredFileError
from numlens.store import home, titles

T = TypeVar("T")

LONGEST_NAME = 120  # bytes
#: After a name, with a mark: work for a network that its user has changed.
VARIANT = "-changed-"
_EARLIER = "-earlier-"


@dataclass(frozen=True)
class Card:
    """What a picker says of a piece of work."""

    title: str
    model: str = ""
    prompt: str = ""
    size: str = ""  # such as "1,000 pairs"
    created: str = ""  # an ISO date; by default the file's


@dataclass(frozen=True)
class Saved(Generic[T]):
    shelf: "Shelf[T]"
    name: str
    path: Path
    recorded: bool  # ships with NumLens
    card: Card

    def load(self) -> T:
        return self.shelf.open(self.path)

    @property
    def label(self) -> str:
        card = self.card
        when = "recorded" if self.recorded else card.created
        return " · ".join(filter(None, [card.title, card.model.rpartition("/")[2], card.prompt, card.size, when]))

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        return {"kind": self.shelf.kind, "name": self.name, **vars(self.card), "recorded": self.recorded}


def slug(title: str, otherwise: str, length: int = 40) -> str:
    """The part of a title that goes into a name."""
    return re.sub("[^a-z0-9]+", "-", title.lower())[:length].strip("-") or otherwise


def checked_name(name: str) -> str:
    """A name that the user chose. Check it before the work that it will name."""
    if not name.strip() or not name.isprintable() or name.startswith(".") or re.search(r"[/\\]", name):
        raise InputError(f"{name[:40]!a} cannot be a name. Use printable text, with no slash and no dot in front.")
    if len(name.encode()) > LONGEST_NAME:
        raise InputError(f"The name {name[:40]!r}… is too long. Use at most {LONGEST_NAME} bytes.")
    return name


@lru_cache(maxsize=24)
def _opened(read: Callable[[Path], T], path: Path, stamp: object) -> T:
    return read(path)


@lru_cache(maxsize=4096)
def _described(shelf: "Shelf[T]", path: Path, stamp: object) -> Card:
    card = shelf.describe(shelf.open(path))
    return replace(card, created=card.created or date.fromtimestamp(path.stat().st_mtime).isoformat())


def _stamp(path: Path) -> object:
    with suppress(OSError):  # reading it will say why
        return (found := path.stat()).st_mtime_ns, found.st_size, found.st_ino
    return None


@dataclass(frozen=True)
class Shelf(Generic[T]):
    """One kind of saved work: the user's, under NUMLENS_HOME, and what ships with NumLens."""

    kind: str  # for messages, such as "study"
    folder: str
    file: str  # inside the folder, with {} for the name: "{}.json", or "{}/study.parquet" for a folder each
    read: Callable[[Path], T]  # raises `StoredFileError`
    describe: Callable[[T], Card]
    prefix: str = ""  # of every name, where kinds share a folder
    recorded_in: str | None = None  # the folder among the recorded results, where it is not `folder`
    serves_variants: bool = False  # whether a changed network without such work of its own takes the plain one's

    def path(self, name: str) -> Path:
        """Where the user's work of this name is, or would be."""
        return home.root() / self.folder / self.file.format(name)

    def open(self, path: Path) -> T:
        """Any file of this kind. It is read again only when it has changed."""
        return _opened(self.read, path, _stamp(path))

    def find(self, name: str) -> Saved[T] | None:
        """The user's work of this name or else the recorded one; None if there is none that can be read."""
        for recorded in (False, True):
            with suppress(StoredFileError, InputError):
                return self._saved(checked_name(name), recorded)
        if self.serves_variants and VARIANT in name:
            return self.find(name.rpartition(VARIANT)[0])
        return None

    def has(self, name: str) -> bool:
        """By name or by title, even if its file is damaged."""
        return name in self._names(False) or any(name in (saved.name, saved.card.title) for saved in self.list())

    def require(self, name: str) -> Saved[T]:
        """By name or by title. A damaged file says so."""
        listed = self.list()
        for matches in ([s for s in listed if s.name == name][-1:], [s for s in listed if s.card.title == name]):
            if len(matches) == 1:
                return matches[0]
        if matches:
            raise InputError(f"Several are titled {name[:80]!r}. Choose from: {', '.join(s.name for s in matches)}.")
        if not home.public() and name in self._names(recorded=False):
            return self._saved(name, recorded=False)
        raise StoredFileError(f"There is no {self.kind} {name[:80]!a} on this machine. `numlens saved` lists them.")

    def load(self, where: str | Path) -> T:
        """From a file or its folder, or by name or title."""
        with suppress(OSError, ValueError, RuntimeError):  # no path at all
            path = Path(where).expanduser()
            path = path / Path(self.file).name if path.is_dir() else path
            if path.is_file() and not home.public():
                return self.open(path)
        return self.require(str(where)).load()

    def list(self) -> list[Saved[T]]:
        """The recorded work, then the user's, which visitors do not see. A file that cannot be read is left out."""
        found = []
        for recorded in (True,) if home.public() else (True, False):
            for name in self._names(recorded):
                with suppress(StoredFileError):
                    found.append(self._saved(name, recorded))
        return found

    @contextmanager
    def saving(self, name: str, again: bool = False) -> Iterator[Path]:
        """Gives the path to write to. Other work of that name is then set aside or, with `again`, replaced."""
        path, draft = self.path(checked_name(name)), self.path(f".{uuid4().hex}")
        try:
            yield draft
            with _lock():
                if path.exists() and not again and not filecmp.cmp(path, draft, shallow=False):
                    self._set_aside(name)
                for part in draft.parent.iterdir() if "/" in self.file else ():
                    part.replace(home.made(path.parent) / part.name)
                if draft.exists():
                    draft.replace(path)
        except OSError as error:
            raise StoredFileError(f"{path} cannot be written: {error.strerror}.") from error
        finally:
            self._remove(draft)

    def set_aside(self, name: str) -> None:
        """Free a name for new work. The user's work that has it, if any, stays listed as earlier."""
        if self.path(name).exists():
            with self._changing(name, "set aside"):
                self._set_aside(name)

    def _set_aside(self, name: str) -> None:
        aside = next(one for n in count(1) if not self.path(one := f"{name}{_EARLIER}{n}").exists())
        self._whole(self.path(name)).rename(self._whole(self.path(aside)))
        self._retitle(aside, self._retitle(name, None))

    def rename(self, name: str, title: str) -> None:
        """Give the user's work a title, by which it is listed and found. Its name, and so its links, stay."""
        if not title.strip() or not title.isprintable() or len(title) > LONGEST_NAME:
            raise InputError(f"A title is 1 to {LONGEST_NAME} printable characters.")
        with self._changing(name, "renamed"):
            self._retitle(self._own(name), title.strip())

    def delete(self, name: str) -> None:
        with self._changing(name, "deleted"):
            self._remove(self.path(own := self._own(name)))
            self._retitle(own, None)

    @contextmanager
    def _changing(self, name: str, how: str) -> Iterator[None]:
        if home.public():
            raise InputError("Visitors cannot change saved work.")
        try:
            with _lock():
                yield
        except OSError as error:
            raise StoredFileError(
                f"The {self.kind} {name[:80]!r} cannot be {how}: {error.strerror}. "
                f"Check that you may write to {home.root()}."
            ) from error

    def _own(self, name: str) -> str:
        """Also a damaged file's, which is not listed."""
        if name in self._names(recorded=False):
            return name
        if (saved := self.require(name)).recorded:
            raise InputError(f"The {self.kind} {saved.name} ships with NumLens, and cannot be changed.")
        return saved.name

    def _root(self, recorded: bool) -> Path:
        own = self.folder if self.recorded_in is None else self.recorded_in
        return home.RECORDED / own if recorded else home.root() / self.folder

    def _names(self, recorded: bool) -> tuple[str, ...]:
        root, ending = self._root(recorded), self.file.format("")
        paths = sorted(root.glob(self.file.format(f"{self.prefix}*")))
        return tuple(name for p in paths if (name := p.relative_to(root).as_posix().removesuffix(ending))[0] != ".")

    def _saved(self, name: str, recorded: bool) -> Saved[T]:
        path = self._root(recorded) / self.file.format(name)
        card = _described(self, path, _stamp(path))
        if not recorded:
            earlier = " (earlier)" if _EARLIER in name else ""
            card = replace(card, title=titles.read().get(f"{self.folder}/{name}", card.title) + earlier)
        return Saved(self, name, path, recorded, card)

    def _retitle(self, name: str, title: str | None) -> str | None:
        """Returns the title that it had."""
        key = f"{self.folder}/{name}"
        given = titles.read()
        before = given.pop(key, None)
        if title:
            given[key] = title
        if before != title:
            titles.write(given)
        return before

    def _whole(self, path: Path) -> Path:
        return path.parent if "/" in self.file else path

    def _remove(self, path: Path) -> None:
        if (whole := self._whole(path)).is_dir():
            shutil.rmtree(whole)
        elif whole.exists():
            whole.unlink()


def _lock() -> filelock.FileLock:
    return filelock.FileLock(home.folder() / "shelf.lock")
