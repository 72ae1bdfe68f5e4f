import json
import os
import signal
import sys
import time
from contextlib import nullcontext
from functools import partial

import huggingface_hub
import numpy as np
import pandas as pd
import psutil
import pytest
from manual import run_example

import numlens
from numlens import cli
from numlens.analyses.neurons.catalogue import CatalogueSize
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.sweep import running as sweeps
from numlens.cluster import driver
from numlens.cluster.connection import ClusterError
from numlens.errors import Cancelled, InputError
from numlens.fitted.subspace_library import require_subspaces
from numlens.task.provenance import Provenance


def meet(folder, model, _):
    """Holds a worker until both have come, so that each gets one."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < 2:
        time.sleep(0.02)
    return {"pid": np.array(os.getpid()), "weights": np.array(model.identity.fingerprint)}


@pytest.fixture
def pids(cluster, llama, tmp_path):
    import ray

    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    (folder := tmp_path / "met").mkdir()
    found = [arrays for _, arrays in cluster.map(partial(meet, folder, llama), enumerate(range(2)))]
    assert [str(arrays["weights"]) for arrays in found] == [llama.identity.fingerprint] * 2
    return [int(arrays["pid"]) for arrays in found]


@pytest.fixture
def move(tmp_path, monkeypatch):
    return lambda name: monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / name))


def stop_at(stage, count):
    def progress(now, done, total):
        if stage in now and done >= count:
            raise Cancelled

    return progress


def counting(cluster, monkeypatch):
    """The keys of what the workers finish from now on."""
    keys, spread = [], cluster.map
    monkeypatch.setattr(cluster, "map", lambda *args: (keys.append(one[0]) or one for one in spread(*args)))
    return keys


def test_two_nodes_have_a_worker_each_and_listen_on_loopback_alone(cluster, pids):
    huggingface_hub.close_session()  # an earlier test's download leaves its connection open
    raylets = {psutil.Process(pid).parent() for pid in pids}
    assert len(raylets) == len({seat.node for seat in cluster.seats}) == 2
    family = {psutil.Process(), *(one for one in psutil.Process().children() if one.name() == "gcs_server"), *raylets}
    family |= {child for raylet in raylets for child in raylet.children(recursive=True)}
    ends = [end for process in family for one in process.net_connections() for end in (one.laddr, one.raddr) if end]
    assert {end.ip.removeprefix("::ffff:") for end in ends} <= {"127.0.0.1", "::1"}


def test_the_cluster_resumes_a_local_sweep_of_own_pairs_with_their_repair(cluster, llama, move, monkeypatch):
    pairs = [(pair.first.text, pair.second.text) for pair in numlens.Recipe(seed=5).pairs(50)]
    subspaces = require_subspaces(Provenance(llama.identity, numlens.Prompt()))
    sweep = partial(numlens.sweep, llama, pairs, repair=True, subspaces=subspaces)
    move("local")
    local = sweep()
    move("both")
    with pytest.raises(Cancelled):
        sweep(progress=stop_at("Comparing", 18))
    sent = counting(cluster, monkeypatch)
    pd.testing.assert_frame_equal(sweep(ray=cluster).rows, local.rows, atol=1e-4)
    assert sorted(name.rpartition("-")[2] for name in sent) == ["18", "36"]


def test_an_experiment_equals_a_local_one(cluster, llama, move, monkeypatch, real_judging):
    pairs = numlens.Recipe(seed=5).pairs(4)
    experiment = partial(numlens.experiment, llama, pairs, edits={"head": {"heads": "1.1"}})
    move("local")
    local = experiment()
    move("spread")
    monkeypatch.setattr(llama.passes, "run", lambda *_, **__: pytest.fail("The driver ran a pass."))
    pd.testing.assert_frame_equal(experiment(ray=cluster).rows, local.rows, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "size"),
    [("comparison", CatalogueSize(12, 24, 14, 2, 4, families=20)), ("addition", CatalogueSize(70, 12, 3, 2, 4))],
)
def test_an_atlas_equals_a_local_one(task, size, cluster, llama, move, monkeypatch):
    move("local")
    local = numlens.build_catalogue(llama, task, size)
    move("spread")
    monkeypatch.setattr(llama.passes, "run", lambda *_, **__: pytest.fail("The driver ran a pass."))
    spread = numlens.build_catalogue(llama, task, size, ray=cluster)
    pd.testing.assert_frame_equal(spread.table, local.table, atol=1e-3)
    assert [one.row() for one in spread.findings.knockouts] == [one.row() for one in local.findings.knockouts]


@pytest.mark.slow
def test_grids_equal_local_ones_and_either_resumes_the_other(cluster, llama, move, monkeypatch):
    plan, tests = numlens.Plan(2, rank=4, families=20, steps=2), {"n": 30}
    own = numlens.Hypothesis("own", TWO_CUES.variables, lambda number, unit: number + 2 * unit)
    scan = partial(numlens.scan_subspaces, llama, plan, layers=[1], hypothesis=own, **tests)
    transfer = partial(numlens.transfer_matrix, llama, plan, ["metric-length", "time"], hypothesis=own, **tests)
    rivals = partial(numlens.compare_rivals, llama, plan, [own, "two globals"], seeds=1, controls=30, **tests)
    move("local")
    local = scan(), transfer(), rivals()

    move("both")
    with pytest.raises(Cancelled):
        scan(progress=stop_at("Training 2 of 2", 0))
    sent = counting(cluster, monkeypatch)
    assert scan(ray=cluster) == local[0]
    assert len(sent) == 1 + 2  # the second training, and both tests
    assert transfer(ray=cluster) == local[1]
    spread = rivals(ray=cluster)
    assert (spread.rows(), spread.disputes) == (local[2].rows(), local[2].disputes)
    for ours, theirs in zip(spread.rivals, local[2].rivals, strict=True):
        assert [test.beside for test in ours.controlled] == [test.beside for test in theirs.controlled]
    monkeypatch.setattr(llama.passes, "run", lambda *_, **__: pytest.fail("A finished cell was run again."))
    assert (scan(), transfer(), rivals()) == (*local[:2], spread)


def test_the_manuals_example_runs(cluster, llama, fresh_home, monkeypatch):
    monkeypatch.setattr(numlens, "load", lambda lazy: llama)
    smaller = {'numlens.Cluster("auto", model)': "running", "5000": "3", "range(2, 24, 2)": "[], n=30"}
    smaller["layer=14"] = "layer=2, rank=4, families=20, steps=2"
    found = run_example("cluster", smaller, running=nullcontext(cluster))
    assert (found["study"].about.n, len(found["scan"].runs)) == (3, 1)


def test_a_workers_refusal_reaches_the_user_as_it_is(cluster, llama, fresh_home):
    with pytest.raises(InputError, match=r"^The rank can be at most the model's width"):
        numlens.scan_subspaces(llama, numlens.Plan(2, rank=64, families=20), n=30, ray=cluster)


def test_the_command_gives_a_local_sweeps_rows_when_a_worker_is_killed_half_way(
    cluster, pids, llama, move, monkeypatch, capsys
):
    move("local")
    local = numlens.Behaviour(numlens.sweep(llama, numlens.Recipe(seed=3), 144)).to_dict()
    move("spread")
    finished, spread = [], cluster.map

    def killing(own, *args):
        monkeypatch.setattr(cluster, "model", own.model)
        for one in spread(*args):
            if len(finished) == 3:
                os.kill(pids[0], signal.SIGKILL)
            finished.append(one[0])
            yield one

    # The command's own workers would wait for the processors that these two hold.
    monkeypatch.setattr(driver.Cluster, "map", killing)
    options = ["--n=144", "--seed=3", "--json", f"--ray={cluster.address}", "--dtype=float32", "--device=cpu"]
    monkeypatch.setattr(sys, "argv", ["numlens", "sweep", f"--model={llama.name}", *options])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    printed = json.loads(capsys.readouterr().out)
    pd.testing.assert_frame_equal(pd.DataFrame(printed["rows"]), pd.DataFrame(local["rows"]), atol=1e-4)
    assert len(set(finished)) == len(finished) == 8
    assert sorted(seat.starts for seat in cluster.seats) == [1, 2]


def test_a_job_that_loses_every_worker_says_so_and_resumes_without_the_cluster(cluster, llama, move, monkeypatch):
    import ray

    def kill_all(stage, done, total):
        for seat in cluster.seats if done >= 18 else ():
            seat.starts = driver._TRIES
            if seat.actor is not None:
                ray.kill(seat.actor)

    sweep = partial(numlens.sweep, llama, numlens.Recipe(seed=4), 144)
    move("local")
    local = sweep()
    move("both")
    sent = counting(cluster, monkeypatch)
    with pytest.raises(ClusterError, match="Every worker was lost"):
        sweep(ray=cluster, progress=kill_all)
    scored, score = [], sweeps.score_usable
    monkeypatch.setattr(sweeps, "score_usable", lambda *args: scored.extend(args[2]) or score(*args))
    pd.testing.assert_frame_equal(sweep().rows, local.rows, atol=1e-4)
    assert 0 < len(scored) == 144 - 18 * len(sent) < 144
