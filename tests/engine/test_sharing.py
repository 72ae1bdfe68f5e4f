"""The line of live requests, the passes that they share, and rows that fit the memory."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from tiny import SMALL

import numlens
from numlens.analyses.prepare.study import Size
from numlens.core import scheduler, tasks
from numlens.engine import hardware
from numlens.engine.model import CPU_ROW, GPU_ROW
from numlens.engine.passes import PackedPass
from numlens.task.scoring import score_pairs

VISITORS = 30


@contextmanager
def all_waiting(calls):
    """Start the calls in order while the processor is held, and let go when the block ends."""
    with ThreadPoolExecutor(len(calls)) as pool, scheduler.turn():
        futures = []
        for call in calls:
            futures.append(pool.submit(call))
            while scheduler.waiting() <= len(futures) and not futures[-1].done():
                time.sleep(0.002)
        time.sleep(0.2)  # from joining the line to offering a pass
        yield futures


def edits_of(visitor):
    return [
        {"shift": {"unit": visitor / 7}},
        {"remove": "number"},
        {"swap": {"unit": (f"{visitor + 1} km", "3 mm")}},
        {"ablate": [(1, visitor % 16)]},
        {"repair": True},
        {},
    ][visitor % 6]


def visit(model, visitor, turn=0):
    result = numlens.compare(model, f"{visitor + 2}.{turn} cm", f"{turn + 1} m", **edits_of(visitor))
    outcomes = [result.outcome, *([result.edited] if result.edited else [])]
    return [x for one in outcomes for x in (one.margin, one.swapped_margin, *(row.margin for row in one.lens))]


@pytest.fixture
def passes(monkeypatch):
    """How many stretches each packed pass had."""
    sizes, forward = [], PackedPass._forward
    monkeypatch.setattr(PackedPass, "_forward", lambda self, row: sizes.append(len(row.segments)) or forward(self, row))
    return sizes


def test_a_full_room_shares_passes_and_each_gets_what_it_would_alone(llama, no_cache, passes):
    llama._memory.kept.clear()
    alone = [visit(llama, visitor) for visitor in range(VISITORS)]
    separate = len(passes)
    llama._memory.kept.clear()
    passes.clear()
    with all_waiting([lambda visitor=visitor: visit(llama, visitor) for visitor in range(VISITORS)]) as futures:
        pass
    for expected, future in zip(alone, futures, strict=True):
        assert future.result() == pytest.approx(expected, abs=1e-3)
    assert len(passes) < 0.5 * separate
    assert len({round(margins[0], 2) for margins in alone}) > 20


@pytest.mark.slow
def test_memory_stays_flat_over_a_thousand_requests(no_cache, fresh_home):
    small = numlens.load(SMALL, device="cpu", dtype="float32")
    numlens.prepare(small, size=Size(25, 0, {}), layer=2)

    def held_after(rounds):
        with ThreadPoolExecutor(VISITORS) as pool:
            list(pool.map(lambda visitor: [visit(small, visitor, turn) for turn in rounds], range(VISITORS)))
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects()), psutil.Process().memory_info().rss

    tensors, memory = held_after(range(3))
    later_tensors, later_memory = held_after(range(3, 19))  # 55 requests a round: 30 pairs and 25 edits
    assert later_tensors < tensors + 200  # one kept pass has 13
    assert later_memory < memory + 200e6
    assert scheduler.waiting() == 0


def test_one_visitors_failure_is_not_anothers():
    def halve(numbers):
        return [10 // number for number in numbers]

    with all_waiting([lambda n=n: scheduler.shared("halve", n, 1, 10, halve) for n in (5, 0, 2)]) as (first, bad, last):
        pass
    assert (first.result(), last.result()) == (2, 5)
    assert isinstance(bad.exception(), ZeroDivisionError)


def test_a_pass_takes_only_its_own_kind_and_what_fits():
    ran = []

    def call(kind, name):
        return lambda: scheduler.shared(kind, name, 2, 5, lambda names: ran.append("".join(names)) or names)

    with all_waiting([call(kind, name) for kind, name in zip("xyxx", "abcd", strict=True)]) as futures:
        pass
    assert [future.result() for future in futures] == list("abcd")
    assert ran == ["ac", "b", "d"]


def test_margins_go_before_details_and_a_job_after_both():
    order = []

    def ask(name, patient):
        with scheduler.request(patient), scheduler.turn():
            order.append(name)

    with all_waiting([lambda: ask("neurons", True), lambda: ask("margin", False), lambda: ask("edit", False)]):
        job = tasks.start("behind the room", lambda progress: (scheduler.give_way(), order.append("job")))
    job.wait(30)
    assert order == ["margin", "edit", "neurons", "job"]


def test_details_are_overtaken_only_so_often(monkeypatch):
    monkeypatch.setattr(scheduler, "_PATIENCE", 2)
    order = []

    def ask(name):
        with scheduler.request(patient=name == "neurons"), scheduler.turn():
            order.append(name)

    with all_waiting([lambda name=name: ask(name) for name in ("neurons", "a", "b", "c")]):
        pass
    assert order == ["a", "b", "neurons", "c"]


def test_past_the_queue_a_visitor_is_told_busy_at_once_and_a_cached_result_still_comes(llama, monkeypatch):
    known = numlens.compare(llama, "7 km", "8 m").margin
    monkeypatch.setenv("NUMLENS_QUEUE", "3")
    pairs = [("71 km", "8 m"), ("72 km", "8 m"), ("73 km", "8 m"), ("7 km", "8 m")]
    with all_waiting([lambda pair=pair: numlens.compare(llama, *pair).margin for pair in pairs]) as futures:
        assert isinstance(futures[2].exception(30), numlens.Busy)
        assert futures[3].result(30) == known
    assert futures[1].result() != futures[0].result()


def test_a_model_that_loads_in_the_background_does_not_block_the_line(llama, no_cache):
    lazy, loading = numlens.load(llama.name, device="cpu", dtype="float32", lazy=True), threading.Event()
    lazy._progress = lambda *stage: loading.set()
    tasks.start("loading", lambda progress: lazy.read_weights())
    loading.wait(30)
    assert numlens.compare(lazy, "1 m", "2 cm").margin == pytest.approx(numlens.compare(llama, "1 m", "2 cm").margin)


@pytest.fixture
def small_device(llama, monkeypatch):
    """Runs out of memory on a row past `room[0]` tokens."""
    room, forward = [10**6], PackedPass._forward

    def limited(self, row):
        if len(row.tokens) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, row)

    monkeypatch.setattr(PackedPass, "_forward", limited)
    monkeypatch.setattr(llama, "row_tokens", llama.row_tokens)
    return room


def test_rows_shrink_after_an_out_of_memory_error_and_results_stay(llama, small_device):
    pairs = numlens.Recipe().pairs(20)
    expected = score_pairs(llama, numlens.Prompt(), pairs)["logprobs"]
    small_device[0] = 130
    np.testing.assert_allclose(score_pairs(llama, numlens.Prompt(), pairs)["logprobs"], expected, atol=1e-3)
    assert llama.row_tokens == CPU_ROW // 2
    small_device[0] = 5
    with pytest.raises(torch.OutOfMemoryError):
        score_pairs(llama, numlens.Prompt(), pairs)


def test_a_gpus_rows_follow_its_free_memory(llama, monkeypatch):
    monkeypatch.setattr(llama, "identity", replace(llama.identity, device="cuda"))
    found = []
    for free in (1e6, 2e8, 4e8, 8e10):
        monkeypatch.setattr(hardware, "free_memory", lambda device, free=free: free)
        found.append(llama.fitting_row())
    assert found[0] < found[1] < found[3] == GPU_ROW
    assert found[2] == pytest.approx(2 * found[1], abs=1)
