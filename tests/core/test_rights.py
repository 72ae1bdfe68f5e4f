"""On a public server the owner and the visitors share one process, and each keeps their own rights."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from numlens.core import home, tasks


@pytest.fixture(autouse=True)
def public_server(monkeypatch):
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    monkeypatch.setattr(tasks, "_tasks", {})


def finished(key, work, **options):
    task = tasks.start(key, work, **options)
    task.wait()
    return task


def test_a_thread_that_is_not_known_to_be_the_owners_is_a_visitors():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(home.public).result()
        with home.acting_as(owner=True):
            assert not home.public()
            assert pool.submit(home.public).result()
    assert home.public()


@pytest.mark.parametrize("owner", [True, False])
def test_a_task_and_the_tasks_that_it_starts_have_the_rights_of_who_started_it(owner):
    def work(progress):
        return home.public(), finished("inner", lambda _: home.public()).result

    with home.acting_as(owner):
        assert finished("outer", work).result == (not owner, not owner)


def test_visitors_neither_see_nor_disturb_the_owners_tasks():
    done = threading.Event()
    with home.acting_as(owner=True):
        owners = tasks.start("sweep:1", lambda _: done.wait(10))
    assert (tasks.find("sweep:1"), tasks.beginning_with("sweep:")) == (None, [])
    assert finished("sweep:1", lambda _: "a visitor's").result == "a visitor's"
    tasks.forget("sweep:1")
    with home.acting_as(owner=True):
        assert tasks.beginning_with("sweep:") == [owners]
    done.set()


def test_a_shared_task_is_one_for_all():
    task = finished("model:listed", lambda _: "weights", shared=True)
    with home.acting_as(owner=True):
        assert tasks.find("model:listed") is task
        tasks.forget(task.key)
    assert tasks.find("model:listed") is None
