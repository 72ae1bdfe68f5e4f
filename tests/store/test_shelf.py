import errno
import os
import random

import filelock
import pytest

from numlens import InputError, StoredFileError
from numlens.store import files, titles
from numlens.store.shelf import Card, Shelf


@pytest.fixture(params=["{}.json", "{}/work.json"])
def shelf(request, fresh_home):
    return Shelf("note", "notes", request.param, lambda path: files.load_json(path, "shard", str), Card)


def keep(shelf, name, text, again=False):
    with shelf.saving(name, again) as path:
        files.write(path, files.to_json("shard", text))


def contents(shelf):
    return {saved.name: saved.load() for saved in shelf.list()}


def test_other_work_of_the_same_name_is_kept_too_unless_it_is_to_be_replaced(shelf):
    for text in ("one", "one", "two", "three"):
        keep(shelf, "mine", text)
    assert contents(shelf) == {"mine": "three", "mine-earlier-1": "one", "mine-earlier-2": "two"}
    assert shelf.find("mine-earlier-1").card.title == "one (earlier)"
    keep(shelf, "mine", "four", again=True)
    assert sorted(contents(shelf).values()) == ["four", "one", "two"]


def test_a_failed_save_changes_nothing(shelf):
    keep(shelf, "mine", "one")
    with pytest.raises(KeyboardInterrupt), shelf.saving("mine") as path:
        files.write(path, b"half")
        raise KeyboardInterrupt
    assert contents(shelf) == {"mine": "one"}
    assert len(list(path.parents[shelf.file.count("/")].iterdir())) == 1


def test_a_damaged_file_is_named_blocks_nothing_and_can_be_made_again_or_deleted(shelf):
    for name in ("bad", "worse", "good"):
        keep(shelf, name, name)
    for name in ("bad", "worse"):
        shelf.path(name).write_bytes(b"{")
    assert (contents(shelf), shelf.find("bad")) == ({"good": "good"}, None)
    with pytest.raises(StoredFileError, match="damaged"):
        shelf.load("bad")
    keep(shelf, "bad", "mended")
    shelf.delete("worse")
    assert (shelf.load("bad"), shelf.has("worse")) == ("mended", False)


def test_a_title_finds_the_work_and_stays_with_it(shelf):
    keep(shelf, "mine", "one")
    shelf.rename("mine", "Für den Vortrag")
    assert shelf.load("Für den Vortrag") == shelf.load("mine") == "one"
    keep(shelf, "mine", "two")
    assert {saved.card.title for saved in shelf.list()} == {"two", "Für den Vortrag (earlier)"}


def test_a_rename_after_damage_to_the_titles_keeps_the_others(shelf, fresh_home):
    for name in ("a", "b", "c"):
        keep(shelf, name, name)
    shelf.rename("a", 'Für "Dienstag" \\ km/h')
    shelf.rename("b", "Second")
    damaged = (fresh_home / "titles.json").read_bytes()[:-3]
    (fresh_home / "titles.json").write_bytes(damaged)
    shelf.rename("c", "Third")
    assert [saved.card.title for saved in shelf.list()] == ['Für "Dienstag" \\ km/h', "Second", "Third"]
    assert (fresh_home / "titles-earlier-1.json").read_bytes() == damaged


def test_a_damaged_byte_costs_at_most_one_title(fresh_home):
    given = {f"notes/{number}": f"Title {number}: é" for number in range(6)}
    titles.write(given)
    whole, generator = (fresh_home / "titles.json").read_bytes(), random.Random(0)
    for place in range(len(whole)):
        (fresh_home / "titles.json").write_bytes(whole[:place] + generator.randbytes(1) + whole[place + 1 :])
        assert len(given.items() & titles.read().items()) >= len(given) - 1, place


@pytest.mark.parametrize(("owner", "calls"), [(filelock.FileLock, ["acquire"]), (os, ["unlink", "replace", "rename"])])
def test_a_read_only_home_says_so_and_keeps_the_work(shelf, monkeypatch, owner, calls):
    def refuse(*_, **__):  # root could write whatever the folder's mode
        raise OSError(errno.EROFS, "Read-only file system")

    keep(shelf, "mine", "one")
    with monkeypatch.context() as patch:
        for call in calls:
            patch.setattr(owner, call, refuse)
        for change in (shelf.delete, shelf.set_aside, lambda name: shelf.rename(name, "New")):
            with pytest.raises(StoredFileError, match="Read-only file system"):
                change("mine")
    assert contents(shelf) == {"mine": "one"}


@pytest.mark.parametrize("name", ["", " ", "../up", "a/b", ".hidden", "x" * 300, "é" * 100, "bad\udcff", "a\0b"])
def test_a_name_that_cannot_be_is_refused_and_finds_nothing(shelf, name):
    with pytest.raises(InputError):
        keep(shelf, name, "one")
    assert shelf.find(name) is None
    with pytest.raises(StoredFileError, match="There is no note"):
        shelf.require(name)


def test_visitors_see_none_of_the_hosts_work(shelf, monkeypatch):
    keep(shelf, "mine", "one")
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    assert shelf.list() == []
    for where in ("mine", shelf.path("mine")):
        with pytest.raises(StoredFileError, match="There is no note"):
            shelf.load(where)
    for change in (shelf.delete, lambda name: shelf.rename(name, "Theirs")):
        with pytest.raises(InputError, match="Visitors cannot"):
            change("mine")
