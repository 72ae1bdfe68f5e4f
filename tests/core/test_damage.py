"""The cache is dispensable: whatever happens to it or to the home folder, an answer is still right."""

import errno
import os
import shutil
import sqlite3

import diskcache
import numpy as np
import pytest
from tiny import SMALL

import numlens
from numlens.core import cache, jobs


def margin():
    return numlens.compare(numlens.load(SMALL, device="cpu", dtype="float32", lazy=True), "3 km", "20 m").margin


def in_the_database(statement):
    def spoil(folder):
        with sqlite3.connect(folder / "cache.db") as database:
            assert database.execute(statement).rowcount

    return spoil


def cut_files(folder):
    assert [os.truncate(file, 1000) for file in folder.rglob("*.val")]
    in_the_database("delete from Cache where filename is null")(folder)  # so that the prefix is needed


def cut_unchecked_values(folder):
    """The first release stored no checksums."""
    assert [os.truncate(file, 1000) for file in folder.rglob("*.val")]
    in_the_database("update Cache set tag = null, value = substr(value, 1, 50)")(folder)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: os.truncate(folder / "cache.db", 5000),
        lambda folder: (folder / "cache.db").write_bytes(b"no database" * 999),
        in_the_database("update Cache set value = cast(replace(cast(value as text), '[-', '[-1') as blob)"),
        cut_files,
        cut_unchecked_values,
        shutil.rmtree,
    ],
    ids=["cut", "overwritten", "a changed digit", "cut files", "cut unchecked values", "deleted"],
)
def test_a_damaged_cache_is_made_anew(spoil, fresh_home, monkeypatch):
    expected = margin()
    cache._open(fresh_home / "cache").close()
    spoil(fresh_home / "cache")
    assert margin() == pytest.approx(expected, abs=1e-4)
    monkeypatch.setattr(numlens.Model, "read_weights", lambda self: pytest.fail("It was not cached again."))
    assert margin() == pytest.approx(expected, abs=1e-4)


def test_a_damaged_cache_takes_its_own_files_with_it_and_no_others(fresh_home):
    folder = fresh_home / "cache"
    cache.put("large", bytes(10**6))
    (value,) = folder.rglob("*.val")
    users = [folder / "notes.txt", folder / "cache.db.backup", folder / "ab/cd/scores.val", value.with_name("mine")]
    for file in users:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("the user's")
    cache._open(folder).close()
    (folder / "cache.db").write_bytes(b"no database" * 999)
    cache.put("new", b"kept")
    assert cache.get("new") == b"kept"
    assert not value.exists()
    assert [file.read_text() for file in users] == ["the user's"] * len(users)


@pytest.mark.parametrize("pragma", ["query_only = 1", "max_page_count = 1"])
def test_a_read_only_or_full_cache_keeps_what_it_has(pragma, fresh_home):
    cache.put("old", b"kept")
    cache._open(fresh_home / "cache")._sql(f"pragma {pragma}")
    cache.put("new", bytes(diskcache.DEFAULT_SETTINGS["disk_min_file_size"] - 1))
    assert (cache.get("old"), cache.get("new")) == (b"kept", None)


def under_a_file(home, monkeypatch):
    home.write_text("No folder can be made here, even by root.")


def full(home, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)


class Elsewhere:
    def map(self, work, items):
        return ((name, work(item)) for name, item in items)


@pytest.mark.parametrize("spoil", [under_a_file, full])
@pytest.mark.parametrize("workers", [None, Elsewhere()])
def test_without_room_only_what_must_be_saved_is_refused(spoil, workers, fresh_home, monkeypatch):
    spoil(fresh_home, monkeypatch)
    assert np.isfinite(margin())
    ran = []
    with jobs.job("count", workers=workers) as job:
        found = job.gather("Counting", 5, 2, lambda span: ran.append(span) or {"items": np.array(span)})
    assert (found["items"].tolist(), len(ran)) == ([0, 1, 2, 3, 4], 3)
    with pytest.raises(numlens.StoredFileError, match="could not be saved"), jobs.job("count", saves=True):
        pytest.fail("The work began.")
