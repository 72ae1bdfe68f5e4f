"""The store of one kind of saved work: reopen a result, or else resume its job and save it; list, rename and delete.

Saving never destroys anything: different work under the same name is set aside, and stays listed. A file's name is
what links and repeated jobs find it by, so renaming gives it a title and leaves the file where it is.
"""

import filecmp
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar
from uuid import uuid4

import filelock

from numlens.core import files, home, jobs, titles
from numlens.errors import InputError, StoredFileError
from numlens.progress import Progress, silent

T = TypeVar("T")

LONGEST_NAME = 120  # bytes
#: After a name, with a mark: work for a network that its user has changed.
VARIANT = "-changed-"
_EARLIER = "-earlier-"


@dataclass(frozen=True)
class Page:
    """The page that shows a piece of work."""

    title: str
    key: str | None  # of the link, which takes the work's name; None where the model and prompt find it
    choices: tuple[tuple[str, str], ...]  # the link's other keys


@dataclass(frozen=True)
class Entry:
    """What a picker says of a piece of work, whose it is, and where it opens."""

    title: str
    model: str = ""
    prompt: str = ""
    size: str = ""  # such as "1,000 pairs"
    created: str = ""  # an ISO date; by default the file's
    identities: tuple[Any, ...] = field(default=(), repr=False)  # the `Identity` of each model that made it
    provenance: Any = field(default=None, repr=False)  # its `Provenance`, if one model and one prompt made it
    page: Page | None = field(default=None, repr=False)

    def opened_on(self, page: str, key: str | None, **choices: str) -> "Entry":
        """With the page that its Open leads to, the link's key for its name, and the link's other choices."""
        return replace(self, page=Page(page, key, tuple(choices.items())))


@dataclass(frozen=True)
class Saved(Generic[T]):
    store: "Store[T]"
    name: str
    path: Path
    recorded: bool  # ships with NumLens
    entry: Entry

    def load(self) -> T:
        return self.store.open(self.path)

    @property
    def earlier(self) -> bool:
        """Whether later work has taken its name."""
        return _EARLIER in self.name

    @property
    def modified(self) -> float:
        """When its file was written, in seconds since the epoch."""
        with suppress(OSError):  # it has been deleted meanwhile
            return self.path.stat().st_mtime
        return 0

    @property
    def label(self) -> str:
        entry = self.entry
        when = "recorded" if self.recorded else entry.created
        return " · ".join(filter(None, [entry.title, entry.model.rpartition("/")[2], entry.prompt, entry.size, when]))

    def row(self) -> dict[str, object]:
        """As one line of a table."""
        facts = {key: getattr(self.entry, key) for key in ("title", "model", "prompt", "size", "created")}
        return {"kind": self.store.kind, "name": self.name, **facts, "recorded": self.recorded}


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


def _read_version(read: Callable[[Path], T], path: Path, stamp: object) -> T:
    return read(path)


# A page may look into every study at each click. If they did not all fit, each would push out the next one needed.
_SMALL_FILE_BYTES = 500_000
_opened_small = lru_cache(maxsize=128)(_read_version)
_opened_large = lru_cache(maxsize=24)(_read_version)


@lru_cache(maxsize=4096)
def _described(store: "Store[T]", path: Path, stamp: object) -> Entry:
    entry = store.describe(store.open(path))
    return replace(entry, created=entry.created or date.fromtimestamp(path.stat().st_mtime).isoformat())


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):  # reading it will say why
        status = path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino
    return None


