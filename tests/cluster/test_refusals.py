"""What needs no running cluster."""

import shutil
import socket
import sys
from dataclasses import replace

import pytest
import torch
from tiny import save_tiny

import numlens
from numlens import cli
from numlens.cli import options
from numlens.cluster import connection, driver
from numlens.cluster.connection import ClusterError
from numlens.cluster.worker import Wanted, Worker
from numlens.task import scoring


@pytest.fixture
def refusal(monkeypatch, capsys):
    """A command's one message. It must come before the model is looked for, which may start a download."""
    monkeypatch.setattr(options, "open_model", lambda *_: pytest.fail("The model was opened first."))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["numlens", *arguments, "--json"])
        with pytest.raises(SystemExit, match="2"):
            cli.main()
        printed, message = capsys.readouterr()
        assert (printed, message.count("\n")) == ("", 1)
        return message

    return run


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare 3m 2m --shift unit", "unit=2"),
        ("compare 3m 2m --remove unit --subspaces /no/such", "/no/such"),
        ("sweep --n 0", "from 1 to"),
        ("stump --setting lengths", "neither a setting"),
        ("neurons knockout --top 3 --rule x", "one thing at a time"),
        ("neurons knockout --neuron x", "'x'"),
        ("subspaces train --hypothesis luck", "Unknown hypothesis"),
        ("subspaces evaluate --setting lengths", "neither a setting"),
        ("subspaces maps --n 1", "2 to 200 counterfactual pairs"),
        ("subspaces scan --other-rank 5", "multiple of 2"),
        ("subspaces rivals --controls 3", "30 to 1,200"),
        ("subspaces transfer --on time", "two settings"),
        ("sweep --ray ray://127.0.0.1:10001", "not a Ray address"),
        ("neurons build --ray 127.0.0.1:port", "not a Ray address"),
        ("subspaces scan --ray :", "not a Ray address"),
    ],
)
def test_bad_input_is_refused_before_the_model_is_opened(refusal, command, cause):
    assert cause in refusal(*command.split())


def test_a_missing_extra_and_a_dead_address_are_named(refusal, monkeypatch):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        assert f"No Ray cluster can be reached at {address}" in refusal("subspaces", "rivals", "--ray", address)
        ours.listen()
        assert connection.checked(f" {address}\n") == address
        monkeypatch.setattr(connection, "find_spec", lambda _: None)
        assert "numlens[ray]" in refusal("subspaces", "transfer", "--ray", address)


def test_there_is_a_worker_for_each_gpu_or_else_for_each_node():
    def node(name, alive=True, **resources):
        return {"NodeID": name, "NodeManagerAddress": name, "Alive": alive, "Resources": resources}

    def placed(nodes, device):
        return [(seat.node, seat.cpus, seat.gpus) for seat in driver.seats(nodes, device)]

    nodes = [node("head"), node("a", CPU=8.0, GPU=2.0), node("b", CPU=4.0), node("gone", False, CPU=2.0, GPU=1.0)]
    assert placed(nodes, "cuda:1") == [("a", 4, 1), ("a", 4, 1)]
    assert placed(nodes, "cpu") == [("a", 8, 0), ("b", 4, 0)]
    with pytest.raises(ClusterError, match="no GPU"):
        driver.seats(nodes[2:], "cuda")


def test_a_worker_takes_a_copy_of_the_drivers_weights_and_no_others(llama, tmp_path):
    def failure(**changes):
        return Worker().load(replace(Wanted.of(llama), **changes), torch.get_num_threads())

    copy = shutil.copytree(llama.checkpoint.folder, tmp_path / "copy", copy_function=shutil.copy)
    assert failure(source=str(copy)) is None
    assert f"the driver's weights {llama.checkpoint.digest}" in str(failure(source=save_tiny("llama", copy, seed=1)))
    assert "Install the same" in str(failure(method="NumLens 0.0"))
    assert "neither a folder" in str(failure(source=str(tmp_path / "none")))


def test_a_cluster_serves_its_own_model_inside_its_block(llama, models):
    closed = numlens.Cluster("auto", llama)
    with pytest.raises(ClusterError, match="not open"):
        numlens.sweep(llama, numlens.Recipe(seed=91), 2, ray=closed)
    with pytest.raises(ClusterError, match="Open another"):
        numlens.sweep(models("qwen3"), numlens.Recipe(seed=91), 2, ray=closed)


def test_own_pairs_are_tokenized_once_and_a_shard_remembers_those_that_it_refused(llama, fresh_home, monkeypatch):
    def stop(stage, done, total):
        if done == total:
            raise numlens.Cancelled

    asked, ask = [], scoring.ask
    monkeypatch.setattr(scoring, "ask", lambda *args: asked.append(args) or ask(*args))
    good, prompt = [("2 m", "3 m"), ("5 kg", "3 g")], numlens.Prompt(terminator="0")
    numlens.sweep(llama, good, prompt=prompt)
    assert len(asked) == 2 * len(good)

    pairs = [good[0], ("1", "10"), good[1]]  # one answer, with its terminator, begins the other
    with pytest.raises(numlens.Cancelled):
        numlens.sweep(llama, pairs, prompt=prompt, progress=stop)
    asked.clear()
    resumed = numlens.sweep(llama, pairs, prompt=prompt)
    assert (resumed.rows["row"].tolist(), asked) == ([1, 3], [])
    assert [(one.row, "do not tell" in one.cause) for one in resumed.about.skipped] == [(2, True)]
