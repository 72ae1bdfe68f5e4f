"""The benchmarks run, on a tiny model, and their checks can fail. No time is judged here."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import typer
from tiny import SMALL, SMOL

import numlens
from benchmarks import __main__ as bench
from benchmarks import attributions, floor, gpu, peers, profiling, random_model, replies
from benchmarks.pair import both_orders
from benchmarks.session import PROMPT, Disagreement, Session
from benchmarks.table import Row, ratio_row
from numlens.engine import taps
from numlens.engine.identity import SHORT_NAMES, Shipped
from numlens.engine.traces import NodeEdit
from numlens.task.questions import ask, count_tokens, run

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_every_row_is_timed_and_every_peer_agrees(llama, tmp_path):
    """In a process of its own: nnsight patches torch and `object` when it is imported."""
    if not all(map(find_spec, ("transformer_lens", "nnsight", "lm_eval", "pyvene"))):
        pytest.skip("the peers are in the bench extra, which `make test-all` installs")
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        pytest.skip("the browser's rows need Chromium on PATH")
    sizes = ["--rounds=1", "--slow-rounds=1", "--sweep-pairs=2", "--harness-pairs=1", "--das-batch=1"]
    model = [f"--model={llama.name}", "--device=cpu", "--dtype=float32"]
    command = [sys.executable, "-m", "benchmarks", "--json", f"--out={tmp_path / 'kept.json'}", *sizes, *model]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "kept.json").read_text())
    assert list(dict.fromkeys(row["rows"] for row in report["rows"])) == list(bench.ROWS)
    targets = {(row["against"].partition(",")[0], row["target"][1]) for row in report["rows"] if row["target"]}
    assert targets >= {("TransformerLens", 2), ("nnsight", 2), ("pyvene", 20), ("", 8.5)}
    assert targets >= {("the floor", 1.3), ("a new pair", 0.3), ("a new pair", 5), ("the multiply rate", 0.85)}
    for row in report["rows"]:
        if row["rows"] in ("cached", "documented", "das") or "harness" in row["against"]:
            assert row["disagreement"] < 1e-3
            assert row["value"] == pytest.approx(row["against_seconds"] / row["seconds"])


def test_a_peer_that_disagrees_fails_its_rows_alone(llama, monkeypatch, capsys):
    def wrong(session):
        yield Row("Kept", 0.5, "one", "a peer", 10, 20, "×", ("at least", 25))
        session.agreed("The peer", [1.0, 2.01], [1.0, 2.0])

    monkeypatch.setitem(bench.ROWS, "cached", wrong)
    monkeypatch.setitem(bench.ROWS, "das", lambda _: iter([Row("Later", 2, "", value=0.3, target=("at most", 2))]))
    with pytest.raises(typer.Exit) as stop:
        bench.main(only="DAS, cached", model=llama.name, device="cpu", dtype="float32")
    kept, failed, later = capsys.readouterr().out.splitlines()[-3:]
    assert stop.value.exit_code == 1
    assert kept == "| Kept | 500 ms | a peer: 10.0 s | 20.00× | at least 25× | **no** |  | one |"
    assert "The peer differs from NumLens by 0.0100 nats" in failed
    assert "| at most 2× | yes |" in later
    with pytest.raises(Disagreement):
        Session(llama).agreed("The peer", [float("nan")], [0.0])
    with pytest.raises(typer.BadParameter, match="no rows 'pears'"):
        bench.main(only="pears")


def test_a_ratio_is_taken_within_each_round_and_comes_with_its_spread():
    row = ratio_row("Work", [1, 2, 10], "a peer", [3, 4, 50], "three", target=("at least", 2), speedup=True)
    assert row.line() == "| Work | 2.00 s | a peer: 4.00 s | 3.00× (2.00× to 5.00×) | at least 2× | yes |  | three |"


def test_tokens_are_counted_by_the_blocks_that_they_pass(llama, no_cache):
    session = Session(llama)
    (pair,) = session.fresh(1)
    questions = both_orders(session, pair)
    _, tokens, placed = floor.counted(llama, lambda: run(llama, questions))
    assert tokens == count_tokens(llama, questions)
    last_block = placed[0].under([NodeEdit(llama.layers - 1, placed[0].decision, torch.clone)], "decision")
    assert floor.counted(llama, lambda: llama.passes.rerun([last_block]))[1] == 1 / llama.layers


def test_both_kinds_of_weights_take_turns_under_a_short_name(monkeypatch, capsys):
    monkeypatch.setitem(SHORT_NAMES, "smollm3", Shipped(SMALL, examples=False, terminator=None))
    with pytest.raises(typer.Exit) as stop:
        bench.main(
            only="pair,explained,tipping,sweep,tiles",
            rounds=1,
            slow_rounds=1,
            sweep_pairs=2,
            model="smollm3",
            device="cpu",
            dtype="float32",
            json=True,
        )
    report = json.loads(capsys.readouterr().out)
    assert (stop.value.exit_code, report["hardware"].split()[0]) == (0, "smollm3")
    assert {row["rows"] for row in report["rows"] if row["target"]} == {"pair", "tipping", "sweep", "tiles"}
    row = report["rows"][-1]
    assert (row["value"], row["target"]) == (pytest.approx(row["seconds"] / row["against_seconds"]), ["at most", 1.25])
    assert row["disagreement"] < 1e-3


def test_a_peers_network_shares_the_weights_and_nothing_of_numlens(llama):
    network = peers.plain_network(llama)
    assert [weight.data_ptr() for weight in network.parameters()] == [w.data_ptr() for w in llama.tapped.parameters()]
    assert (len(taps.blocks(llama.tapped)), taps.blocks(network)) == (llama.layers, [])
    assert not any("forward" in vars(module) for module in network.modules())
    assert "numlens" not in network.config._attn_implementation


def test_the_floor_counts_what_torch_counts(llama, monkeypatch):
    from torch.utils.flop_counter import FlopCounterMode

    monkeypatch.setattr(floor, "multiply_rate", lambda _: 1)
    question = ask(llama, PROMPT, Session(llama).fresh(1)[0])
    reads = len({tuple(answer[:i]) for answer in question.answer_ids for i in range(len(answer))})
    network = peers.plain_network(llama)
    with FlopCounterMode(display=False) as counter:
        network.lm_head(network.base_model(torch.ones(1, 40, dtype=torch.long)).last_hidden_state[0, :reads])
    assert floor.multiply_seconds(llama, 40, [question]) == counter.get_flop_counts()["Global"][torch.ops.aten.mm]


def test_the_profile_finds_each_part_where_it_is(llama, no_cache, fresh_home):
    found = {name: parts for name, _, parts in profiling.splits(Session(llama))}
    assert len(found) == 5
    assert found.pop("A DAS step")["Head"] == 0  # it reads two rows of the head, not all
    assert all(seconds > 0 for parts in found.values() for seconds in parts.values())


def test_the_profile_sees_products_by_16_bit_weights(no_cache):
    model = numlens.load(SMOL, device="cpu", dtype="float32", compact=True)
    bare = numlens.Prompt(examples=False)
    _, seconds, parts = profiling.split(model, "A pair", lambda: numlens.compare(model, "3 km", "20 m", prompt=bare))
    assert all(0 < parts[name] < seconds for name in profiling.PARTS)


def test_the_gpus_benchmark_has_qwen3_4bs_shape_and_runs_shrunken_on_a_cpu(capsys):
    network = random_model.random_network(random_model.QWEN3_4B, "meta", "bfloat16")
    assert network.num_parameters() == pytest.approx(4.02e9, rel=0.001)
    tokenizer = random_model.build_tokenizer(2000)
    assert len(tokenizer) == 2000
    assert len(tokenizer.tokenize("Which is larger, 110 cm or 1.2 m?")) == 16
    with pytest.raises(typer.BadParameter, match="--shrunken"):
        gpu.main(device="cpu")
    with pytest.raises(typer.Exit) as stop:
        gpu.main(device="cpu", dtype="float32", shrunken=True, layers=2, rounds=1, checks=False, das=True, json=True)
    report = json.loads(capsys.readouterr().out)
    assert (stop.value.exit_code, report["failed"]) == (0, {})
    assert report["rows"][-1]["work"].startswith("DAS")
    of_replies = [row for row in report["rows"] if row["against"].startswith("generate")]
    assert [row["size"].rpartition("; ")[2] for row in of_replies] == [
        f"{n} of {n} texts are the same" for n in (1, 12)
    ]


def test_generate_runs_each_token_once_whatever_the_configuration_says(tmp_path):
    shape = random_model.NARROW | {"num_hidden_layers": 2, "use_cache": False}
    session = Session(numlens.load(random_model.save(tmp_path, shape, "cpu", "float32"), device="cpu", dtype="float32"))
    pairs = session.fresh(1)
    peer = replies.Generate(session.opened, session.prompt, pairs[0])
    lengths = []
    peer.network.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    peer.write(pairs, 3)
    assert lengths == [len(peer.prompt_ids(pairs[0])) - len(peer.opening), 1, 1]


def test_a_reply_or_an_effect_that_differs_from_the_peers_fails_its_row(tmp_path, monkeypatch, no_cache):
    folder = random_model.save(tmp_path, random_model.NARROW | {"num_hidden_layers": 2}, "cpu", "float32")
    session = Session(numlens.load(folder, device="cpu", dtype="float32"), rounds=1, slow_rounds=1)
    monkeypatch.setattr(replies, "write_replies", lambda *_, **__: [numlens.Reply("Something else", None)])
    with pytest.raises(Disagreement):
        list(replies.rows(session, [1], limit=3))
    monkeypatch.setattr(attributions, "path_rule", lambda steps: ([0.5], [1, 1]))
    with pytest.raises(Disagreement):
        list(attributions.rows(session))
