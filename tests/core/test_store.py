import errno
import os
import random

import filelock
import pytest

from numlens import InputError, StoredFileError
from numlens.core import files, titles
from numlens.core.store import Entry, Store


@pytest.fixture(params=["{}.json", "{}/work.json"])
def store(request, fresh_home):
    return Store("note", "notes", request.param, lambda path: files.load_json(path, "shard", str), Entry)


def keep(store, name, text, again=False):
    with store.saving(name, again) as path:
        files.write(path, files.to_json("shard", text))


def contents(store):
    return {saved.name: saved.load() for saved in store.list()}


def test_other_work_of_the_same_name_is_kept_too_unless_it_is_to_be_replaced(store):
    for text in ("one", "one", "two", "three"):
        keep(store, "mine", text)
    assert contents(store) == {"mine": "three", "mine-earlier-1": "one", "mine-earlier-2": "two"}
    assert store.find("mine-earlier-1").entry.title == "one (earlier)"
    keep(store, "mine", "four", again=True)
    assert sorted(contents(store).values()) == ["four", "one", "two"]


def test_a_failed_save_changes_nothing(store):
    keep(store, "mine", "one")
    with pytest.raises(KeyboardInterrupt), store.saving("mine") as path:
        files.write(path, b"half")
        raise KeyboardInterrupt
    assert contents(store) == {"mine": "one"}
    assert len(list(path.parents[store.file.count("/")].iterdir())) == 1


def test_a_damaged_file_is_named_blocks_nothing_and_can_be_made_again_or_deleted(store):
    for name in ("bad", "worse", "good"):
        keep(store, name, name)
    for name in ("bad", "worse"):
        store.path(name).write_bytes(b"{")
    assert (contents(store), store.find("bad")) == ({"good": "good"}, None)
    with pytest.raises(StoredFileError, match="damaged"):
        store.load("bad")
    keep(store, "bad", "mended")
    store.delete("worse")
    assert (store.load("bad"), store.has("worse")) == ("mended", False)


def test_a_title_finds_the_work_and_stays_with_it(store):
    keep(store, "mine", "one")
    store.rename("mine", "Für den Vortrag")
    assert store.load("Für den Vortrag") == store.load("mine") == "one"
    keep(store, "mine", "two")
    assert {saved.entry.title for saved in store.list()} == {"two", "Für den Vortrag (earlier)"}


def test_a_rename_after_damage_to_the_titles_keeps_the_others(store, fresh_home):
    for name in ("a", "b", "c"):
        keep(store, name, name)
    store.rename("a", 'Für "Dienstag" \\ km/h')
    store.rename("b", "Second")
    damaged = (fresh_home / "titles.json").read_bytes()[:-3]
    (fresh_home / "titles.json").write_bytes(damaged)
    store.rename("c", "Third")
    assert [saved.entry.title for saved in store.list()] == ['Für "Dienstag" \\ km/h', "Second", "Third"]
    assert (fresh_home / "titles-earlier-1.json").read_bytes() == damaged


def test_a_damaged_byte_costs_at_most_one_title(fresh_home):
    given = {f"notes/{number}": f"Title {number}: é" for number in range(6)}
    titles.write(given)
    whole, generator = (fresh_home / "titles.json").read_bytes(), random.Random(0)
    for place in range(len(whole)):
        (fresh_home / "titles.json").write_bytes(whole[:place] + generator.randbytes(1) + whole[place + 1 :])
        assert len(given.items() & titles.read().items()) >= len(given) - 1, place


@pytest.mark.parametrize(("owner", "calls"), [(filelock.FileLock, ["acquire"]), (os, ["unlink", "replace", "rename"])])
def test_a_read_only_home_says_so_and_keeps_the_work(store, monkeypatch, owner, calls):
    def refuse(*_, **__):  # root could write whatever the folder's mode
        raise OSError(errno.EROFS, "Read-only file system")

    keep(store, "mine", "one")
    with monkeypatch.context() as patch:
        for call in calls:
            patch.setattr(owner, call, refuse)
        for change in (store.delete, store.set_aside, lambda name: store.rename(name, "New")):
            with pytest.raises(StoredFileError, match="Read-only file system"):
                change("mine")
    assert contents(store) == {"mine": "one"}


@pytest.mark.parametrize("name", ["", " ", "../up", "a/b", ".hidden", "x" * 300, "é" * 100, "bad\udcff", "a\0b"])
def test_a_name_that_cannot_be_is_refused_and_finds_nothing(store, name):
    with pytest.raises(InputError):
        keep(store, name, "one")
    assert store.find(name) is None
    with pytest.raises(StoredFileError, match="There is no note"):
        store.require(name)


def test_visitors_see_none_of_the_hosts_work(store, monkeypatch):
    keep(store, "mine", "one")
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    assert store.list() == []
    for where in ("mine", store.path("mine")):
        with pytest.raises(StoredFileError, match="There is no note"):
            store.load(where)
    for change in (store.delete, lambda name: store.rename(name, "Theirs")):
        with pytest.raises(InputError, match="Visitors cannot"):
            change("mine")


def test_looking_into_many_small_files_reads_each_once(tmp_path):
    read = []
    store = Store("note", "notes", "{}.txt", read.append, Entry)
    paths = [tmp_path / f"{i}.txt" for i in range(60)]
    for path in paths:
        path.write_text("text")
    for path in paths * 2:
        store.open(path)
    assert read == paths
