import threading

import numpy as np
import pytest

from numlens import NumLensError, StoredFileError
from numlens.core import cache, files, jobs, scheduler, tasks

ARRAYS = {"values": np.arange(600, dtype=np.float32).reshape(20, 30).T}


def test_arrays_come_back_and_any_damage_is_refused(tmp_path):
    files.save_arrays(path := tmp_path / "file", "atlas", "about", ARRAYS)
    about, arrays = files.load_arrays(path, "atlas", str)
    assert about == "about"
    np.testing.assert_array_equal(arrays["values"], ARRAYS["values"])
    with pytest.raises(StoredFileError, match="holds numlens-atlas, not numlens-subspaces"):
        files.load_arrays(path, "subspaces", str)
    whole = path.read_bytes()
    for spoilt in (b"", b"text", whole[:-9], whole[:-9] + b"\xff" * 9, whole[:20] + b"\0" + whole[21:]):
        path.write_bytes(spoilt)
        with pytest.raises(StoredFileError, match="damaged"):
            files.load_arrays(path, "atlas", str)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(StoredFileError, match=r"format version 9.*Upgrade"):
        files.from_json(b'{"format": "numlens-study", "version": 9}', "x", "study", str)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    files.write(tmp_path / "file", b"old")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StoredFileError, match="No space left"):
        files.write(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_cache_drops_its_oldest_at_its_limit(fresh_home, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT", 3 * 10**6)
    for i in range(60):
        cache.put(str(i), bytes(10**5))
    assert cache.get("0") is None
    assert cache.get("59") == bytes(10**5)


def test_a_cancelled_task_resumes_where_it_stopped(fresh_home):
    ran, reached, go_on = [], threading.Event(), threading.Event()

    def shard(span):
        ran.append(span.start)
        if span.start == 3:
            reached.set()
            go_on.wait(30)
        return {"items": np.array(span)}

    def work(progress):
        with jobs.job("test", 1, progress=progress) as job:
            return job.gather("Counting", 10, 3, shard)["items"].tolist()

    task = tasks.start("test", work)
    reached.wait(30)
    assert tasks.start("test", work) is task
    with pytest.raises(NumLensError, match="already running"), jobs.job("test", 1):
        pass
    task.cancel()
    go_on.set()
    task.wait(30)
    assert task.error.startswith("Cancelled")
    assert jobs.started("test", 1)
    (task := tasks.start("test", work)).wait(30)
    assert (task.result, ran) == (list(range(10)), [0, 3, 6, 9])
    assert not jobs.started("test", 1)


def test_a_background_task_waits_for_a_live_pass():
    order, waiting = [], threading.Event()

    def work(progress):
        waiting.set()
        scheduler.give_way()
        order.append("job")

    with scheduler.turn():
        task = tasks.start("yielding", work)
        waiting.wait(30)
        task.wait(0.2)
        order.append("live")
    task.wait(30)
    assert order == ["live", "job"]