@dataclass(frozen=True)
class Store(Generic[T]):
    """One kind of saved work: the user's, under NUMLENS_HOME, and what ships with NumLens."""

    kind: str  # for messages, such as "study"
    folder: str
    file: str  # inside the folder, with {} for the name: "{}.json", or "{}/study.parquet" for a folder each
    read: Callable[[Path], T]  # raises `StoredFileError`
    describe: Callable[[T], Entry]
    prefix: str = ""  # of every name, where kinds share a folder
    recorded_in: str | None = None  # the folder among the recorded results, where it is not `folder`
    serves_variants: bool = False  # whether a changed network without such work of its own takes the plain one's
    write: Callable[[T, Path], object] | None = None  # for `put`, `get_or_run` and `record`
    job_kind: str | None = None  # for a store whose jobs go by this and the result's name, and by no provenance

    @classmethod
    def of(cls, result_type: type[T], kind: str, format: str, describe: Callable[[T], Entry]) -> "Store[T]":
        """For results that are dataclasses with the fields `made_for` and `recorded`, kept as JSON.

        `kind` is what messages call such a result. `format` is written into its files, and begins their names.
        """

        def read(path: Path) -> Any:
            result: Any = files.load_json(path, format, result_type)
            return replace(result, recorded=home.RECORDED in path.parents)

        write = files.json_writer(format)
        return cls(kind, "fitted", "{}.json", read, describe, prefix=f"{format}-", recorded_in="", write=write)

    def get(self, name: str, provenance: object = None) -> T | None:
        """The saved or recorded result, if its `made_for` is this provenance.

        Without a provenance, the name alone must tell what made the result.
        """
        saved = self.find(name)
        if saved is None:
            return None
        result: Any = saved.load()
        if provenance is not None and result.made_for != provenance:
            return None
        return result

    def get_or_run(
        self,
        name: str,
        provenance: object,
        compute: Callable[[jobs.Job], T],
        progress: Progress = silent,
        again: bool = False,
        workers: AbstractContextManager[jobs.Workers | None] | None = None,
        fits: Callable[[T], bool] | None = None,
        replacing: bool = False,
    ) -> T:
        """With `again`, a finished result is computed anew. An unfinished one is always resumed.

        A cluster's `workers` are started only if there is work to do. Where a result's `made_for` does not tell
        whether it will do, `fits` decides. The earlier result is set aside, unless this one is `replacing` it.
        """
        result = None if again else self.get(name, None if fits else provenance)
        if result is not None and (fits is None or fits(result)):
            return result
        with (
            workers or nullcontext() as cluster,
            jobs.job(*self._job(name, provenance), progress=progress, workers=cluster, saves=True) as job,
        ):
            result = compute(job)
            self.put(name, result, replacing)
        return result

    def started(self, name: str, provenance: object = None) -> bool:
        """Whether `get_or_run` has unfinished work to resume."""
        return jobs.started(*self._job(name, provenance))

    def _job(self, name: str, provenance: object) -> tuple[Any, ...]:
        return (self.job_kind, name) if self.job_kind else (self.kind, provenance, name)

    def put(self, name: str, result: T, again: bool = False) -> None:
        """Save a result. Other work of that name is set aside or, with `again`, replaced."""
        assert self.write
        with self.saving(name, again) as path:
            self.write(result, path)

    def record(self, name: str, result: T, folder: Path) -> Path:
        """Write a result into a folder of recorded ones."""
        assert self.write
        path = folder / self._recorded_folder / self.file.format(name)
        self.write(result, path)
        return path

    def path(self, name: str) -> Path:
        """Where the user's work of this name is, or would be."""
        return home.root() / self.folder / self.file.format(name)

    def open(self, path: Path) -> T:
        """Any file of this kind. It is read again only when it has changed."""
        stamp = _stamp(path)
        opened = _opened_small if stamp and stamp[0] < _SMALL_FILE_BYTES else _opened_large
        return opened(self.read, path, stamp)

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
        return name in self._names(False) or any(name in (saved.name, saved.entry.title) for saved in self.list())

    def require(self, name: str) -> Saved[T]:
        """By name or by title. A damaged file says so."""
        listed = self.list()
        named = [saved for saved in listed if saved.name == name]
        if named:
            return named[-1]  # the user's own, where a recorded one has the same name
        titled = [saved for saved in listed if saved.entry.title == name]
        if len(titled) == 1:
            return titled[0]
        if titled:
            names = ", ".join(saved.name for saved in titled)
            raise InputError(f"Several are titled {name[:80]!r}. Choose from: {names}.")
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
        listed = []
        for recorded in (True,) if home.public() else (True, False):
            for name in self._names(recorded):
                with suppress(StoredFileError):
                    listed.append(self._saved(name, recorded))
        return listed

    @contextmanager
    def saving(self, name: str, again: bool = False) -> Iterator[Path]:
        """Gives the path to write to. Other work of that name is then set aside or, with `again`, replaced."""
        path = self.path(checked_name(name))
        draft = self.path(f".{uuid4().hex}")
        try:
            yield draft
            with _lock():
                if path.exists() and not again and not filecmp.cmp(path, draft, shallow=False):
                    self._set_aside(name)
                if self._keeps_folders:
                    for part in draft.parent.iterdir():
                        part.replace(home.made(path.parent) / part.name)
                elif draft.exists():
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
        candidates = (f"{name}{_EARLIER}{number}" for number in count(1))
        aside = next(candidate for candidate in candidates if not self.path(candidate).exists())
        self._whole(self.path(name)).rename(self._whole(self.path(aside)))
        self._retitle(aside, self._retitle(name, None))

    def rename(self, name: str, title: str) -> None:
        """Give the user's work a title, by which it is listed and found. Its name, and so its links, stay."""
        if not title.strip() or not title.isprintable() or len(title) > LONGEST_NAME:
            raise InputError(f"A title is 1 to {LONGEST_NAME} printable characters.")
        with self._changing(name, "renamed"):
            self._retitle(self._users_name(name), title.strip())

    def delete(self, name: str) -> None:
        with self._changing(name, "deleted"):
            name = self._users_name(name)
            self._remove(self.path(name))
            self._retitle(name, None)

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

    def _users_name(self, name: str) -> str:
        """The name of the user's work of this name or title. A damaged file is found too, though it is not listed."""
        if name in self._names(recorded=False):
            return name
        saved = self.require(name)
        if saved.recorded:
            raise InputError(f"The {self.kind} {saved.name} ships with NumLens, and cannot be changed.")
        return saved.name

    @property
    def _recorded_folder(self) -> str:
        return self.folder if self.recorded_in is None else self.recorded_in

    @property
    def _keeps_folders(self) -> bool:
        """Whether each piece of work is a folder, and not one file."""
        return "/" in self.file

    def _root(self, recorded: bool) -> Path:
        return home.RECORDED / self._recorded_folder if recorded else home.root() / self.folder

    def _names(self, recorded: bool) -> tuple[str, ...]:
        root = self._root(recorded)
        ending = self.file.format("")
        paths = sorted(root.glob(self.file.format(f"{self.prefix}*")))
        names = (path.relative_to(root).as_posix().removesuffix(ending) for path in paths)
        return tuple(name for name in names if not name.startswith("."))  # a draft begins with a dot

    def _saved(self, name: str, recorded: bool) -> Saved[T]:
        path = self._root(recorded) / self.file.format(name)
        entry = _described(self, path, _stamp(path))
        if not recorded:
            earlier = " (earlier)" if _EARLIER in name else ""
            entry = replace(entry, title=titles.read().get(f"{self.folder}/{name}", entry.title) + earlier)
        return Saved(self, name, path, recorded, entry)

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
        return path.parent if self._keeps_folders else path

    def _remove(self, path: Path) -> None:
        whole = self._whole(path)
        if whole.is_dir():
            shutil.rmtree(whole)
        elif whole.exists():
            whole.unlink()


def _lock() -> filelock.FileLock:
    return filelock.FileLock(home.folder() / "store.lock")
