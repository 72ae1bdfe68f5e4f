"""Check a GPU and time it, with no network: `python -m benchmarks.gpu`.

It runs `numlens doctor`, and every study on a tiny model against the CPU. Then it saves random weights of Qwen3-4B's
shape to a temporary folder, 8 GB, loads them as any model, and times a pair, an edit, the neurons and replies.

The targets for an H100 are 25 ms for a pair, 100 ms with its neurons, and eight minutes for the command. Without a GPU,
give `--device stand-in --shrunken`. It needs no Streamlit. Beside torch, transformers, PEFT, pytest and the usual
scientific packages, bring pydantic, pint, platformdirs, diskcache, text2num, httpx2, beautifulsoup4 and soundfile.
"""

import json as jsonlib
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import torch
import typer
from typer import Option

import numlens
from benchmarks import attributions, operations, random_model, replies, table
from benchmarks.peers import Examples, Peer, TransformerLens, plain_network
from benchmarks.session import FEWEST_FAMILIES, PROMPT, Session, hardware_line, scratch_home, texts, timed
from benchmarks.table import Row
from numlens.analyses.subspaces.plan import BATCH
from numlens.engine import hardware
from numlens.errors import NumLensError
from numlens.task.questions import ask
from numlens.task.writing import write_replies

ROOT = Path(__file__).parents[1]
STAND_IN = "stand-in"
#: An H100's targets, in seconds.
PAIR_TARGET = 0.025
NEURONS_TARGET = 0.1
DAS_TARGET = 300
#: 20,000 training pairs, at about seven a family; one pass over as many interventions; 1,000 tests.
PUBLISHED_DAS = {"rank": 1024, "families": 20_000 // 7, "steps": 20_000 // BATCH, "n": 1000}
SMALL_DAS = {"rank": 8, "families": FEWEST_FAMILIES, "steps": 2, "n": 30}
_SHRUNKEN_REPLY = 6
_WORKLOAD_SECONDS = 600


def _workloads_fault(device: str) -> str | None:
    """In a process of their own, since a CUDA error spoils all that follows it."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--noconftest", "-p", "no:cacheprovider"]
    environment = os.environ | {"NUMLENS_TEST_DEVICE": device, "HF_HUB_OFFLINE": "1"}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # an image brings plugins of its own
    done = subprocess.run(
        [*command, "tests/device/workloads.py"],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=_WORKLOAD_SECONDS,
    )
    print(done.stdout, done.stderr, sep="", file=sys.stderr)
    return (done.stdout or done.stderr).strip().splitlines()[-1] if done.returncode else None


def _beside_target(work: str, seconds: float, size: str, target: float, shrunken: bool) -> Row:
    if shrunken:
        return Row(work, seconds, f"shrunken; {size}")
    return Row(work, seconds, size, "an H100's target", target, seconds / target, "share", ("at most", 1))


def _ablated(session: Session) -> numlens.Comparison:
    """A new pair. Its edit, of a neuron in the middle layer, runs when it is first read."""
    model = session.model
    return numlens.compare(model, *texts(session.fresh(1)[0]), prompt=PROMPT, ablate=[(model.layers // 2, 0)])


def _own_rows(session: Session, shrunken: bool) -> Iterator[Row]:
    rounds = []
    for _ in range(1 + session.rounds):
        new, result = timed(partial(_ablated, session))
        edit = timed(partial(getattr, result, "edited"))[0]
        neurons = timed(partial(getattr, result, "neurons"))[0]
        rounds.append((new, edit, new + neurons))
    new, edit, with_neurons = map(median, zip(*rounds[1:], strict=True))  # the first round warms the device
    size = f"median of {session.rounds}"
    yield _beside_target("A new pair", new, size, PAIR_TARGET, shrunken)
    yield _beside_target("A new pair with its neurons", with_neurons, size, NEURONS_TARGET, shrunken)
    yield Row("A toggled edit", edit, f"{size}; at the middle layer", "a new pair", new, edit / new, "share")


def _transformer_lens_rows(session: Session) -> Iterator[Row]:
    model = session.model
    peer = Peer(TransformerLens, model)
    examples = Examples(model, PROMPT.opening)
    rounds = []
    differences = []
    for pair in session.fresh(1 + session.rounds):
        ours, result = timed(partial(numlens.compare, model, *texts(pair), prompt=PROMPT))
        questions = [ask(model, PROMPT, pair, swapped) for swapped in (False, True)]
        theirs, margins = timed(partial(peer.one_batch, questions, examples))
        rounds.append((ours, theirs))
        differences.append(session.agreed("TransformerLens", margins[:2], [order.margin for order in result.orders]))
    ours, theirs = map(median, zip(*rounds[1:], strict=True))
    against = "TransformerLens, examples cached"
    size = f"median of {session.rounds}"
    yield Row("A new pair", ours, size, against, theirs, theirs / ours, disagreement=max(differences))


def _reply_rows(session: Session, shrunken: bool) -> Iterator[Row]:
    """They have no target: random weights write noise or loops, so drafts do worse or better than on real replies."""
    for row in replies.rows(session, limit=_SHRUNKEN_REPLY if shrunken else replies.TOKENS):
        yield replace(row, target=None)


def _das_rows(session: Session, shrunken: bool) -> Iterator[Row]:
    size = SMALL_DAS if shrunken else PUBLISHED_DAS
    plan = numlens.Plan(session.model.layers // 2, rank=size["rank"], families=size["families"], steps=size["steps"])
    train = partial(numlens.train_subspaces, session.model, plan, n=size["n"], controls=False, prompt=PROMPT)
    seconds, subspaces = timed(train)
    about = (
        f"layer {plan.layer}, rank {plan.rank:,}, {subspaces.about.pairs:,} pairs, {plan.steps:,} steps of {BATCH}, "
        f"{size['n']:,} tests of each mix, and the repair's"
    )
    yield _beside_target("DAS at one layer, trained and tested", seconds, about, DAS_TARGET, shrunken)


def _counts(session: Session) -> dict[str, operations.Counts]:
    """Each on a pair of its own, after the same work has been done once."""
    model = session.model
    plain = partial(plain_network(model), torch.zeros(1, 48, dtype=torch.long, device=model.identity.device))
    counts = {"A plain forward pass of transformers": operations.count(plain)}
    counts["A new pair"] = operations.count(partial(_ablated, session))
    later: dict[str, Callable[[numlens.Comparison], object]] = {
        "Its edit": lambda result: result.edited,
        "Its neurons": lambda result: result.neurons,
        "Its neurons, heads and estimated map": lambda result: (result.flow(steps=2), result.neurons, result.heads),
        "A reply of 12 tokens": lambda result: write_replies(model, PROMPT, [result.pair], limit=12),
    }
    for work, run in later.items():
        counts[work] = operations.count(partial(run, _ablated(session)))
    return counts


def main(
    device: Annotated[str | None, Option(help=f"cuda, mps, cpu, or {STAND_IN}: a CPU as strict as CUDA.")] = None,
    dtype: Annotated[str | None, Option(help="By default bfloat16 where the hardware has it.")] = None,
    shrunken: Annotated[bool, Option("--shrunken", help="Narrow layers, to try this out without a GPU.")] = False,
    layers: Annotated[int, Option(min=2)] = random_model.QWEN3_4B["num_hidden_layers"],
    rounds: Annotated[int, Option(min=1, help="For each median. Replies have three at most.")] = 15,
    checks: Annotated[bool, Option(help="The doctor, and every study against the CPU.")] = True,
    das: Annotated[bool, Option("--das", help="Also one layer's DAS at the published size: minutes.")] = False,
    json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print a Markdown table, a row as it finishes. Exits 1 if a check fails, or if a peer computes something else."""
    start = time.perf_counter()
    simulated = device == STAND_IN
    if simulated:
        from benchmarks.stand_in import NAME

        device = NAME
    try:
        device = hardware.choose_device(device)
        dtype = hardware.choose_dtype(device, dtype)
    except NumLensError as error:
        raise typer.BadParameter(str(error)) from None
    if (device == "cpu" or simulated) and not shrunken:
        raise typer.BadParameter("At its full size this takes hours on a CPU. Run it on a GPU, or add --shrunken.")

    report: dict[str, Any] = {"rows": [], "counts": {}, "failed": {}}
    write = partial(print, file=sys.stderr if json else sys.stdout, flush=True)

    def attempt(name: str, step: Callable[[], str | None]) -> None:
        """A step gives its fault, if any. A GPU's time is dear, so the later steps run whatever happens."""
        try:
            fault = step()
        except Exception as error:
            traceback.print_exc()
            fault = f"{type(error).__name__}: {error}".splitlines()[0]
        if fault:
            report["failed"][name] = fault
            write(f"**{name} failed:** {fault}")

    def run_doctor() -> str | None:
        checkup = numlens.doctor(device=device, dtype=dtype)
        write(f"{checkup}\n")
        return None if checkup.passed else "see its report"

    def write_rows(rows: Iterator[Row]) -> None:
        for row in rows:
            report["rows"].append(row.to_dict())
            write(row.line())

    def write_counts() -> None:
        write("\n" + table.heading(["Work", "Operations", "Syncs and copies"]))
        for work, counts in _counts(session).items():
            report["counts"][work] = {"operations": counts.operations.total(), "syncs": counts.syncs.total()}
            write(f"| {work} | {counts.operations.total():,} | {counts.syncs.total():,} |")

    with scratch_home(cache=True) as folder, redirect_stdout(sys.stderr):  # peers print
        if checks:
            attempt("The doctor", run_doctor)
            attempt("The workloads", partial(_workloads_fault, device))
        shape = (random_model.NARROW if shrunken else random_model.QWEN3_4B) | {"num_hidden_layers": layers}
        name = random_model.save(folder / "random-qwen3", shape, "cpu" if simulated else device, dtype)
        model = numlens.load(name, device=device, dtype=dtype)
        session = Session(model, rounds, slow_rounds=min(3, rounds))
        described = f"A random Qwen3 of {model.checkpoint.parameters:,} parameters"
        report["hardware"] = hardware_line(model).replace(name, described)
        write(f"{report['hardware']}\n\n{table.heading()}")

        steps = {"A pair": _own_rows(session, shrunken)}
        if find_spec("transformer_lens"):
            steps["A pair by TransformerLens"] = _transformer_lens_rows(session)
            steps["Attributions by TransformerLens"] = attributions.rows(session)
        steps["Replies"] = _reply_rows(session, shrunken)
        if das:
            steps["DAS"] = _das_rows(session, shrunken)
        for step, rows in steps.items():
            attempt(step, partial(write_rows, rows))
        if device != "cpu":
            attempt("Counting", write_counts)

    report["seconds"] = time.perf_counter() - start
    outcome = f"Failed: {', '.join(report['failed'])}." if report["failed"] else "Nothing failed."
    write(f"\n{outcome} All of it took {report['seconds']:.0f} s.")
    if json:
        print(jsonlib.dumps(report))
    raise typer.Exit(bool(report["failed"]))


if __name__ == "__main__":
    typer.run(main)
